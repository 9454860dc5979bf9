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

#endif
