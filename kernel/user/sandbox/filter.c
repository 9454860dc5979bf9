// SPDX-License-Identifier: MIT
/* Refuses the system calls whose effects no namespace contains. */
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/user/sandbox/sandbox.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
/* These guard the next @count instructions. */
#define IF(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
#define UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, count, 0)

#define NEVER(call, error) IF(BPF_JEQ, SYS_##call, 1), REFUSE(error)
#define NOT_WITH(call, flag)                                                                       \
	IF(BPF_JEQ, SYS_##call, 4), LOAD(args[0]), IF(BPF_JSET, flag, 1), REFUSE(EPERM), ALLOW
#define FAMILY(family) IF(BPF_JEQ, family, 1), ALLOW

static const struct sock_filter rules[] = {
	/* The other ABIs number their calls differently. */
	LOAD(arch),
	UNLESS(BPF_JEQ, AUDIT_ARCH_X86_64, 1),
	REFUSE(ENOSYS),
	LOAD(nr),
	IF(BPF_JSET, __X32_SYSCALL_BIT, 1),
	REFUSE(ENOSYS),

	/* A user namespace could mount the host's cgroup, and so stop the other processes in it. */
	NOT_WITH(unshare, CLONE_NEWUSER),
	NOT_WITH(clone, CLONE_NEWUSER),
	NEVER(clone3, ENOSYS), /* its flags are out of a filter's sight */

	/* The session's keyring is inherited, and the kernel's log is the host's. */
	NEVER(add_key, ENOSYS),
	NEVER(keyctl, ENOSYS),
	NEVER(request_key, ENOSYS),
	NEVER(syslog, EPERM),
	NEVER(bpf, EPERM),
	NEVER(io_uring_setup, ENOSYS), /* it makes sockets too */

	/* Some families, such as AF_VSOCK, are the same in every network namespace. */
	UNLESS(BPF_JEQ, SYS_socket, 1),
	ALLOW,
	LOAD(args[0]),
	FAMILY(AF_UNIX),
	FAMILY(AF_INET),
	FAMILY(AF_INET6),
	FAMILY(AF_NETLINK),
	REFUSE(EAFNOSUPPORT),
};

void filter_calls(void)
{
	struct sock_fprog program = { ARRAY_SIZE(rules), (struct sock_filter *)rules };

	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program))
		fail("cannot filter the sandbox's system calls");
}
