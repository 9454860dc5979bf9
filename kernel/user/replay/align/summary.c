// SPDX-License-Identifier: MIT
#include "kernel/user/replay/align/summary.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/align/roles.h"
#include "kernel/user/replay/sched/stops.h"
#include "kernel/user/replay/syscalls/poll.h"
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/futex.h"
#include "kernel/user/replay/world/process/signals.h"

/* What the usual mutex holds while a thread waits for it. */
#define CONTENDED 2

/*
 * A wait for work is told from a wait for a lock, so that it can be matched past other calls. Each
 * job of a pool then stays with the thread whose log has it.
 */
static bool waits_for_work(__u64 operation, __u32 value)
{
	return od_is_futex_wait(operation) && value != CONTENDED;
}

static bool comes_to_rest(const struct od_task *task)
{
	return od_is_call(task, OD_FUTEX) && waits_for_work(task->call.args[1], task->call.args[2]);
}

static bool is_rest(const struct od_step *step)
{
	return waits_for_work(od_arg_of(step, 1), od_arg_of(step, 2));
}

static bool reaches_peer(__u32 number)
{
	const struct od_plan_object *recorded = od_recorded_object(number);

	return recorded->kind == OD_OBJECT_SOCKET &&
	       (recorded->first_output || recorded->flags & OD_OBJECT_ESTABLISHED);
}

bool od_calls_recorded_peer(const struct od_task *task)
{
	const struct od_plan_key *key =
		od_is_call(task, OD_CONNECT) ? od_find_key(task->key) : NULL;

	return key && reaches_peer(od_step_at(key->last)->object);
}

static __u32 traits_of_io(const struct od_task *task)
{
	const struct od_object *object = task->objects[0];
	bool reads = od_is_call(task, OD_READ), probes;
	__u32 traits = 0;

	if (!object)
		return 0;
	probes = object->socket && od_is_nonblocking(task, object);
	if (object->kind == OD_OBJECT_SOCKET || od_is_inside(object))
		traits |= OD_CALL_MOVES_ON;
	if (od_is_call(task, OD_WRITE))
		traits |= OD_CALL_WRITES;
	if (reads && probes)
		traits |= OD_CALL_PROBES;
	if ((reads || od_is_call(task, OD_ACCEPT)) && !probes && !od_is_inside(object) &&
	    object->input && !od_has_input(object) && object->kind != OD_OBJECT_DIRECTORY)
		traits |= OD_CALL_WOULD_WAIT;
	return traits;
}

static __u32 traits_of_family(struct od_task *task)
{
	switch (task->call.row->family) {
	case OD_READ:
	case OD_WRITE:
	case OD_TRANSFER:
	case OD_ACCEPT:
		return traits_of_io(task);
	case OD_POLL:
		return OD_CALL_POLLS | (od_poll_would_wait(task) ? OD_CALL_WOULD_WAIT : 0);
	case OD_SIGWAIT:
		return OD_CALL_WOULD_WAIT;
	case OD_CONNECT:
		return od_calls_recorded_peer(task) ? OD_CALL_MOVES_ON : 0;
	case OD_SLEEP:
	case OD_WAIT:
		return OD_CALL_MOVES_ON;
	case OD_FUTEX:
		return OD_CALL_MOVES_ON | (comes_to_rest(task) ? OD_CALL_DISTINCT : OD_CALL_LOCKS);
	case OD_CLONE:
	case OD_EXEC:
		return OD_CALL_MOVES_ON | OD_CALL_STARTS_TASK;
	case OD_CLOCK:
		return OD_CALL_READS_CLOCK;
	case OD_RANDOM:
		return OD_CALL_DRAWS;
	}
	return 0;
}

static bool is_distinct(const struct od_call *call, const struct od_plan_key *key)
{
	if (call->flow == OD_SENDS)
		return call->data.size > OD_FEW;
	for (int arg = 0; arg < call->row->arg_count; arg++) {
		int type = call->row->args[arg].type;

		if (od_input(call, arg) && call->inputs[arg].size &&
		    (od_is_path(type) || type == OD_ARG_SOCKADDR))
			return key->count <= OD_FEW;
	}
	return false;
}

struct od_call_summary od_summarize_call(struct od_task *task, const struct od_plan_key *key)
{
	struct od_call_summary call = { .task = task->number,
					.number = task->call.number,
					.occurrences = key->count,
					.streak = task->streak };

	memcpy(call.added_keys, task->added_keys, sizeof(call.added_keys));
	if (task->last_input && od_step_at(task->last_input)->task != task->number)
		call.traits |= OD_CALL_STANDS_IN;
	if (task->call.row)
		call.traits |= traits_of_family(task) |
			       (is_distinct(&task->call, key) ? OD_CALL_DISTINCT : 0);
	return call;
}

/* Whether @step makes or connects a socket that reached a peer, and that the program lacks. */
static bool opens_connection(const struct od_step *step)
{
	bool makes = step->family == OD_CREATE && step->link_count;
	__u32 number = makes ? od_step_links(step)->object : step->object;
	const struct od_object *object;

	if (!makes && step->family != OD_CONNECT)
		return false;
	object = od_live_object(number);
	return reaches_peer(number) && !(object && object->addressed);
}

static bool brings_awaited_input(const struct od_step *step)
{
	const struct od_object *object =
		step->flags & OD_STEP_INPUT ? od_live_object(step->object) : NULL;

	return object && object->users && object->kind != OD_OBJECT_DIRECTORY && !object->random;
}

static __u32 traits_of_call_step(const struct od_step *step)
{
	switch (step->family) {
	case OD_POLL:
		return OD_IS_BARRIER | (od_result_of(step) > 0 ? OD_IS_AWAITED : 0);
	case OD_SIGWAIT:
		return od_result_of(step) != -EAGAIN ? OD_IS_AWAITED : 0;
	case OD_CLONE:
	case OD_EXEC:
		return OD_IS_BARRIER | (od_is_reserved(step) ? OD_IS_RESERVED : 0);
	case OD_FUTEX:
		return OD_IS_TRIVIAL | (is_rest(step) ? OD_IS_REST : 0);
	case OD_CLOCK:
		return OD_IS_TRIVIAL;
	case OD_WRITE:
	case OD_TRANSFER:
		return OD_IS_WORK;
	}
	return opens_connection(step) ? OD_IS_CONNECTION : 0;
}

static __u32 traits_of_step(const struct od_step *step)
{
	__u32 traits = od_is_weightless(step) ? OD_IS_WEIGHTLESS : 0;

	if (od_step_event(step)->kind != OD_EVENT_SYSCALL)
		return traits | (od_is_outside_signal(step) ? OD_IS_OUTSIDE_SIGNAL : 0);
	return traits | traits_of_call_step(step) |
	       (od_is_interrupted(od_result_of(step)) ? OD_IS_WORK : 0) |
	       (brings_awaited_input(step) ? OD_IS_AWAITED : 0) |
	       (od_is_awaited_answer(step) ? OD_IS_OWED : 0);
}

static __u32 likeness(struct od_task *task, const struct od_step *step)
{
	enum od_fit fit = step->key == task->key ? od_fit(task, step) : OD_MISFIT;
	__u32 traits;

	if (fit == OD_MISFIT)
		return 0;
	traits = od_comes_after_request(step) ? OD_IS_AFTER_REQUEST : 0;
	if (comes_to_rest(task) && !(is_rest(step) && task->call.args[1] == od_arg_of(step, 1)))
		return traits;
	return traits | OD_IS_ALIKE | (fit == OD_FITS ? OD_IS_SAME : 0);
}

static bool describe_next(struct od_window *window, struct od_event_summary *event)
{
	struct od_log_window *log = (struct od_log_window *)window;
	const struct od_step *step = od_step_at(log->next);

	if (!step || log->next > log->last)
		return false;
	*event = (struct od_event_summary){ log->next, step->key,
					    traits_of_step(step) | likeness(log->task, step) };
	if (od_is_short_of(log->task, step))
		event->traits |= OD_IS_STOP_AHEAD;
	log->next = step->next;
	return true;
}

struct od_log_window od_window_on(struct od_task *task, __u32 next, __u32 last)
{
	return (struct od_log_window){ { describe_next }, task, next, last };
}
