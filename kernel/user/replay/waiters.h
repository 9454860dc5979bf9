/* SPDX-License-Identifier: MIT */
/*
 * What waiting tasks are owed under mutation.
 *
 * A task waits in one of two ways. It is blocked in an added call, or it dozes in a matched one
 * until the order reaches that step. Either way @task->wait says what it waits for: an @object,
 * or as many of @task->interests as @values[0] counts. A dozer's wait is
 * @overdue once its futex has been woken.
 */
#ifndef OD_REPLAY_WAITERS_H
#define OD_REPLAY_WAITERS_H

#include "kernel/user/replay/objects.h"

/* A recorded wait that ends this soon is left to end as recorded. */
#define OD_SOON (20 * OD_MILLISECOND)
/* Added calls in a row, after which a task that keeps itself busy gets its input anyway. */
#define OD_BUSY 1024

/* doze.c */
/*
 * Waits until the task's next step is due. Returns false if the current call is a wait, and the
 * changes give it something to return sooner, so that it must be added instead.
 */
bool od_doze(struct od_task *task);
/* Whether the current call is a poll that would end early if it took @step. */
bool od_poll_has_news(struct od_task *task, const struct od_step *step);
/* Something has happened to @object that the recording does not have. */
void od_rouse(const struct od_object *object);
/* If the current call wakes a futex, rouses the dozers that the recording would leave asleep. */
void od_rouse_futex(const struct od_task *task);
/* Rouses a dozer that a wake left to the recorded order. Returns false if there is none. */
bool od_rouse_woken(void);

/* demand.c */
/* The earliest input from outside that is not released yet and that a task waits for, or NULL. */
const struct od_step *od_wanted_input(void);
/* Whether input from a socket or stdin is yet to be released before @step, which is not done. */
bool od_comes_after_input(const struct od_step *step);
/* If @step is an answer that the program still owes a peer, until when to keep it. Otherwise 0. */
__u64 od_grace_for(const struct od_step *step);
/* When the program began to owe what @step, which has just been passed, did. */
__u64 od_owed_since(const struct od_step *step);
/* @step is being deleted. */
void od_end_grace(const struct od_step *step);

/* schedule.c */
/* Runs others until the task's next step is due, or it is roused. */
void od_await_step(struct od_task *task);
/* Moves past that step, once it is due. */
const struct od_step *od_take_due_step(struct od_task *task);

/* poll.c */
/* Sets @task->wait and @task->interests from the current call. Pair it with od_drop_interests. */
void od_gather_interests(struct od_task *task);
void od_drop_interests(struct od_task *task);
/* Whether the call that @task is in, in any process, ends by itself after a while. */
bool od_has_timeout(const struct od_task *task);
/* Whether the current call asks about room to write where @step did not. */
bool od_poll_wants_more_room(const struct od_task *task, const struct od_step *step);

/* readiness.c */
/* A recorded wait reported @link, and no call took that report. */
void od_miss_readiness(const struct od_link *link);

static inline bool od_is_call(const struct od_task *task, int family)
{
	return task->call.row && task->call.row->family == family;
}

#endif
