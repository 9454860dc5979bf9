// SPDX-License-Identifier: MIT
/* Ways to start, replace and end a process. */
#include "cases.h"

#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static char *const shell[] = { "sh", "-c", "echo \"~ $$\"; exit 3", NULL };

static void *idle(void *unused)
{
	for (;;)
		usleep(500);
	return NULL;
}

static void *become_shell(void *unused)
{
	CHECK(execv("/bin/sh", shell));
	return NULL;
}

static void *fork_child(void *unused)
{
	say("status %d", reap(IN_CHILD(say("~ child %lx", entropy()), _exit(4))));
	return NULL;
}

CASE(wait_for_any)
{
	int sum = 0;

	for (int i = 1; i <= 5; i++)
		IN_CHILD(usleep(entropy() % 2000), _exit(i));
	for (int status; wait(&status) > 0; sum += WEXITSTATUS(status))
		say("~ %d", WEXITSTATUS(status));
	say("sum %d, then %s", sum, strerrorname_np(errno));
}

CASE(waitid_leaves_the_child)
{
	pid_t child = IN_CHILD(_exit(6));
	siginfo_t info;

	CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
	say("peeked %d %d", info.si_pid == child, info.si_status);
	say("status %d", reap(child));
}

CASE(pidfd)
{
	pid_t child = IN_CHILD(usleep(1000), _exit(2));
	struct pollfd entry = { CHECK(syscall(SYS_pidfd_open, child, 0)), POLLIN };

	say("ready %d", poll(&entry, 1, -1));
	say("status %d", reap(child));
}

CASE(vfork_shares_memory)
{
	static volatile int written;
	pid_t child = vfork();

	if (!child) {
		written = 42;
		_exit(5);
	}
	say("written %d, status %d", written, reap(CHECK(child)));
}

CASE(vfork_and_exec)
{
	pid_t child = vfork();

	if (!child) {
		execv("/bin/sh", shell);
		_exit(98);
	}
	say("status %d", reap(CHECK(child)));
}

CASE(posix_spawn)
{
	posix_spawn_file_actions_t actions;
	int ends[2];
	pid_t child;

	CHECK(pipe(ends));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	EXPECT(!posix_spawn(&child, "/bin/sh", &actions, NULL, shell, environ));
	say("status %d", reap(child));
	say("its pid: %d", atoi(get(ends[0]) + 1) == child);
}

CASE(failed_exec)
{
	pid_t child;
	int error = posix_spawn(&child, "missing", NULL, NULL, shell, environ);

	say("spawn: %s", strerrorname_np(error));
	close(create("plain"));
	execv("plain", shell);
	say("exec: %s", strerrorname_np(errno));
}

CASE(exec_by_descriptor)
{
	int fd = CHECK(open("/bin/sh", O_RDONLY | O_CLOEXEC));

	say("status %d", reap(IN_CHILD(CHECK(fexecve(fd, shell, environ)))));
}

CASE(exec_with_other_threads)
{
	say("status %d", reap(IN_CHILD(start(idle, NULL), usleep(1000), become_shell(NULL))));
}

CASE(exec_from_a_thread)
{
	say("status %d", reap(IN_CHILD(start(become_shell, NULL), idle(NULL))));
}

CASE(fork_from_a_thread)
{
	start(idle, NULL);
	join(start(fork_child, NULL));
	fork_child(NULL);
}

static void outlive(pid_t parent)
{
	while (getppid() == parent)
		usleep(500);
	say("~ orphan %lx", entropy());
}

CASE(daemon)
{
	pid_t first = getpid();

	if (CHECK(fork()))
		return;
	CHECK(setsid());
	outlive(first);
	first = getpid();
	IN_CHILD(CHECK(chdir("/")), outlive(first), say("leads: %d", getsid(0) == getpid()));
}

CASE(close_all_descriptors)
{
	for (int fd = 3; fd < 2048; fd++)
		close(fd);
	CHECK(syscall(SYS_close_range, 3, ~0U, 0));
	say("first free %d", create("file"));
	CHECK(dup2(STDOUT_FILENO, 1023));
	put(1023, "through the last\n");
	say("status %d", reap(IN_CHILD(closefrom(3), become_shell(NULL))));
}

/* The child goes on once its parent's exec has closed the pipe. */
static void *vfork_across_an_exec(void *ready)
{
	int ends[2];

	CHECK(pipe2(ends, O_CLOEXEC));
	if (!vfork()) {
		close(ends[1]);
		put(*(int *)ready, "ready");
		get(ends[0]);
		execl("/bin/echo", "echo", "child ran", NULL);
		_exit(98);
	}
	return NULL;
}

/* The new program ends only after the child has, since it reads what the child prints. */
CASE(exec_while_a_vfork_child_runs)
{
	int output[2], ready[2], original = CHECK(dup(STDOUT_FILENO));

	CHECK(pipe2(output, O_CLOEXEC));
	CHECK(pipe2(ready, O_CLOEXEC));
	CHECK(dup2(output[1], STDOUT_FILENO));
	start(vfork_across_an_exec, &ready[1]);
	get(ready[0]);
	CHECK(dup2(output[0], STDIN_FILENO));
	CHECK(dup2(original, STDOUT_FILENO));
	CHECK(execl("/bin/cat", "cat", NULL));
}

static void *say_ids(void *unused)
{
	say("process %d, thread %d, parent %d", getpid(), gettid(), getppid());
	return NULL;
}

static void populate_namespace(void)
{
	say_ids(NULL);
	join(start(say_ids, NULL));
	say("status %d", reap(IN_CHILD(say_ids(NULL), become_shell(NULL))));
}

CASE(new_pid_namespace)
{
	CHECK(unshare(CLONE_NEWUSER | CLONE_NEWPID));
	say("status %d", reap(IN_CHILD(populate_namespace())));
}

CASE(first_of_a_namespace_ignores_sigterm)
{
	int ends[2];
	pid_t child;

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	CHECK(unshare(CLONE_NEWUSER | CLONE_NEWPID));
	child = IN_CHILD(put(ends[1], "ready"), say("%s", get(ends[1])));
	get(ends[0]);
	CHECK(kill(child, SIGTERM));
	put(ends[0], "survived");
	say("status %d", reap(child));
}
