// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/kept_options.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/time/deadlines.h"

void od_enclose(struct od_object *object, const struct od_kind *kind)
{
	object->operations = kind;
	object->inside = true;
	object->input = 0;
}

void od_mark_diverged(struct od_object *object)
{
	if (!object || object->diverged)
		return;
	object->diverged = true;
	od_touch_for(object, 0, object->kind != OD_OBJECT_EPOLL || object->watches);
	for (struct od_watch *watch = object->watches; watch; watch = watch->next_of_object)
		od_mark_diverged(watch->set);
}

void od_depart(struct od_object *object)
{
	if (!object || !object->operations)
		return;
	od_mark_diverged(object);
	if (od_kind_of(object)->depart)
		od_kind_of(object)->depart(object);
}

bool od_follows(const struct od_task *task, const struct od_object *object)
{
	return task && task->step && !object->diverged;
}

bool od_failure_stands(const struct od_task *task, const struct od_object *object)
{
	long error = task->step ? od_result_of(task->step) : 0;

	/* Calls on a file are matched by its path, however that was opened. */
	if (error == -EBADF && object && object->kind == OD_OBJECT_FILE && task->step->object &&
	    object->number != task->step->object)
		return false;
	return error < 0 &&
	       (od_is_interrupted(error) || error == -EBADF || error == -EFAULT ||
		error == -ESPIPE || error == -ENOTSOCK || !object || !od_world_decides(object));
}

long od_await(struct od_task *task, struct od_object *object, bool (*ready)(struct od_task *task),
	      __u64 value, bool writes)
{
	struct od_wait wait = { ready, OD_NEVER, .object = object, .values = { value },
				.what = writes ? "room in" : "something to read from" };
	__u64 timeout = od_socket_timeout(object, writes);
	enum od_wake wake;

	task->wait = wait;
	if (ready(task))
		return 0;
	od_depart(object);
	if (od_is_nonblocking(task, object)) {
		od_idle(task);
		return -EAGAIN;
	}
	if (timeout != OD_NEVER)
		wait.deadline = od_deadline(task, timeout, false, CLOCK_MONOTONIC);
	wake = od_wait_for(task, wait);
	if (wake == OD_WAKE_SIGNAL)
		return timeout == OD_NEVER ? OD_RESTART : -EINTR;
	return wake == OD_WAKE_TIMEOUT ? -EAGAIN : 0;
}

long od_write_pieces(struct od_task *task, struct od_object *object, const struct od_write *data,
		     long (*put)(struct od_task *task, struct od_object *object,
				 const struct od_write *data, __u64 done),
		     bool (*ready)(struct od_task *task))
{
	__u64 done = 0;
	long result;

	do {
		result = put(task, object, data, done);
		/* A splice moves what fits. */
		if (result == -EAGAIN && task && !(done && od_is_call(task, OD_TRANSFER)))
			result = od_await(task, object, ready, 0, true);
		done += od_max(result, 0);
	} while (result >= 0 && done < data->size);
	return (long)done ?: result;
}

void od_give_count(struct od_call *call, long value)
{
	int *copy = od_room(sizeof(*copy));

	*copy = value;
	call->result = od_min(value, 0);
	if (value >= 0)
		od_answer(call, OD_SLOT_OTHER, copy, sizeof(*copy));
}
