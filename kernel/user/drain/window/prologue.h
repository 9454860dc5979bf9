/* SPDX-License-Identifier: MIT */
/*
 * Writes the events that a window begins with. A replay carries them out as it does any call, and
 * so comes to the state that the processes have described. docs/format.md lists them.
 */
#ifndef OD_DRAIN_PROLOGUE_H
#define OD_DRAIN_PROLOGUE_H

#include "kernel/user/drain/util.h"

/*
 * Writes all that comes before the pages, and then lets those in. The window begins at @time. If
 * the first process has ended, it was with @status, as a wait gives it.
 */
void prologue_begin(__u64 time, int status);

/* Writes what follows the pages. */
void prologue_finish(void);

#endif
