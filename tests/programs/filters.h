/* SPDX-License-Identifier: MIT */
/* Seccomp filters, for the programs that confine themselves. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "check.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define ON(number, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), RETURN(verdict)
#define FILTER(flags, ...)                                                                         \
	({                                                                                         \
		struct sock_filter code[] = { __VA_ARGS__ };                                       \
		struct sock_fprog program = { sizeof(code) / sizeof(*code), code };                \
		CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));                                     \
		syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);                    \
	})

static inline void forbid(int number, unsigned int verdict, int flags)
{
	CHECK(FILTER(flags, LOAD(nr), ON(number, verdict), RETURN(SECCOMP_RET_ALLOW)));
}
