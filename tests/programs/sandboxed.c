// SPDX-License-Identifier: MIT
/* Programs that confine themselves. */
#include <linux/landlock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "cases.h"
#include "filters.h"

CASE(filter_gives_errors_across_exec)
{
	forbid(SYS_mkdir, SECCOMP_RET_ERRNO | EDOM, 0);
	forbid(SYS_getppid, SECCOMP_RET_ERRNO | EPERM, 0);
	say("mode %d, parent %ld", prctl(PR_GET_SECCOMP), syscall(SYS_getppid));
	execl("/bin/sh", "sh", "-c", "mkdir made 2>&1; echo $?", NULL);
}

CASE(filter_allows_little)
{
	CHECK(FILTER(0, LOAD(nr), ON(SYS_write, SECCOMP_RET_ALLOW),
		     ON(SYS_exit_group, SECCOMP_RET_ALLOW), RETURN(SECCOMP_RET_KILL_PROCESS)));
	say("the clock still runs: %d", now() > 0);
}

CASE(filter_computes)
{
	CHECK(FILTER(0, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_dup, 1, 0),
		     RETURN(SECCOMP_RET_ALLOW), LOAD(args[0]), BPF_STMT(BPF_ST, 3),
		     BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 5), BPF_STMT(BPF_LDX | BPF_MEM, 3),
		     BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0), BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 1),
		     BPF_STMT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO),
		     BPF_STMT(BPF_RET | BPF_A, 0)));
	EXPECT(dup(7) == -1);
	say("errno %d", errno);
}

CASE(bad_filters)
{
	say("%ld: %m", syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL));
	say("%ld: %m", syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL));
	say("%ld: %m", FILTER(0, LOAD(nr)));
	say("%ld: %m", FILTER(0, BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0), RETURN(0)));
	say("%ld: %m", FILTER(0, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 64), RETURN(0)));
	say("%ld: %m", FILTER(1 << 20, RETURN(0)));
}

CASE(filter_kills)
{
	CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	forbid(SYS_sync, SECCOMP_RET_KILL_PROCESS, 0);
	forbid(SYS_sync, SECCOMP_RET_ERRNO | EPERM, 0);
	say("status %d", reap(IN_CHILD(sync())));
}

CASE(strict_mode)
{
	say("status %d", reap(IN_CHILD(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT), say("confined"),
				       syscall(SYS_getpid))));
}

static void answer(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	say("trapped call %d with %d, and rax has %lld", info->si_syscall, info->si_errno,
	    registers[REG_RAX]);
	EXPECT(info->si_call_addr == (void *)registers[REG_RIP]);
	registers[REG_RAX] = 1234;
}

CASE(filter_traps)
{
	handle(SIGSYS, answer, 0);
	forbid(SYS_getuid, SECCOMP_RET_TRAP | 9, 0);
	for (int i = 0; i < 2; i++)
		say("user %d", getuid());
	forbid(SYS_sendmmsg, SECCOMP_RET_TRAP, 0);
	say("sent %ld", syscall(SYS_sendmmsg, 1, NULL, 1, 0));
}

static void *ask_when_told(void *pipe)
{
	get(*(int *)pipe);
	return (void *)syscall(SYS_getpgrp);
}

CASE(filter_reaches_other_threads)
{
	pthread_t other;
	int ends[2];

	CHECK(pipe(ends));
	other = start(ask_when_told, ends);
	forbid(SYS_getpgrp, SECCOMP_RET_ERRNO | EPERM, SECCOMP_FILTER_FLAG_TSYNC);
	put(ends[1], "now");
	say("the other thread got %ld", (long)join(other));
}

static void *sync_and_tell(void *strict)
{
	if (strict)
		CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	sync();
	say("the thread went on");
	return NULL;
}

CASE(filter_kills_one_thread)
{
	join(start(sync_and_tell, "strict"));
	forbid(SYS_sync, SECCOMP_RET_KILL_THREAD, 0);
	join(start(sync_and_tell, NULL));
	say("the process went on");
}

/* The kernel gets copies of these, from another place. */
CASE(filter_inspects_addresses)
{
	static struct iovec line[] = { { "one ", 4 }, { "line\n", 5 } };

	CHECK(FILTER(0, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_writev, 0, 3),
		     LOAD(args[1]), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (__u32)(long)line, 1, 0),
		     RETURN(SECCOMP_RET_ERRNO | EDOM), RETURN(SECCOMP_RET_ALLOW)));
	CHECK(writev(1, line, 2));
	say("%ld: %m", writev(1, line + 1, 1));
	CHECK(FILTER(0,
		     BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			      offsetof(struct seccomp_data, instruction_pointer) + 4),
		     ON((long)getuid >> 32, SECCOMP_RET_ALLOW), RETURN(SECCOMP_RET_KILL_PROCESS)));
	say("only the C library makes calls");
}

/* The recorder gives up on a program with so little address space. */
CASE(filter_outlasts_the_recorder)
{
	forbid(SYS_mkdir, SECCOMP_RET_ERRNO | EDOM, 0);
	say("status %d", reap(IN_CHILD(setrlimit(RLIMIT_AS, &(struct rlimit){ 64 << 20, 64 << 20 }),
				       close(2), execlp("mkdir", "mkdir", "made", NULL))));
}

static void allow_below(int rules, const char *path, unsigned long rights)
{
	struct landlock_path_beneath_attr rule = { rights, open(path, O_PATH | O_CLOEXEC) };

	syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

CASE(landlock)
{
	unsigned long rights = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE;
	int rules = syscall(SYS_landlock_create_ruleset, &rights, sizeof(rights), 0);

	say("version %ld", syscall(SYS_landlock_create_ruleset, NULL, 0, 1));
	put(create("secret"), "text\n");
	allow_below(rules, "/usr", rights);
	allow_below(rules, "/etc", LANDLOCK_ACCESS_FS_READ_FILE);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	say("restricted: %ld", syscall(SYS_landlock_restrict_self, rules, 0));
	execl("/bin/sh", "sh", "-c", "cat secret 2>&1; echo $?", NULL);
}

CASE(landlock_forbids_exec_of_what_it_lets_read)
{
	unsigned long rights = LANDLOCK_ACCESS_FS_EXECUTE;
	int rules = syscall(SYS_landlock_create_ruleset, &rights, sizeof(rights), 0);

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	say("restricted: %ld", syscall(SYS_landlock_restrict_self, rules, 0));
	say("exec: %d: %m", execl("/bin/echo", "echo", "ran", NULL));
}
