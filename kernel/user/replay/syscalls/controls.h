/* SPDX-License-Identifier: MIT */
/*
 * What fcntl and ioctl set and tell of files, terminals and devices, under a change.
 *
 * Seals are kept beside the real memfd, which a checkpoint could not unseal or write back.
 */
#ifndef OD_REPLAY_SYSCALLS_CONTROLS_H
#define OD_REPLAY_SYSCALLS_CONTROLS_H

#include "kernel/user/replay/base/world.h"

/* Returns false unless the current call is an fcntl or ioctl whose answer the replay knows. */
bool od_replay_control(struct od_task *task);
/* Takes a recorded refusal by a seal away from the current call, since the seals may differ. */
void od_forget_seals(struct od_task *task);
/* The errno for a call that a seal forbids, or 0. */
long od_refuse_sealed(const struct od_task *task);

#endif
