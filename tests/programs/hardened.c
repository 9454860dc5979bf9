// SPDX-License-Identifier: MIT
/* "hardened CASE COMMAND..." runs the command as a service manager or a container would. */
#include <sys/personality.h>

#include "cases.h"
#include "filters.h"

#define REFUSE (SECCOMP_RET_ERRNO | EPERM)
#define OD_PR_SET_MDWE 65

static void run(void)
{
	CHECK(execvp(arguments[2], arguments + 2));
}

CASE(locked_personality)
{
	forbid(SYS_personality, REFUSE, 0);
	run();
}

CASE(no_random_bytes)
{
	forbid(SYS_getrandom, SECCOMP_RET_ERRNO | ENOSYS, 0);
	run();
}

CASE(trapped_getppid)
{
	forbid(SYS_getppid, SECCOMP_RET_TRAP, 0);
	run();
}

CASE(no_new_code_by_filter)
{
	CHECK(FILTER(0, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
		     LOAD(args[2]), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
		     RETURN(REFUSE), RETURN(SECCOMP_RET_ALLOW)));
	run();
}

CASE(no_new_code_by_prctl)
{
	EXPECT(!prctl(OD_PR_SET_MDWE, 1, 0, 0, 0) || errno == EINVAL);
	run();
}

CASE(old_container)
{
	forbid(SYS_faccessat2, REFUSE, 0);
	forbid(SYS_pidfd_open, REFUSE, 0);
	forbid(SYS_getrlimit, REFUSE, 0);
	run();
}

CASE(service_calls_only)
{
	forbid(SYS_mincore, SECCOMP_RET_KILL_PROCESS, 0);
	forbid(SYS_quotactl_fd, SECCOMP_RET_KILL_PROCESS, 0);
	forbid(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS, 0);
	run();
}
