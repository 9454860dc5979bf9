// SPDX-License-Identifier: MIT
#include "kernel/user/drain/probe.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/core/session.h"

#define PAGE 4096

/* A filter may kill, so a child tries. Its end raises no signal, and leaves no core. */
static bool succeeds_in_child(bool (*attempt)(long), long argument)
{
	pid_t child = syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
	int status;

	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		_exit(!attempt(argument));
	}
	return child > 0 && waitpid(child, &status, __WALL) == child && !status;
}

static bool succeeds(bool (*attempt)(long), long argument)
{
	return prctl(PR_GET_SECCOMP) > 0 ? succeeds_in_child(attempt, argument) : attempt(argument);
}

static bool make_call(long number)
{
	syscall(number, -1L, 0, 0, 0, 0, 0);
	return true;
}

static bool change_protection(long protection)
{
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool changed = !mprotect(page, PAGE, protection);

	munmap(page, PAGE);
	return changed;
}

bool probe_survives(long number)
{
	return succeeds(make_call, number);
}

__u32 probe_obstacles(void)
{
	return (succeeds(change_protection, PROT_READ | PROT_EXEC) ? 0 : OD_OBSTACLE_EXECUTE) |
	       (probe_survives(SYS_mincore) ? 0 : OD_OBSTACLE_MINCORE) |
	       (probe_survives(SYS_userfaultfd) ? 0 : OD_OBSTACLE_USERFAULTFD) |
	       (probe_survives(SYS_process_vm_readv) ? 0 : OD_OBSTACLE_PROCESS_VM);
}
