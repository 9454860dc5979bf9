/* SPDX-License-Identifier: MIT */
/* The classic BPF that seccomp filters are written in. */
#ifndef OD_BPF_H
#define OD_BPF_H

#include "kernel/user/sys.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

/* Whether the kernel would take it as a filter. */
bool od_bpf_is_valid(const struct sock_filter *code, __u32 count);

/* Returns the filter's verdict. Code that is not valid does no harm, and may give any. */
__u32 od_bpf_run(const struct sock_filter *code, __u32 count, const struct seccomp_data *data);

/*
 * A thread that a filter kills alone is logged as calling exit in place of call @number, with this
 * status.
 */
static inline __u32 od_kill_status(__u64 number, int signal)
{
	return 0x5c << 24 | (__u16)number << 8 | (128 + signal);
}

#endif
