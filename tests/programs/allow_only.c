// SPDX-License-Identifier: MIT
/* Preloaded, it has the program killed at any call whose number $ALLOWED lacks. "all" allows all.
 */
#include "filters.h"

static __attribute__((constructor)) void confine(void)
{
	static struct sock_filter code[1024] = { LOAD(nr) };
	char *numbers = getenv("ALLOWED");
	bool all = !strcmp(numbers, "all");
	int count = 1;

	unsetenv("LD_PRELOAD");
	for (; !all && *numbers; count += 2) {
		struct sock_filter rule[] = { ON(strtol(numbers, &numbers, 10),
						 SECCOMP_RET_ALLOW) };

		memcpy(&code[count], rule, sizeof(rule));
	}
	code[count++] =
		(struct sock_filter)RETURN(all ? SECCOMP_RET_ALLOW : SECCOMP_RET_KILL_PROCESS);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
		      &(struct sock_fprog){ count, code }));
}
