/* SPDX-License-Identifier: MIT */
/* Matched waits that end early. */
#ifndef OD_REPLAY_ALIGN_DOZE_H
#define OD_REPLAY_ALIGN_DOZE_H

#include "kernel/user/replay/base/world.h"

/* Whether the current call is a poll that would end early if it took @step. */
bool od_poll_has_news(struct od_task *task, const struct od_step *step);
/*
 * Waits until the task's next step is due. Returns false if the current call is a wait, and the
 * changes give it something to return sooner, so that it must be added instead.
 */
bool od_doze(struct od_task *task);
/* Rouses a dozer that a wake left to the recorded order. Returns false if there is none. */
bool od_rouse_woken(void);
/* If the current call wakes a futex, rouses the dozers that the recording would leave asleep. */
void od_rouse_futex(const struct od_task *task);

#endif
