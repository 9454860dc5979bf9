// SPDX-License-Identifier: MIT
/* Keeps the engine's descriptors out of the program's way and out of its sight. */
#include "kernel/user/record/needs.h"

/* The usual limit. Much higher numbers would make the kernel grow the table of every process. */
#define HIDING_PLACE 1024ul
#define CROWDING 8

/* May lift the soft limit for a moment, so the process must have no other thread. */
static int copy_from(int fd, __u64 least, struct rlimit limit)
{
	struct rlimit lifted = { od_min(least + CROWDING, limit.rlim_max), limit.rlim_max };
	bool lifts =
		lifted.rlim_cur > limit.rlim_cur && !od_sys(prlimit64, 0, RLIMIT_NOFILE, &lifted);
	int copy = od_sys(fcntl, fd, F_DUPFD, least);

	if (lifts)
		od_sys(prlimit64, 0, RLIMIT_NOFILE, &limit);
	return copy;
}

static int copy_to_top(int fd, struct rlimit limit)
{
	for (int least = od_min(limit.rlim_cur, HIDING_PLACE) - 1; least >= 0; least--) {
		int copy = od_sys(fcntl, fd, F_DUPFD, least);

		if (copy >= 0)
			return copy;
	}
	return -EMFILE;
}

int od_hide(int fd)
{
	struct rlimit limit = od_get_limit(RLIMIT_NOFILE);
	bool at_limit = limit.rlim_cur == HIDING_PLACE;
	int copy = copy_from(fd, at_limit ? HIDING_PLACE : HIDING_PLACE - OD_HIDDEN, limit);

	if (copy < 0)
		copy = copy_to_top(fd, limit);
	if (copy > fd) {
		od_sys(close, fd);
		return copy;
	}
	od_sys(close, copy);
	od_sys(fcntl, fd, F_SETFD, 0);
	return fd;
}

int od_set_aside(int fd)
{
	int copy = copy_to_top(fd, od_get_limit(RLIMIT_NOFILE));

	if (copy < 0)
		return fd;
	od_sys(close, fd);
	od_sys(fcntl, copy, F_SETFD, FD_CLOEXEC);
	return copy;
}

static void move(struct od_process *process, int index, int copy)
{
	if (index >= OD_HIDDEN_PROGRAM)
		od_sys(fcntl, copy, F_SETFD, FD_CLOEXEC);
	od_sys(close, process->hidden[index]);
	process->hidden[index] = copy;
}

void od_vacate(struct od_process *process, int fd)
{
	for (int i = 0; i < OD_HIDDEN; i++) {
		int copy;

		if (process->hidden[i] != fd || (__u64)fd >= od_get_limit(RLIMIT_NOFILE).rlim_cur)
			continue;
		copy = od_sys(fcntl, fd, F_DUPFD, fd);
		if (copy < 0)
			copy = copy_to_top(fd, od_get_limit(RLIMIT_NOFILE));
		if (copy < 0 ||
		    (od_task()->filter && fd >= OD_SOCKET_FLOOR && copy < OD_SOCKET_FLOOR))
			od_session_stop("the program left no descriptor for the recorder");
		move(process, i, copy);
	}
}

void od_stay_ahead(struct od_process *process, long fd)
{
	struct rlimit limit;
	__u64 least;

	/* Another thread may be using the old numbers. */
	if ((__u64)(process->hidden[OD_HIDDEN_SOCKET] - fd) > CROWDING || process->threads > 1)
		return;
	limit = od_get_limit(RLIMIT_NOFILE);
	least = od_min(od_min(2 * (__u64)fd, limit.rlim_cur), limit.rlim_max - OD_HIDDEN);
	for (int i = 0; i < OD_HIDDEN; i++) {
		int copy = (__u64)process->hidden[i] < least
				   ? copy_from(process->hidden[i], least, limit)
				   : -1;

		if (copy >= 0)
			move(process, i, copy);
	}
}

/* Such as /proc/self/fd and /proc/self/fdinfo. */
static bool lists_hidden(struct od_task *task, int directory)
{
	int socket = task->process->hidden[OD_HIDDEN_SOCKET];
	struct stat listed, own;
	char path[32];

	if (od_fd(task, directory)->kind != OD_FD_OTHER)
		return false;
	od_format(path, sizeof(path), "../fd/%d", socket);
	return !od_sys(newfstatat, directory, path, &listed) && !od_sys(fstat, socket, &own) &&
	       listed.st_dev == own.st_dev && listed.st_ino == own.st_ino;
}

/* As getdents gives it. getdents64 has a byte of type before the name. */
struct entry {
	__u64 inode, offset;
	__u16 size;
	char name[];
};

static long drop_hidden(const struct od_task *task, char *entries, long size)
{
	long kept = 0;

	for (long at = 0, step; at < size; at += step) {
		const struct entry *entry = (void *)(entries + at);
		const char *name = entry->name + (task->call.number == __NR_getdents64);

		step = entry->size;
		if (*name != '.' && od_is_hidden(task->process, od_parse(&name)))
			continue;
		memmove(entries + kept, entry, step);
		kept += step;
	}
	return kept;
}

void od_record_list(struct od_task *task)
{
	struct od_call *call = &task->call;
	bool filters = lists_hidden(task, call->args[0]) && !od_stage(call);

	od_perform(task);
	while (filters && call->result > 0) {
		call->data.moved = call->result =
			drop_hidden(task, call->data.staged, call->result);
		if (call->result)
			break;
		call->result = od_syscall(call->number, call->passed);
	}
	od_capture_data(&task->draft, call);
}
