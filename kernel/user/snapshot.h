/* SPDX-License-Identifier: MIT */
/*
 * The state of a task that was stopped by force. Replay cannot find that place in the code again,
 * so it skips to this state instead.
 */
#ifndef OD_SNAPSHOT_H
#define OD_SNAPSHOT_H

#include "kernel/core/draft.h"
#include "kernel/user/fpu.h"

/* Logs OD_OWN_PAGES events. A page that is as the last snapshot had it is only named. */
void od_snapshot_memory(bool shared_too, void (*log)(struct od_draft *draft));

/* Drafts the OD_OWN_STOP event that follows them. @fpu must last until it is written. */
void od_snapshot_registers(struct od_draft *draft, struct od_fpu *fpu);

/* For a new program in the same address space. */
void od_snapshot_forget(void);

#endif
