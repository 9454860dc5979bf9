/* SPDX-License-Identifier: MIT */
/* Calls that send a signal, say how it is handled, or wait for one. */
#ifndef OD_REPLAY_SYSCALLS_SIGNALS_H
#define OD_REPLAY_SYSCALLS_SIGNALS_H

#include "kernel/user/replay/base/world.h"

void od_replay_kill(struct od_task *task);
void od_replay_handling(struct od_task *task);
void od_replay_sigwait(struct od_task *task);
void od_tell_pending(struct od_task *task);
/* Whether the recorded program ever sends @signal, or causes it by ending. */
bool od_is_sent_inside(__u64 signal);
/* The signal that the rt_sigtimedwait at @step took. */
siginfo_t od_awaited_at(const struct od_task *task, const struct od_step *step);

#endif
