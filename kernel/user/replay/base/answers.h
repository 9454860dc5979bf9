/* SPDX-License-Identifier: MIT */
/* Answers from the recording. */
#ifndef OD_REPLAY_BASE_ANSWERS_H
#define OD_REPLAY_BASE_ANSWERS_H

#include "kernel/abi/plan.h"
#include "kernel/user/replay/base/world.h"

/* Gives the call the result and outputs of @step. */
void od_answer_from(struct od_task *task, const struct od_step *step);
/* A recorded call with the current call's key, or NULL. */
const struct od_step *od_like_step(struct od_task *task);
/* For people: "ioctl TCGETS". It is in scratch memory. */
const char *od_name_of(const struct od_call *call);
/* The recorded calls of @number that have @arg first, and name no object; or NULL. */
const struct od_plan_key *od_calls_like(int number, int arg);

#endif
