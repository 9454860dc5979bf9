// SPDX-License-Identifier: MIT
/* Confined programs that make calls from the recorder's own code, where only the kernel judges. */
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "cases.h"
#include "filters.h"

#define ENGINE ((void *)0x6f0000001000)
#define ENGINE_TEXT_SIZE (128 << 10)
#define REFUSE (SECCOMP_RET_ERRNO | EDOM)

static long sneak(long number, long a, long b, long c, long d)
{
	void *site = memmem(ENGINE, ENGINE_TEXT_SIZE, "\x0f\x05\xc3", 3); /* syscall; ret */
	register long r10 __asm__("r10") = d;

	__asm__ volatile("sub $128, %%rsp; call *%[site]; add $128, %%rsp"
			 : "+a"(number)
			 : [site] "b"(site), "D"(a), "S"(b), "d"(c), "r"(r10)
			 : "rcx", "r11", "memory");
	return number;
}

static void *try_mkdir(void *unused)
{
	say("%s", sneak(SYS_mkdir, (long)"made", 0700, 0, 0) == -EDOM ? "refused" : "passed");
	return NULL;
}

CASE(unconfined)
{
	try_mkdir(NULL);
}

CASE(denied_call)
{
	forbid(SYS_mkdir, REFUSE, 0);
	try_mkdir(NULL);
}

CASE(stacked_filters)
{
	forbid(SYS_sync, REFUSE, 0);
	forbid(SYS_mkdir, REFUSE, 0);
	forbid(SYS_rmdir, REFUSE, 0);
	try_mkdir(NULL);
}

CASE(after_exec)
{
	forbid(SYS_mkdir, REFUSE, 0);
	execl(arguments[0], arguments[0], "unconfined", NULL);
}

static void *try_when_told(void *pipe)
{
	get(*(int *)pipe);
	return try_mkdir(NULL);
}

CASE(other_thread)
{
	pthread_t other;
	int ends[2];

	CHECK(pipe(ends));
	other = start(try_when_told, ends);
	forbid(SYS_mkdir, REFUSE, SECCOMP_FILTER_FLAG_TSYNC);
	put(ends[1], "now");
	join(other);
}

CASE(strict_mode)
{
	CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	if (reap(IN_CHILD(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), try_mkdir(NULL))) < 0)
		say("refused");
}

CASE(longest_filter)
{
	static struct sock_filter code[BPF_MAXINSNS];
	struct sock_filter end[] = { ON(SYS_mkdir, REFUSE), RETURN(SECCOMP_RET_ALLOW) };

	for (int i = 0; i < BPF_MAXINSNS; i++)
		code[i] = (struct sock_filter)LOAD(nr);
	memcpy(code + BPF_MAXINSNS - 3, end, sizeof(end));
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		    &(struct sock_fprog){ BPF_MAXINSNS, code }));
	EXPECT(mkdir("made", 0700) == -1 && errno == EDOM);
	say("%s", sneak(SYS_mkdir, (long)"made", 0700, 0, 0) < 0 ? "refused" : "passed");
}

/* The recorder itself makes each of these calls, with other arguments or for other programs. */
CASE(calls_like_the_recorders)
{
	siginfo_t info = { .si_code = SI_QUEUE };
	struct msghdr message = { .msg_iov = &(struct iovec){ "x", 1 }, .msg_iovlen = 1 };
	pid_t parent = getppid();
	int ends[2];

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	CHECK(FILTER(0, LOAD(nr), ON(SYS_write, SECCOMP_RET_ALLOW),
		     ON(SYS_exit_group, SECCOMP_RET_ALLOW), RETURN(REFUSE)));
	EXPECT(sneak(SYS_sendmsg, ends[0], (long)&message, MSG_NOSIGNAL | MSG_DONTWAIT, 0) ==
	       -EDOM);
	EXPECT(sneak(SYS_open, (long)"/", O_PATH | O_CLOEXEC, 0, 0) == -EDOM);
	EXPECT(sneak(SYS_openat, AT_FDCWD, (long)"/", O_NONBLOCK | O_NOCTTY, 0) == -EDOM);
	EXPECT(sneak(SYS_execve, (long)"/", 0, 0, 0) == -EDOM);
	EXPECT(sneak(SYS_clone, CLONE_THREAD, 0, 0, 0) == -EDOM);
	EXPECT(sneak(SYS_kill, parent, 0, 0, 0) == -EDOM);
	EXPECT(sneak(SYS_rt_tgsigqueueinfo, parent, parent, 0, (long)&info) == -EDOM);
	EXPECT(sneak(SYS_process_vm_readv, parent, 0, 0, 0) == -EDOM);
	EXPECT(sneak(SYS_mprotect, 0, 0, PROT_READ | PROT_WRITE | PROT_EXEC, 0) == -EDOM);
	EXPECT(sneak(SYS_read, ends[0], 0, 0, 0) == -EDOM);
	say("refused");
}
