// SPDX-License-Identifier: MIT
/* The beginnings and ends of threads and processes. */
#include "kernel/user/clone.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/effects.h"
#include "kernel/user/replay/confinement.h"
#include "kernel/user/replay/overlap.h"

#include <asm/prctl.h>

static bool always(struct od_task *task)
{
	(void)task;
	return true;
}

static struct od_task *new_task(__u32 number, __u32 tid)
{
	struct od_task *task = od_new(struct od_task);

	task->number = number;
	task->tid = task->own_tid = tid;
	if (od_is_event(od_next_step(task), OD_EVENT_OWN, OD_OWN_START))
		task->own_tid = od_arg_of(od_next_step(task), 0) ?: tid;
	task->next = od_world->tasks;
	od_world->tasks = task;
	if (number)
		od_world->by_number[number] = task;
	return task;
}

static void join_process(struct od_task *task, struct od_process *process)
{
	task->process = process;
	task->handling.actions = &process->actions;
	if (process->tasks++)
		return;
	process->pid = task->tid;
	process->recorded = task->number;
	process->next = od_world->processes;
	od_world->processes = process;
}

struct od_task *od_task_first(void)
{
	struct od_task *task = new_task(1, od_facts->pid);
	struct od_process *process = od_world->first_process = od_new(struct od_process);

	*process = (struct od_process){
		.ppid = od_facts->ppid,
		.pgid = od_facts->pgid,
		.sid = od_facts->sid,
		.uids = { od_facts->uid, od_facts->euid, od_facts->euid },
		.gids = { od_facts->gid, od_facts->egid, od_facts->egid },
	};
	memcpy(process->limits, od_facts->limits, sizeof(process->limits));
	od_world->overlaps = od_may_overlap();
	join_process(task, process);
	od_confine_first(task);
	task->table = od_table_copy(NULL);
	task->place = od_new(struct od_place);
	od_coroutine_start(task, &(struct od_registers){ 0 });
	od_save_task(task);
	return task;
}

static void begin_first(struct od_task *task)
{
	od_nodes_setup();
	*task->place =
		(struct od_place){ od_root(),
				   od_resolve(od_root(), od_root(), od_facts->cwd, OD_FOLLOW),
				   OD_START_IDENTITY, od_facts->umask };
	od_save_path(task, NULL, od_facts->cwd, 0);
	od_first_exec(task);
}

void od_task_begin(void)
{
	struct od_task *task = od_world->running;
	__u64 tid = task->own_tid;

	if (task->number == 1)
		begin_first(task);
	if (od_is_event(od_next_step(task), OD_EVENT_OWN, OD_OWN_START))
		task->step = od_take_step(task);
	else
		od_board->counts.added++;
	od_draft_start(&task->draft, OD_EVENT_OWN, OD_OWN_START, &tid, 1);
	od_complete(task);
	od_settle(task);
	od_resume();
}

static struct od_process *copy_process(struct od_process *parent, const struct od_clone *clone)
{
	struct od_process *process = od_new(struct od_process);

	*process = *parent;
	process->parent = clone->flags & CLONE_PARENT ? parent->parent : parent;
	process->ppid = clone->flags & CLONE_PARENT ? parent->ppid : parent->pid;
	process->exit_signal = clone->flags & CSIGNAL;
	process->tasks = 0;
	process->pending = NULL;
	process->has_timers = process->has_alarm = false;
	process->silent_timer = 0;
	process->fate = OD_UNDECIDED;
	process->alarm = process->death_signal = process->adopts = 0;
	memset(process->credit, 0, sizeof(process->credit));
	return process;
}

/* A recorded task whose clone was deleted, which an added one can stand for. */
static __u32 find_orphan(const struct od_task *parent, bool thread)
{
	for (__u32 number = 2; parent->number && number < od_plan->tasks.count; number++) {
		const struct od_plan_task *task = od_recorded_task(number);
		const struct od_step *step = od_next_step(parent);

		if (task->parent == parent->number && !od_world->by_number[number] &&
		    od_world->cursors[number] && (task->pid != task->tid) == thread &&
		    (!step || task->first < od_position(step)))
			return number;
	}
	return 0;
}

static struct od_task *make_child(struct od_task *task, const struct od_clone *clone)
{
	const struct od_child *recorded = od_bytes_of(task->step, OD_ITEM_CHILD, 0);
	bool thread = clone->flags & CLONE_THREAD;
	__u32 number = recorded ? recorded->task : find_orphan(task, thread);
	struct od_task *child = new_task(number, recorded ? od_result_of(task->step)
						 : number ? od_recorded_task(number)->tid
							  : ++od_world->last_pid);

	join_process(child, thread ? task->process : copy_process(task->process, clone));
	if (!thread)
		child->process->creator = task;
	od_confine_child(task, child, clone->flags);
	child->table = clone->flags & CLONE_FILES ? task->table : od_table_copy(task->table);
	child->table->users += child->table == task->table;
	child->place = clone->flags & CLONE_FS
			       ? task->place
			       : memcpy(od_new(struct od_place), task->place, sizeof(*task->place));
	child->fs_base = clone->flags & CLONE_SETTLS ? clone->tls : task->fs_base;
	child->handling.mask = child->wait_mask = task->handling.mask;
	if (!(clone->flags & CLONE_VM) || clone->flags & CLONE_VFORK)
		child->handling.stack = task->handling.stack;
	if (clone->flags & CLONE_CHILD_CLEARTID)
		child->farewell.clear_tid = clone->child_tid;
	if (od_next_step(child) || !od_mutated()) {
		child->state = od_next_step(child) ? OD_ORDERED : OD_PARKED;
	} else {
		child->state = OD_BLOCKED;
		child->wait = (struct od_wait){ .ready = always, .deadline = OD_NEVER };
		od_world->blocked++;
		od_stir();
	}
	return child;
}

static bool is_released(struct od_task *task)
{
	for_each_task(child)
		if (child->vfork_parent == task)
			return false;
	return true;
}

void od_release_vfork_parent(struct od_task *task)
{
	task->vfork_parent = NULL;
	od_stir();
}

static void store_tid(const struct od_clone *clone, __u64 flag, __u64 address, __u32 tid)
{
	if (clone->flags & flag)
		od_poke(address, &tid, sizeof(tid));
}

/* The parent's event must be in the log before the child's. */
static void __attribute__((noreturn)) await_vfork_child(struct od_task *task, struct od_task *child)
{
	child->vfork_parent = task;
	task->waits = true;
	od_complete(task);
	task->waits = false;
	od_wait_for(task, (struct od_wait){ is_released, OD_NEVER, .deaf = true,
					    .what = "its child to exec" });
	od_cpu()->regs.rax = task->call.result;
	od_settle(task);
	od_resume();
}

void od_replay_clone(struct od_task *task)
{
	struct od_registers regs = od_cpu()->regs;
	struct od_task *child;
	struct od_clone clone;
	struct od_child made;

	task->call.result = task->step ? od_result_of(task->step) : -ENOSYS;
	if (!od_clone_of(&task->call, &clone) || (task->step && task->call.result < 0))
		return;
	child = make_child(task, &clone);
	made = (struct od_child){ od_save_task(child), clone.flags };
	od_draft_value(&task->draft, OD_ITEM_CHILD, 0, made);
	task->call.result = child->tid;
	regs.rax = 0;
	regs.rsp = clone.stack ?: regs.rsp;
	if (clone.flags & CLONE_VM) {
		od_coroutine_start(child, &regs);
		store_tid(&clone, CLONE_CHILD_SETTID, clone.child_tid, child->own_tid);
	} else if (od_space_fork(child)) {
		od_cpu()->regs = regs;
		od_set_fs_base(child->fs_base);
		store_tid(&clone, CLONE_CHILD_SETTID, clone.child_tid, child->own_tid);
		od_task_begin();
	}
	store_tid(&clone, CLONE_PARENT_SETTID, clone.parent_tid, child->tid);
	if (od_mutated() && clone.flags & CLONE_VM && clone.flags & CLONE_VFORK)
		await_vfork_child(task, child);
}

static bool has_signal_ahead(const struct od_process *process, int signal)
{
	for_each_task(task)
		for (const struct od_step *step = task->process == process ? od_next_step(task)
									   : NULL;
		     step; step = od_step_at(step->next))
			if (od_is_event(step, OD_EVENT_SIGNAL, signal))
				return true;
	return false;
}

static void send_death_signals(const struct od_task *task)
{
	for_each_process(child) {
		siginfo_t info = { .si_signo = child->death_signal, .si_code = SI_USER };

		if (child->creator != task || !child->death_signal)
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

/* Its structure is kept, since other processes may still point to it. */
static void end_task(struct od_task *task)
{
	struct od_task **link = &od_world->tasks;

	if (task->space == od_world->running->space)
		od_abandon_locks(&task->farewell, task->own_tid, od_wake_one);
	while (*link != task)
		link = &(*link)->next;
	*link = task->next;
	od_world->blocked -= task->state == OD_BLOCKED;
	task->state = OD_ENDED;
	task->process->tasks--;
	od_drop_objects(task);
	od_table_put(task->table);
	od_release_vfork_parent(task);
	od_save_end(task);
	send_death_signals(task);
	od_coroutine_end(task);
}

void od_end_threads(struct od_process *process, struct od_task *spared)
{
	for_each_task(task)
		if (task->process == process && task != spared)
			end_task(task);
}

static void tell_parent(struct od_process *process, bool as_recorded)
{
	bool killed = process->status & 0x7f;
	siginfo_t info = { .si_signo = process->exit_signal,
			   .si_code = killed ? CLD_KILLED : CLD_EXITED };

	info.si_pid = process->pid;
	info.si_uid = process->uids[0];
	info.si_status = killed ? process->status : process->status >> 8;
	if (process->parent && process->exit_signal && od_mutated())
		od_post_signal(process->parent, 0, &info, as_recorded);
}

static bool is_unwanted(const struct od_process *process)
{
	const struct sigaction *action =
		process->parent ? &process->parent->actions.of[SIGCHLD] : NULL;

	return !action || action->sa_handler == SIG_IGN || action->sa_flags & SA_NOCLDWAIT;
}

static void bury_unwanted(void)
{
	for (struct od_process **link = &od_world->processes; *link;) {
		if ((*link)->ended && is_unwanted(*link))
			*link = (*link)->next;
		else
			link = &(*link)->next;
	}
}

static void hand_over_children(const struct od_process *process)
{
	struct od_process *heir = process->parent;

	while (heir && !heir->adopts)
		heir = heir->parent;
	for_each_process(child) {
		if (child->parent != process)
			continue;
		child->parent = heir;
		child->ppid = heir ? heir->pid : 1;
		if (child->ended)
			tell_parent(child, !child->added);
	}
}

void od_end_process(struct od_process *process, int status, bool as_recorded)
{
	if (process->ended)
		return;
	od_count_ending(process, status, as_recorded);
	od_end_threads(process, NULL);
	od_release_locks(process, NULL);
	process->ended = true;
	process->added = !as_recorded;
	process->status = status;
	hand_over_children(process);
	od_tell_observers(process);
	if (process == od_world->first_process) {
		od_board->status = status & 0x7f ? -status : status >> 8;
		od_board->exited = true;
		if (od_saving())
			od_tell(OD_ASK_EXITED, od_board->status, "");
	}
	tell_parent(process, as_recorded);
	bury_unwanted();
	od_stir();
	if (od_world->running->state == OD_ENDED && od_world->running->process == process)
		od_run_others();
}

bool od_has_steps(const struct od_process *process)
{
	for_each_task(task)
		if (task->process == process &&
		    (od_next_step(task) ||
		     (task->number && !od_recorded_task(task->number)->killed)))
			return true;
	return false;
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

void od_replay_exit(struct od_task *task)
{
	task->call.result = 0;
	od_complete(task);
	if (task->call.number == __NR_exit_group || task->process->tasks == 1)
		od_end_process(task->process, (task->call.args[0] & 0xff) << 8,
			       task->step && !task->replaced);
	od_clear_tid(&task->farewell, od_wake_one);
	end_task(task);
	od_run_others();
}

struct od_process *od_find_process(__u32 pid)
{
	for_each_process(process)
		if (process->pid == pid)
			return process;
	return NULL;
}

void od_replay_thread(struct od_task *task)
{
	static const __u64 head_size = sizeof(struct robust_list_head), no_base;
	struct od_call *call = &task->call;

	call->result = task->step && od_result_of(task->step) < 0 ? od_result_of(task->step) : 0;
	if (call->result)
		return;
	if (call->number == __NR_set_tid_address) {
		task->farewell.clear_tid = call->args[0];
		call->result = task->own_tid;
	} else if (call->number == __NR_set_robust_list) {
		task->farewell.robust_list = call->args[0];
	} else if (call->number == __NR_get_robust_list) {
		call->result = od_poke(call->args[1], &task->farewell.robust_list, sizeof(__u64))
				       ?: od_poke(call->args[2], &head_size, sizeof(head_size));
	} else if (call->args[0] != ARCH_SET_FS) {
		call->result = od_poke(call->args[1],
				       call->args[0] == ARCH_GET_FS ? &task->fs_base : &no_base,
				       sizeof(__u64));
	} else if (call->args[1] < OD_USER_END) {
		od_set_fs_base(task->fs_base = call->args[1]);
	} else {
		call->result = -EPERM;
	}
}
