/* SPDX-License-Identifier: MIT */
/*
 * The program's state, in full or summed up. Replay cannot find the place in the code where a task
 * was stopped by force, so it skips to the full state instead.
 */
#ifndef OD_SNAPSHOT_H
#define OD_SNAPSHOT_H

#include "kernel/core/draft.h"
#include "kernel/user/fpu.h"

/*
 * Logs OD_OWN_PAGES events. A page that is as the last snapshot had it is only named. For
 * @tracked, see od_census.
 */
void od_snapshot_memory(bool shared_too, bool tracked, void (*log)(struct od_draft *draft));

/* Drafts the OD_OWN_STOP event that follows them. @fpu must last until it is written. */
void od_snapshot_registers(struct od_draft *draft, struct od_fpu *fpu);

/* The next stop is to name no page of an earlier one. */
void od_snapshot_forget(void);

/* The same for the same contents, whichever pages are resident. */
struct od_memory od_sum_memory(void);

/* The page that accounts for the difference between two sums, or 0 if no single one does. */
__u64 od_find_changed_page(const struct od_memory *a, const struct od_memory *b);

#endif
