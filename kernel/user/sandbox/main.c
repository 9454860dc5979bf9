// SPDX-License-Identifier: MIT
/*
 * The launcher. It stays outside the PID namespace as the replayer's parent, and ends as the
 * replayer did. SIGTERM makes it kill the replayer, and SIGINT also drop the output that it
 * has not passed on yet. Either way, no process of the sandbox is left once the launcher has
 * exited.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/abi/control.h"
#include "kernel/user/executable.h"
#include "kernel/user/sandbox/sandbox.h"

static const char usage[] =
	"usage: overdub-sandbox UNION SCRATCH RUN LASTING LOWER REPLAYER FILES CONTROL PLAN BLOCK "
	"SPOOL DRAIN\n"
	"       overdub-sandbox cpuid [LEAF SUBLEAF]...\n"
	"UNION is overlay, fuse or any. The last five are descriptors, or -1 for none.\n"
	"LASTING is empty, or a directory that takes the place of RUN.\n"
	"With an empty REPLAYER, it only builds the sandbox.\n";

enum {
	ARG_UNION = 1,
	ARG_SCRATCH,
	ARG_RUN,
	ARG_LASTING,
	ARG_LOWER,
	ARG_REPLAYER,
	ARG_FILES,
	ARG_CONTROL,
	ARG_PLAN,
	ARG_CONTROL_BLOCK,
	ARG_SPOOL,
	ARG_DRAIN,
	ARG_COUNT,
};

#define FIRST_FREE_FD (OD_FD_DRAIN + 1)

struct launch {
	int fds[FIRST_FREE_FD]; /* by the number that each is to have in the replayer; or -1 */
	int replayer;
	pid_t fuse_server; /* 0 with overlayfs */
	pid_t relay;
};

/* Moves a descriptor clear of the numbers that the replayer's will take. */
static int set_aside(int fd)
{
	int moved;

	if (fd < 0)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FREE_FD);
	if (moved < 0)
		fail("cannot keep descriptor %d", fd);
	close(fd);
	return moved;
}

/* Otherwise the relay could take one of the launcher's own for a stream that is closed. */
static void occupy_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

/* A copy, because /proc/self/exe would let the sandbox change the installed file. */
static int load_replayer(const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC), copy;
	ssize_t copied;

	if (file < 0)
		fail("cannot open %s", path);
	copy = executable_memfd("overdub-replayer");
	if (copy < 0)
		fail("cannot load the replayer%s",
		     errno == EACCES ? " (vm.memfd_noexec must be 0 or 1)" : "");
	do
		copied = sendfile(copy, file, NULL, 1 << 30);
	while (copied > 0);
	if (copied < 0 || fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK))
		fail("cannot load %s", path);
	close(file);
	return set_aside(copy);
}

static void write_setting(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		fail("cannot create namespaces: %s", path);
	close(fd);
}

static void become_root_of_new_namespaces(void)
{
	char uid_map[32], gid_map[32];

	snprintf(uid_map, sizeof(uid_map), "0 %u 1", geteuid());
	snprintf(gid_map, sizeof(gid_map), "0 %u 1", getegid());
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS))
		fail("cannot create namespaces");
	write_setting("/proc/self/setgroups", "deny");
	write_setting("/proc/self/uid_map", uid_map);
	write_setting("/proc/self/gid_map", gid_map);
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		fail("cannot create namespaces that may mount");
}

/* Returns the server of the union, or 0 if it needs none. */
static pid_t mount_union(const char *kind, const struct layers *layers)
{
	if (strcmp(kind, "fuse") && mount_overlay(layers))
		return 0;
	if (!strcmp(kind, "overlay"))
		fail("cannot mount overlayfs");
	return mount_fuse(layers);
}

static void restrict_process(void)
{
	struct rlimit files, no_core = { 0, 0 };
	sigset_t none;

	if (getrlimit(RLIMIT_NOFILE, &files))
		fail("cannot read the limit on open files");
	files.rlim_cur = files.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &files) || setrlimit(RLIMIT_CORE, &no_core))
		fail("cannot set the sandbox's limits");
	/* With CAP_SYS_ADMIN, the sandbox could make its read-only mounts writable again. */
	if (prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		fail("cannot drop privileges");
	filter_calls();
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static void place_descriptors(const struct launch *launch)
{
	int null = open("/dev/null", O_RDONLY);

	if (null < 0 || dup2(null, STDIN_FILENO) < 0)
		fail("cannot open /dev/null");
	if (syscall(SYS_close_range, OD_FD_CONTROL, ~0u, CLOSE_RANGE_CLOEXEC))
		fail("cannot close the host's descriptors");
	for (int fd = STDOUT_FILENO; fd < FIRST_FREE_FD; fd++)
		if (launch->fds[fd] >= 0 && dup2(launch->fds[fd], fd) < 0)
			fail("cannot pass descriptor %d", fd);
}

static __attribute__((noreturn)) void run_process_one(const struct launch *launch)
{
	char *arguments[] = { "overdub-replayer", NULL }, *environment[] = { NULL };
	int root;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || setsid() < 0)
		fail("cannot start a session");
	enter_root();
	restrict_process();
	place_descriptors(launch);
	root = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (root < 0)
		fail("cannot open the union");
	announce(launch->fuse_server ? "fuse" : "overlay", root);
	if (launch->replayer < 0)
		_exit(0);
	fexecve(launch->replayer, arguments, environment);
	perror("overdub-sandbox: cannot run the replayer");
	_exit(127);
}

/* Process 1 can be reaped only after every other process of its namespace has gone. */
static int wait_for(pid_t replayer, pid_t relay, const sigset_t *signals)
{
	int status = 0;

	for (;;) {
		int number;

		if (replayer && waitpid(replayer, &status, WNOHANG) == replayer)
			replayer = 0;
		if (relay && waitpid(relay, NULL, WNOHANG) == relay)
			relay = 0;
		if (!replayer && !relay)
			return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		number = sigwaitinfo(signals, NULL);
		if (replayer && (number == SIGTERM || number == SIGINT))
			kill(replayer, SIGKILL);
		if (relay && number == SIGINT)
			kill(relay, SIGKILL);
	}
}

static int supervise(struct launch *launch, const sigset_t *signals)
{
	int status, streams[2];
	pid_t replayer;

	launch->relay = start_relay(streams);
	launch->fds[STDOUT_FILENO] = set_aside(streams[0]);
	launch->fds[STDERR_FILENO] = set_aside(streams[1]);
	if (unshare(CLONE_NEWPID))
		fail("cannot create namespaces for processes");
	replayer = fork();
	if (replayer < 0)
		fail("cannot start the sandbox's first process");
	if (!replayer)
		run_process_one(launch);

	/* The explorer, the drain and the relay each wait for the end of theirs. */
	for (int fd = STDOUT_FILENO; fd < FIRST_FREE_FD; fd++)
		close(launch->fds[fd]);
	status = wait_for(replayer, launch->relay, signals);
	if (launch->fuse_server) {
		kill(launch->fuse_server, SIGKILL);
		waitpid(launch->fuse_server, NULL, 0);
	}
	return status;
}

int main(int argc, char **argv)
{
	struct launch launch = { .replayer = -1 };
	struct layers layers;
	sigset_t signals;
	bool bound;

	if (argc > 1 && !strcmp(argv[1], "cpuid")) {
		print_cpuid(argc - 2, argv + 2);
		return 0;
	}
	if (argc != ARG_COUNT) {
		fputs(usage, stderr);
		return 2;
	}
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL);

	launch.fds[OD_FD_CONTROL] = set_aside(atoi(argv[ARG_CONTROL]));
	speak_on(launch.fds[OD_FD_CONTROL]);
	launch.fds[OD_FD_PLAN] = set_aside(atoi(argv[ARG_PLAN]));
	launch.fds[OD_FD_CONTROL_BLOCK] = set_aside(atoi(argv[ARG_CONTROL_BLOCK]));
	launch.fds[OD_FD_SPOOL] = set_aside(atoi(argv[ARG_SPOOL]));
	launch.fds[OD_FD_DRAIN] = set_aside(atoi(argv[ARG_DRAIN]));
	occupy_standard_descriptors();

	/*
	 * Capabilities on the host do not carry into the user namespace, so these paths are walked
	 * now. Unlike a descriptor, the current directory follows into the new mount namespace.
	 */
	if (*argv[ARG_REPLAYER])
		launch.replayer = load_replayer(argv[ARG_REPLAYER]);
	if (chdir(argv[ARG_FILES]))
		fail("cannot enter %s", argv[ARG_FILES]);
	layers = (struct layers){ argv[ARG_RUN], argv[ARG_LOWER], *argv[ARG_LASTING] };
	bound = layers.lasts && !unshare(CLONE_NEWNS) &&
		!mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL);
	if (bound)
		bind_run(argv[ARG_LASTING], argv[ARG_SCRATCH], layers.run);
	become_root_of_new_namespaces();
	if (layers.lasts && !bound)
		bind_run(argv[ARG_LASTING], argv[ARG_SCRATCH], layers.run);
	raise_loopback();
	/* Not SIGKILL: the sandbox can clear its own such setting, so the launcher must end it. */
	if (prctl(PR_SET_PDEATHSIG, SIGINT))
		fail("cannot tie the sandbox to the explorer");

	launch.fds[OD_FD_FILES] = set_aside(open_confined(argv[ARG_SCRATCH]));
	if (launch.fds[OD_FD_PLAN] >= 0)
		launch.fds[OD_FD_PLAN] = set_aside(reopen_confined(launch.fds[OD_FD_PLAN]));
	if (chdir(argv[ARG_SCRATCH]))
		fail("cannot enter %s", argv[ARG_SCRATCH]);
	launch.fuse_server = mount_union(argv[ARG_UNION], &layers);
	return supervise(&launch, &signals);
}
