/* SPDX-License-Identifier: MIT */
/*
 * The process that puts the engine into a running program, and sees it out again.
 *
 * It has a session of its own and heeds no signal, so it does that also after the drain is killed.
 */
#ifndef OD_DRAIN_GUARDIAN_H
#define OD_DRAIN_GUARDIAN_H

#include "kernel/user/drain/attach/guests.h"

/* It ends the recording when @link closes. If it cannot attach, it says why and exits with 1. */
_Noreturn void guardian_run(pid_t pid, int link, const struct luggage *luggage);

#endif
