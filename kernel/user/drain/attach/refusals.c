// SPDX-License-Identifier: MIT
#include "kernel/user/drain/attach/refusals.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/user/drain/attach/vdso.h"
#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/util.h"

const char *refuse_machine(void)
{
	if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0))
		return "this kernel has no Syscall User Dispatch, which Linux 5.11 brought";
	if (prctl(PR_GET_TID_ADDRESS, &(void *){ NULL }))
		return "this kernel was built without CONFIG_CHECKPOINT_RESTORE";
	return vdso_learn() ? NULL : "this kernel's vDSO cannot be diverted";
}

static const char *refuse_descriptors(pid_t pid)
{
	static const char *const kinds[] = { "io_uring", "userfaultfd" };
	char *path = text_of("/proc/%d/fd", pid), target[64];
	DIR *fds = opendir(path);
	const char *found = NULL;
	bool is_recorded = false;

	free(path);
	for (struct dirent *entry; fds && (entry = readdir(fds));) {
		memset(target, 0, sizeof(target));
		readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1);
		is_recorded |= !strncmp(target, "/memfd:overdub", strlen("/memfd:overdub"));
		for_each(kind, kinds, ARRAY_SIZE(kinds)) if (!strncmp(target, "anon_inode:",
								      strlen("anon_inode:")) &&
							     strstr(target, *kind)) found = *kind;
	}
	if (fds)
		closedir(fds);
	if (is_recorded)
		return "overdub's recorder is in it already";
	return found ? text_of("it uses %s, whose work no recorder sees; under `overdub record` it "
			       "would do without",
			       found)
		     : NULL;
}

static bool shares_pid_namespace(pid_t pid)
{
	char *path = text_of("/proc/%d/ns/pid", pid);
	struct stat theirs, ours;
	bool shares = stat(path, &theirs) || stat("/proc/self/ns/pid", &ours) ||
		      theirs.st_ino == ours.st_ino;

	free(path);
	return shares;
}

static const char *refuse_status(pid_t pid, const char *status, const char *own)
{
	pid_t tracer = proc_number(status, "TracerPid:", 10, 0),
	      leader = proc_number(status, "Tgid:", 10, 0);

	if (leader != pid)
		return text_of("it is a thread of process %d", leader);
	if (tracer && tracer != getpid())
		return text_of("process %d is tracing it", tracer);
	if (strstr(status, "\nState:\tT"))
		return "it is stopped";
	if (strstr(status, "\nState:\tZ"))
		return "its first thread has ended";
	if (!strstr(status, "\nVmSize:"))
		return "it is part of the kernel";
	if (!shares_pid_namespace(pid))
		return "it is in another pid namespace: run the recorder inside its container";
	/* One that both have inherited, as in a container, has been tried by the drain. */
	if (proc_number(status, "Seccomp:", 10, 0) > proc_number(own, "Seccomp:", 10, 0) ||
	    proc_number(status, "Seccomp_filters:", 10, 0) >
		    proc_number(own, "Seccomp_filters:", 10, 0))
		return "its seccomp filter might kill it for the recorder's calls: start it under "
		       "`overdub record`";
	return NULL;
}

const char *refuse_process(pid_t pid)
{
	char *status = proc_read(NULL, "%d/status", pid), *own = proc_read(NULL, "self/status");
	const char *reason = status ? refuse_status(pid, status, own) ?: refuse_descriptors(pid)
				    : refuse_for(pid, -ESRCH);

	free(status);
	free(own);
	return reason;
}

const char *refuse_for(pid_t pid, int error)
{
	char *scope = proc_read(NULL, "sys/kernel/yama/ptrace_scope"),
	     *status = proc_read(NULL, "%d/status", pid);
	int yama = scope ? atoi(scope) : 0;

	switch (error) {
	case -ENOENT:
	case -ESRCH:
		return "there is no such process";
	case -EBUSY:
		return "it is stopped";
	case -ETIMEDOUT:
		return "a thread is stuck in the kernel";
	case -EACCES:
	case -EPERM:
		if (geteuid() && proc_number(status, "Uid:", 10, 1) != geteuid())
			return "it is another user's: run this as root";
		if (yama > 2 || (yama && geteuid()))
			return text_of("Yama forbids ptrace (kernel.yama.ptrace_scope is %d)%s",
				       yama, yama > 2 ? "" : ": run this as root");
		return "ptrace is not allowed: it takes root, and in a container CAP_SYS_PTRACE";
	}
	return strerror(-error);
}
