// SPDX-License-Identifier: MIT
/* Runs a command as on Linux 5.15, for the advice and the flags of memfd_create that came later. */
#include "filters.h"

#define REFUSED RETURN(SECCOMP_RET_ERRNO | EINVAL)
#define ALLOWED RETURN(SECCOMP_RET_ALLOW)
#define ONLY(name) LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 1, 0), ALLOWED

int main(int argc, char **argv)
{
	CHECK(FILTER(0, ONLY(madvise), LOAD(args[2]), BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 23, 0, 1),
		     REFUSED, ALLOWED));
	CHECK(FILTER(0, ONLY(memfd_create), LOAD(args[1]),
		     BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 0x18, 0, 1), REFUSED, ALLOWED));
	return CHECK(execv(argv[1], argv + 1));
}
