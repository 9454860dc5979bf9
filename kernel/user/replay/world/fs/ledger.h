/* SPDX-License-Identifier: MIT */
/*
 * Tells whether a run has changed files just as a parallel recording's did.
 *
 * No exact replay can show what such a recording left in its files. So both runs' changes are
 * summed up by key: the places and bytes of the writes in their order, however they were cut, and
 * all other changes in any order. What was stored through a mapping is in neither sum.
 */
#ifndef OD_REPLAY_FS_LEDGER_H
#define OD_REPLAY_FS_LEDGER_H

#include "kernel/user/replay/base/world.h"

/* The current transfer has put these into @sink. */
void od_note_moved(const struct od_object *sink, const char *bytes, __u64 size);
/* The current call has been carried out. */
void od_enter_in_ledger(struct od_task *task);
/* At the end of the replay. Sets the control block's @files_repeated, or else its @unrepeated. */
void od_balance_ledger(void);

#endif
