/* SPDX-License-Identifier: MIT */
/* What a seccomp filter can do with a call of which only some bits are known. */
#ifndef OD_RECORD_FORESIGHT_H
#define OD_RECORD_FORESIGHT_H

#include "kernel/user/bpf.h"

#define OD_DATA_WORDS (sizeof(struct seccomp_data) / sizeof(__u32))
/* The index of the low word of a field of seccomp_data. */
#define OD_WORD_OF(field) (offsetof(struct seccomp_data, field) / sizeof(__u32))
#define OD_ARG_WORD(arg) (OD_WORD_OF(args) + 2 * (arg))

/* @value has no bits outside @known. */
struct od_bits {
	__u32 known, value;
};

struct od_outline {
	struct od_bits words[OD_DATA_WORDS];
	__u32 watched; /* a bit for each word */
};

enum od_prospects {
	OD_MAY_ALLOW = 1,
	OD_MAY_REFUSE = 2,
	OD_MAY_INSPECT = 4, /* asks more of a watched word than whether it is 0 */
};

/* An x86-64 call of which only @number is known. */
struct od_outline od_outline_of(__u32 number);

/* Returns od_prospects, which err only by having too many. @code must be valid. */
__u32 od_foresee(const struct sock_filter *code, __u32 count, const struct od_outline *call);

#endif
