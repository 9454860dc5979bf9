// SPDX-License-Identifier: MIT
#include "kernel/user/replay/align/trades.h"
#include "kernel/user/replay/align/work.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

#define exchange(a, b)                                                                             \
	do {                                                                                       \
		__auto_type first_ = (a);                                                          \
		(a) = (b), (b) = first_;                                                           \
	} while (0)

struct trades {
	__u32 waiting;
};
OD_SHARED(struct trades, trades);

/* How a process ends is in its first thread's log. */
static bool may_trade(const struct od_task *task)
{
	return task->number && task->tid != task->process->pid;
}

/* The first step that would stand for the current call in any thread's log, if it is due soon. */
static const struct od_step *find_job(const struct od_task *task)
{
	const struct od_step *found = NULL;

	for_each_thread(other, task->process) {
		const struct od_step *step = may_trade(other) ? od_next_step(other) : NULL;

		for (int i = 0; step && i < OD_BUSY && (!found || step < found) &&
				od_ends_within(step, OD_SOON);
		     step = od_step_at(step->next), i++)
			if (step->key == task->key)
				found = step;
	}
	return found;
}

static bool has_come_up(struct od_task *task)
{
	const struct od_step *job = od_step_at(task->wait.values[0]);

	return od_is_done(od_position(job)) || od_next_work(job->task) == job;
}

/* The log that has the job may still be at an earlier one, which another thread is to finish. */
static void await_job(struct od_task *task, const struct od_step *job)
{
	trades->waiting++;
	od_wait_for(task, (struct od_wait){ has_come_up, od_time_of(job) + OD_SOON, .deaf = true,
					    .handed_over = true, .what = "its turn",
					    .values = { od_position(job) } });
	trades->waiting--;
}

void od_review_trades(void)
{
	if (trades->waiting)
		od_stir();
}

static void trade(struct od_task *task, struct od_task *other)
{
	exchange(od_world->by_number[task->number], od_world->by_number[other->number]);
	exchange(task->number, other->number);
	exchange(task->latest, other->latest);
	exchange(task->usage.counted, other->usage.counted);
	exchange(task->passage, other->passage);
	task->decision.next = other->decision.next = 0;
	if (other->state != OD_ORDERED)
		return;
	other->traded = other->loose = true;
	od_wake_task(other);
}

void od_trade_logs(struct od_task *task)
{
	const struct od_object *object = task->objects[0];
	const struct od_step *best = NULL, *step;
	struct od_task *found = task;

	if (!may_trade(task) || !object || !object->socket || object->socket->listening ||
	    od_find_work(task, task))
		return;
	if ((step = find_job(task)))
		await_job(task, step);
	for_each_thread(other, task->process)
		if (may_trade(other) && (step = od_find_work(task, other)) &&
		    (!best || step < best))
			best = step, found = other;
	if (found != task)
		trade(task, found);
}
