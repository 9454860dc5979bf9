// SPDX-License-Identifier: MIT
/* Runs a command under what Docker's default seccomp profile refuses of the calls near a recorder.
 */
#include "filters.h"

#define REFUSE(name) ON(SYS_##name, SECCOMP_RET_ERRNO | EPERM)

int main(int argc, char **argv)
{
	CHECK(FILTER(0, LOAD(nr), REFUSE(userfaultfd), REFUSE(kcmp), REFUSE(pidfd_getfd),
		     REFUSE(process_madvise), REFUSE(unshare), REFUSE(setns), REFUSE(mount),
		     REFUSE(bpf), REFUSE(perf_event_open), REFUSE(quotactl), REFUSE(quotactl_fd),
		     REFUSE(keyctl), REFUSE(io_uring_setup), REFUSE(move_pages),
		     REFUSE(open_by_handle_at), ON(SYS_clone3, SECCOMP_RET_ERRNO | ENOSYS),
		     RETURN(SECCOMP_RET_ALLOW)));
	/* Of personality, only the query and the default pass. */
	CHECK(FILTER(0, LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_personality, 1, 0),
		     RETURN(SECCOMP_RET_ALLOW), LOAD(args[0]), ON(0, SECCOMP_RET_ALLOW),
		     ON(~0u, SECCOMP_RET_ALLOW), RETURN(SECCOMP_RET_ERRNO | EPERM)));
	return CHECK(execv(argv[1], argv + 1));
}
