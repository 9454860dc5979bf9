// SPDX-License-Identifier: MIT
#include "kernel/user/drain/facts.h"

#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/util.h"

void facts_gather(struct od_facts *facts, pid_t child, enum od_recorder recorder)
{
	struct utsname names;

	*facts = (struct od_facts){
		.recorder = recorder,
		.realtime = now(CLOCK_REALTIME),
		.monotonic = now(CLOCK_MONOTONIC),
		.pid = child,
		.ppid = getpid(),
		.pgid = getpgrp(),
		.sid = getsid(0),
		.uid = getuid(),
		.euid = geteuid(),
		.gid = getgid(),
		.egid = getegid(),
		.umask = umask(0),
	};
	umask(facts->umask);

	if (getrandom(&facts->seed, sizeof(facts->seed), GRND_NONBLOCK) < 0)
		facts->seed = facts->realtime;
	for (size_t resource = 0; resource < ARRAY_SIZE(facts->limits); resource++) {
		struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

		getrlimit(resource, &limit);
		facts->limits[resource][0] = limit.rlim_cur;
		facts->limits[resource][1] = limit.rlim_max;
	}

	_Static_assert(sizeof(names) == sizeof(facts->uname), "utsname");
	uname(&names);
	memcpy(facts->uname, &names, sizeof(names));
	/* A directory that has been removed has no name. */
	if (!getcwd(facts->cwd, sizeof(facts->cwd)))
		strcpy(facts->cwd, "/");
}

void facts_describe_process(struct od_facts *facts, const char *status)
{
	struct rlimit limit;

	facts->ppid = proc_number(status, "PPid:", 10, 0);
	facts->pgid = proc_number(status, "NSpgid:", 10, 0);
	facts->sid = proc_number(status, "NSsid:", 10, 0);
	facts->uid = proc_number(status, "Uid:", 10, 0);
	facts->euid = proc_number(status, "Uid:", 10, 1);
	facts->gid = proc_number(status, "Gid:", 10, 0);
	facts->egid = proc_number(status, "Gid:", 10, 1);
	for (size_t resource = 0; resource < ARRAY_SIZE(facts->limits); resource++) {
		if (prlimit(facts->pid, resource, NULL, &limit))
			continue;
		facts->limits[resource][0] = limit.rlim_cur;
		facts->limits[resource][1] = limit.rlim_max;
	}
}
