/* SPDX-License-Identifier: MIT */
/* poll, select and epoll_wait, under mutation. */
#ifndef OD_REPLAY_SYSCALLS_POLL_H
#define OD_REPLAY_SYSCALLS_POLL_H

#include "kernel/user/replay/base/world.h"

/* The object with the earliest released input that waits for the current call, or NULL. */
struct od_object *od_poll_backlog(struct od_task *task);
/* Sets @task->wait and @task->interests from the current call. Pair it with od_drop_interests. */
void od_gather_interests(struct od_task *task);
void od_drop_interests(struct od_task *task);
bool od_poll_would_wait(struct od_task *task);
/* Whether the current call asks about room to write where @step did not. */
bool od_poll_wants_more_room(const struct od_task *task, const struct od_step *step);
/* Whether the current call would time out well before @step ended. */
bool od_poll_ends_sooner(struct od_task *task, const struct od_step *step);
void od_replay_poll(struct od_task *task);

#endif
