/* SPDX-License-Identifier: MIT */
/* What the recording says of the outside: where clients called, who was called, and the signals. */
#ifndef OD_REPLAY_MODES_STEADY_OUTSIDE_H
#define OD_REPLAY_MODES_STEADY_OUTSIDE_H

#include "kernel/user/replay/base/world.h"

/*
 * Reads the plan through, and calls @note for each step that brought a signal from outside. At an
 * input that a steady replay cannot give, it lists a doubt and returns false.
 */
bool od_survey_outside(void (*note)(const struct od_step *step));
/* Sends the signal that such a step brought. */
void od_repeat_signal(const struct od_step *step);
/* Gives a bind to port 0 the port that the recorded clients call. */
void od_choose_recorded_port(struct od_task *task);
/* Calls as the client of the recorded connection @number did. Returns its end, or NULL. */
struct od_object *od_call_again(__u32 number, __u32 id);
/* The recorded connection to the outside peer that the current connect names, or 0. */
__u32 od_find_upstream(struct od_task *task);

#endif
