// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/futex.h>

#include "kernel/core/events.h"

void od_measure_futex(struct od_call *call)
{
	if ((call->args[1] & FUTEX_CMD_MASK) == FUTEX_WAKE_OP &&
	    od_add_buffer(call, OD_SLOT_OTHER, call->args[4], sizeof(__u32)))
		od_measure(call);
}

void od_capture_descriptors(struct od_draft *draft, const int *fds, __u32 count,
			    od_describer *describe)
{
	struct od_descriptor *descriptors = od_scratch(count * sizeof(*descriptors));
	__u32 described = 0;

	for (__u32 i = 0; descriptors && i < count; i++)
		described += describe(fds[i], &descriptors[described]);
	od_draft_array(draft, OD_ITEM_DESCRIPTOR, 0, descriptors, sizeof(*descriptors), described);
}
