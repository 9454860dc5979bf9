/* SPDX-License-Identifier: GPL-2.0 */
/* What crew.c, access.c and stop.c share. All of it acts on the current task. */
#ifndef OD_LINUX_MEMBER_H
#define OD_LINUX_MEMBER_H

#include <linux/mm.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>

#include "crew.h"
#include "ledger.h"

DEFINE_GUARD(od_mappings, struct mm_struct *, mmap_read_lock(_T), mmap_read_unlock(_T))

struct od_crew {
	struct od_member member;
	bool borrows; /* a child of vfork */
	bool lent; /* its code must come after what such a child did */
	bool may_run; /* replay would run its code after the last event that it logged */
	u32 gains; /* the member's, at the last sync point */
	/* Processor time, in nanoseconds. */
	u64 last_sync, last_access;
	u64 stop_cost;
	/* How often others found this stretch running, and when that or a fault last happened. */
	unsigned int reminders;
	unsigned long last_seen;
	struct od_draft draft; /* of an own event, while the task's holds a call */
};

static inline u64 od_cpu_time(void)
{
	return current->se.sum_exec_runtime;
}

static inline void od_begin_stretch(struct od_crew *crew)
{
	crew->last_access = od_cpu_time();
	crew->reminders = 0;
}

/* Logs an own event at @mark. With none, replay does not run the code after it. */
static inline void od_log_marked(struct od_task *task, struct od_draft *draft,
				 const struct od_mark *mark)
{
	if (mark)
		od_draft_order(draft, mark->order.resource, mark->order.serial);
	else
		od_draft_item(draft, OD_ITEM_WAITS, 0, "", 0);
	od_log(task, draft, mark ? mark->time : od_now());
}

/* access.c */
/* Acquires the pages of a range for the current call, as far as they are mapped. */
void od_touch(struct od_task *task, unsigned long start, size_t size, bool write);
/* Whether the page of @hold is still at its address, and can be written there. */
bool od_is_current(struct od_member *member, const struct od_hold *hold);

/* stop.c */
bool od_stop_is_due(struct od_task *task);
/* Logs the task's registers and the memory that it may have written. */
void od_force_stop(struct od_task *task, struct pt_regs *regs, bool last);

#endif
