// SPDX-License-Identifier: MIT
/*
 * Futexes.
 *
 * A matched wait ends where the recording has it end, whether or not it was woken. That is always
 * allowed, since a waiter must expect to wake for no reason. An added wait is real, so every wake
 * looks for such waiters. Among them are the idle threads of a pool once their logs have ended, for
 * a wait that never returned is not logged.
 */
#include "kernel/user/replay/world/process/futex.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/time/deadlines.h"

enum {
	OBJECT,
	OFFSET,
	BITS,
	CLAIMED = BITS /* of a task that dozes: a wake has counted it */
};

static void locate(__u64 address, __u64 *place)
{
	const struct od_mapping *mapping = od_maps_find(address);
	bool shared = mapping && mapping->object;

	place[OBJECT] = shared ? mapping->object : (__u64)od_world->running->space;
	place[OFFSET] = shared ? mapping->offset + address - mapping->start : address;
}

static bool was_woken(struct od_task *task)
{
	return !task->wait.values[BITS];
}

/* Whether the task is in a matched wait on the futex, which a recorded wake has yet to end. */
static bool dozes_on(const struct od_task *task, __u64 address, const __u64 *place)
{
	const struct od_space *space = od_world->running->space;
	const struct od_step *step = od_next_step(task);

	return task->dozing && step->family == OD_FUTEX && !od_result_of(step) &&
	       !task->wait.values[CLAIMED] && task->call.args[0] == address &&
	       (task->space == space || place[OBJECT] != (__u64)space);
}

/* The waiter that the order wants first. One that has no steps left comes last. */
static struct od_task *find_waiter(__u64 address, __u32 bits, bool dozers_too)
{
	struct od_task *found = NULL;
	__u64 place[2];

	locate(address, place);
	for_each_task(task) {
		const __u64 *waited = task->wait.values;
		bool waits = task->state == OD_BLOCKED && task->wait.ready == was_woken &&
			     waited[BITS] & bits && !memcmp(waited, place, sizeof(place));

		if ((waits || (dozers_too && dozes_on(task, address, place))) &&
		    (!found ||
		     od_world->cursors[task->number] - 1 <= od_world->cursors[found->number] - 1))
			found = task;
	}
	return found;
}

/* If @as_recorded, matched waiters count among the woken, and real ones do not take their share. */
static int wake(__u64 address, int count, __u32 bits, bool as_recorded)
{
	struct od_task *task;
	int woken = 0;

	for (; od_world->blocked && woken < count; woken++) {
		task = find_waiter(address, bits, as_recorded);
		if (!task)
			break;
		if (task->dozing)
			task->wait.values[CLAIMED] = true;
		else
			task->wait.values[BITS] = 0;
		od_stir();
	}
	return woken;
}

void od_wake_one(__u64 address)
{
	wake(address, 1, FUTEX_BITSET_MATCH_ANY, false);
}

static long wait(struct od_task *task, bool by_bits)
{
	const struct od_call *call = &task->call;
	const struct timespec *timeout = od_input(call, 3);
	struct od_wait wait = { was_woken, OD_NEVER, .what = "a futex" };
	__u32 word;

	if (task->step && (timeout || od_result_of(task->step) != -ETIMEDOUT))
		return od_result_of(task->step);
	if (od_peek(&word, call->args[0], sizeof(word)))
		return -EFAULT;
	if (word != (__u32)call->args[2])
		return -EAGAIN;
	if (timeout)
		wait.deadline = od_deadline(task, od_nanoseconds(timeout), by_bits,
					    call->args[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME
										 : CLOCK_MONOTONIC);
	locate(call->args[0], wait.values);
	wait.values[BITS] = by_bits ? call->args[5] : FUTEX_BITSET_MATCH_ANY;
	switch (od_wait_for(task, wait)) {
	case OD_WAKE_TIMEOUT:
		return -ETIMEDOUT;
	case OD_WAKE_SIGNAL:
		return timeout ? -EINTR : OD_RESTART;
	default:
		return 0;
	}
}

static void operate(struct od_call *call)
{
	__u32 *word = od_add_buffer(call, OD_SLOT_OTHER, call->args[4], sizeof(*word));
	__u32 code = call->args[5], operation = code >> 28 & 7, value = (__s32)(code << 8) >> 20;

	if (!word)
		return;
	if (code >> 28 & FUTEX_OP_OPARG_SHIFT)
		value = 1u << value % 32;
	*word = operation == FUTEX_OP_SET    ? value
		: operation == FUTEX_OP_ADD  ? *word + value
		: operation == FUTEX_OP_OR   ? *word | value
		: operation == FUTEX_OP_ANDN ? *word & ~value
					     : *word ^ value;
	od_answer(call, OD_SLOT_OTHER, word, sizeof(*word));
}

/* Waking too many is allowed, so those that would be moved to another futex are woken. */
static long wake_for(struct od_call *call, int operation, bool as_recorded)
{
	switch (operation) {
	case FUTEX_WAKE:
		return wake(call->args[0], call->args[2], FUTEX_BITSET_MATCH_ANY, as_recorded);
	case FUTEX_WAKE_BITSET:
		return wake(call->args[0], call->args[2], call->args[5], as_recorded);
	case FUTEX_WAKE_OP:
		operate(call);
		wake(call->args[4], call->args[3], FUTEX_BITSET_MATCH_ANY, as_recorded);
		return wake(call->args[0], call->args[2], FUTEX_BITSET_MATCH_ANY, as_recorded);
	case FUTEX_REQUEUE:
	case FUTEX_CMP_REQUEUE:
		return wake(call->args[0], __INT_MAX__, FUTEX_BITSET_MATCH_ANY, as_recorded);
	}
	return -ENOSYS;
}

void od_replay_futex(struct od_task *task)
{
	struct od_call *call = &task->call;
	int operation = call->args[1] & FUTEX_CMD_MASK;

	if (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) {
		call->result = wait(task, operation == FUTEX_WAIT_BITSET);
		return;
	}
	call->result = wake_for(call, operation, task->step && od_result_of(task->step) > 0);
	if (task->step)
		call->result = od_result_of(task->step);
}
