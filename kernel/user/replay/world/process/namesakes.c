// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/namesakes.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/time/random.h"

struct exec {
	struct exec *next;
	const struct od_step *step;
};

/* The recorded execs, in order. A spent one leaves the list when it is next passed. */
struct execs {
	struct exec *first;
	bool listed;
};
OD_SHARED(struct execs, execs);

static bool starts_program(const struct od_step *step)
{
	return od_item_of(step, OD_ITEM_IMAGE, 0) && od_item_of(step, OD_ITEM_STACK, 0);
}

static void list_execs(void)
{
	struct exec **end = &execs->first;

	od_for_each_step(step) {
		if (step->family != OD_EXEC || !starts_program(step))
			continue;
		*end = od_new(struct exec);
		(*end)->step = step;
		end = &(*end)->next;
	}
	execs->listed = true;
}

bool od_may_mix_up_jobs(const struct od_process *process)
{
	return od_reuses_randomness() && process->parent && process->parent->tasks > 1;
}

/* A parent with one thread starts its children in order, and will yet come to a later one. */
static bool is_free(const struct od_step *step, const struct od_process *process)
{
	__u32 starter = od_recorded_task(step->task)->parent;

	return od_is_done(od_position(step)) ||
	       (od_may_mix_up_jobs(process) && od_recorded_task(starter)->pid == process->ppid);
}

const struct od_step *od_find_namesake(const struct od_task *task,
				       bool (*is_same)(const struct od_step *, const void *),
				       const void *command)
{
	struct exec **link = &execs->first;

	if (!od_reuses_randomness() || task->process == od_world->first_process)
		return NULL;
	if (!execs->listed)
		list_execs();
	for (struct exec *exec; (exec = *link);) {
		if (od_is_spent(exec->step)) {
			*link = exec->next;
			od_free(exec, sizeof(*exec));
		} else if (is_free(exec->step, task->process) && is_same(exec->step, command)) {
			return exec->step;
		} else {
			link = &exec->next;
		}
	}
	return NULL;
}

static bool ends_program(const struct od_step *step)
{
	return (step->family == OD_EXEC && starts_program(step)) ||
	       od_is_event(step, OD_EVENT_SYSCALL, __NR_exit_group);
}

const struct od_step *od_namesake_draw(struct od_task *task)
{
	const struct od_step *step = task->process->namesake;
	__u32 pid = od_recorded_task(step->task)->pid;

	while ((step = od_step_after(step))) {
		if (od_recorded_task(step->task)->pid != pid)
			continue;
		if (ends_program(step))
			return NULL;
		if (step->family == OD_RANDOM && od_result_of(step) > 0 && !od_is_spent(step))
			break;
		task->process->namesake = step;
	}
	return step && step->key == task->key && (__u64)od_result_of(step) == task->call.data.size
		       ? step
		       : NULL;
}
