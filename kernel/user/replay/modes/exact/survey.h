/* SPDX-License-Identifier: MIT */
/*
 * Finds the place of each forced stop, in an exact replay with OD_REPLAY_SURVEY.
 *
 * A fork runs the code that the replay is about to skip, until the stop's registers and memory
 * recur. It touches nothing but its own memory and the list of places, so it may go astray.
 */
#ifndef OD_REPLAY_MODES_EXACT_SURVEY_H
#define OD_REPLAY_MODES_EXACT_SURVEY_H

#include "kernel/user/replay/base/world.h"

/* The task's next step is part of a stop. */
void od_survey(struct od_task *task);
/* The program has trapped. If this is such a fork, it ends. */
void od_end_if_surveying(void);

#endif
