// SPDX-License-Identifier: MIT
/* Gives the tests of the table a symbol for what key.h has inline. */
#include "kernel/core/key.h"

const unsigned long probe_row_size = sizeof(struct od_row);

__u32 probe_key(__u64 number, const __u64 *args, const __u32 *identities)
{
	return od_call_key(od_row_of(number, args), number, args, identities);
}
