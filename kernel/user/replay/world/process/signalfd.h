/* SPDX-License-Identifier: MIT */
/* Descriptors from which pending signals are read. */
#ifndef OD_REPLAY_PROCESS_SIGNALFD_H
#define OD_REPLAY_PROCESS_SIGNALFD_H

#include "kernel/user/replay/base/world.h"

/* The current call has made @object, or gives it another mask. Returns 0 or a negative errno. */
long od_set_signalfd(struct od_task *task, struct od_object *object);
/* Whether a signalfd of @process takes @signal, where the recorded program had none that did. */
bool od_is_newly_read(const struct od_process *process, int signal);
/* A signal has become pending. */
void od_wake_signalfds(const struct od_process *process, int signal);
/* The recorded run sent or took a signal where this one does not. */
void od_depart_signalfds(void);
/* @step, a read, was deleted. If the program lacks that signalfd, its signals come otherwise. */
void od_miss_signalfd_read(struct od_task *task, const struct od_step *step);

#endif
