/* SPDX-License-Identifier: MIT */
/* Calls that make a timerfd, a signalfd, a pidfd or an inotify descriptor, or use a pidfd. */
#ifndef OD_REPLAY_SYSCALLS_OBSERVERS_H
#define OD_REPLAY_SYSCALLS_OBSERVERS_H

#include "kernel/user/replay/base/world.h"

/* The errno that Linux has for the arguments of the current call, if it is one of them; or 0. */
long od_refuse_observer(const struct od_task *task);
/* Carries out any call that makes one descriptor. */
void od_replay_observer(struct od_task *task);
/* The current clone has made @child. Gives a pidfd of it, and stores its number at @address. */
void od_give_pidfd(struct od_task *task, const struct od_task *child, __u64 address);

#endif
