// SPDX-License-Identifier: MIT
/* The names of threads. An exact replay keeps none, so they are read from the steps when asked. */
#include "kernel/user/debug/debug.h"
#include "kernel/user/replay/base/steps.h"

#include <linux/prctl.h>

static char *name_of(__u32 number)
{
	return od_clock()->tasks[number].name;
}

static void rename_task(__u32 number, const char *name, __u64 size)
{
	memset(name_of(number), 0, OD_THREAD_NAME_SIZE);
	memcpy(name_of(number), name, od_min(size, OD_THREAD_NAME_SIZE - 1ul));
}

static void follow_exec(const struct od_step *step, const struct od_item *path)
{
	const char *start = od_item_data(path), *end = start + path->size, *name = end;

	while (name > start && name[-1] != '/')
		name--;
	rename_task(step->task, name, end - name);
}

/* That is how one thread names another. */
static void follow_write(const struct od_step *step, const struct od_item *sent)
{
	const char *path = od_section_of(char, names) + od_recorded_object(step->object)->name;
	const char *rest = od_after(path, "/proc/self/task/");
	__u64 tid = rest ? od_parse(&rest) : 0;

	if (!tid || !od_equal(rest, "/comm") || sent->size < sizeof(struct od_sent))
		return;
	for_each_task(task)
		if (task->own_tid == tid)
			rename_task(task->number, od_item_data(sent) + sizeof(struct od_sent),
				    sent->size - sizeof(struct od_sent));
}

static void follow(const struct od_step *step)
{
	const struct od_child *child;
	const struct od_item *item;

	if (od_step_event(step)->kind != OD_EVENT_SYSCALL || od_result_of(step) < 0)
		return;
	if (step->family == OD_CLONE && (child = od_bytes_of(step, OD_ITEM_CHILD, 0)))
		rename_task(child->task, name_of(step->task), OD_THREAD_NAME_SIZE);
	else if (step->family == OD_EXEC && (item = od_item_of(step, OD_ITEM_INPUT, 0)))
		follow_exec(step, item);
	else if (step->family == OD_WRITE && (item = od_item_of(step, OD_ITEM_SENT, 0)))
		follow_write(step, item);
	else if (od_step_event(step)->number == __NR_prctl && od_arg_of(step, 0) == PR_SET_NAME &&
		 (item = od_item_of(step, OD_ITEM_INPUT, 1)))
		rename_task(step->task, od_item_data(item), item->size);
}

const char *od_thread_name(const struct od_task *task)
{
	__u32 *named = &od_clock()->named;

	for (*named = *named ?: od_plan->first_step; *named < (od_world->head ?: od_plan->end_step);
	     *named += od_step_length(od_step_at(*named)))
		follow(od_step_at(*named));
	return name_of(task->number);
}
