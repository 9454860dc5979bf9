/* SPDX-License-Identifier: MIT */
/*
 * The recording does not say why a peer sent something. It may have waited for the answer to what
 * it sent before, so an answer that is late holds later input back for a while.
 */
#ifndef OD_REPLAY_IO_GRACE_H
#define OD_REPLAY_IO_GRACE_H

#include "kernel/user/sys.h"

struct od_step;

/* Whether @step is an answer that the program still owes a peer, and that is worth a wait. */
bool od_is_awaited_answer(const struct od_step *step);
/* If it is, until when to keep it. Otherwise 0. */
__u64 od_grace_for(const struct od_step *step);
/* When the program began to owe what @step, which has just been passed, did. */
__u64 od_owed_since(const struct od_step *step);
/* @step is being deleted. */
void od_end_grace(const struct od_step *step);
/* Whether input from a socket or stdin is yet to be released before @step, which is not done. */
bool od_comes_after_request(const struct od_step *step);
/* Whether the order will come to @step soon, and before any more such input. */
bool od_is_imminent(const struct od_step *step);
/* Whether the program has yet to give the latest answer that was deleted, or its rest. */
bool od_is_in_arrears(void);

#endif
