// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/observers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"

bool od_await_own_input(struct od_task *task, struct od_object *object)
{
	const struct od_step *step = task->step;

	if (!step || od_has_input(object) || step->flags & OD_STEP_INPUT ||
	    (od_result_of(step) == -EAGAIN && !od_is_nonblocking(task, object))) {
		task->call.result = od_await_input(task, object);
		if (task->call.result)
			return false;
		if (object->operations->has_input(object) &&
		    !(object->input && od_is_done(object->input)))
			return true;
	}
	od_read_stream(task, object);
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
