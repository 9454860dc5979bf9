/* SPDX-License-Identifier: MIT */
/* clone, fork and vfork as one request. */
#ifndef OD_CLONE_H
#define OD_CLONE_H

#include "kernel/core/support.h"
#include "kernel/user/sys.h"

struct od_clone {
	__u64 flags, stack, parent_tid, child_tid, tls;
};

/* Returns false for clone3 and for a pidfd. Programs do without, as on an older kernel. */
static inline bool od_clone_of(const struct od_call *call, struct od_clone *clone)
{
	if (call->number == __NR_clone)
		memcpy(clone, call->args, sizeof(*clone));
	else if (call->number == __NR_vfork)
		*clone = (struct od_clone){ .flags = CLONE_VM | CLONE_VFORK | SIGCHLD };
	else
		*clone = (struct od_clone){ .flags = SIGCHLD };
	return !od_is_withheld(call);
}

#endif
