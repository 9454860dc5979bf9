/* Matched waits, which a change may interrupt. */
#ifndef OD_REPLAY_ALIGN_WAITS_H
#define OD_REPLAY_ALIGN_WAITS_H

#include "kernel/user/replay/base/world.h"

/* Whether the current call is a poll that would end early if it took @step. */
bool od_poll_has_news(struct od_task *task, const struct od_step *step);
/*
 * Waits until the task's next step is due. Returns false if the current call is a wait, and the
 * changes give it something to return sooner, so that it must be added instead.
 */
bool od_await_match(struct od_task *task);

#endif
