// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/tasks.h"
#include "kernel/core/key.h"
#include "kernel/user/clone.h"
#include "kernel/user/replay/base/appends.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/list.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/errands.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/deleted.h"
#include "kernel/user/replay/world/fs/swaps.h"
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/effects.h"
#include "kernel/user/replay/world/process/futex.h"
#include "kernel/user/replay/world/process/jobs.h"
#include "kernel/user/replay/world/process/pidfd.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/rights/rights.h"
#include "kernel/user/replay/world/time/timers.h"

#include <asm/prctl.h>

/* What has ended stays until the next task is made, since a caller may yet look at it. */
struct remains {
	struct od_task *tasks;
	struct reaped {
		struct reaped *next;
		struct od_process *process;
	} * processes;
};
OD_SHARED(struct remains, remains);

static const struct od_fd_table no_descriptors;

/* Steps that are deleted after their task has ended still need it. */
static bool is_needed(const struct od_task *task)
{
	return od_next_step(task) || (od_hooks.needs_task && od_hooks.needs_task(task));
}

static void free_task(struct od_task *task)
{
	od_leave_place(task);
	od_world->by_number[task->number] = NULL;
	od_put_place(task->place);
	od_put_process(task->process);
	od_free(task->confinement, sizeof(*task->confinement));
	od_free(task, sizeof(*task));
}

static void free_remains(void)
{
	for (struct od_task **link = &remains->tasks, *task; (task = *link);) {
		if (is_needed(task)) {
			link = &task->next_ended;
		} else {
			*link = task->next_ended;
			free_task(task);
		}
	}
	for (struct reaped *reaped; (reaped = remains->processes);) {
		remains->processes = reaped->next;
		if (reaped->process != od_world->first_process)
			od_put_process(reaped->process);
		od_free(reaped, sizeof(*reaped));
	}
}

struct od_task *od_new_task(__u32 number, __u32 tid)
{
	struct od_task *task;

	free_remains();
	od_assert(!od_world->by_number[number]);
	task = od_new(struct od_task);
	task->number = number;
	task->tid = task->own_tid = tid;
	task->not_before = od_world->running ? od_world->running->not_before : 0;
	if (od_is_event(od_next_step(task), OD_EVENT_OWN, OD_OWN_START))
		task->own_tid = od_arg_of(od_next_step(task), 0) ?: tid;
	od_list_insert(&od_world->tasks, task, next, link);
	if (number)
		od_world->by_number[number] = task;
	return task;
}

void od_join_process(struct od_task *task, struct od_process *process)
{
	task->process = process;
	task->handling.actions = &process->actions;
	if (!process->tasks++) {
		process->threads = NULL;
		process->pid = task->tid;
		process->recorded = task->number;
		od_list_process(process);
	}
	od_list_insert(&process->threads, task, next_thread, thread_link);
	od_hold_process(process);
}

void od_release_vfork_parent(struct od_task *task)
{
	if (task->vfork_parent)
		task->vfork_parent->vfork_child = NULL;
	task->vfork_parent = NULL;
	od_stir();
}

static bool has_signal_ahead(const struct od_process *process, int signal)
{
	for_each_thread(task, process)
		for (const struct od_step *step = od_next_step(task); step;
		     step = od_step_at(step->next))
			if (od_is_event(step, OD_EVENT_SIGNAL, signal))
				return true;
	return false;
}

static void send_death_signals(const struct od_task *task)
{
	for_each_child(child, task->process) {
		siginfo_t info = { .si_signo = child->death_signal, .si_code = SI_USER };

		if (child->creator != task)
			continue;
		child->creator = NULL;
		if (!child->death_signal)
			continue;
		info.si_pid = task->process->pid;
		info.si_uid = task->process->uids[0];
		od_post_signal(child, 0, &info,
			       info.si_signo == SIGKILL
				       ? child->recorded &&
						 od_recorded_task(child->recorded)->killed
				       : has_signal_ahead(child, info.si_signo));
	}
}

void od_end_task(struct od_task *task)
{
	bool is_away = task->state == OD_AWAY;

	od_assert(task->state != OD_ENDED && task->process->tasks);
	if (task->space == od_world->running->space)
		od_abandon_locks(&task->exit_cleanup, task->own_tid, od_wake_one);
	od_list_remove(task, next, link);
	od_list_remove(task, next_thread, thread_link);
	od_world->blocked -= task->state == OD_BLOCKED;
	task->state = OD_ENDED;
	task->process->tasks--;
	od_drop_objects(task);
	od_write_appends();
	od_table_put(task->table);
	task->table = (struct od_fd_table *)&no_descriptors;
	od_release_vfork_parent(task);
	if (task->vfork_child)
		od_release_vfork_parent(task->vfork_child);
	od_save_end(task);
	send_death_signals(task);
	od_coroutine_end(task);
	/* One that is away takes no errand. It has steps left, so the replay will diverge. */
	if (!is_away && !task->space->tasks && !od_is_own_space(task->space))
		od_quit_space(task->space);
	task->next_ended = remains->tasks;
	remains->tasks = task;
}

void od_end_threads(struct od_process *process, struct od_task *spared)
{
	for_each_thread(task, process)
		/* The end of one may bring about that of the rest. */
		if (task != spared && task->state != OD_ENDED)
			od_end_task(task);
}

void od_reap(struct od_process *process)
{
	struct reaped *reaped = od_new(struct reaped);

	od_unlist_process(process);
	*reaped = (struct reaped){ remains->processes, process };
	remains->processes = reaped;
}

static void tell_parent(struct od_process *process, bool as_recorded)
{
	siginfo_t info = od_child_info(process, process->status);

	info.si_signo = process->exit_signal;
	if (process->parent && process->exit_signal && od_mutated())
		od_post_signal(process->parent, 0, &info, as_recorded);
}

static bool is_unwanted(const struct od_process *process)
{
	const struct sigaction *action =
		process->parent ? &process->parent->actions.of[SIGCHLD] : NULL;

	return !action || action->sa_handler == SIG_IGN || action->sa_flags & SA_NOCLDWAIT;
}

static void announce_end(struct od_process *process)
{
	tell_parent(process, !process->added);
	/* The signal may have ended its parent, and so had it reaped. */
	if (process->link && is_unwanted(process))
		od_reap(process);
}

static void hand_over_children(const struct od_process *process)
{
	for (struct od_process *child; (child = process->children);) {
		struct od_process *heir = process->parent;

		while (heir && (!heir->adopts || heir->ended))
			heir = heir->parent;
		od_set_parent(child, heir);
		child->ppid = heir ? heir->pid : 1;
		child->own_identity |= process->added;
		if (child->ended && !child->children)
			announce_end(child);
	}
}

void od_end_process(struct od_process *process, int status, bool as_recorded)
{
	if (process->ended)
		return;
	if (process == od_world->running->process && status & 0x7f && !process->vanished)
		od_hook(signal_acts, status & 0x7f);
	od_count_ending(process, status, as_recorded);
	od_end_threads(process, NULL);
	od_release_locks(process, NULL);
	process->ended = true;
	process->added = !as_recorded;
	process->status = status;
	hand_over_children(process);
	od_drop_timers(process, true);
	od_discard_signals(process, ~0ul);
	od_wake_pidfds(process);
	if (process == od_world->first_process) {
		od_control->status = status & 0x7f ? -status : status >> 8;
		od_control->exited = true;
		if (od_saving())
			od_tell(OD_ASK_EXITED, od_control->status, "");
	}
	if (process->link)
		announce_end(process);
	od_stir();
	if (od_world->running->state == OD_ENDED && od_world->running->process == process)
		od_run_others();
}

void od_end_if_vanished(struct od_process *process)
{
	int status = process == od_world->first_process ? od_plan->status : -SIGKILL;

	if (process->ended || !process->recorded || status == OD_NO_STATUS ||
	    process->fate == OD_SPARED || od_has_steps(process))
		return;
	process->vanished = true;
	if (od_world->running->process == process)
		od_save_death(od_world->running);
	od_end_process(process, status < 0 ? -status : status << 8, true);
}

static bool was_killed(const struct od_process *process)
{
	for_each_task(task)
		if (task->process == process && task->number)
			return od_recorded_task(task->number)->killed &&
			       !od_recorded_task(task->number)->shot;
	return false;
}

/* One whose parent outlived it stays dead, since the parent may have acted on that. */
bool od_live_spares(const struct od_process *process)
{
	return od_control->flags & OD_REPLAY_LIVE && was_killed(process) &&
	       (!process->parent || od_live_spares(process->parent));
}

static bool is_spared(struct od_task *task)
{
	return task->process->fate == OD_SPARED;
}

static bool dies_with_creator(const struct od_process *process)
{
	return process->death_signal == SIGKILL && process->creator &&
	       od_recorded_task(process->recorded)->killed;
}

void od_park(struct od_task *task)
{
	/* Others may have seen a close that its killing kept out of the log. */
	if (od_mutated() && od_is_call(task, OD_CLOSE) && od_recorded_task(task->number)->killed &&
	    !task->last_words++)
		return;
	if (od_recorded_task(task->number)->shot || dies_with_creator(task->process))
		od_wait_for(task, (struct od_wait){ is_spared, OD_NEVER, .deaf = true,
						    .what = "SIGKILL" });
	if (task->process->fate == OD_SPARED || od_world->live)
		return;
	od_swap_note_parked(task);
	if (od_mutated() && od_is_call(task, OD_EXEC) && od_recorded_task(task->number)->killed)
		od_doubt("%s ran unrecorded, so what the change gives it cannot be compared",
			 (const char *)od_input(&task->call, task->call.number == __NR_execveat)
				 ?: "a program");
	if (!od_live_spares(task->process))
		od_end_if_vanished(task->process);
	task->state = OD_PARKED;
	od_run_next();
}
