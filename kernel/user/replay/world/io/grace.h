/* SPDX-License-Identifier: MIT */
/*
 * The recording does not say why a peer sent something. It may have waited for the answer to what
 * it sent before, so an answer that is late holds later input back for a while.
 */
#ifndef OD_REPLAY_IO_GRACE_H
#define OD_REPLAY_IO_GRACE_H

#include "kernel/user/sys.h"

struct od_step;

/* If @step is an answer that the program still owes a peer, until when to keep it. Otherwise 0. */
__u64 od_grace_for(const struct od_step *step);
/* When the program began to owe what @step, which has just been passed, did. */
__u64 od_owed_since(const struct od_step *step);
/* @step is being deleted. */
void od_end_grace(const struct od_step *step);

#endif
