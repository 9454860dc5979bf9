// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/exact/run_ahead.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/world/fs/deferred.h"
#include "kernel/user/replay/world/objects/objects.h"

/* In positions. A process keeps what it has read of the plan until the head has passed that. */
#define MAX_LEAD ((16u << 20) / 8)
#define MAX_PAUSE (2 * OD_MILLISECOND)

struct horizon {
	__u32 clear; /* no step from the head up to this one changes where a path leads */
};
OD_SHARED(struct horizon, horizon);

static bool moves_paths(const struct od_step *step)
{
	return od_step_event(step)->kind == OD_EVENT_SYSCALL && !od_result_of(step) &&
	       (step->family == OD_MODIFY || step->family == OD_DIRECTORY);
}

static bool paths_stay_until(const struct od_step *step)
{
	__u32 at = od_max(horizon->clear, od_world->head);

	while (at < od_position(step) && !moves_paths(od_step_at(at)))
		at += od_step_length(od_step_at(at));
	horizon->clear = at;
	return at >= od_position(step);
}

/* Whether it leaves the sandbox alone, as an open of a file that no task writes does. */
static bool is_private_open(const struct od_call *call, const struct od_step *step)
{
	const struct od_plan_object *object = od_section_of(struct od_plan_object, objects);

	if (od_result_of(step) < 0)
		return true;
	if (!step->link_count || od_open_flags(call) & (O_ACCMODE | O_CREAT | O_TRUNC))
		return false;
	object += od_step_links(step)->object;
	return (object->kind == OD_OBJECT_FILE || object->kind == OD_OBJECT_DIRECTORY) &&
	       !(object->flags & OD_OBJECT_WRITTEN) && paths_stay_until(step);
}

/* A file's offset matters only to those who write through it. */
static bool has_private_offset(const struct od_object *object)
{
	return object && (object->kind != OD_OBJECT_FILE || object->users - object->deferred == 1 ||
			  !(object->descriptor.open_flags & O_ACCMODE));
}

static bool is_private_write(const struct od_task *task, const struct od_step *step)
{
	const struct od_object *object = task->objects[0];

	if (!has_private_offset(object) ||
	    (task->call.number != __NR_write && task->call.number != __NR_pwrite64))
		return false;
	return object->kind == OD_OBJECT_FILE ? od_can_defer(object, od_result_of(step))
					      : od_is_inside(object);
}

static bool is_private_close(const struct od_task *task)
{
	const struct od_object *object = od_object_at(task, task->call.args[0]);

	return task->call.number == __NR_close &&
	       (!object || object->kind == OD_OBJECT_FILE || object->kind == OD_OBJECT_DIRECTORY);
}

/* A file that is open in the sandbox may be mapped from there. */
static bool is_private_mapping(const struct od_task *task, const struct od_step *step)
{
	const struct od_call *call = &task->call;
	const struct od_object *object = od_object_at(task, call->args[4]);

	if (call->number != __NR_mmap)
		return call->number != __NR_shmat;
	return (call->args[3] & MAP_TYPE) == MAP_PRIVATE &&
	       (call->args[3] & MAP_ANONYMOUS ||
		(od_item_of(step, OD_ITEM_MAPPED, 0) && !(object && object->real)));
}

/*
 * Whether the recorded task may have waited long in this call. It then waits here too: workers that
 * were released one by one would otherwise all hold their memory at once.
 */
static bool may_have_waited(const struct od_task *task, const struct od_step *step)
{
	const struct od_object *object = task->objects[0];
	bool is_on_stream = (step->family == OD_READ || step->family == OD_WRITE) && object &&
			    object->kind != OD_OBJECT_FILE;

	return (is_on_stream || step->family == OD_SLEEP) &&
	       (!task->latest || od_step_event(step)->time >
					 od_step_event(od_step_at(task->latest))->time + MAX_PAUSE);
}

static bool is_private_call(const struct od_task *task, const struct od_step *step)
{
	const struct od_object *object = task->objects[0];
	const struct od_call *call = &task->call;

	switch (call->row->family) {
	case OD_REFUSED:
	case OD_QUERY:
	case OD_THREAD:
	case OD_CLOCK:
	case OD_RANDOM:
	case OD_INSPECT:
	case OD_LIST:
	case OD_SLEEP:
	case OD_HANDLING:
		return true;
	case OD_IDENTITY:
		return call->number != __NR_setpgid && call->number != __NR_setsid &&
		       call->number != __NR_umask;
	case OD_MEMORY:
		return is_private_mapping(task, step);
	case OD_OPEN:
		return is_private_open(call, step);
	case OD_CLOSE:
		return is_private_close(task);
	case OD_FLAGS:
		return call->number == __NR_fcntl && call->args[1] != F_SETFL;
	case OD_SEEK:
		return has_private_offset(object);
	/* A message may carry descriptors. An exact replay carries no bytes between its tasks. */
	case OD_READ:
		return !step->link_count && has_private_offset(object);
	case OD_WRITE:
		return is_private_write(task, step);
	case OD_DIRECTORY:
		return call->number == __NR_getcwd;
	case OD_EXEC:
		return od_result_of(step) < 0;
	}
	return false;
}

bool od_is_private(const struct od_task *task, const struct od_step *step)
{
	const struct od_event *event = od_step_event(step);

	/* After its last step, a task may end. */
	if (!step->next || od_restores(step) || task->table->users > 1 ||
	    od_position(step) - od_world->head > MAX_LEAD)
		return false;
	if (event->kind == OD_EVENT_SYSCALL)
		return !may_have_waited(task, step) && is_private_call(task, step);
	if (event->kind == OD_EVENT_OWN)
		return event->number == OD_OWN_TURN || event->number == OD_OWN_PAGES ||
		       event->number == OD_OWN_STOP;
	return event->kind == OD_EVENT_INSN;
}
