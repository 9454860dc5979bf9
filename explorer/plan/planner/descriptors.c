// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "explorer/plan/planner/state.h"

#define SOCKET_TYPE_BITS 0xf

/* How an OD_CREATE call is told to set close-on-exec, and what it makes. */
struct maker {
	__u16 call;
	__u8 kind;
	__u8 flags_argument;
	__u32 close_on_exec; /* a bit of that argument; 0 for never */
};

#define ALWAYS UINT32_MAX

/* The calls that are not here make a stream that always closes on exec. */
static const struct maker makers[] = {
	{ __NR_socket, OD_OBJECT_SOCKET, 1, SOCK_CLOEXEC },
	{ __NR_eventfd, OD_OBJECT_COUNTER, 0, 0 },
	{ __NR_eventfd2, OD_OBJECT_COUNTER, 1, O_CLOEXEC },
	{ __NR_timerfd_create, OD_OBJECT_TIMER, 1, O_CLOEXEC },
	{ __NR_epoll_create, OD_OBJECT_EPOLL, 0, 0 },
	{ __NR_epoll_create1, OD_OBJECT_EPOLL, 0, O_CLOEXEC },
	{ __NR_memfd_create, OD_OBJECT_FILE, 1, MFD_CLOEXEC },
	{ __NR_signalfd, OD_OBJECT_STREAM, 0, 0 },
	{ __NR_signalfd4, OD_OBJECT_STREAM, 3, O_CLOEXEC },
	{ __NR_inotify_init, OD_OBJECT_STREAM, 0, 0 },
	{ __NR_inotify_init1, OD_OBJECT_STREAM, 0, O_CLOEXEC },
};

void install(struct od_planner *planner, int fd, struct object *object, bool close_on_exec)
{
	add_link(planner, number_of(object), fd);
	fd_set_object(planner, fd, object, close_on_exec);
}

static void name_by_fd(struct od_planner *planner, struct object *object, int fd)
{
	char text[sizeof("descriptor -2147483648")];

	name_as(planner, object, text, snprintf(text, sizeof(text), "descriptor %d", fd));
}

static void name_by_call(struct od_planner *planner, struct object *object)
{
	name_as(planner, object, planner->call.row->name, strlen(planner->call.row->name));
}

static bool discards(const struct od_descriptor *descriptor)
{
	enum {
		MEMORY = 1,
		NULL_DEVICE = 3,
		ZERO = 5,
		FULL = 7,
		RANDOM = 8,
		URANDOM = 9
	};
	unsigned int device = minor(descriptor->rdev);

	return S_ISCHR(descriptor->mode) && major(descriptor->rdev) == MEMORY &&
	       (device == NULL_DEVICE || device == ZERO || device == FULL || device == RANDOM ||
		device == URANDOM);
}

static void install_described(struct od_planner *planner, struct object *object,
			      const struct od_descriptor *descriptor)
{
	if (!object)
		return;
	object->record.device = descriptor->device;
	object->record.inode = descriptor->inode;
	object->nonblocking = descriptor->open_flags & O_NONBLOCK;
	if (descriptor->flags & OD_DESCRIPTOR_DATAGRAM)
		object->record.plan.flags |= OD_OBJECT_DATAGRAM;
	/* What the program printed is compared, wherever the user sent it while recording. */
	if (object->number > OD_STDERR && discards(descriptor))
		object->record.plan.flags |= OD_OBJECT_DISCARDS;
	if (S_ISREG(descriptor->mode) && (descriptor->open_flags & O_ACCMODE) != O_RDONLY)
		succeeded(planner,
			  od_map_put(&planner->written, descriptor->device, descriptor->inode, 1));
	install(planner, descriptor->fd, object, descriptor->open_flags & O_CLOEXEC);
}

static enum od_object_kind kind_of(const struct od_descriptor *descriptor)
{
	if (S_ISREG(descriptor->mode) && !(descriptor->flags & OD_DESCRIPTOR_SYNTHETIC))
		return OD_OBJECT_FILE;
	if (S_ISDIR(descriptor->mode))
		return OD_OBJECT_DIRECTORY;
	return S_ISSOCK(descriptor->mode) ? OD_OBJECT_SOCKET : OD_OBJECT_STREAM;
}

void install_new(struct od_planner *planner, const struct od_descriptor *descriptor)
{
	struct object *object = object_new(planner, kind_of(descriptor));

	name_by_fd(planner, object, descriptor->fd);
	install_described(planner, object, descriptor);
}

void follow_inherited(struct od_planner *planner)
{
	od_for_each_item(item, planner->call.event) {
		const struct od_descriptor *descriptor = od_item_data(item);
		struct object *object;

		if (item->type != OD_ITEM_DESCRIPTOR)
			continue;
		if (descriptor->fd < STANDARD_COUNT) {
			object = planner->standard[descriptor->fd];
		} else {
			object = object_new(planner, OD_OBJECT_STREAM);
			name_by_fd(planner, object, descriptor->fd);
		}
		if (object && S_ISSOCK(descriptor->mode))
			object->record.plan.kind = OD_OBJECT_SOCKET;
		install_described(planner, object, descriptor);
	}
}

/* The descriptor that a path such as /dev/stdin stands for, or -1. */
static int aliased_fd(const struct od_item *path)
{
	static const char *const standard[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };
	char text[sizeof("/proc/self/fd/123456789")] = {};

	if (path->size >= sizeof(text))
		return -1;
	memcpy(text, od_item_data(path), path->size);
	for (size_t i = 0; i < sizeof(standard) / sizeof(*standard); i++)
		if (!strcmp(text, standard[i]))
			return i;
	for (size_t i = 0; i < sizeof(folders) / sizeof(*folders); i++) {
		const char *digits = text + strlen(folders[i]);

		if (!strncmp(text, folders[i], strlen(folders[i])) && *digits &&
		    !digits[strspn(digits, "0123456789")])
			return strtol(digits, NULL, 10);
	}
	return -1;
}

/* In containers, a log file is often a link to /dev/stdout. */
static struct object *standard_output_like(struct od_planner *planner,
					   const struct od_descriptor *descriptor)
{
	if ((descriptor->open_flags & O_ACCMODE) != O_WRONLY || discards(descriptor) ||
	    !descriptor->inode || descriptor->flags & OD_DESCRIPTOR_FILE ||
	    (S_ISREG(descriptor->mode) && !(planner->log->facts.flags & OD_FACTS_MUTATED)))
		return NULL;
	for (int fd = 1; fd < STANDARD_COUNT; fd++) {
		struct object *object = fd_object(planner, fd);

		if (number_of(object) - OD_STDOUT <= 1 &&
		    object->record.device == descriptor->device &&
		    object->record.inode == descriptor->inode)
			return object;
	}
	return NULL;
}

void follow_open(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	int argument = call->row->args[0].type == OD_ARG_DIRFD;
	const struct od_item *path = od_find_item(call->event, OD_ITEM_INPUT, argument);
	const struct od_item *item = od_find_item(call->event, OD_ITEM_DESCRIPTOR, 0);
	const struct od_descriptor *descriptor;
	struct object *object;

	if (!item)
		return;
	descriptor = od_item_data(item);
	object = path ? fd_object(planner, aliased_fd(path)) : NULL;
	object = object ?: standard_output_like(planner, descriptor);
	if (object && object->record.plan.kind != OD_OBJECT_FILE) {
		install(planner, descriptor->fd, object, descriptor->open_flags & O_CLOEXEC);
		return;
	}

	/* A socket's inode can be opened with O_PATH, which gives no socket. */
	object = object_new(planner,
			    S_ISSOCK(descriptor->mode) ? OD_OBJECT_STREAM : kind_of(descriptor));
	if (object)
		object->record.plan.identity = call->identities[argument];
	if (path)
		name_as(planner, object, od_item_data(path), path->size);
	install_described(planner, object, descriptor);
}

static void set_socket_type(struct object *object, __u64 type_and_flags)
{
	int type = type_and_flags & SOCKET_TYPE_BITS;

	if (type != SOCK_STREAM)
		object->record.plan.flags |= OD_OBJECT_DATAGRAM;
	object->connectionless = type != SOCK_STREAM && type != SOCK_SEQPACKET;
}

static struct maker maker_of(const struct call *call)
{
	for (size_t i = 0; i < sizeof(makers) / sizeof(*makers); i++)
		if (makers[i].call == call->event->number)
			return makers[i];
	if (call->event->number == __NR_ioctl && (__u32)call->args[1] == TIOCGPTPEER)
		return (struct maker){ __NR_ioctl, OD_OBJECT_STREAM, 2, O_CLOEXEC };
	return (struct maker){ .kind = OD_OBJECT_STREAM, .close_on_exec = ALWAYS };
}

void follow_create(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	struct maker maker = maker_of(call);
	struct object *object = call->event->result < 0 ? NULL : object_new(planner, maker.kind);

	if (!object)
		return;
	if (maker.kind == OD_OBJECT_SOCKET) {
		object->family = call->args[0];
		object->protocol = call->args[2];
		set_socket_type(object, call->args[1]);
	}
	if (maker.kind == OD_OBJECT_FILE)
		object->record.plan.flags |= OD_OBJECT_WRITTEN;
	object->nonblocking = maker.close_on_exec && call->args[maker.flags_argument] & O_NONBLOCK;
	name_by_call(planner, object);
	install(planner, call->event->result, object,
		maker.close_on_exec == ALWAYS ||
			(call->args[maker.flags_argument] & maker.close_on_exec));
}

void follow_pair(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	const struct od_item *fds = od_find_item(call->event, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	__u64 flags = call->event->number == __NR_pipe ? 0 : call->args[1];
	struct object *ends[2];

	if (call->event->result || !fds || fds->size != sizeof(int[2]))
		return;
	for (int i = 0; i < 2; i++) {
		ends[i] = object_new(planner, OD_OBJECT_PIPE);
		if (!ends[i])
			return;
		if (call->event->number == __NR_socketpair)
			set_socket_type(ends[i], flags);
		else if (flags & O_DIRECT)
			ends[i]->record.plan.flags |= OD_OBJECT_DATAGRAM;
		ends[i]->nonblocking = flags & O_NONBLOCK;
		name_by_call(planner, ends[i]);
	}
	objects_join(ends[0], ends[1]);
	for (int i = 0; i < 2; i++)
		install(planner, ((const int *)od_item_data(fds))[i], ends[i], flags & O_CLOEXEC);
}

void follow_duplicate(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	int number = call->event->number;
	bool close_on_exec = (number == __NR_dup3 && (call->args[2] & O_CLOEXEC)) ||
			     (number == __NR_fcntl && (int)call->args[1] == F_DUPFD_CLOEXEC);

	if (call->event->result >= 0 && call->event->result != (int)call->args[0])
		fd_set_object(planner, call->event->result, call->object, close_on_exec);
}

void follow_close(struct od_planner *planner)
{
	const struct call *call = &planner->call;

	/* Linux frees the descriptor even when close reports an error. */
	if (call->event->number == __NR_close) {
		fd_close(planner, call->args[0]);
	} else if (!call->event->result) {
		if (call->args[2] & CLOSE_RANGE_UNSHARE)
			task_files_unshare(planner, call->task_files, CLONE_FILES);
		fd_close_range(planner, call->args[0], call->args[1],
			       call->args[2] & CLOSE_RANGE_CLOEXEC);
	}
}

static bool is_switched_on(const struct call *call)
{
	const struct od_item *value = od_find_item(call->event, OD_ITEM_INPUT, 2);

	return value && value->size == sizeof(int) && *(const int *)od_item_data(value);
}

void follow_flags(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	bool is_ioctl = call->event->number == __NR_ioctl;
	__u32 command = call->args[1];

	if (call->event->result)
		return;
	if (call->object && command == (is_ioctl ? FIONBIO : F_SETFL))
		call->object->nonblocking =
			is_ioctl ? is_switched_on(call) : call->args[2] & O_NONBLOCK;
	else if (is_ioctl && (command == FIOCLEX || command == FIONCLEX))
		fd_set_object(planner, call->args[0], call->object, command == FIOCLEX);
	else if (!is_ioctl && command == F_SETFD)
		fd_set_object(planner, call->args[0], call->object, call->args[2] & FD_CLOEXEC);
}
