// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/eventfds.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"

#define EFD_SEMAPHORE 1
#define MAX_COUNT (~0ul - 1)

struct counter {
	__u64 value;
	bool counts_down; /* it gives 1 at a time */
};

static __u32 readiness(struct od_object *object)
{
	const struct counter *counter = object->state;

	return (counter->value ? POLLIN : 0) | (counter->value < MAX_COUNT ? POLLOUT : 0);
}

static bool can_read(struct od_task *task)
{
	return readiness(task->wait.object) & POLLIN;
}

static bool can_add(struct od_task *task)
{
	return task->wait.values[0] <=
	       MAX_COUNT - ((struct counter *)task->wait.object->state)->value;
}

static void read_counter(struct od_task *task, struct od_object *object)
{
	const __u64 *recorded = od_bytes_of(task->step, OD_ITEM_OUTPUT, OD_SLOT_DATA);
	struct counter *counter = object->state;
	__u64 *value = od_room(sizeof(*value));
	struct od_call *call = &task->call;

	call->result = call->data.size < sizeof(*value)
			       ? -EINVAL
			       : od_await(task, object, can_read, 0, false);
	if (call->result)
		return;
	*value = counter->counts_down ? 1 : counter->value;
	/* Writes are timed at their start, so more may be here than was then. */
	if (recorded && !object->diverged)
		*value = od_min(*value, *recorded);
	counter->value -= *value;
	od_answer(call, OD_SLOT_DATA, value, sizeof(*value));
	call->result = sizeof(*value);
	od_touch_for(object, POLLOUT, object->diverged);
}

static long write_counter(struct od_task *task, struct od_object *object,
			  const struct od_write *data)
{
	struct counter *counter = object->state;
	__u64 value = ~0ul;
	long error;

	if (data->size == sizeof(value) || (data->size > sizeof(value) && data->forced))
		memcpy(&value, data->bytes, sizeof(value));
	error = value > MAX_COUNT ? -EINVAL
		: data->forced	  ? 0
				  : od_await(task, object, can_add, value, true);
	if (error)
		return error;
	counter->value += value;
	od_touch_for(object, POLLIN, object->diverged);
	return sizeof(value);
}

static long unread(const struct od_object *object)
{
	(void)object;
	return -ENOTTY;
}

static void release(struct od_object *object)
{
	od_free(object->state, sizeof(struct counter));
}

static const struct od_kind eventfd_kind = {
	.read = read_counter,
	.write = write_counter,
	.readiness = readiness,
	.release = release,
	.unread = unread,
};

void od_begin_eventfd(const struct od_task *task, struct od_object *object)
{
	const struct od_call *call = &task->call;
	struct counter *counter = object->state = od_new(struct counter);

	counter->value = (__u32)call->args[0];
	counter->counts_down = call->number == __NR_eventfd2 && call->args[1] & EFD_SEMAPHORE;
	od_enclose(object, &eventfd_kind);
	object->diverged |= task->replaced;
}
