/* SPDX-License-Identifier: MIT */
/* Begins the next log, while the program rests. */
#ifndef OD_DRAIN_CUT_H
#define OD_DRAIN_CUT_H

#include "kernel/user/drain/util.h"

/* Returns the time at which that log begins, or 0 if none has. */
__u64 cut_make(void);

#endif
