// SPDX-License-Identifier: MIT
#include "logfmt/merge.h"

#include <asm/unistd.h>
#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/param.h>

#include "logfmt/event.h"
#include "logfmt/stream.h"
#include "logfmt/turns.h"

/* What a task's next event waits for: a serial of a resource, or a process to shrink. */
struct condition {
	__u64 subject; /* a resource, or the task that a process began as; 0 if none */
	__u64 value; /* the serial, or how many of the process's tasks may have events left */
};

struct lane {
	struct od_stream stream; /* its event is the task's next */
	__u64 resumed; /* when its code went on after its last event, or 0 */
	__u64 stretch; /* the time of that code, until it has its place; or 0 */
	struct condition awaited;
	__u32 next_waiter; /* for the same condition */
	__u32 living; /* in a process's first task: its tasks that are made and have events left */
};

struct candidate {
	__u64 time;
	__u32 task;
};

/* Invariant: a task that is made and has events left is @current, in @heap, or in @waiters. */
struct od_merge {
	const struct od_log *log;
	struct od_loader loader;
	struct od_turns turns;
	struct lane *lanes; /* by task */
	struct candidate *heap;
	size_t heap_size;
	struct od_map waiters; /* a condition to the first task that waits for it */
	struct od_map processes; /* (pid, 0) to the task that its process began as */
	__u32 current; /* the task of the last event */
	__u64 count;
	bool places_stretches;
	const struct od_shift *shifts;
	size_t shift_count;
	struct od_event turn; /* for the latest stretch */
};

static bool precedes(struct candidate a, struct candidate b)
{
	return a.time != b.time ? a.time < b.time : a.task < b.task;
}

static struct candidate candidate_of(const struct od_merge *merge, __u32 task)
{
	return (struct candidate){ merge->lanes[task].stretch
					   ?: merge->lanes[task].stream.event->time,
				   task };
}

static void push(struct od_merge *merge, __u32 task)
{
	struct candidate added = candidate_of(merge, task);
	size_t i = merge->heap_size++;

	for (; i && precedes(added, merge->heap[(i - 1) / 2]); i = (i - 1) / 2)
		merge->heap[i] = merge->heap[(i - 1) / 2];
	merge->heap[i] = added;
}

/* Takes the earliest task out of the heap, and puts @added in. */
static __u32 exchange(struct od_merge *merge, struct candidate added)
{
	struct candidate *heap = merge->heap;
	__u32 earliest = heap[0].task;
	size_t i = 0;

	for (size_t child = 1; child < merge->heap_size; i = child, child = 2 * i + 1) {
		child += child + 1 < merge->heap_size && precedes(heap[child + 1], heap[child]);
		if (!precedes(heap[child], added))
			break;
		heap[i] = heap[child];
	}
	heap[i] = added;
	return earliest;
}

static __u32 pop(struct od_merge *merge)
{
	return merge->heap_size ? exchange(merge, merge->heap[--merge->heap_size]) : 0;
}

static int set_aside(struct od_merge *merge, __u32 task, struct condition condition)
{
	merge->lanes[task].awaited = condition;
	merge->lanes[task].next_waiter =
		od_map_get(&merge->waiters, condition.subject, condition.value);
	return od_map_put(&merge->waiters, condition.subject, condition.value, task);
}

/* Ends every wait for @condition. The waiters go back into the heap, but for @chosen. */
static void wake_except(struct od_merge *merge, struct condition condition, __u32 chosen)
{
	__u32 task = od_map_take(&merge->waiters, condition.subject, condition.value);

	for (; task; task = merge->lanes[task].next_waiter) {
		merge->lanes[task].awaited.subject = 0;
		if (task != chosen)
			push(merge, task);
	}
}

static void wake(struct od_merge *merge, __u64 subject, __u64 value)
{
	wake_except(merge, (struct condition){ subject, value }, 0);
}

static struct condition obstacle(const struct od_merge *merge, __u32 task)
{
	const struct od_event *event = merge->lanes[task].stream.event;
	const struct od_order *order = od_turns_obstacle(&merge->turns, event);
	__u32 own = merge->log->tasks[task].process, pid, child;

	if (merge->lanes[task].stretch)
		return (struct condition){};
	if (order)
		return (struct condition){ order->resource, order->serial };
	if (merge->log->scheduled)
		return (struct condition){};
	if (merge->lanes[own].living > 1 && (od_is_fatal(event) || od_is_exec(event)))
		return (struct condition){ own, 1 };
	pid = od_reported_end(event);
	child = pid ? od_merge_process(merge, pid) : 0;
	if (child != own && merge->lanes[child].living)
		return (struct condition){ child, 0 };
	return (struct condition){};
}

/*
 * Every task waits for another. A thread can, for one, take a serial after its sibling has logged
 * exit_group. The earliest event goes first, by preference one that breaks no order of serials.
 */
static __u32 break_cycle(struct od_merge *merge)
{
	bool best_is_serial = false;
	__u32 best = 0;

	for (__u32 task = 1; task < merge->log->task_count; task++) {
		__u64 subject = merge->lanes[task].awaited.subject;
		bool is_serial = subject >= OD_MAX_TASKS;

		if (!subject || (best && is_serial > best_is_serial))
			continue;
		if (!best || is_serial < best_is_serial ||
		    precedes(candidate_of(merge, task), candidate_of(merge, best))) {
			best = task;
			best_is_serial = is_serial;
		}
	}
	wake_except(merge, merge->lanes[best].awaited, best);
	return best;
}

static const struct od_stretch *stretch_of(const struct od_event *event)
{
	const struct od_item *item = od_find_item(event, OD_ITEM_STRETCH, 0);

	return item ? od_item_data(item) : NULL;
}

enum place {
	AT_START,
	IN_MIDDLE,
	AT_END,
	AFTER_WAIT, /* for a lock, if the stretch ends in one */
	PLACES
};

/* By a convention that C libraries and runtimes share, 2 is a lock that is held and wanted. */
static bool waits_for_lock(const struct od_event *event)
{
	const __u64 *args = od_event_args(event);

	return event->kind == OD_EVENT_SYSCALL && event->number == __NR_futex &&
	       event->arg_count > 2 && (__u32)args[2] == 2 &&
	       ((args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ||
		(args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
}

static enum place place_of(const struct od_merge *merge, __u32 task, __u64 start, __u64 end,
			   enum place usual)
{
	size_t low = 0, high = merge->shift_count;
	const struct od_shift *shift;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (merge->shifts[middle].to < start)
			low = middle + 1;
		else
			high = middle;
	}
	shift = low < merge->shift_count ? &merge->shifts[low] : NULL;
	if (!shift || shift->from > end)
		return usual;
	if (shift->seed <= 1)
		return (task == shift->task) == shift->seed ? AT_END : AT_START;
	return ((start + shift->seed) * shift->seed * 0x9e3779b97f4a7c15ull >> 40) % PLACES;
}

/* Of the code before the task's next event. */
static __u64 time_of_stretch(const struct od_merge *merge, __u32 task)
{
	const struct lane *lane = &merge->lanes[task];
	const struct od_stretch *timing = stretch_of(lane->stream.event);
	__u64 start = MIN(lane->resumed, lane->stream.time), length = lane->stream.time - start;
	bool lost = waits_for_lock(lane->stream.event);
	enum place place;

	if (timing)
		length = MIN(length, timing->ran);
	place = place_of(merge, task, start, start + length, lost ? AT_END : IN_MIDDLE);
	if (place == AFTER_WAIT && lost)
		return lane->stream.time;
	return start + length / 2 * MIN(place, AT_END);
}

/* The survey read these events already, and the checksums show that they are the same now. */
static int read_ahead(struct od_merge *merge, __u32 task)
{
	int status = od_stream_next(&merge->lanes[task].stream, merge->log, &merge->loader);

	return status < 0 ? status : 0;
}

static int start_task(struct od_merge *merge, __u32 number)
{
	const struct od_task *task = &merge->log->tasks[number];
	int error;

	if (task->process == number && od_map_put(&merge->processes, task->pid, 0, number))
		return -ENOMEM;
	if (!task->event_count)
		return 0;
	merge->lanes[number].stream =
		(struct od_stream){ .task = number, .piece = task->first_piece };
	error = read_ahead(merge, number);
	if (error)
		return error;
	merge->lanes[task->process].living++;
	push(merge, number);
	return 0;
}

static void finish_task(struct od_merge *merge, __u32 task)
{
	__u32 process = merge->log->tasks[task].process;

	od_stream_free(&merge->lanes[task].stream);
	wake(merge, process, --merge->lanes[process].living);
}

static bool is_last(const struct od_merge *merge, __u32 task)
{
	return merge->lanes[task].stream.count == merge->log->tasks[task].event_count;
}

static bool switches_task(const struct od_event *event)
{
	od_for_each_item(item, event) {
		const struct od_order *order = od_item_data(item);

		if (item->type == OD_ITEM_ORDER && order->resource >> 56 == OD_RESOURCE_SCHEDULE)
			return true;
	}
	return false;
}

/* Sets @merge->current to the task whose event comes next. Some task must have one left. */
static int choose(struct od_merge *merge)
{
	__u32 task = merge->current;
	struct lane *lane = &merge->lanes[task];
	int error;

	if (task && !lane->stretch && is_last(merge, task)) {
		finish_task(merge, task);
		task = 0;
	}
	if (task) {
		error = lane->stretch ? 0 : read_ahead(merge, task);
		if (error)
			return error;
		lane->stretch = lane->resumed ? time_of_stretch(merge, task) : 0;
		lane->resumed = 0;
		if (merge->log->scheduled && !switches_task(merge->lanes[task].stream.event))
			return 0;
		if (merge->heap_size && precedes(merge->heap[0], candidate_of(merge, task)))
			task = exchange(merge, candidate_of(merge, task));
	}

	for (task = task ?: pop(merge); task; task = pop(merge)) {
		struct condition condition = obstacle(merge, task);

		if (!condition.subject)
			break;
		error = set_aside(merge, task, condition);
		if (error)
			return error;
	}
	merge->current = task ?: break_cycle(merge);
	/* Among thousands of tasks, the next one's items have long left the cache. */
	if (merge->heap_size)
		__builtin_prefetch((const char *)merge->lanes[merge->heap[0].task].stream.event +
				   64);
	return 0;
}

/* Lets in the events that had to come after @event. */
static int release(struct od_merge *merge, const struct od_event *event)
{
	od_for_each_item(item, event) {
		const struct od_order *order = od_item_data(item);
		const struct od_child *child = od_item_data(item);
		int error = 0;

		if (item->type == OD_ITEM_ORDER)
			wake(merge, order->resource, od_turns_take(&merge->turns, order));
		else if (item->type == OD_ITEM_CHILD)
			error = start_task(merge, child->task);
		if (error)
			return error;
	}
	return 0;
}

int od_merge_next(struct od_merge *merge, struct od_placed *placed)
{
	const struct od_stretch *timing;
	struct lane *lane;
	int error;

	if (merge->count == merge->log->event_count)
		return 0;
	error = merge->count ? 0 : start_task(merge, 1);
	if (!error)
		error = choose(merge);
	if (error)
		return error;
	lane = &merge->lanes[merge->current];
	if (lane->stretch) {
		merge->turn = (struct od_event){ sizeof(merge->turn), OD_EVENT_OWN, 0, OD_OWN_TURN,
						 .time = lane->stretch };
		*placed = (struct od_placed){ &merge->turn, merge->count, merge->current,
					      .is_stretch = true };
		return 1;
	}
	timing = merge->places_stretches ? stretch_of(lane->stream.event) : NULL;
	if (timing)
		lane->resumed = lane->stream.time + timing->lasted;
	*placed = (struct od_placed){
		.event = lane->stream.event,
		.number = merge->count++,
		.task = merge->current,
		.last = is_last(merge, merge->current),
	};
	return release(merge, placed->event) ?: 1;
}

void od_merge_place_stretches(struct od_merge *merge, const struct od_shift *shifts, size_t count)
{
	merge->places_stretches = merge->log->facts.flags & OD_FACTS_PARALLEL;
	merge->shifts = shifts;
	merge->shift_count = count;
}

__u32 od_merge_process(const struct od_merge *merge, __u32 pid)
{
	return od_map_get(&merge->processes, pid, 0);
}

struct od_merge *od_merge_new(const struct od_log *log, struct od_problem *problem)
{
	struct od_merge *merge = calloc(1, sizeof(*merge));

	if (!merge)
		return NULL;
	merge->log = log;
	merge->loader = (struct od_loader){ .fd = log->fd, .problem = problem };
	merge->lanes = calloc(log->task_count, sizeof(*merge->lanes));
	merge->heap = calloc(log->task_count, sizeof(*merge->heap));
	if (merge->lanes && merge->heap && !od_turns_init(&merge->turns, log))
		return merge;
	od_merge_free(merge);
	return NULL;
}

void od_merge_free(struct od_merge *merge)
{
	if (!merge)
		return;
	for (size_t task = 1; merge->lanes && task < merge->log->task_count; task++)
		od_stream_free(&merge->lanes[task].stream);
	od_map_free(&merge->processes);
	od_map_free(&merge->waiters);
	od_turns_free(&merge->turns);
	od_loader_free(&merge->loader);
	free(merge->heap);
	free(merge->lanes);
	free(merge);
}
