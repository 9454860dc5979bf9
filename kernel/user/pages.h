/* SPDX-License-Identifier: MIT */
/* A word for each page of the address space, for forced stops to remember pages by. */
#ifndef OD_PAGES_H
#define OD_PAGES_H

#include "kernel/user/sys.h"

struct od_page_table {
	void *root;
};

/* Starts as 0. Returns NULL if there is no memory for it. */
__u64 *od_page_entry(struct od_page_table *table, __u64 address);

void od_page_table_free(struct od_page_table *table);

#endif
