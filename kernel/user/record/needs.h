/* SPDX-License-Identifier: MIT */
/*
 * The filter that the kernel gets in place of a program's.
 *
 * It is the program's own, behind rules that let the engine's code make the calls that it cannot do
 * without. Most of those serve some call of the program's, and are let through only if the filter
 * can allow that one. So whatever passes a stack of the program's filters finds its needs met by
 * each of the kernel's.
 */
#ifndef OD_RECORD_NEEDS_H
#define OD_RECORD_NEEDS_H

#include "kernel/user/bpf.h"
#include "kernel/user/record/task.h"

/* The engine may send on no descriptor below this, unless its socket was below it already. */
#define OD_SOCKET_FLOOR 512

/*
 * Returns the kernel's filter, in scratch memory. @code must be valid. If the two parts are too
 * long together, *@coarse is set, and the result tells the program's calls only by their numbers.
 */
struct sock_fprog od_widen_filter(const struct od_process *process, const struct sock_filter *code,
				  __u32 count, bool *coarse);

#endif
