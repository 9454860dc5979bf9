// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/descriptors.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/io/epoll.h"
#include "kernel/user/replay/world/io/eventfds.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/ioctls.h>
#include <linux/close_range.h>

#define CHANGEABLE_FLAGS (O_APPEND | O_NONBLOCK | FASYNC | O_DIRECT | O_NOATIME)

static bool failed_as_recorded(struct od_task *task)
{
	/* Calls of one meaning, such as dup and dup3, are not invalid in the same ways. */
	task->replaced |= task->step && od_result_of(task->step) == -EINVAL &&
			  od_step_event(task->step)->number != task->call.number;
	task->call.result = task->step && !task->replaced ? od_min(od_result_of(task->step), 0) : 0;
	return task->call.result;
}

static int recorded_fd(const struct od_task *task)
{
	return task->step ? od_result_of(task->step) : -1;
}

/* Most calls take O_CLOEXEC and O_NONBLOCK among their own flags. */
static int creation_flags(const struct od_call *call)
{
	switch (call->number) {
	case __NR_epoll_create1:
	case __NR_inotify_init1:
		return call->args[0];
	case __NR_socket:
	case __NR_socketpair:
	case __NR_pipe2:
	case __NR_eventfd2:
	case __NR_timerfd_create:
		return call->args[1];
	case __NR_ioctl:
		return call->args[1] == TIOCGPTPEER ? call->args[2] : O_CLOEXEC;
	case __NR_signalfd4:
		return call->args[3];
	case __NR_memfd_create:
		return call->args[1] & MFD_CLOEXEC ? O_CLOEXEC : 0;
	case __NR_pidfd_open:
		return O_CLOEXEC | (call->args[1] & O_NONBLOCK);
	case __NR_pidfd_getfd:
	case __NR_mq_open:
	case __NR_landlock_create_ruleset:
		return O_CLOEXEC;
	}
	return 0;
}

static enum od_object_kind kind_made_by(__u64 number)
{
	switch (number) {
	case __NR_socket:
		return OD_OBJECT_SOCKET;
	case __NR_eventfd:
	case __NR_eventfd2:
		return OD_OBJECT_COUNTER;
	case __NR_timerfd_create:
		return OD_OBJECT_TIMER;
	case __NR_epoll_create:
	case __NR_epoll_create1:
		return OD_OBJECT_EPOLL;
	case __NR_memfd_create:
		return OD_OBJECT_FILE;
	}
	return OD_OBJECT_STREAM;
}

static void describe(struct od_object *object, const struct od_call *call, int access, int mode)
{
	bool socket = call->number == __NR_socket || call->number == __NR_socketpair;

	object->descriptor.open_flags = access | (creation_flags(call) & O_NONBLOCK);
	object->descriptor.mode = (socket ? S_IFSOCK : mode) | 0600;
	object->descriptor.inode = object->identity;
	if (socket && (call->args[1] & OD_SOCK_TYPE_MASK) != OD_SOCK_STREAM) {
		object->flags |= OD_OBJECT_DATAGRAM;
		object->descriptor.flags = OD_DESCRIPTOR_DATAGRAM;
	}
}

static void note_made_up(const struct od_task *task, enum od_object_kind kind)
{
	const struct od_call *call = &task->call;

	if (call->number == __NR_pidfd_getfd)
		od_guess("what is written through a descriptor from pidfd_getfd reaches no file or "
			 "pipe of the replay");
	else if (task->step || kind != OD_OBJECT_STREAM)
		return;
	else if (call->number == __NR_mq_open || call->number == __NR_ioctl)
		od_guess("the descriptor that an added %s made never had input", call->row->name);
}

/* Gives a changed program's new object its kind. An exact replay has every answer. */
static void begin(struct od_task *task, struct od_object *object)
{
	const struct od_call *call = &task->call;

	if (call->number == __NR_socket) {
		od_socket_begin(object, call->args[0], call->args[1], call->args[2]);
		object->socket->altered = !task->step || task->replaced;
	} else if (object->kind == OD_OBJECT_COUNTER) {
		od_begin_eventfd(task, object);
	} else if (object->kind == OD_OBJECT_EPOLL) {
		od_begin_epoll(object);
	}
}

/* If an unrecorded process wrote to one, both are recorded streams. */
static void begin_pair(struct od_task *task, struct od_object **ends)
{
	bool is_inside = od_is_inside(ends[0]) || !od_is_planned(ends[0]);
	struct od_pipe *pipe = NULL;

	for (int i = 0; i < 2; i++) {
		ends[i]->diverged |= is_inside && task->replaced;
		if (task->call.number != __NR_socketpair) {
			if (is_inside)
				od_open_pipe_end(ends[i], &pipe, false);
			continue;
		}
		od_socket_begin(ends[i], OD_AF_UNIX, task->call.args[1], 0);
		ends[i]->operations = NULL;
		ends[i]->socket->connected = true;
		ends[i]->socket->peer = od_ucred_of(task, true);
	}
	if (is_inside && !pipe)
		od_join_sockets(ends[0], ends[1]);
}

void od_replay_create(struct od_task *task)
{
	struct od_call *call = &task->call;
	enum od_object_kind kind = kind_made_by(call->number);
	struct od_object *object;

	if (failed_as_recorded(task))
		return;
	note_made_up(task, kind);
	object = od_linked_object(task->step, 0, kind);
	/* A socket that came sooner to this one's address has taken its place. */
	if (object->addressed)
		object = od_object_new(kind);
	describe(object, call, O_RDWR, kind == OD_OBJECT_FILE ? S_IFREG : 0);
	if (kind == OD_OBJECT_FILE) {
		object->real = od_max(od_memfd((const char *)call->passed[0], call->args[1]), 0);
		object->seals = call->args[1] & MFD_NOEXEC_SEAL ? F_SEAL_EXEC : 0;
	}
	call->result =
		od_install(task, object, recorded_fd(task), 0, creation_flags(call) & O_CLOEXEC);
	if (od_mutated())
		begin(task, object);
}

void od_replay_pair(struct od_task *task)
{
	struct od_call *call = &task->call;
	const int *recorded = od_bytes_of(task->step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	bool duplex = call->number == __NR_socketpair;
	int *fds = od_room(2 * sizeof(*fds));
	struct od_object *ends[2];

	if (failed_as_recorded(task))
		return;
	for (int i = 0; i < 2; i++) {
		ends[i] = od_linked_object(task->step, i, OD_OBJECT_PIPE);
		describe(ends[i], call, duplex ? O_RDWR : i ? O_WRONLY : O_RDONLY, S_IFIFO);
		fds[i] = od_install(task, ends[i], recorded ? recorded[i] : -1, 0,
				    creation_flags(call) & O_CLOEXEC);
	}
	if (!duplex) {
		ends[1]->descriptor.open_flags |= creation_flags(call) & O_DIRECT;
		ends[1]->descriptor.inode = ends[0]->descriptor.inode;
	}
	if (od_mutated())
		begin_pair(task, ends);
	od_answer(call, OD_SLOT_OTHER, fds, 2 * sizeof(*fds));
}

/* A process loses its locks on a file with any descriptor for it. */
static void close_descriptor(struct od_task *task, int fd)
{
	const struct od_object *object = od_object_at(task, fd);

	if (object && object->kind == OD_OBJECT_FILE)
		od_release_locks(task->process, object);
	od_close(task->table, fd);
}

void od_replay_duplicate(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_object *object = task->objects[0];
	int target = call->args[1];

	if (failed_as_recorded(task) &&
	    (call->number == __NR_dup || (call->args[0] == od_arg_of(task->step, 0) &&
					  call->args[1] == od_arg_of(task->step, 1))))
		return;
	if (!object) {
		call->result = -EBADF;
	} else if (call->number == __NR_dup) {
		call->result = od_install(task, object, recorded_fd(task), 0, false);
	} else if (call->number == __NR_fcntl) {
		call->result =
			od_install(task, object, recorded_fd(task), od_max((int)call->args[2], 0),
				   call->args[1] == F_DUPFD_CLOEXEC);
	} else if (target < 0 || target == (int)call->args[0]) {
		call->result = target < 0 ? -EBADF : call->number == __NR_dup3 ? -EINVAL : target;
	} else {
		close_descriptor(task, target);
		call->result = od_install(task, object, target, target,
					  call->number == __NR_dup3 && call->args[2] & O_CLOEXEC);
	}
}

static void close_in_range(struct od_task *task, int fd)
{
	if (!task->step)
		od_depart(od_object_at(task, fd));
	close_descriptor(task, fd);
}

static void close_range(struct od_task *task, __u32 first, __u32 last, int flags)
{
	if (flags & CLOSE_RANGE_UNSHARE && task->table->users > 1) {
		task->table->users--;
		task->table = od_table_copy(task->table);
	}
	for (__u32 fd = first; fd <= last && fd < task->table->size; fd++) {
		if (flags & CLOSE_RANGE_CLOEXEC)
			task->table->fds[fd].close_on_exec = true;
		else if (od_object_at(task, fd))
			close_in_range(task, fd);
	}
}

void od_replay_close(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_object *object = od_object_at(task, call->args[0]);

	if (call->number == __NR_close_range) {
		if (!failed_as_recorded(task))
			close_range(task, call->args[0], call->args[1], call->args[2]);
		return;
	}
	close_descriptor(task, call->args[0]);
	call->result = task->step ? od_result_of(task->step) : object ? 0 : -EBADF;
}

static long change_flags(const struct od_call *call, struct od_fd *fd)
{
	__u32 *flags = &fd->object->descriptor.open_flags;
	const int *nonblocking = od_input(call, 2);

	switch (call->args[1]) {
	case F_GETFD:
		return fd->close_on_exec;
	case F_GETFL:
		return *flags & ~O_CLOEXEC;
	case F_SETFD:
		fd->close_on_exec = call->args[2] & FD_CLOEXEC;
		break;
	case FIOCLEX:
	case FIONCLEX:
		fd->close_on_exec = call->args[1] == FIOCLEX;
		break;
	case F_SETFL:
		*flags = (*flags & ~CHANGEABLE_FLAGS) | (call->args[2] & CHANGEABLE_FLAGS);
		break;
	case FIONBIO:
		*flags = (*flags & ~O_NONBLOCK) | (nonblocking && *nonblocking ? O_NONBLOCK : 0);
	}
	return 0;
}

void od_replay_flags(struct od_task *task)
{
	struct od_call *call = &task->call;
	const struct od_object *object = od_object_at(task, call->args[0]);
	__u32 before = object ? object->descriptor.open_flags : 0;

	if (failed_as_recorded(task))
		return;
	call->result = object ? change_flags(call, &task->table->fds[call->args[0]]) : -EBADF;
	if (object && object->descriptor.open_flags & ~before & FASYNC &&
	    object->kind != OD_OBJECT_FILE && !(task->step && od_arg_of(task->step, 2) & FASYNC))
		od_guess("a descriptor that the change gives O_ASYNC sent no SIGIO");
	if (!task->step || (od_mutated() && call->args[1] == F_GETFD))
		return;
	/* The kernel adds flags of its own. */
	if (od_mutated() && call->args[1] == F_GETFL && call->result >= 0)
		call->result = (od_result_of(task->step) & ~CHANGEABLE_FLAGS) |
			       (call->result & CHANGEABLE_FLAGS);
	else
		call->result = od_result_of(task->step);
}
