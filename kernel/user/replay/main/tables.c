// SPDX-License-Identifier: MIT
/* The tables through which the lower layers reach those above them. */
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/upcalls.h"
#include "kernel/user/replay/checkpoint/checkpoint.h"
#include "kernel/user/replay/main/restore.h"
#include "kernel/user/replay/modes/live/io.h"
#include "kernel/user/replay/modes/live/schedule.h"
#include "kernel/user/replay/world/fs/files.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/messages.h"
#include "kernel/user/replay/world/io/netlink.h"
#include "kernel/user/replay/world/io/outputs.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/release.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/io/tcp.h"
#include "kernel/user/replay/world/io/udp.h"
#include "kernel/user/replay/world/io/unix_datagrams.h"
#include "kernel/user/replay/world/io/unix_streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/tasks.h"

static __u32 always_ready(struct od_object *object)
{
	(void)object;
	return OD_READABLE | OD_WRITABLE;
}

static void read_directory(struct od_task *task, struct od_object *object)
{
	if (task->step)
		od_read_stream(task, object);
	else
		task->call.result = -EISDIR;
}

static __u32 hosted_readiness(struct od_object *object)
{
	return od_host_readiness(object) | (od_has_input(object) ? OD_READABLE : 0);
}

static long write_file(struct od_task *task, struct od_object *object, const struct od_write *data)
{
	return (od_hooks.write_file ?: od_write_file)(task, object, data->bytes, data->size,
						      data->offset);
}

static long write_stream(struct od_task *task, struct od_object *object,
			 const struct od_write *data)
{
	if (od_write_own_memory(task, object, data->bytes, data->size, data->offset))
		return data->size;
	if (od_hooks.emit)
		od_hooks.emit(object, data->bytes, data->size);
	else
		od_emit(task, object, data->bytes, data->size);
	return data->size;
}

/* The descriptors that it passes must outlive the sender's. */
static long write_recorded_pipe(struct od_task *task, struct od_object *object,
				const struct od_write *data)
{
	struct od_object *passed[OD_MAX_PASSED];

	(void)object;
	od_hold_passed(task, passed);
	return data->size;
}

static long write_netlink(struct od_task *task, struct od_object *object,
			  const struct od_write *data)
{
	(void)data;
	return od_ask_netlink(task, object);
}

static long write_hosted(struct od_task *task, struct od_object *object,
			 const struct od_write *data)
{
	return od_host_write(task, object, data->bytes, data->size);
}

/* As in TCP, only the write after the first learns that the other end has gone. */
static long write_severed(struct od_task *task, struct od_object *object,
			  const struct od_write *data)
{
	bool knows = object->shut;

	(void)task;
	object->shut = true;
	return knows ? -ECONNRESET : (long)data->size;
}

#define KIND(reader, writer, ready, ...)                                                           \
	(&(const struct od_kind){                                                                  \
		.read = reader, .write = writer, .readiness = ready, __VA_ARGS__ })

const struct od_kinds od_kinds = {
	.file = KIND(od_read_file, write_file, always_ready),
	.directory = KIND(read_directory, write_stream, always_ready),
	.stream = KIND(od_read_stream, write_stream, od_stream_readiness),
	.recorded_pipe = KIND(od_read_stream, write_recorded_pipe, always_ready),
	.tcp = &od_tcp_kind,
	.udp = &od_udp_kind,
	.unix_stream = &od_unix_stream_kind,
	.unix_datagram = &od_unix_datagram_kind,
	.netlink = KIND(od_read_netlink, write_netlink, od_netlink_readiness),
	.hosted = KIND(od_read_stream, write_hosted, hosted_readiness, .splice = od_host_splice,
		       .release = od_host_detach),
	.severed = KIND(od_read_stream, write_severed, od_stream_readiness),
};

const struct od_upcalls od_upcalls = {
	.release = od_release_object,
	.end_if_vanished = od_end_if_vanished,
	.obey = od_obey,
	.restore = od_restore,
};
