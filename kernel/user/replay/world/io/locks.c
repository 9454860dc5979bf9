// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/objects/objects.h"

#define NO_END (1ul << 63)
/* How far Linux follows a chain of tasks that wait for each other's locks. */
#define MAX_CHAIN 10

struct lock {
	struct lock *next;
	const void *file; /* see file_of */
	const void *owner; /* a process or an object */
	__u64 start, end;
	int pid; /* as F_GETLK gives it */
	bool exclusive;
	bool added; /* the recorded program did not hold it, or not for this long */
	bool whole; /* from flock, whose locks do not meet those of fcntl */
};

struct locks {
	struct lock *held; /* as in Linux, each owner's are together and in order */
	struct lock past_rival; /* one of its own, for which the recorded program may be refused */
	bool altered; /* a lock was taken or given up otherwise than recorded */
};
OD_SHARED(struct locks, locks);

enum {
	WANTED,
	ONLY_ADDED
};

/* What all descriptions of a file have in common, under any of its names. */
static const void *file_of(const struct od_object *object)
{
	return object->inode ? (void *)object->inode : object->node ? (void *)object->node : object;
}

static bool is_alike(const struct lock *a, const struct lock *b)
{
	return a->file == b->file && a->whole == b->whole;
}

static bool overlaps(const struct lock *a, const struct lock *b)
{
	return is_alike(a, b) && a->start < b->end && b->start < a->end;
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

/* Takes the range of @gone out of its owner's locks, but for @kept. With no file, it takes all. */
static void release(const struct lock *gone, const struct lock *kept)
{
	for (struct lock **link = &locks->held, *lock; (lock = *link);) {
		bool hit = lock != kept && lock->owner == gone->owner &&
			   (!gone->file || overlaps(lock, gone));

		if (hit && gone->added && !lock->added) {
			locks->altered = true;
			locks->past_rival = *lock;
		}
		if (hit && gone->file && lock->end > gone->end) {
			struct lock *rest = memcpy(od_new(struct lock), lock, sizeof(*lock));

			rest->start = gone->end;
			lock->next = rest;
		}
		if (hit && (!gone->file || lock->start >= gone->start)) {
			*link = lock->next;
			od_free(lock, sizeof(*lock));
			continue;
		}
		lock->end = hit ? gone->start : lock->end;
		link = &lock->next;
	}
	od_stir();
}

static bool has_same_owner(const struct lock *a, const struct lock *b)
{
	return a->owner == b->owner && is_alike(a, b);
}

/* Makes @lock its owner's only one in that range, and joins it to neighbours of its type. */
static void hold(struct lock *lock)
{
	struct lock **link = &locks->held, *other;

	for (other = locks->held; other; other = other->next) {
		if (!has_same_owner(other, lock) || other->exclusive != lock->exclusive ||
		    other->start > lock->end || lock->start > other->end)
			continue;
		lock->start = od_min(lock->start, other->start);
		lock->end = od_max(lock->end, other->end);
		lock->added |= other->added;
	}
	/* It keeps its owner's place in the list while the others go. */
	while (*link && !has_same_owner(*link, lock))
		link = &(*link)->next;
	lock->next = *link;
	*link = lock;
	release(lock, lock);
	for (*link = lock->next;
	     *link && has_same_owner(*link, lock) && (*link)->start < lock->start;)
		link = &(*link)->next;
	lock->next = *link;
	*link = lock;
}

void od_release_locks(const void *owner, const struct od_object *file)
{
	const struct od_task *task = od_world->running;

	if (locks->held)
		release(&(struct lock){ .file = file ? file_of(file) : NULL,
					.owner = owner,
					.end = NO_END,
					.added = !task->step || task->replaced },
			NULL);
}

void od_miss_lock(const struct od_object *object, const struct od_step *step)
{
	int number = od_step_event(step)->number;

	if (number != __NR_flock && number != __NR_fcntl && number != __NR_close)
		return;
	locks->altered |= number != __NR_close;
	for (struct lock *lock = locks->held; lock; lock = lock->next)
		lock->added |= lock->file == file_of(object);
}

void od_miss_refused_lock(const struct od_step *step)
{
	const struct od_object *object = od_live_object(step->object);

	for (struct lock *lock = locks->held; object && lock; lock = lock->next)
		if (lock->file == file_of(object) && lock->owner != object)
			locks->past_rival = *lock;
}

static bool only_asks(const struct od_call *call)
{
	return call->number == __NR_fcntl &&
	       (call->args[1] == F_GETLK || call->args[1] == F_OFD_GETLK);
}

static bool was_refused(const struct od_step *step)
{
	const struct flock *told = od_bytes_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);

	return od_result_of(step) == -EAGAIN || od_result_of(step) == -EACCES ||
	       (!od_result_of(step) && told && told->l_type != F_UNLCK);
}

static bool is_as_recorded(const struct od_task *task)
{
	const struct flock *now = task->call.number == __NR_fcntl ? od_input(&task->call, 2) : NULL;
	const struct flock *then = od_bytes_of(task->step, OD_ITEM_INPUT, 2);

	if (task->step && od_result_of(task->step) == -EBADF)
		return false;
	if (task->step && was_refused(task->step) &&
	    (task->replaced || locks->altered ||
	     task->objects[0] != od_live_object(task->step->object)))
		return false;
	if (task->step && task->call.number == __NR_flock)
		return task->call.args[1] == od_arg_of(task->step, 1);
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

static bool is_about_lock(const struct od_call *call)
{
	int command = call->args[1];

	return call->number == __NR_flock ||
	       (call->number == __NR_fcntl && od_input(call, 2) &&
		(command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
		 command == F_OFD_SETLKW || only_asks(call)));
}

struct request {
	struct lock lock;
	bool unlocks, waits;
};

static long describe_whole(const struct od_call *call, struct request *request)
{
	int type = call->args[1] & ~LOCK_NB;

	request->lock.exclusive = type == LOCK_EX;
	request->unlocks = type == LOCK_UN;
	request->waits = !(call->args[1] & LOCK_NB);
	return type == LOCK_SH || type == LOCK_EX || type == LOCK_UN ? 0 : -EINVAL;
}

static long describe_range(const struct od_task *task, struct request *request)
{
	const struct flock *range = od_input(&task->call, 2);
	int command = task->call.args[1],
	    access = task->objects[0]->descriptor.open_flags & O_ACCMODE;
	struct lock *lock = &request->lock;
	__s64 start = range->l_start + origin_of(task->objects[0], range->l_whence);

	if (command == F_SETLK || command == F_SETLKW || command == F_GETLK) {
		lock->owner = task->process;
		lock->pid = task->process->pid;
	}
	lock->start = start + od_min(range->l_len, 0l);
	lock->end = range->l_len ? (__u64)start + od_max(range->l_len, 0l) : NO_END;
	lock->exclusive = range->l_type == F_WRLCK;
	request->unlocks = range->l_type == F_UNLCK;
	request->waits = command == F_SETLKW || command == F_OFD_SETLKW;
	if ((__u16)range->l_type > F_UNLCK || (__u16)range->l_whence > SEEK_END || start < 0 ||
	    (__s64)lock->start < 0 || (command == F_GETLK && request->unlocks))
		return -EINVAL;
	if (lock->end > NO_END)
		return -EOVERFLOW;
	if (!only_asks(&task->call) && !request->unlocks &&
	    access == (lock->exclusive ? O_RDONLY : O_WRONLY))
		return -EBADF;
	return lock->pid < 0 && range->l_pid ? -EINVAL : 0;
}

static const struct lock *awaited_by(const void *owner)
{
	for_each_task(task)
		if (task->process == owner && task->state == OD_BLOCKED &&
		    task->wait.ready == is_available)
			return find_rival((void *)task->wait.values[WANTED], false);
	return NULL;
}

/* Linux looks for a circle only among the locks of processes. */
static bool would_deadlock(const struct lock *wanted)
{
	const struct lock *rival = wanted->pid > 0 ? find_rival(wanted, !wanted->added) : NULL;

	for (int i = 0; rival && rival->pid > 0 && i < MAX_CHAIN; i++) {
		rival = awaited_by(rival->owner);
		if (rival && rival->owner == wanted->owner)
			return true;
	}
	return false;
}

/* To change its type, flock first gives the old one up. */
static void give_up_other_type(const struct lock *wanted)
{
	for (const struct lock *lock = locks->held; lock && wanted->whole; lock = lock->next)
		if (has_same_owner(lock, wanted) && lock->exclusive != wanted->exclusive)
			return release(wanted, NULL);
}

static long acquire(struct od_task *task, const struct request *request)
{
	struct lock *lock = memcpy(od_new(struct lock), &request->lock, sizeof(*lock));
	long error = request->waits ? -EDEADLK : -EAGAIN;

	task->wait = (struct od_wait){ is_available, OD_NEVER, .what = "a lock on",
				       .object = task->objects[0],
				       .values = { (__u64)lock, !lock->added } };
	/* While it waits, it keeps its other locks for longer than the recorded one did. */
	for (struct lock *own = locks->held; own && request->waits && !is_available(task);
	     own = own->next)
		own->added |= own->owner == lock->owner || own->owner == task->process;
	if (is_available(task) || (request->waits && !would_deadlock(lock)))
		error = od_wait_for(task, task->wait) == OD_WAKE_SIGNAL ? OD_RESTART : 0;
	if (error)
		od_free(lock, sizeof(*lock));
	else
		hold(lock);
	return error;
}

/* With F_UNLCK, F_OFD_GETLK asks for the description's own. */
static const struct lock *find_own(const struct lock *wanted)
{
	const struct lock *lock = locks->held;

	while (lock && !(overlaps(lock, wanted) && lock->owner == wanted->owner))
		lock = lock->next;
	return lock;
}

static void tell_rival(struct od_task *task, const struct request *request)
{
	const struct lock *wanted = &request->lock;
	const struct lock *rival = request->unlocks ? find_own(wanted) : find_rival(wanted, false);
	struct flock *range = od_room(sizeof(*range));

	if (!wanted->added &&
	    !(request->unlocks ? rival && rival->added : !!find_rival(wanted, true)))
		return od_answer_from(task, task->step);
	*range = *(struct flock *)od_input(&task->call, 2);
	range->l_type = !rival ? F_UNLCK : rival->exclusive ? F_WRLCK : F_RDLCK;
	if (rival) {
		range->l_whence = SEEK_SET;
		range->l_start = rival->start;
		range->l_len = rival->end == NO_END ? 0 : rival->end - rival->start;
		range->l_pid = rival->pid;
	}
	od_answer(&task->call, OD_SLOT_OTHER, range, sizeof(*range));
}

/* Whether the recorded program was refused this lock by a process that the replay does not have. */
static bool is_held_outside(struct od_task *task, const struct lock *lock)
{
	const struct od_step *step = task->step ?: od_like_step(task);
	struct lock stranger = *lock;

	stranger.owner = NULL;
	return lock->added && step && was_refused(step) && !find_rival(&stranger, false) &&
	       !overlaps(&locks->past_rival, lock) && task->objects[0]->node;
}

bool od_replay_lock(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	struct od_call *call = &task->call;
	struct request request;
	struct lock *lock = &request.lock;
	long error;

	if (!od_mutated() || !object || !is_about_lock(call))
		return false;
	*lock = (struct lock){ .file = file_of(object),
			       .owner = object,
			       .end = NO_END,
			       .pid = -1,
			       .added = !is_as_recorded(task),
			       .whole = call->number == __NR_flock };
	error = lock->whole ? describe_whole(call, &request) : describe_range(task, &request);
	if (!error && !request.unlocks)
		give_up_other_type(lock);
	if (!lock->added && od_result_of(task->step))
		return false;
	if (task->step && lock->added)
		od_miss_lock(object, task->step);
	call->result = error;
	if (error)
		return true;
	if (!request.unlocks && is_held_outside(task, lock))
		od_guess("a lock on %s, which was refused when recorded, was free",
			 od_node_path(object->node));
	if (only_asks(call))
		tell_rival(task, &request);
	else if (request.unlocks)
		release(lock, NULL);
	else
		call->result = acquire(task, &request);
	return true;
}
