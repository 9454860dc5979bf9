// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/semaphores.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/queries.h"
#include "kernel/user/replay/world/memory/space.h"

#include <linux/sem.h>
#include <linux/shm.h>

struct semaphores {
	struct {
		__u64 name; /* 1 + the set's id, then the number in it */
		long value;
	} of[4096];
};
OD_SHARED(struct semaphores, semaphores);

static long *semaphore(__u32 set, __u16 number)
{
	__u64 name = (set + 1ul) << 16 | number, count = od_count(semaphores->of);

	for (__u64 i = 0; i < count; i++) {
		__auto_type entry = &semaphores->of[(name * 31 + set + i) % count];

		if (entry->name == name || !entry->name) {
			entry->name = name;
			return &entry->value;
		}
	}
	od_end(OD_END_FAILED, "the program uses too many System V semaphores");
}

static bool can_operate(struct od_task *task)
{
	long value = *(long *)task->wait.values[0], change = task->wait.values[1];

	return change ? value + change >= 0 : !value;
}

/* The operations of one call take effect one by one. */
static long operate(struct od_task *task, const struct sembuf *operations, __u64 count)
{
	for (; count; count--, operations++) {
		long *value = semaphore(task->call.args[0], operations->sem_num);

		task->wait = (struct od_wait){ can_operate, OD_NEVER, .what = "a semaphore",
					       .values = { (__u64)value, operations->sem_op } };
		if (!task->step && operations->sem_flg & IPC_NOWAIT && !can_operate(task))
			return -EAGAIN;
		if (!task->step && od_wait_for(task, task->wait) == OD_WAKE_SIGNAL)
			return -EINTR;
		*value += operations->sem_op;
		od_stir();
	}
	return 0;
}

static void replay_semaphores(struct od_task *task)
{
	struct od_call *call = &task->call;

	call->result = 0;
	if (task->step)
		od_answer_from(task, task->step);
	if (!od_mutated() || call->result < 0)
		return;
	if (call->number == __NR_semop || call->number == __NR_semtimedop)
		call->result =
			operate(task, od_input(call, 1), od_input(call, 1) ? call->args[2] : 0);
	else if (call->number == __NR_semctl && call->args[2] == SETVAL)
		*semaphore(call->args[0], call->args[1]) = (int)call->args[3];
	else if (!task->step && call->number == __NR_semget)
		call->result = __INT_MAX__ - ++od_world->names % __INT16_MAX__;
	else if (!task->step && call->number == __NR_semctl && call->args[2] == GETVAL)
		call->result = *semaphore(call->args[0], call->args[1]);
	else if (!task->step)
		od_replay_query(task);
}

void od_replay_sysv(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (task->step && od_result_of(task->step) < 0)
		od_answer_from(task, task->step);
	else if (call->number == __NR_shmget)
		call->result = od_get_segment(task, call->args[0], call->args[1]);
	else
		replay_semaphores(task);
}
