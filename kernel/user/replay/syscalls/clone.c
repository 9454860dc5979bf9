// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/clone.h"
#include "kernel/core/key.h"
#include "kernel/user/clone.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/base/orphans.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/exec.h"
#include "kernel/user/replay/syscalls/observers.h"
#include "kernel/user/replay/syscalls/settle.h"
#include "kernel/user/replay/syscalls/traits.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/saved_paths.h"
#include "kernel/user/replay/world/memory/advice.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/handovers.h"
#include "kernel/user/replay/world/process/tasks.h"
#include "kernel/user/replay/world/rights/confinement.h"

#include <asm/prctl.h>

static bool always(struct od_task *task)
{
	(void)task;
	return true;
}

struct od_task *od_task_first(void)
{
	struct od_task *task = od_new_task(1, od_facts->pid);
	struct od_process *process = od_world->first_process = od_new(struct od_process);

	*process = (struct od_process){
		.ppid = od_facts->ppid,
		.pgid = od_facts->pgid,
		.sid = od_facts->sid,
		.uids = { od_facts->uid, od_facts->euid, od_facts->euid },
		.gids = { od_facts->gid, od_facts->egid, od_facts->egid },
	};
	memcpy(process->limits, od_facts->limits, sizeof(process->limits));
	od_world->overlaps = !od_mutated() && !od_hooks.counts_ticks;
	od_join_process(task, process);
	od_confine_first(task);
	task->table = od_table_copy(NULL);
	task->place = od_inherit_place(NULL, false);
	od_coroutine_start(task, &(struct od_registers){ 0 }, od_task_begin);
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
		od_control->counts.added++;
	od_draft_start(&task->draft, OD_EVENT_OWN, OD_OWN_START, &tid, 1);
	od_complete(task);
	od_settle(task);
	od_run_program();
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
	process->namesake = NULL;
	process->has_timers = false;
	process->fate = OD_UNDECIDED;
	process->death_signal = process->adopts = 0;
	memset(process->credit, 0, sizeof(process->credit));
	return process;
}

static struct od_task *make_child(struct od_task *task, const struct od_clone *clone)
{
	const struct od_child *recorded = od_bytes_of(task->step, OD_ITEM_CHILD, 0);
	bool thread = clone->flags & CLONE_THREAD;
	__u32 number = recorded ? recorded->task : od_find_orphan(task, thread);
	struct od_task *child = od_new_task(number, recorded ? od_result_of(task->step)
						    : number ? od_recorded_task(number)->tid
							     : ++od_world->last_pid);

	od_join_process(child, thread ? task->process : copy_process(task->process, clone));
	if (!thread)
		child->process->creator = task;
	od_inherit_properties(task, child);
	od_confine_child(task, child, clone->flags);
	child->table = clone->flags & CLONE_FILES ? task->table : od_table_copy(task->table);
	child->table->users += child->table == task->table;
	child->place = od_inherit_place(task->place, clone->flags & CLONE_FS);
	child->fs_base = clone->flags & CLONE_SETTLS ? clone->tls : task->fs_base;
	child->handling.mask = child->wait_mask = task->handling.mask;
	if (!(clone->flags & CLONE_VM) || clone->flags & CLONE_VFORK)
		child->handling.stack = task->handling.stack;
	if (clone->flags & CLONE_CHILD_CLEARTID)
		child->exit_cleanup.clear_tid = clone->child_tid;
	if (od_next_step(child) || !od_mutated()) {
		child->state = od_next_step(child) ? OD_ORDERED : OD_PARKED;
	} else {
		child->state = OD_BLOCKED;
		child->wait = number && thread
				      ? od_turn_wait(child, true)
				      : (struct od_wait){ .ready = always, .deadline = OD_NEVER };
		od_world->next_deadline = od_min(od_world->next_deadline, child->wait.deadline);
		od_world->blocked++;
		od_stir();
	}
	return child;
}

static bool is_released(struct od_task *task)
{
	return !task->vfork_child;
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
	task->vfork_child = child;
	task->waits = true;
	od_complete(task);
	task->waits = false;
	od_wait_for(task, (struct od_wait){ is_released, OD_NEVER, .deaf = true,
					    .what = "its child to exec" });
	od_cpu()->regs.rax = task->call.result;
	od_settle(task);
	od_run_program();
}

static long refuse(struct od_task *task, const struct od_clone *clone)
{
	__u64 flags = clone->flags;

	if (task->step && od_result_of(task->step) < 0)
		return od_result_of(task->step);
	if (task->call.number == __NR_clone3) {
		if (!od_like_step(task))
			od_assume("clone3 failed with ENOSYS, as it does while recorded");
		return -ENOSYS;
	}
	if ((flags & CLONE_THREAD && !(flags & CLONE_SIGHAND)) ||
	    (flags & CLONE_SIGHAND && !(flags & CLONE_VM)) ||
	    (flags & CLONE_FS && flags & (CLONE_NEWNS | CLONE_NEWUSER)) ||
	    (flags & CLONE_PIDFD && flags & (CLONE_THREAD | CLONE_PARENT_SETTID | CLONE_DETACHED)))
		return -EINVAL;
	return 0;
}

void od_replay_clone(struct od_task *task)
{
	struct od_registers regs = od_cpu()->regs;
	struct od_task *child;
	struct od_clone clone;
	struct od_child made;

	od_clone_of(&task->call, &clone);
	task->call.result = refuse(task, &clone);
	if (task->call.result)
		return;
	child = make_child(task, &clone);
	made = (struct od_child){ od_save_task(child), clone.flags };
	od_draft_value(&task->draft, OD_ITEM_CHILD, 0, made);
	task->call.result = child->tid;
	regs.rax = 0;
	regs.rsp = clone.stack ?: regs.rsp;
	if (clone.flags & CLONE_VM) {
		od_coroutine_start(child, &regs, od_task_begin);
		store_tid(&clone, CLONE_CHILD_SETTID, clone.child_tid, child->own_tid);
	} else if (od_space_fork(child)) {
		od_follow_fork();
		od_cpu()->regs = regs;
		od_set_fs_base(child->fs_base);
		store_tid(&clone, CLONE_CHILD_SETTID, clone.child_tid, child->own_tid);
		od_task_begin();
	}
	store_tid(&clone, CLONE_PARENT_SETTID, clone.parent_tid, child->tid);
	if (clone.flags & CLONE_PIDFD)
		od_give_pidfd(task, child, clone.parent_tid);
	if (od_mutated() && clone.flags & CLONE_VM && clone.flags & CLONE_VFORK)
		await_vfork_child(task, child);
}
