// SPDX-License-Identifier: MIT
#include "kernel/user/pages.h"

/* Two levels cover the 35 bits of a page's number. Only the parts in use take memory. */
#define BITS 18

__u64 *od_page_entry(struct od_page_table *table, __u64 address)
{
	void **entry = &table->root;

	for (int shift = BITS; shift >= 0; shift -= BITS) {
		if (!*entry)
			*entry = od_map_memory(sizeof(*entry) << BITS);
		if (!*entry)
			return NULL;
		entry = (void **)*entry + (address / OD_PAGE >> shift) % (1 << BITS);
	}
	return (__u64 *)entry;
}

void od_page_table_free(struct od_page_table *table)
{
	void **root = table->root;

	if (!root)
		return;
	for (__u64 i = 0; i <= OD_USER_END / OD_PAGE >> BITS; i++)
		if (root[i])
			od_sys(munmap, root[i], sizeof(*root) << BITS);
	od_sys(munmap, root, sizeof(*root) << BITS);
	table->root = NULL;
}
