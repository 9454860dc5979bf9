/* SPDX-License-Identifier: MIT */
/* Which recorded input the program is waiting for. */
#ifndef OD_REPLAY_ALIGN_DEMAND_H
#define OD_REPLAY_ALIGN_DEMAND_H

#include "kernel/user/sys.h"

struct od_step;

/* The earliest input from outside that is not released yet and that a task waits for, or NULL. */
const struct od_step *od_wanted_input(void);
/* Whether input from a socket or stdin is yet to be released before @step, which is not done. */
bool od_comes_after_input(const struct od_step *step);

#endif
