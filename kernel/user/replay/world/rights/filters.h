/* SPDX-License-Identifier: MIT */
/* Runs the program's own seccomp filters. The recording lacks them, but the program has them. */
#ifndef OD_REPLAY_RIGHTS_FILTERS_H
#define OD_REPLAY_RIGHTS_FILTERS_H

#include "kernel/user/replay/base/world.h"

/* What PR_GET_SECCOMP gives. */
int od_seccomp_mode(const struct od_task *task);
/*
 * Sets the verdict on the call that the task has reached. If that kills a changed program's
 * process, this does not return. If it kills only the thread, the call becomes an exit.
 */
void od_run_filters(struct od_task *task, __u64 *number, __u64 *args);
/* Gives the call the result that the verdict calls for. Returns false if there is none. */
bool od_obey_verdict(struct od_task *task);
/* Carries out the current call if it installs a filter. */
bool od_install_filter(struct od_task *task);

#endif
