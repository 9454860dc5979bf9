/* SPDX-License-Identifier: MIT */
/* Which signals arrive, and when. */
#ifndef OD_REPLAY_PROCESS_SIGNALS_H
#define OD_REPLAY_PROCESS_SIGNALS_H

#include "kernel/user/replay/base/world.h"

/* Sends a signal. One that is @as_recorded arrives at its recorded step. */
void od_post_signal(struct od_process *process, __u32 tid, const siginfo_t *info, bool as_recorded);
/* Ends the replay if @step holds no sound siginfo. */
const siginfo_t *od_signal_of(const struct od_step *step);
/* The step of a signal for @task was deleted. */
void od_carry_signal(struct od_task *task, const struct od_step *step);
/* Whether @step is a signal that neither the program nor one of its timers caused. */
bool od_is_outside_signal(const struct od_step *step);
/* Whether the next step is a signal that will arrive. */
bool od_expects_signal(struct od_task *task);
/* Enters the handler, or ends the process. @step is the signal's, or NULL. */
void od_act_on_signal(struct od_task *task, const siginfo_t *info, enum od_signal_place place,
		      const struct od_step *step);
/* Takes the next step, a signal, and acts on it. */
void od_take_signal(struct od_task *task);
/* A filter kills the process at its current call, as it did at @step, which may be NULL. */
void od_die_at_call(struct od_task *task, const siginfo_t *info, const struct od_step *step);
/* Acts on one signal that waits. Returns false if there is none. */
bool od_deliver_pending(struct od_task *task);
/* Whether a filter raised it. */
bool od_is_filter_signal(const siginfo_t *info);

#endif
