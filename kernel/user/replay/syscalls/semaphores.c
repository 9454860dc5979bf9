// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/semaphores.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/memory/space.h"
#include "kernel/user/replay/world/time/deadlines.h"

#include <linux/sem.h>
#include <linux/shm.h>

#define MAX_VALUE 32767
#define USUAL_MAX_IN_SET 32000
#define USUAL_MAX_OPERATIONS 500

struct set {
	struct set *next;
	int id, key;
	__u32 count; /* 0 if the recording does not say */
	bool removed;
	struct semaphore {
		struct semaphore *next;
		__u16 number;
		int value;
	} * semaphores; /* those that have been used */
};

struct sets {
	struct set *first;
	int added;
};
OD_SHARED(struct sets, sets);

static struct set *find_set(int id)
{
	struct set *set = sets->first;

	while (set && (set->id != id || set->removed))
		set = set->next;
	return set;
}

static struct set *make_set(int id, int key, __u32 count)
{
	struct set *set = od_new(struct set);

	*set = (struct set){ .next = sets->first, .id = id, .key = key, .count = count };
	return sets->first = set;
}

static int *value_of(struct set *set, __u16 number)
{
	struct semaphore *semaphore = set->semaphores;

	while (semaphore && semaphore->number != number)
		semaphore = semaphore->next;
	if (!semaphore) {
		semaphore = od_new(struct semaphore);
		*semaphore = (struct semaphore){ set->semaphores, number, 0 };
		set->semaphores = semaphore;
	}
	return &semaphore->value;
}

static long get_set(const struct od_task *task)
{
	int key = task->call.args[0], flags = task->call.args[2];
	__u32 count = task->call.args[1];
	struct set *set = key ? sets->first : NULL;

	if (task->step)
		return (find_set(od_result_of(task->step))
				?: make_set(od_result_of(task->step), key, 0))
			->id;
	while (set && (set->key != key || set->removed))
		set = set->next;
	if (count > USUAL_MAX_IN_SET)
		return -EINVAL;
	if (set)
		return flags & IPC_CREAT && flags & IPC_EXCL ? -EEXIST
		       : set->count && count > set->count    ? -EINVAL
							     : set->id;
	if (key && !(flags & IPC_CREAT)) {
		od_guess("semget found no set that was made outside the recording");
		return -ENOENT;
	}
	return count ? make_set(__INT_MAX__ - ++sets->added, key, count)->id : -EINVAL;
}

/* Carries out all of the operations or none. Returns the one that cannot go on, or NULL. */
static const struct sembuf *try_all(struct set *set, const struct sembuf *operations, __u64 count)
{
	for (__u64 i = 0; i < count; i++) {
		int *value = value_of(set, operations[i].sem_num), change = operations[i].sem_op;

		if (change ? (__u32)(*value + change) <= MAX_VALUE || (change > 0 && *value < 0)
			   : !*value) {
			*value += change;
			continue;
		}
		for (__u64 done = 0; done < i; done++)
			*value_of(set, operations[done].sem_num) -= operations[done].sem_op;
		return &operations[i];
	}
	return NULL;
}

static bool has_changed(struct od_task *task)
{
	return ((struct set *)task->wait.values[0])->removed ||
	       *(int *)task->wait.values[1] != (int)task->wait.values[2];
}

static long operate(struct od_task *task, struct set *set)
{
	const struct od_call *call = &task->call;
	const struct sembuf *operations = od_input(call, 1), *stuck;
	const struct timespec *timeout = od_input(call, 3);
	__u64 count = call->args[2];
	__u64 deadline =
		timeout ? od_deadline(task, od_nanoseconds(timeout), false, CLOCK_MONOTONIC)
			: OD_NEVER;

	for (__u64 i = 0; operations && i < count; i++) {
		if (task->step)
			*value_of(set, operations[i].sem_num) += operations[i].sem_op;
		else if (set->count && operations[i].sem_num >= set->count)
			return -EFBIG;
	}
	if (task->step)
		return 0;
	if (!operations || !count || count > USUAL_MAX_OPERATIONS)
		return !count ? -EINVAL : operations ? -E2BIG : -EFAULT;
	while ((stuck = try_all(set, operations, count))) {
		int *value = value_of(set, stuck->sem_num);
		struct od_wait wait = { has_changed, deadline, .what = "a semaphore",
					.values = { (__u64)set, (__u64)value, *value } };

		if (stuck->sem_op > 0)
			return -ERANGE;
		if (stuck->sem_flg & IPC_NOWAIT || od_wait_for(task, wait) == OD_WAKE_TIMEOUT)
			return -EAGAIN;
		if (set->removed || task->wake == OD_WAKE_SIGNAL)
			return set->removed ? -EIDRM : -EINTR;
	}
	return 0;
}

static long fail_unanswered(const struct od_call *call)
{
	od_guess("%s, which the recording does not answer, failed", od_name_of(call));
	return -EINVAL;
}

static long control(struct od_task *task, struct set *set)
{
	struct od_call *call = &task->call;
	int command = call->args[2], value = call->args[3];
	__u32 number = call->args[1];
	__u16 given;

	if (!task->step && (command == GETVAL || command == SETVAL) &&
	    number >= (set->count ?: USUAL_MAX_IN_SET))
		return -EINVAL;
	switch (command) {
	case IPC_RMID:
		set->removed = true;
		return 0;
	case SETVAL:
		if ((__u32)value > MAX_VALUE)
			return -ERANGE;
		*value_of(set, number) = value;
		return 0;
	case SETALL:
		for (number = 0; number < set->count; number++) {
			if (od_peek(&given, call->args[3] + number * sizeof(given), sizeof(given)))
				return -EFAULT;
			*value_of(set, number) = given;
		}
		return set->count || task->step ? 0 : fail_unanswered(call);
	case GETVAL:
		if (!task->step)
			return *value_of(set, number);
	}
	return task->step ? call->result : fail_unanswered(call);
}

static long use_set(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct set *set = find_set(call->args[0]);
	long result;

	if (call->number == __NR_semget) {
		result = get_set(task);
		if (task->step && call->args[2] & IPC_CREAT && !find_set(result)->count)
			find_set(result)->count = call->args[1];
		return result;
	}
	if (!set && task->step)
		set = make_set(call->args[0], 0, 0);
	if (!set)
		return (int)call->args[0] >= __INT_MAX__ - sets->added ? -EINVAL
								       : fail_unanswered(call);
	result = call->number == __NR_semctl ? control(task, set) : operate(task, set);
	od_stir();
	return result;
}

/* Those that a change adds are numbered down from the top. A segment lasts as long as the replay.
 */
static long control_segment(const struct od_call *call)
{
	bool is_known =
		(int)call->args[0] > __INT_MAX__ - __INT16_MAX__ || od_calls_like(__NR_shmget, 0);

	return is_known && !call->has_output ? 0 : fail_unanswered(call);
}

void od_replay_sysv(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (task->step)
		od_answer_from(task, task->step);
	if (task->step && call->result < 0)
		return;
	if (call->number == __NR_shmget && !task->step && !call->args[0] && !call->args[1])
		call->result = -EINVAL;
	else if (call->number == __NR_shmget)
		call->result = od_get_segment(task, call->args[0], call->args[1]);
	else if (call->number != __NR_shmctl)
		call->result = od_mutated() ? use_set(task) : call->result;
	else if (!task->step)
		call->result = control_segment(call);
}
