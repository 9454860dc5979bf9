// SPDX-License-Identifier: MIT
#include "kernel/user/drain/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/core/session.h"
#include "kernel/user/drain/device.h"
#include "kernel/user/drain/util.h"

static char **environment_with(char *variable)
{
	size_t count = 0;
	char **list;

	while (environ[count])
		count++;
	list = must(calloc(count + 2, sizeof(*list)));
	memcpy(list, environ, count * sizeof(*list));
	list[count] = variable;
	return list;
}

/* Runs in the child. A failed exec is reported through @gate, and a good one closes it. */
static _Noreturn void become_engine(int gate, int socket, int engine, const char *program,
				    char *const *argv)
{
	char *variable = text_of(OD_ENGINE_VARIABLE "start:%d:%d:%s", socket, engine, program);
	char go;

	if (read(gate, &go, 1) == 1) {
		if (!fcntl(socket, F_SETFD, 0) && !fcntl(engine, F_SETFD, 0))
			execveat(engine, "", argv, environment_with(variable), AT_EMPTY_PATH);
		send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(EXIT_TROUBLE);
}

/* The gate is closed first, since the exec makes requests. The kernel reports its failure. */
static _Noreturn void become_program(int gate, int device, const char *program, char *const *argv)
{
	char go;
	int error = read(gate, &go, 1) == 1 ? -device_join(device) : EPIPE;

	if (error) {
		send(gate, &error, sizeof(error), MSG_NOSIGNAL);
		_exit(EXIT_TROUBLE);
	}
	close(device);
	close(gate);
	execv(program, argv);
	_exit(EXIT_CANNOT_EXECUTE);
}

/* A service manager names the process that its sockets and its watchdog are meant for. */
static void take_over_service(void)
{
	static const char *const names[] = { "LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (getenv(names[i]) && atol(getenv(names[i])) == getppid())
			setenv(names[i], text_of("%d", getpid()), true);
}

/* Returns in both processes, each with its own end of the gate. */
static int fork_behind_gate(struct launch *launch)
{
	int gates[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gates))
		return -errno;
	launch->pid = fork();
	if (launch->pid < 0)
		return -errno;
	if (!launch->pid)
		take_over_service();
	launch->gate = gates[!launch->pid];
	close(gates[!!launch->pid]);
	return 0;
}

int launch_prepare(struct launch *launch, int engine, const char *program, char *const *argv)
{
	int sockets[2], error;
	struct stat status;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) ||
	    fstat(sockets[1], &status))
		return -errno;
	*launch = (struct launch){ .socket = sockets[0], .engine_socket = status.st_ino };
	error = fork_behind_gate(launch);
	if (!error && !launch->pid)
		become_engine(launch->gate, sockets[1], engine, program, argv);
	close(sockets[1]);
	return error;
}

int launch_prepare_device(struct launch *launch, int device, const char *program, char *const *argv)
{
	int error;

	*launch = (struct launch){ .socket = fcntl(device, F_DUPFD_CLOEXEC, 0) };
	if (launch->socket < 0)
		return -errno;
	error = fork_behind_gate(launch);
	if (!error && !launch->pid) {
		close(launch->socket);
		become_program(launch->gate, device, program, argv);
	}
	return error;
}

/*
 * Whoever is at the other end of a pipe must see it close when the program closes it. All of the
 * drain's own descriptors are close-on-exec, which tells them from the inherited ones.
 */
static void drop_inherited(void)
{
	DIR *fds = opendir("/proc/self/fd");

	if (!fds)
		return;
	for (struct dirent *entry; (entry = readdir(fds));) {
		int fd = atoi(entry->d_name);

		if (entry->d_name[0] != '.' && fd != STDERR_FILENO && !fcntl(fd, F_GETFD))
			close(fd);
	}
	closedir(fds);
}

int launch_release(struct launch *launch)
{
	int error = 0;

	drop_inherited();
	/* A process that has been killed meanwhile is reaped like any other. */
	send(launch->gate, "", 1, MSG_NOSIGNAL);
	if (read(launch->gate, &error, sizeof(error)) == sizeof(error))
		return -error;
	close(launch->gate);
	return 0;
}

void launch_cancel(struct launch *launch)
{
	close(launch->gate);
	waitpid(launch->pid, NULL, 0);
}
