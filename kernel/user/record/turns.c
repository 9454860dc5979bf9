// SPDX-License-Identifier: MIT
#include "kernel/user/record/turns.h"
#include "kernel/user/record/parallel.h"
#include "kernel/user/record/writes.h"
#include "kernel/user/loans.h"
#include "kernel/user/maps.h"

/* Longer than a tick, or each wait would have the kernel set the hardware's timer. */
#define TIME_SLICE (8 * OD_MILLISECOND)
#define POKE_INTERVAL (5 * OD_MILLISECOND)
/* A task that was stopped queues as if it had come this much later: its stretches are long. */
#define HANDICAP OD_SECOND
/* A turn that nobody has taken for this long is not just between two calls. */
#define LULL (OD_MILLISECOND / 4)
/* A thread that polls leaves no lull, so only this many looks may find the turn free. */
#define MOST_LOOKS 4
#define STALL_LIMIT (10 * OD_SECOND)
#define MIN_OPEN (2 * OD_MILLISECOND)
#define MAX_OPEN OD_SECOND

struct od_space od_space;

void od_space_begin(struct od_task *task)
{
	od_space.turn = (struct od_lock){ task->tid, task->process->pid, .last = task->id };
	od_space.resource = OD_RESOURCE(OD_RESOURCE_SPACE, od_add(&od_common()->spaces, 1));
	od_space.threaded = od_space.ending = false;
	od_space.departing = 0;
	od_space.leaver = NULL;
	task->has_turn = true;
	task->has_token = false;
	od_forget_loans();
}

/* A zombie still takes signals, but its pidfd is readable. */
bool od_await_end(int pid, int milliseconds)
{
	struct pollfd ended = { .events = POLLIN };
	__u32 loan = od_loan_begin();

	ended.fd = od_sys(pidfd_open, pid);
	if (ended.fd >= 0 && od_space.threaded)
		ended.fd = od_set_aside(ended.fd);
	od_loan_end(loan);
	if (ended.fd >= 0) {
		od_sys(poll, &ended, 1, milliseconds);
		od_sys(close, ended.fd);
	}
	return ended.revents;
}

/* A waiter for the turn avoids opening anything: the holder may be counting on a free number. */
static bool has_ended(const struct od_task *task, __u32 pid, __u32 tid)
{
	static char byte;
	struct iovec any = { &byte, sizeof(byte) };

	if (od_sys(tgkill, pid, tid) == -ESRCH)
		return true;
	if (!task->has_turn && pid == task->process->pid)
		return false;
	/* No sandbox should have to let the engine read other processes. */
	if (task->has_turn || task->filter || od_obstacles & OD_OBSTACLE_PROCESS_VM)
		return od_await_end(pid, 0);
	/* A zombie has no memory. */
	return od_sys(process_vm_readv, tid, &any, 1, &any, 1) == -ESRCH;
}

/* Of those that have waited for a time slice, the first in the queue has the turn next. */
static void claim(const struct od_task *task, struct od_lock *lock, __u64 since)
{
	if (lock != &od_space.turn || od_chaos() ||
	    (od_load(&lock->heir) && od_load(&lock->heir_since) <= since))
		return;
	od_store(&lock->heir_since, since);
	od_store(&lock->heir, task->tid);
}

/* The kernel wakes any waiter. One that is not the heir lets go again. */
static bool passes_on(const struct od_task *task, struct od_lock *lock, __u64 since)
{
	__u32 heir = od_load(&lock->heir);

	if (!heir || heir == task->tid || since <= od_load(&lock->heir_since))
		return false;
	od_unlock(lock, task->tid);
	od_futex_wait(&lock->heir, heir, TIME_SLICE);
	od_swap_if(&lock->heir, heir, 0);
	return true;
}

/*
 * Others let go of the turn at most of their calls. A task that was stopped would take it at the
 * first, and cost them another whole stretch.
 */
static void await_lull(struct od_lock *lock)
{
	__u64 nap = LULL, slept = 0;

	for (int looks = 0; looks < MOST_LOOKS && slept + nap <= TIME_SLICE / 2;) {
		const struct timespec length = od_timespec(nap);
		__u32 beats = od_load(&lock->beats);
		bool is_held, is_still;

		od_sys(nanosleep, &length);
		slept += nap;
		is_held = od_lock_holder(lock);
		is_still = beats == od_load(&lock->beats);
		if (!is_held && is_still && !od_load(&lock->waiters))
			return;
		looks += !is_held;
		nap = is_held && is_still ? 2 * nap : LULL;
	}
}

static void contend(struct od_task *task, struct od_lock *lock, __u64 since)
{
	__u64 patience = od_chaos() ? od_chaos_slice(task, TIME_SLICE) : TIME_SLICE, stalled = 0;
	__u64 interval = od_min(patience, POKE_INTERVAL);
	__u32 beats = od_load(&lock->beats) - 1;

	for (; !od_lock_wait(lock, task->tid, patience); patience = interval) {
		__u32 holder = od_lock_holder(lock), pid = od_load(&lock->pid);

		claim(task, lock, since);
		od_store(&lock->wanted, true);
		if (beats != od_load(&lock->beats)) {
			beats = od_load(&lock->beats);
			stalled = 0;
			continue;
		}
		stalled += patience;
		if (lock != &od_space.turn && stalled > STALL_LIMIT)
			od_session_stop(
				"a process that is not running holds memory that others share");
		if (!holder || !pid)
			continue;
		if (lock == &od_space.turn && od_space.leaver) {
			if (!od_load(&od_space.leaver->alive) &&
			    od_lock_steal(lock, holder, task->tid)) {
				od_space.leaver = NULL;
				return;
			}
		} else if (!has_ended(task, pid, holder) &&
			   (lock == &od_space.turn || od_recording()))
			od_poke_thread(pid, holder);
		else if (od_lock_steal(lock, holder, task->tid))
			return;
	}
}

static void wait_for(struct od_task *task, struct od_lock *lock)
{
	const struct od_event *event = &task->draft.event;
	bool was_stopped = event->kind == OD_EVENT_OWN && event->number == OD_OWN_STOP;
	__u64 began = od_now(), since = began + (was_stopped ? HANDICAP : 0);

	task->contends = lock == &od_space.turn;
	/* A task that was asked to stand back lets another have it first. */
	if (od_load(&lock->wanted) && lock->last == task->id)
		od_futex_wait(&lock->last, task->id, TIME_SLICE);
	if (was_stopped && task->contends && !od_chaos())
		await_lull(lock);
	od_add(&lock->waiters, 1);
	do
		contend(task, lock, since);
	while (passes_on(task, lock, since));
	od_add(&lock->waiters, -1);
	task->contends = false;
	od_add(&od_session->waited, od_now() - began);
	if (od_load(&lock->heir) && od_swap_if(&lock->heir, task->tid, 0))
		od_futex_wake(&lock->heir, __INT_MAX__);
}

static bool take(struct od_task *task, struct od_lock *lock, bool may_wait)
{
	if (od_load(&lock->wanted) || !od_lock_try(lock, task->tid)) {
		if (!may_wait)
			return false;
		wait_for(task, lock);
	}
	lock->pid = task->process->pid;
	lock->processor = od_processor();
	lock->beats++;
	return true;
}

static void let_go(struct od_task *task, struct od_lock *lock)
{
	if (od_lock_holder(lock) != task->tid)
		return;
	lock->time = od_max(lock->time, od_max(task->ring.time, task->time));
	lock->pid = 0;
	od_unlock_quietly(lock, task->tid);
}

static void give(struct od_task *task, struct od_lock *lock)
{
	let_go(task, lock);
	od_lock_wake(lock);
}

static struct od_lock *root_of(struct od_lock *group)
{
	while (od_load(&group->forward))
		group = &od_common()->groups[group->forward - 1];
	return group;
}

static bool take_token(struct od_task *task, bool may_wait)
{
	while (take(task, od_space.group, may_wait)) {
		if (!od_space.group->forward)
			return task->has_token = true;
		give(task, od_space.group);
		od_space.group = root_of(od_space.group);
	}
	return false;
}

static bool needs_token(const struct od_task *task)
{
	return od_space.group && !od_space.closed && !task->has_token && od_recording();
}

static bool take_all(struct od_task *task, bool may_wait)
{
	if (!task->has_turn && !take(task, &od_space.turn, may_wait))
		return false;
	task->has_turn = true;
	return !needs_token(task) || take_token(task, may_wait);
}

static __u64 resource_of(const struct od_lock *lock)
{
	if (lock == &od_space.turn)
		return od_space.resource;
	return OD_RESOURCE(OD_RESOURCE_SHARED, lock - od_common()->groups);
}

/* Its time is past all of the last owner's events, which keeps them before it in replay. */
static void log_handover(struct od_task *task, struct od_lock *lock, __u64 address)
{
	bool shared = lock != &od_space.turn;
	bool asked = lock->wanted && lock->last != task->id;
	struct od_draft draft;

	od_draft_start(&draft, OD_EVENT_OWN, shared ? OD_OWN_SHARED : OD_OWN_TURN, &address,
		       shared);
	od_draft_order(&draft, resource_of(lock), ++lock->serial);
	if (shared && od_space.threaded)
		od_draft_order(&draft, od_space.resource, ++od_space.turn.serial);
	od_log(task, &draft, od_max(od_now(), lock->time + 1));
	od_store(&lock->last, task->id);
	if (asked) {
		lock->wanted = false;
		od_futex_wake(&lock->last, 1);
	}
}

static __u64 first_shared_address(void)
{
	static __u64 known;
	const struct od_mapping *found = od_maps_find(known);

	if (!found || found->kind != OD_MAPPING_SHARED)
		found = od_maps_shared(0, OD_USER_END);
	return known = found ? found->start : 0;
}

static void log_handovers(struct od_task *task)
{
	if (od_space.turn.last != task->id)
		log_handover(task, &od_space.turn, 0);
	if (task->has_token && od_space.group->last != task->id)
		log_handover(task, od_space.group, first_shared_address());
	od_publish(task);
}

void od_leave_group(struct od_task *task)
{
	if (task->has_token)
		give(task, od_space.group);
	task->has_token = false;
}

/* A task that is woken may take this processor, so nothing is held by then. */
void od_leave_for(struct od_task *task, bool (*is_brief)(struct od_task *task))
{
	struct od_lock *token = task->has_token ? od_space.group : NULL;
	struct od_lock *turn = task->has_turn && od_space.threaded ? &od_space.turn : NULL;

	od_time_slice(task, 0);
	if (token)
		let_go(task, token);
	if (turn)
		let_go(task, turn);
	task->has_token = false;
	task->has_turn &= !turn;
	if (!(token && od_lock_has_sleepers(token)) && !(turn && od_lock_has_sleepers(turn)))
		return;
	if (is_brief && is_brief(task))
		return;
	if (token)
		od_lock_wake(token);
	if (turn)
		od_lock_wake(turn);
}

void od_leave(struct od_task *task)
{
	od_leave_for(task, NULL);
}

void od_leave_for_good(struct od_task *task)
{
	if (task->process->borrows_memory)
		return od_leave(task);
	od_leave_group(task);
	/* Another thread's vfork child outlives this, and may take the turn once the rest are gone.
	 */
	od_sys(set_tid_address, &task->alive);
	od_space.leaver = task;
}

/* Whoever asked may have died, and then nobody else would clear the request. */
static void forget_requests(struct od_task *task)
{
	od_space.turn.wanted &= od_space.turn.last != task->id;
	if (task->has_token)
		od_space.group->wanted &= od_space.group->last != task->id;
}

void od_hold_engine(struct od_task *task)
{
	if (task->has_turn || !od_parallel())
		return;
	task->has_turn = take(task, &od_space.turn, true);
	od_space.turn.wanted = od_space.turn.last = 0;
}

void od_return(struct od_task *task)
{
	if (od_parallel())
		return od_hold_engine(task);
	take_all(task, true);
	forget_requests(task);
	log_handovers(task);
}

static void protect_shared(bool closed)
{
	od_space.closed = closed;
	for_each_mapping(mapping)
		if (mapping->kind == OD_MAPPING_SHARED)
			od_sys(mprotect, mapping->start, mapping->end - mapping->start,
			       closed ? PROT_NONE : mapping->protection);
}

void od_reopen_shared(void)
{
	if (od_space.closed)
		protect_shared(false);
}

void od_close_shared(struct od_task *task)
{
	if (!task->has_token)
		return;
	protect_shared(true);
	od_space.closed_at = od_now();
	od_leave_group(task);
}

/* If the task is killed while it waits, replay must not run its code on into the memory. */
static void log_request(struct od_task *task, __u64 address)
{
	struct od_draft draft;

	od_draft_start(&draft, OD_EVENT_OWN, OD_OWN_SHARED, &address, 1);
	od_draft_item(&draft, OD_ITEM_WAITS, 0, "", 0);
	od_log(task, &draft, 0);
	od_publish(task);
}

bool od_open_shared(struct od_task *task, __u64 start, __u64 end)
{
	const struct od_mapping *mapping =
		od_space.closed ? od_maps_shared(start, end - start) : NULL;
	__u64 now;

	if (!mapping)
		return false;
	/* Closing pays only if it lasts, so one that did not puts the next one off. */
	now = od_now();
	od_space.open_for = now - od_space.closed_at > 4 * MIN_OPEN
				    ? MIN_OPEN
				    : od_min(2 * od_space.open_for + MIN_OPEN, MAX_OPEN);
	od_space.open_until = now + od_space.open_for;
	protect_shared(false);
	if (needs_token(task)) {
		if (!take_token(task, false)) {
			log_request(task, od_max(start, mapping->start));
			take_token(task, true);
		}
		log_handover(task, od_space.group, od_max(start, mapping->start));
		od_publish(task);
	}
	return true;
}

/* Returns for how long the task is to stand back. */
static __u64 make_way(struct od_task *task)
{
	__u64 pause = od_chaos() ? od_chaos_pause(task) : 0;

	if (task->has_token && od_load(&od_space.group->wanted)) {
		if (od_now() < od_space.open_until)
			od_leave(task);
		else
			od_close_shared(task);
	}
	if (pause || (task->has_turn && od_load(&od_space.turn.wanted)))
		od_leave(task);
	return pause;
}

/* The log says that the task waits. So it must say that it went on, even if no other has run. */
static void stand_back(struct od_task *task, __u64 pause, bool waits)
{
	task->contends = true;
	od_chaos_stand_back(task, pause);
	task->contends = false;
	if (!waits)
		return;
	take_all(task, true);
	od_space.turn.last = 0;
}

void od_pause(struct od_task *task)
{
	struct od_draft draft;

	od_draft_start(&draft, OD_EVENT_OWN, OD_OWN_PAUSE, NULL, 0);
	od_draft_item(&draft, OD_ITEM_WAITS, 0, "", 0);
	od_log(task, &draft, 0);
	od_publish(task);
	od_leave(task);
}

void od_go_on(struct od_task *task)
{
	take_all(task, true);
	od_space.turn.last = 0;
	od_return(task);
}

static bool is_clone(const struct od_event *event)
{
	return event->kind == OD_EVENT_SYSCALL && event->number >= __NR_clone &&
	       event->number <= __NR_vfork;
}

void od_commit(struct od_task *task)
{
	__u64 pause;
	bool waits;

	if (!od_has_company() && !od_chaos()) {
		od_log(task, &task->draft, task->time);
		return od_publish(task);
	}
	if (od_parallel())
		return od_commit_in_parallel(task);
	/* A new thread could exec before the call that made it is logged. */
	pause = is_clone(&task->draft.event) ? 0 : make_way(task);
	waits = (pause && od_has_company()) || !take_all(task, false);
	/* The log may end here, and the call has had its effect. */
	if (waits || od_space.turn.last != task->id ||
	    (task->has_token && od_space.group->last != task->id))
		od_draft_item(&task->draft, OD_ITEM_WAITS, 0, "", 0);
	od_log(task, &task->draft, task->time);
	if (waits || pause)
		od_publish(task);
	task->away_writing = false;
	if (pause)
		stand_back(task, pause, waits);
	if (waits)
		od_return(task);
	else
		log_handovers(task);
	od_consider_baseline(task);
	if (od_chaos() && od_space.threaded)
		od_time_slice(task, od_chaos_slice(task, TIME_SLICE));
}

static void merge(struct od_task *task, struct od_lock *a, struct od_lock *b)
{
	for (a = root_of(a), b = root_of(b); a != b; a = root_of(a), b = root_of(b)) {
		struct od_lock *low = a < b ? a : b, *high = low == a ? b : a;

		take(task, low, true);
		take(task, high, true);
		if (!low->forward && !high->forward) {
			low->time = od_max(low->time, high->time);
			low->last = 0;
			od_store(&high->forward, low - od_common()->groups + 1);
		}
		give(task, high);
		give(task, low);
	}
}

void od_share(struct od_task *task, __u64 object)
{
	struct od_lock *group = &od_common()->groups[object % od_count(od_common()->groups)];

	if (od_parallel())
		od_space.group = group; /* only as a sign of company */
	if (od_space.group && root_of(group) == od_space.group)
		return;
	od_leave_group(task);
	if (od_space.group)
		merge(task, od_space.group, group);
	od_space.group = root_of(group);
}
