// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/live/io.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/modes/live/schedule.h"
#include "kernel/user/replay/syscalls/accept.h"
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"

#define SO_RCVTIMEO 20
#define SO_SNDTIMEO 21
#define PIPE_SIZE (64 << 10)

/* Returns 0 once the call should be tried again, and otherwise its result. */
static long await(struct od_task *task, struct od_object *object, __u32 events)
{
	__u64 limit[2] = { 0 }, timeout;
	int size = sizeof(limit);

	object->stale = true;
	if (od_is_nonblocking(task, object))
		return od_host_readiness(object) & (events | POLLHUP) ? 0 : -EAGAIN;
	od_sys(getsockopt, object->real, OD_SOL_SOCKET,
	       events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, limit, &size);
	timeout = limit[0] * OD_SECOND + limit[1] * OD_MICROSECOND;
	switch (od_host_await(task, object, events, timeout ? task->entered + timeout : OD_NEVER)) {
	case OD_WAKE_TIMEOUT:
		return -EAGAIN;
	case OD_WAKE_SIGNAL:
		return timeout ? -EINTR : OD_RESTART;
	default:
		return 0;
	}
}

static long try_call(struct od_call *call, const struct od_object *object)
{
	if (call->row->family == OD_ACCEPT)
		return od_sys(accept4, object->real, call->passed[1], call->passed[2], O_NONBLOCK);
	if (call->row->family != OD_READ || call->message || call->number == __NR_recvfrom)
		return od_syscall(call->number, call->passed);
	return od_sys(read, object->real, call->data.staged, call->data.size);
}

static void read_rest(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;

	while ((__u64)call->result < call->data.size && !await(task, object, POLLIN)) {
		long more = od_sys(read, object->real, call->data.staged + call->result,
				   call->data.size - call->result);

		if (more <= 0 && more != -EAGAIN)
			break;
		call->result += od_max(more, 0);
	}
}

/* The kernel has installed them in the engine's table, where the program cannot use them. */
static void drop_passed(struct od_msghdr *message)
{
	int *fds;
	__u32 count = od_passed_fds(message->control, message->control_size, &fds);

	if (!count)
		return;
	while (count--)
		od_sys(close, fds[count]);
	message->control_size = 0;
	message->flags |= OD_MSG_CTRUNC;
}

void od_host_call(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	int family = call->row->family, flags = od_io_flags(call);
	bool takes = family == OD_READ || family == OD_ACCEPT;

	call->passed[0] = object->real;
	call->result = od_stage(call);
	/* The user's stdin is shared, and so cannot be made non-blocking. */
	if (!call->result && takes && object->number == OD_STDIN)
		call->result = await(task, object, POLLIN);
	while (!call->result && (call->result = try_call(call, object)) == -EAGAIN && takes &&
	       !od_is_nonblocking(task, object))
		call->result = await(task, object, POLLIN);
	if (call->result > 0 && (flags & (OD_MSG_WAITALL | OD_MSG_PEEK)) == OD_MSG_WAITALL &&
	    !(object->flags & OD_OBJECT_DATAGRAM))
		read_rest(task, object);
	if (call->result >= 0 && call->message)
		drop_passed(call->message);
	object->stale = true;
	od_measure(call);
	if (family == OD_ACCEPT && call->result >= 0) {
		struct od_object *connection = od_object_new(OD_OBJECT_SOCKET);

		od_host_attach(connection, call->result);
		od_install_accepted(task, connection, -1);
	}
}

void od_host_splice(struct od_task *task, struct od_object *source, struct od_object *sink)
{
	struct od_call *call = &task->call;
	__u64 size = od_min(call->data.size, (__u64)PIPE_SIZE);

	call->data.staged = od_room(size);
	/* What is read cannot be put back, so the pipe must be able to take it. */
	call->result = !sink ? -EBADF : 0;
	if (sink && !(od_readiness(sink) & (POLLOUT | POLLERR)) && od_is_nonblocking(task, sink))
		call->result = -EAGAIN;
	while (!call->result && !(call->result = await(task, source, POLLIN)) &&
	       (call->result = od_sys(read, source->real, call->data.staged, size)) == -EAGAIN &&
	       !od_is_nonblocking(task, source))
		call->result = 0;
	source->stale = true;
}

long od_host_write(struct od_task *task, struct od_object *object, const char *bytes, __u64 size)
{
	const struct od_call *call = &task->call;
	struct od_msghdr message = call->message ? *call->message : (struct od_msghdr){ 0 };
	struct iovec rest = { (void *)bytes, size };
	long result;

	if (od_hold_passed(task, NULL))
		return -EOPNOTSUPP;
	if (call->number == __NR_sendto && od_input(call, 4)) {
		message.name = call->inputs[4].bytes;
		message.name_size = call->inputs[4].size;
	}
	message.vectors = &rest;
	message.vector_count = 1;
	for (;;) {
		result = object->number == OD_STDIN
				 ? od_sys(writev, object->real, &rest, 1)
				 : od_sys(sendmsg, object->real, &message,
					  od_io_flags(call) | OD_MSG_NOSIGNAL | OD_MSG_DONTWAIT);
		object->stale = true;
		rest.iov_base += od_max(result, 0);
		rest.iov_len -= od_max(result, 0);
		if (!rest.iov_len || (result < 0 && result != -EAGAIN) ||
		    od_is_nonblocking(task, object) || (result = await(task, object, POLLOUT)))
			return (long)(size - rest.iov_len) ?: result;
	}
}
