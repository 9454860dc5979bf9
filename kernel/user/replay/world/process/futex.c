// SPDX-License-Identifier: MIT
/*
 * Futexes.
 *
 * Every wait joins its futex's queue, and every wake takes waiters off it, those first that the
 * recorded order wants first. A matched wait also ends where the recording has it end, since a
 * waiter must expect to wake for no reason. If that is soon, a wake leaves it to the order.
 *
 * The idle threads of a pool are in added waits once their logs have ended, for a wait that never
 * returned is not logged.
 */
#include "kernel/user/replay/world/process/futex.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/world/time/deadlines.h"

enum {
	OBJECT,
	OFFSET,
	BITS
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

bool od_is_futex_wait(int operation)
{
	operation &= FUTEX_CMD_MASK;
	return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
}

static bool waits_by_bits(const struct od_call *call)
{
	return (call->args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}

long od_join_futex(struct od_task *task)
{
	const struct od_call *call = &task->call;
	__u32 word;

	task->wait =
		(struct od_wait){ was_woken, OD_NEVER, .handed_over = true, .what = "a futex" };
	locate(call->args[0], task->wait.values);
	task->wait.values[BITS] = waits_by_bits(call) ? call->args[5] : FUTEX_BITSET_MATCH_ANY;
	if (od_peek(&word, call->args[0], sizeof(word)))
		return -EFAULT;
	return word == (__u32)call->args[2] ? 0 : -EAGAIN;
}

struct wake {
	__u64 place[2];
	__u32 bits;
	const struct od_step *step; /* that the waker matched, or NULL */
};

static bool is_waiter(const struct od_task *task, const struct wake *wake)
{
	const __u64 *waited = task->wait.values;

	return (task->state == OD_BLOCKED || task->interruptible) &&
	       task->wait.ready == was_woken && waited[BITS] & wake->bits &&
	       !memcmp(waited, wake->place, sizeof(wake->place));
}

static bool ended_by_wake(const struct od_step *step)
{
	return !od_result_of(step) || od_result_of(step) == -EAGAIN;
}

/* Of a matched wait. A task that was woken as recorded may have waited long for a processor. */
static bool ends_in_time(const struct od_task *task, const struct wake *wake)
{
	const struct od_step *step = od_next_step(task);

	if (!wake->step)
		return od_is_imminent(step);
	return od_ends_within(step, ended_by_wake(step) ? OD_GRACE : OD_SOON);
}

/* The lowest is woken first. A task that has no steps left comes last of its class. */
static __u64 rank(const struct od_task *task, const struct wake *wake)
{
	enum {
		ENDS_BY_IT,
		ENDS_ANYWAY,
		MUST_BE_INTERRUPTED
	} class = ENDS_BY_IT;

	if (task->interruptible && !ends_in_time(task, wake))
		class = MUST_BE_INTERRUPTED;
	else if (task->interruptible &&
		 !(wake->step && od_result_of(wake->step) > 0 && !od_result_of(od_next_step(task))))
		class = ENDS_ANYWAY;
	return (__u64) class << 32 | (od_world->cursors[task->number] - 1);
}

static struct od_task *find_waiter(const struct wake *wake)
{
	struct od_task *found = NULL;

	for_each_task(task)
		if (is_waiter(task, wake) && (!found || rank(task, wake) <= rank(found, wake)))
			found = task;
	return found;
}

static void dequeue(struct od_task *task, const struct wake *wake)
{
	task->wait.values[BITS] = 0;
	task->not_before = od_max(task->not_before, od_world->running->not_before);
	if (!task->interruptible)
		od_stir();
	else if (ends_in_time(task, wake))
		task->wait.overdue = true;
	else
		od_wake_task(task);
}

static int wake(__u64 address, int count, __u32 bits)
{
	struct wake wake = { .bits = bits, .step = od_world->running->step };
	struct od_task *waiter;
	int woken = 0;

	if (!od_world->blocked && !od_mutated())
		return 0;
	locate(address, wake.place);
	if (count != __INT_MAX__) {
		for (; woken < count && (waiter = find_waiter(&wake)); woken++)
			dequeue(waiter, &wake);
		return woken;
	}
	for_each_task(task) {
		if (!is_waiter(task, &wake))
			continue;
		dequeue(task, &wake);
		woken++;
	}
	return woken;
}

void od_wake_one(__u64 address)
{
	wake(address, 1, FUTEX_BITSET_MATCH_ANY);
}

static long wait(struct od_task *task)
{
	const struct od_call *call = &task->call;
	const struct timespec *timeout = od_input(call, 3);
	int clock = call->args[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
	long error;

	if (task->step && (timeout || od_result_of(task->step) != -ETIMEDOUT))
		return od_result_of(task->step);
	error = od_join_futex(task);
	if (error)
		return error;
	if (timeout)
		task->wait.deadline =
			od_deadline(task, od_nanoseconds(timeout), waits_by_bits(call), clock);
	switch (od_wait_for(task, task->wait)) {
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
static long wake_for(struct od_call *call)
{
	switch (call->args[1] & FUTEX_CMD_MASK) {
	case FUTEX_WAKE:
		return wake(call->args[0], call->args[2], FUTEX_BITSET_MATCH_ANY);
	case FUTEX_WAKE_BITSET:
		return wake(call->args[0], call->args[2], call->args[5]);
	case FUTEX_WAKE_OP:
		operate(call);
		wake(call->args[4], call->args[3], FUTEX_BITSET_MATCH_ANY);
		return wake(call->args[0], call->args[2], FUTEX_BITSET_MATCH_ANY);
	case FUTEX_REQUEUE:
	case FUTEX_CMP_REQUEUE:
		return wake(call->args[0], __INT_MAX__, FUTEX_BITSET_MATCH_ANY);
	}
	return -ENOSYS;
}

void od_replay_futex(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (od_is_futex_wait(call->args[1])) {
		call->result = wait(task);
		return;
	}
	call->result = wake_for(call);
	if (task->step)
		call->result = od_result_of(task->step);
}
