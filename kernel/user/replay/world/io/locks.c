// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/sem.h>

struct lock {
	struct lock *next;
	const struct od_node *node;
	const void *owner; /* a process or an object */
	__u64 start, end;
	int pid; /* as F_GETLK gives it */
	bool exclusive;
	bool added; /* the recorded program did not hold it, or not for this long */
	bool whole; /* from flock, whose locks do not meet those of fcntl */
};

struct locks {
	struct lock *held;
	struct lock past_rival; /* one of its own, for which the recorded program may be refused */
	bool altered; /* a lock was taken or given up otherwise than recorded */
};
OD_SHARED(struct locks, locks);

enum {
	WANTED,
	ONLY_ADDED
};

static bool overlaps(const struct lock *a, const struct lock *b)
{
	return a->node == b->node && a->whole == b->whole && a->start < b->end && b->start < a->end;
}

static const struct lock *find_rival(const struct lock *wanted, bool only_added)
{
	const struct lock *lock = locks->held;

	while (lock && !(overlaps(lock, wanted) && lock->owner != wanted->owner &&
			 (lock->exclusive || wanted->exclusive) && (lock->added || !only_added)))
		lock = lock->next;
	return lock;
}

static bool is_available(struct od_task *task)
{
	return !find_rival((void *)task->wait.values[WANTED], task->wait.values[ONLY_ADDED]);
}

/* Takes the range of @gone out of its owner's locks. With no node, it takes them all. */
static void release(const struct lock *gone)
{
	for (struct lock **link = &locks->held, *lock; (lock = *link);) {
		bool hit = lock->owner == gone->owner && (!gone->node || overlaps(lock, gone));

		if (hit && gone->added && !lock->added) {
			locks->altered = true;
			locks->past_rival = *lock;
		}
		if (hit && gone->node && lock->end > gone->end) {
			struct lock *rest = memcpy(od_new(struct lock), lock, sizeof(*lock));

			rest->start = gone->end;
			lock->next = rest;
		}
		if (hit && (!gone->node || lock->start >= gone->start)) {
			*link = lock->next;
			od_free(lock, sizeof(*lock));
			continue;
		}
		lock->end = hit ? gone->start : lock->end;
		link = &lock->next;
	}
	od_stir();
}

void od_release_locks(const void *owner, const struct od_node *node)
{
	const struct od_task *task = od_world->running;

	if (locks->held)
		release(&(struct lock){ .node = node,
					.owner = owner,
					.end = ~0ul,
					.added = !task->step || task->replaced });
}

void od_miss_lock(const struct od_object *object, const struct od_step *step)
{
	int number = od_step_event(step)->number;

	if (number != __NR_flock && number != __NR_fcntl && number != __NR_close)
		return;
	locks->altered |= number != __NR_close;
	for (struct lock *lock = locks->held; lock; lock = lock->next)
		lock->added |= lock->node == object->node;
}

void od_miss_refused_lock(const struct od_step *step)
{
	const struct od_object *object = od_live_object(step->object);

	for (struct lock *lock = locks->held; object && lock; lock = lock->next)
		if (lock->node == object->node && lock->owner != object)
			locks->past_rival = *lock;
}

static bool only_asks(const struct od_call *call)
{
	return call->number == __NR_fcntl &&
	       (call->args[1] == F_GETLK || call->args[1] == F_OFD_GETLK);
}

static bool is_as_recorded(const struct od_task *task)
{
	const struct flock *now = task->call.number == __NR_fcntl ? od_input(&task->call, 2) : NULL;
	const struct flock *then = od_bytes_of(task->step, OD_ITEM_INPUT, 2);

	if (task->step &&
	    (task->replaced || locks->altered ||
	     task->objects[0] != od_live_object(task->step->object)) &&
	    (od_result_of(task->step) == -EAGAIN || od_result_of(task->step) == -EACCES))
		return false;
	return task->step && (!now || !then ||
			      (now->l_type == then->l_type && now->l_whence == then->l_whence &&
			       now->l_start == then->l_start && now->l_len == then->l_len));
}

static __u64 origin_of(struct od_object *file, int whence)
{
	struct stat status = { 0 };

	if (whence == SEEK_END)
		od_sys(fstat, od_real_fd(file), &status);
	return whence == SEEK_CUR ? file->offset : (__u64)status.st_size;
}

/* Returns false if the call takes, releases or asks about no lock. */
static bool describe(const struct od_task *task, struct lock *lock, bool *unlocks, bool *waits)
{
	const struct od_call *call = &task->call;
	struct od_object *object = task->objects[0];
	const struct flock *range = od_input(call, 2);
	int command = call->args[1];

	if (!object || !object->node)
		return false;
	*lock = (struct lock){ .node = object->node,
			       .owner = object,
			       .end = ~0ul,
			       .pid = -1,
			       .added = !is_as_recorded(task),
			       .whole = call->number == __NR_flock };
	if (lock->whole) {
		lock->exclusive = command & LOCK_EX;
		*unlocks = command & LOCK_UN;
		*waits = !(command & LOCK_NB);
		return true;
	}
	if (call->number != __NR_fcntl || !range ||
	    (command != F_SETLK && command != F_SETLKW && command != F_OFD_SETLK &&
	     command != F_OFD_SETLKW && !only_asks(call)))
		return false;
	if (command == F_SETLK || command == F_SETLKW || command == F_GETLK) {
		lock->owner = task->process;
		lock->pid = task->process->pid;
	}
	lock->start = range->l_start + origin_of(object, range->l_whence);
	lock->end = range->l_len ? lock->start + od_max(range->l_len, 0l) : ~0ul;
	lock->start += od_min(range->l_len, 0l);
	lock->exclusive = range->l_type == F_WRLCK;
	*unlocks = range->l_type == F_UNLCK;
	*waits = command == F_SETLKW || command == F_OFD_SETLKW;
	return true;
}

static long acquire(struct od_task *task, const struct lock *wanted, bool waits)
{
	struct lock *lock = memcpy(od_new(struct lock), wanted, sizeof(*lock));
	long error = -EAGAIN;

	task->wait = (struct od_wait){ is_available, OD_NEVER, .what = "a lock on",
				       .object = task->objects[0],
				       .values = { (__u64)lock, !lock->added } };
	if (waits || is_available(task))
		error = od_wait_for(task, task->wait) == OD_WAKE_SIGNAL ? OD_RESTART : 0;
	if (error) {
		od_free(lock, sizeof(*lock));
		return error;
	}
	release(lock);
	lock->next = locks->held;
	locks->held = lock;
	return 0;
}

static void tell_rival(struct od_task *task, const struct lock *wanted)
{
	const struct lock *rival = find_rival(wanted, !wanted->added);
	struct flock *range = od_room(sizeof(*range));

	if (!rival && !wanted->added)
		return od_answer_from(task, task->step);
	*range = *(struct flock *)od_input(&task->call, 2);
	range->l_type = !rival ? F_UNLCK : rival->exclusive ? F_WRLCK : F_RDLCK;
	if (rival) {
		range->l_whence = SEEK_SET;
		range->l_start = rival->start;
		range->l_len = rival->end == ~0ul ? 0 : rival->end - rival->start;
		range->l_pid = rival->pid;
	}
	od_answer(&task->call, OD_SLOT_OTHER, range, sizeof(*range));
	task->call.result = 0;
}

static bool lacks_access(const struct od_object *object, const struct lock *lock)
{
	return !lock->whole && (object->descriptor.open_flags & O_ACCMODE) ==
				       (lock->exclusive ? O_RDONLY : O_WRONLY);
}

/* Whether the recorded program was refused this lock by a process that the replay does not have. */
static bool is_held_outside(struct od_task *task, const struct lock *lock)
{
	const struct od_step *step = task->step ?: od_like_step(task);
	struct lock stranger = *lock;

	stranger.owner = NULL;
	return lock->added && step && !find_rival(&stranger, false) &&
	       !overlaps(&locks->past_rival, lock) &&
	       (od_result_of(step) == -EAGAIN || od_result_of(step) == -EACCES);
}

bool od_replay_lock(struct od_task *task)
{
	bool unlocks, waits;
	struct lock lock;

	if (!od_mutated() || (is_as_recorded(task) && od_result_of(task->step)) ||
	    !describe(task, &lock, &unlocks, &waits))
		return false;
	task->call.result = 0;
	if (task->step && lock.added)
		od_miss_lock(task->objects[0], task->step);
	if (!unlocks && is_held_outside(task, &lock))
		od_guess("a lock on %s, which was refused when recorded, was free",
			 od_node_path(lock.node));
	if (only_asks(&task->call))
		tell_rival(task, &lock);
	else if (unlocks)
		release(&lock);
	else
		task->call.result = lacks_access(task->objects[0], &lock)
					    ? -EBADF
					    : acquire(task, &lock, waits);
	return true;
}
