// SPDX-License-Identifier: MIT
/* The switch from the log to the host, and which calls then go there. */
#include "kernel/user/replay/modes/live/live.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/spool.h"
#include "kernel/user/replay/modes/live/actors.h"
#include "kernel/user/replay/modes/live/io.h"
#include "kernel/user/replay/modes/live/schedule.h"
#include "kernel/user/replay/modes/live/socket_files.h"
#include "kernel/user/replay/modes/live/sockets.h"
#include "kernel/user/replay/modes/live/sync.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/sched/rotation.h"
#include "kernel/user/replay/world/fs/hollow.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/notes.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/alarms.h"

/* What the program writes to an inherited file, a FIFO or a terminal is kept in a file instead. */
static void keep_output(struct od_object *object, __u32 fd)
{
	const struct od_descriptor *descriptor = &object->descriptor;
	char path[32];
	int real;

	if (object->kind != OD_OBJECT_STREAM || object->flags & OD_OBJECT_DISCARDS ||
	    object->number - OD_STDIN <= OD_STDERR - OD_STDIN ||
	    (object->node && S_ISREG(descriptor->mode)) ||
	    (descriptor->open_flags & O_ACCMODE) != O_WRONLY)
		return;
	od_format(path, sizeof(path), "/descriptor-%u", fd);
	real = od_sys(open, path, O_WRONLY | O_CREAT, 0600);
	if (real < 0)
		return;
	object->kind = OD_OBJECT_FILE;
	object->node = NULL;
	object->real = real;
	object->descriptor.open_flags |= O_APPEND;
}

/* Remembers what the current call set up, so that it can be made again for real. */
static void note(struct od_task *task)
{
	const struct od_call *call = &task->call;
	int family = call->row->family;

	if (od_failed(call->result) && call->result != -EINPROGRESS)
		return;
	if (family == OD_MODIFY || family == OD_SETTING)
		od_follow_socket_files(task);
	if (od_world->live && (family == OD_WRITE || family == OD_TRANSFER))
		od_sync_written(task);
	if (od_world->live && family == OD_OPEN)
		keep_output(od_object_at(task, call->result), call->result);
	if (!od_world->live)
		od_note_socket(task);
}

static bool has_future(void)
{
	bool found = false;

	for_each_task(task) {
		if (od_starves(task))
			return false;
		found |= task->state == OD_PARKED || task->wait.outside ||
			 task->wait.deadline != OD_NEVER;
	}
	return found;
}

static bool always(struct od_task *task)
{
	(void)task;
	return true;
}

static void revive_task(struct od_task *task)
{
	od_name_survivor(task);
	memset(task->pool, 0, sizeof(task->pool));
	/* What the recording says of a path may be about a file outside the root. */
	task->place->root->tree_tainted |= task->place->root != od_root();
	if (task->state == OD_PARKED) {
		task->state = OD_BLOCKED;
		task->wait = (struct od_wait){ .ready = always, .deadline = OD_NEVER };
		od_world->blocked++;
	}
	for (__u32 fd = 0; fd < task->table->size; fd++) {
		struct od_object *object = od_object_at(task, fd);

		if (!object || od_is_inside(object))
			continue;
		if (object->kind == OD_OBJECT_SOCKET && !object->hosted && !object->severed)
			od_revive_socket(object);
		keep_output(object, fd);
		od_touch(object, false);
	}
}

static void take_stdin(int fd)
{
	struct od_object *input = od_live_object(OD_STDIN);

	if (fd >= 0 && input && input->users && !input->drained && !S_ISREG(input->descriptor.mode))
		od_host_attach(input, fd);
	else
		od_sys(close, fd);
}

static bool call_on_host(struct od_task *task, struct od_object *object)
{
	const struct od_call *call = &task->call;

	switch (call->row->family) {
	case OD_BIND:
	case OD_CONNECT:
		od_host_address(task);
		return true;
	case OD_READ:
	case OD_ACCEPT:
		if (od_has_input(object))
			return false;
		break;
	case OD_SETTING:
		if (call->number != __NR_setsockopt && call->number != __NR_listen)
			return false;
		break;
	case OD_MODIFY:
		/* Before a bind, it sets the mode that the socket's file will have. */
		if (call->number != __NR_fchmod || object->kind != OD_OBJECT_SOCKET)
			return false;
		break;
	case OD_QUERY:
	case OD_SHUTDOWN:
		break;
	default:
		return false;
	}
	od_host_call(task, object);
	return true;
}

/* Carries out the current call, if it concerns the host. */
static bool intercept(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_call *call = &task->call;

	if (object && object->hosted)
		return call_on_host(task, object);
	if (call->row->family == OD_POLL)
		od_host_poll(0);
	if (call->number != __NR_socket)
		return od_live_sync(task);
	od_host_socket(task);
	return true;
}

static void match(struct od_task *task)
{
	task->replaced = false;
	task->step = NULL;
	od_live_arrive(task);
}

static void real_random(void *bytes, __u64 size)
{
	for (__u64 done = 0; done < size;)
		done += od_max(od_sys(getrandom, bytes + done, size - done), 0);
}

/* At the end of the log. Returns false if the replay must run on first, or has nothing left. */
static bool go_live(void)
{
	int signals, input;

	if (!has_future())
		return false;
	/* The report and the mutated recording end here. */
	od_write_notes();
	od_flush_outputs();
	od_sys(close, OD_FD_DRAIN);
	od_control->flags = (od_control->flags & ~OD_REPLAY_SAVE) | OD_REPLAY_ECHO;
	od_send_message(OD_MSG_ENDED, OD_END_PAUSED, NULL, 0);
	od_receive_reply(&signals);
	od_receive_reply(&input);
	od_take_output_files();

	od_world->live = true;
	od_world->mode.choose = od_live_choose;
	od_world->mode.match = match;
	od_world->mode.intercept = intercept;
	od_world->mode.preempt = od_yield;
	od_world->mode.random = real_random;
	od_complete_files();
	od_take_over_all();
	od_live_start_clock();
	od_host_attach_signals(signals);
	take_stdin(input);
	for_each_task(task)
		revive_task(task);
	od_send_message(OD_MSG_LIVE, 0, NULL, 0);
	od_stir();
	return true;
}

void od_allow_going_live(void)
{
	od_world->mode.outlast = go_live;
	od_world->mode.note = note;
}
