// SPDX-License-Identifier: GPL-2.0
/*
 * Puts a task's events in order with the code of the tasks that share its memory.
 *
 * Replay reads a call's inputs at the end of the stretch before it, acts on the call at its event,
 * and stores its outputs at the OD_OWN_TURN after that. An OD_OWN_CALL goes before a call that
 * needs more than the stretch had: other pages, or the whole address space. Serials go on these
 * events and not on the call's, where they could contradict those of its files.
 */
#include <linux/freezer.h>
#include <linux/mutex.h>
#include <linux/futex.h>
#include <linux/mman.h>
#include <linux/overdub_crew.h>
#include <linux/resume_user_mode.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include <asm/unistd.h>

#include "member.h"

#define MAX_SENT SZ_1M /* a call acquires the rest of its data as it goes */

static void run_out(struct od_task *task)
{
	od_stop(task->recording, "the kernel ran out of memory for page ownership");
}

/* In a new address space if @space is NULL. */
static struct od_crew *new_crew(struct od_space *space, bool borrows)
{
	struct od_crew *crew = kzalloc(sizeof(*crew), GFP_KERNEL_ACCOUNT);

	if (!crew)
		return NULL;
	if (space) {
		refcount_inc(&space->users);
	} else {
		space = kzalloc(sizeof(*space), GFP_KERNEL_ACCOUNT);
		if (!space) {
			kfree(crew);
			return NULL;
		}
		refcount_set(&space->users, 1);
		xa_init(&space->hashes);
	}
	atomic_add(!borrows, &space->threads);
	crew->member.space = space;
	crew->borrows = borrows;
	crew->last_seen = jiffies;
	return crew;
}

void od_crew_attach(struct od_task *task)
{
	task->crew = new_crew(NULL, false);
	if (!task->crew)
		run_out(task);
}

void od_crew_detach(struct od_task *task)
{
	struct od_crew *crew = task->crew;
	struct od_space *space;

	if (!crew)
		return;
	space = crew->member.space;
	od_ledger_leave(&crew->member);
	task->crew = NULL;
	if (!crew->borrows)
		atomic_dec_return_release(&space->threads);
	if (refcount_dec_and_test(&space->users)) {
		xa_destroy(&space->hashes);
		kfree(space);
	}
	kfree(crew);
}

void od_crew_fork(struct od_task *parent, struct od_task *child, struct task_struct *thread,
		  u64 clone_flags)
{
	struct od_space *space = parent->crew ? parent->crew->member.space : NULL;
	bool same = clone_flags & CLONE_VM;

	if (!space)
		return;
	parent->crew->lent = clone_flags & CLONE_VFORK;
	child->crew = new_crew(same ? space : NULL, same && clone_flags & CLONE_VFORK);
	if (!child->crew)
		run_out(parent);
	else if (!same)
		child->crew->member.space->shares = space->shares;
}

static struct od_member *member_of(struct od_task *task)
{
	return task->crew && od_is_member(&task->crew->member) ? &task->crew->member : NULL;
}

static bool shares_memory(struct od_space *space)
{
	return space->shares || atomic_read_acquire(&space->threads) > 1;
}

static void log_own(struct od_task *task, enum od_own own, const struct od_mark *mark)
{
	struct od_draft *draft = &task->crew->draft;

	od_draft_start(draft, OD_EVENT_OWN, own, NULL, 0);
	od_log_marked(task, draft, mark);
}

/* Orders the task's next stretch. It has a shadow from here on only if it needs one. */
static void take_turn(struct od_task *task)
{
	struct od_member *member = &task->crew->member;
	/* Before the serial, which must come after the last thread's exit. */
	bool shares = shares_memory(member->space);
	struct od_mark mark;

	if (shares && !member->ledger && od_ledger_join(member, task->recording))
		run_out(task);
	if (!od_is_member(member))
		return;
	if (!od_ledger_turn(member, &mark))
		log_own(task, OD_OWN_TURN, &mark);
	if (!shares)
		od_ledger_leave(member);
}

void od_crew_arrive(struct od_task *task)
{
	struct od_member *member = member_of(task);

	if (!member)
		return;
	od_ledger_arrive(member);
	task->crew->may_run = false;
	task->crew->gains = member->gains;
}

static void touch_sent_data(struct od_task *task)
{
	const struct od_data *data = &task->call.data;
	size_t left = MAX_SENT;

	for (u32 i = 0; i < data->count && left; i++) {
		size_t size = min(data->vectors[i].iov_len, left);

		od_touch(task, (unsigned long)data->vectors[i].iov_base, size, false);
		left -= size;
	}
}

/* The word that replay stores to at the call's own event, or 0. */
static unsigned long word_changed_by(const struct od_call *call)
{
	if (call->number == __NR_clone && call->args[0] & CLONE_PARENT_SETTID)
		return call->args[2];
	if (call->number == __NR_futex && (call->args[1] & FUTEX_CMD_MASK) == FUTEX_WAKE_OP)
		return call->args[4];
	return 0;
}

static bool copies_space(const struct od_call *call)
{
	return call->number == __NR_fork ||
	       (call->number == __NR_clone && !(call->args[0] & CLONE_VM));
}

/* A new mapping in a free place is nothing that running code can be using. */
static bool disturbs_code(const struct od_call *call)
{
	return call->number != __NR_mmap || call->args[3] & MAP_FIXED;
}

void od_crew_before_call(struct od_task *task)
{
	struct od_member *member = member_of(task);
	const struct od_call *call = &task->call;
	unsigned long word = word_changed_by(call);
	bool changes = call->row->family == OD_MEMORY || copies_space(call);
	struct od_mark mark;

	if (!member || (changes && od_ledger_change_space(member, disturbs_code(call))))
		return;
	if (call->flow == OD_SENDS)
		touch_sent_data(task);
	if (word)
		od_touch(task, word, sizeof(u32), true);
	if (!od_is_member(member) || (!changes && member->gains == task->crew->gains))
		return;
	mark = od_ledger_mark(member);
	log_own(task, OD_OWN_CALL, &mark);
}

static void touch_robust_locks(struct od_task *task)
{
	struct robust_list __user *start = (void __user *)current->robust_list, *entry;
	struct robust_list_head head;

	if (!start || copy_from_user(&head, start, sizeof(head)))
		return;
	if (head.list_op_pending)
		od_touch(task, ((unsigned long)head.list_op_pending & ~1ul) + head.futex_offset,
			 sizeof(u32), true);
	entry = head.list.next;
	for (int i = 0; i < ROBUST_LIST_LIMIT; i++) {
		/* The low bit marks a lock that inherits priority. */
		entry = (void __user *)((unsigned long)entry & ~1ul);
		if (entry == start)
			return;
		od_touch(task, (unsigned long)entry + head.futex_offset, sizeof(u32), true);
		if (get_user(entry, &entry->next))
			return;
	}
}

/*
 * Replay clears the tid and gives up the robust locks at a task's last event. So the task owns
 * those words from that event until the kernel has done the same. Returns false if it cannot.
 */
static bool keep_last_words(struct od_task *task, struct od_member *member)
{
	u32 losses;

	do {
		losses = READ_ONCE(member->losses);
		touch_robust_locks(task);
		if (current->clear_child_tid)
			od_touch(task, (unsigned long)current->clear_child_tid, sizeof(u32), true);
		if (!od_is_member(member))
			return false;
	} while (member->losses != losses);
	WRITE_ONCE(member->phase, OD_IN_CODE);
	return true;
}

static void order_exit(struct od_task *task, struct od_member *member)
{
	struct od_mark mark;

	if (!keep_last_words(task, member))
		return;
	mark = od_ledger_mark(member);
	od_draft_order(&task->draft, mark.order.resource, mark.order.serial);
	task->time = mark.time;
}

static bool maps_shared_memory(const struct od_call *call)
{
	struct vm_area_struct *vma;

	if ((call->number != __NR_mmap && call->number != __NR_shmat) || od_failed(call->result))
		return false;
	guard(od_mappings)(current->mm);
	vma = vma_lookup(current->mm, call->result);
	return vma && vma->vm_flags & VM_SHARED;
}

void od_crew_commit(struct od_task *task)
{
	const struct od_event *event = &task->draft.event;
	bool is_call = event->kind == OD_EVENT_SYSCALL;
	bool exits = is_call && event->number == __NR_exit;

	if (exits && member_of(task))
		order_exit(task, member_of(task));
	od_log(task, &task->draft, task->time);
	if (!task->crew)
		return;
	task->crew->may_run = !exits;
	if (exits)
		return;
	if (is_call && maps_shared_memory(&task->call))
		task->crew->member.space->shares = true;
	take_turn(task);
}

bool od_crew_resume(struct od_task *task, struct pt_regs *regs)
{
	struct od_crew *crew = task->crew;
	bool stopped = false;

	if (!crew)
		return false;
	if (!task->at_sync && crew->may_run && od_stop_is_due(task)) {
		od_force_stop(task, regs, false);
		if (member_of(task))
			od_ledger_arrive(&crew->member);
		stopped = true;
	}
	if (task->at_sync || stopped) {
		crew->last_sync = od_cpu_time();
		od_begin_stretch(crew);
	}
	if (crew->lent && !member_of(task)) {
		od_draft_start(&crew->draft, OD_EVENT_OWN, OD_OWN_TURN, NULL, 0);
		od_log(task, &crew->draft, od_now());
	}
	crew->lent = false;
	while (member_of(task) && crew->member.phase == OD_AT_SYNC) {
		if (fatal_signal_pending(current))
			return stopped;
		take_turn(task);
	}
	crew->may_run = true;
	if (member_of(task)) {
		WRITE_ONCE(crew->member.phase, OD_IN_CODE);
		od_shadow_check(&crew->member.shadow);
	}
	return stopped;
}

static bool is_about_to_pause(void)
{
	unsigned long pending = current->pending.signal.sig[0] |
				current->signal->shared_pending.signal.sig[0];

	return pending & ~current->blocked.sig[0] & SIG_KERNEL_STOP_MASK ||
	       current->jobctl & (JOBCTL_PENDING_MASK | JOBCTL_TRAP_FREEZE) || freezing(current);
}

/* A task that job control holds must keep nothing that others wait for. */
void __overdub_crew_signal(void)
{
	struct od_task *task = current->overdub;
	struct od_member *member = member_of(task);

	if (!member || !is_about_to_pause())
		return;
	if (member->phase == OD_IN_CODE && !task->at_sync && !task->signal_first)
		od_force_stop(task, current_pt_regs(), false);
	if (od_is_member(member))
		od_ledger_arrive(member);
	set_notify_resume(current);
}

/* Replay must run exactly as much of a killed task's code as others may have seen. */
static void end_code(struct od_task *task, struct od_member *member)
{
	task->crew->may_run = false;
	if (member->phase == OD_IN_CODE && !task->at_sync)
		od_force_stop(task, current_pt_regs(), true);
	else
		log_own(task, OD_OWN_TURN, NULL);
}

static bool has_robust_locks(void)
{
	struct robust_list_head head;

	return current->robust_list && !copy_from_user(&head, current->robust_list, sizeof(head)) &&
	       (head.list_op_pending || head.list.next != &current->robust_list->list);
}

/* Another process may be watching the task's robust locks, so it matters when it died. */
static void order_death(struct od_task *task, struct od_member *member)
{
	struct od_draft *draft = &task->crew->draft;
	struct od_mark mark;

	/* The end of a process has an event of its own, which waits for the other threads. */
	if (task->ends_process && refcount_read(&member->space->users) > 1)
		return;
	if (!keep_last_words(task, member) || task->ends_process)
		return;
	mark = od_ledger_mark(member);
	od_draft_start(draft, OD_EVENT_OWN, task->unlogged ? OD_OWN_CALL : OD_OWN_TURN, NULL, 0);
	od_draft_item(draft, OD_ITEM_WAITS, 0, "", 0);
	od_log_marked(task, draft, &mark);
}

void od_crew_end(struct od_task *task)
{
	struct od_member *member = member_of(task);

	if (!member || !od_logging(task))
		return;
	if (task->crew->may_run)
		end_code(task, member);
	if (od_is_member(member))
		od_ledger_arrive(member);
	if (member->space->shares && has_robust_locks() && od_is_member(member))
		order_death(task, member);
}
