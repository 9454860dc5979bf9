/* SPDX-License-Identifier: MIT */
/* The first thread's stack. It is mapped ahead, exactly as far as the kernel would grow it. */
#ifndef OD_REPLAY_MEMORY_STACK_H
#define OD_REPLAY_MEMORY_STACK_H

#include "kernel/user/sys.h"

/* Maps the stack as far as @limit lets it grow. */
void od_map_stack(__u64 top, __u64 limit, int protection);
void od_limit_stack(__u64 limit);
/* Ends the stack above @address, if it has not been used that far down. */
void od_cut_stack(__u64 address);
/* The mappings in this range have changed, which may be in the stack's way, or no longer. */
void od_refit_stack(__u64 start, __u64 end);

#endif
