/* SPDX-License-Identifier: MIT */
/* Descriptors that tell of a process: a pidfd of its end, and a signalfd of its signals. */
#ifndef OD_REPLAY_IO_OBSERVERS_H
#define OD_REPLAY_IO_OBSERVERS_H

#include "kernel/user/replay/base/world.h"

/* Pidfds and signalfds, which are ready when something happens to a process */
/* The current call has made a pidfd, or made or changed a signalfd. */
void od_note_pidfd(struct od_task *task, struct od_object *pidfd);
void od_note_signalfd(struct od_task *task);
bool od_has_signal(const struct od_object *signalfd);
void od_read_signalfd(struct od_task *task, struct od_object *signalfd);
bool od_has_observed(const struct od_object *object);
/* @process has ended, or has got a signal. */
void od_tell_observers(const struct od_process *process);
/* The current call has read these recorded bytes from a signalfd. */
void od_check_signals_read(struct od_task *task, const void *bytes, __u64 size);

#endif
