// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/observers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

void od_skip_refusals(struct od_object *object)
{
	while (object->input && od_result_of(od_step_at(object->input)) < 0)
		object->input = od_step_at(object->input)->next_input;
}

bool od_await_own_input(struct od_task *task, struct od_object *object)
{
	const struct od_step *step = task->step;
	bool is_quiet = step && !od_has_input(object) && !od_is_own(object);

	if (is_quiet && (od_is_interrupted(od_result_of(step)) ||
			 (od_result_of(step) == -EINVAL &&
			  task->call.args[2] == od_arg_of(step, 2) && object->input) ||
			 (od_result_of(step) == -EAGAIN && od_is_nonblocking(task, object)))) {
		task->call.result = od_result_of(step);
		return false;
	}
	task->call.result = od_await_input(task, object);
	if (task->call.result)
		return false;
	if (object->operations->has_input(object) && !(object->input && od_is_done(object->input)))
		return true;
	od_read_stream(task, object);
	od_skip_refusals(object);
	return false;
}

void *od_copy_received(struct od_call *call)
{
	return memcpy(od_room(call->data.moved), call->data.staged, call->data.moved);
}

long od_write_observer(struct od_task *task, struct od_object *object, const struct od_write *data)
{
	(void)task, (void)object, (void)data;
	return -EINVAL;
}

__u32 od_observer_readiness(struct od_object *object)
{
	return od_has_input(object) ? OD_READABLE : 0;
}
