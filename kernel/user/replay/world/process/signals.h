/* SPDX-License-Identifier: MIT */
/* Which signals arrive, and when. */
#ifndef OD_REPLAY_PROCESS_SIGNALS_H
#define OD_REPLAY_PROCESS_SIGNALS_H

#include "kernel/user/replay/base/world.h"

/* Sends a signal. One that is @as_recorded arrives at its recorded step. */
void od_post_signal(struct od_process *process, __u32 tid, const siginfo_t *info, bool as_recorded);
/* Makes the promised signals in @set pending, for a call that the recording lacks. */
void od_redeem_signals(struct od_task *task, __u64 set);
/* Likewise, unless the first of them is the one that the @recorded call took next; 0 for none. */
void od_check_promises(struct od_task *task, __u64 set, int recorded);
/* Redeems or forgets those that the task no longer blocks. */
void od_review_promises(struct od_task *task);
/* Those that wait for the task, promised or not. *@count is how many its whole process has. */
__u64 od_pending_signals(const struct od_task *task, __u64 *count);
siginfo_t od_take_pending(struct od_task *task, struct od_pending **link);
void od_discard_signals(struct od_process *process, __u64 set);
/* Whether a task of the replay sent it, or caused it by ending. */
bool od_has_sender(const siginfo_t *info);
/* A recorded wait or signalfd took @info. Returns false if nothing sends it now. May edit it. */
bool od_claim_awaited(struct od_process *process, siginfo_t *info);
/* Likewise, but that call was deleted. So the signal arrives some other way. */
void od_carry_awaited(struct od_task *task, siginfo_t info);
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
