// SPDX-License-Identifier: MIT
/*
 * Follows the recorded order to the end of the replay.
 *
 * When the log is used up, timeouts go on for a while. Then the replay has finished, unless every
 * task waits for another, or one still does where the recorded task went on.
 */
#include "kernel/user/replay/world/process/order.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/ledger.h"
#include "kernel/user/replay/world/fs/notes.h"
#include "kernel/user/replay/world/io/peers.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/alarms.h"
#include "kernel/user/replay/world/process/effects.h"
#include "kernel/user/replay/world/process/tasks.h"

struct overtime {
	__u32 timeouts; /* in a row, that the log did not lead to */
};
OD_SHARED(struct overtime, overtime);

static __u64 describe_wait(char *to, __u64 room, const struct od_task *task)
{
	const struct od_wait *wait = &task->wait;
	__u64 size = od_format(to, room, "\nthread %u of process %u waits in %s for %s", task->tid,
			       task->process->pid, task->call.row ? task->call.row->name : "clone",
			       wait->what);

	if (wait->object)
		return size +
		       od_format(to + size, room - size, " %s", od_object_name(wait->object));
	if (task->call.row && task->call.row->family == OD_FUTEX)
		return size +
		       od_format(to + size, room - size, " at 0x%lx", (long)task->call.args[0]);
	return size;
}

static void __attribute__((noreturn)) finish(void)
{
	bool idles = false, starves = false;
	char text[4096] = "";
	__u64 size = 0;

	od_end_if_vanished(od_world->first_process);
	for_each_task(task) {
		idles |= task->state == OD_PARKED || task->wait.outside;
		starves |= od_starves(task);
		if (task->state == OD_BLOCKED)
			size += describe_wait(text + size, sizeof(text) - size, task);
	}
	if (!size || (idles && !starves)) {
		if (od_mutated()) {
			od_count_remains();
			od_mark_unclosed();
			od_balance_ledger();
		}
		od_write_notes();
		od_end(OD_END_FINISHED, "%s", "");
	}
	od_end(OD_END_STUCK, "%s:%s",
	       overtime->timeouts >= OD_BUSY
		       ? "the log has ended, and the program only sleeps and waits"
		       : "deadlock: tasks wait for each other",
	       text);
}

bool od_allow_overtime(void)
{
	return overtime->timeouts++ < OD_BUSY;
}

struct od_task *od_follow_order(void)
{
	const struct od_step *head = od_step_at(od_world->head);
	struct od_task *task = od_find_freed(), *owner;

	if (task)
		return task;
	if (!head) {
		if (od_world->mode.outlast && od_world->mode.outlast())
			return NULL;
		if (!od_allow_overtime() || !od_expire(OD_NEVER, &task))
			finish();
		return task;
	}
	if (od_world->next_deadline <= od_time_of(head) && od_expire(od_time_of(head), &task))
		return task;
	owner = od_world->by_number[head->task];
	if (owner && owner->state == OD_ORDERED) {
		overtime->timeouts = 0;
		return owner;
	}
	if (owner && owner->state == OD_AWAY)
		return owner;
	return od_world->mode.overrule(owner, head);
}
