/* SPDX-License-Identifier: MIT */
/* Makes what a live program syncs reach the disk. Until the switch, there is nothing to lose. */
#ifndef OD_REPLAY_MODES_LIVE_SYNC_H
#define OD_REPLAY_MODES_LIVE_SYNC_H

#include "kernel/user/replay/base/world.h"

/* Hears which of stdout and stderr are files. Those are written directly, and so can be synced. */
void od_take_output_files(void);
/* Returns false if the current call does not sync. */
bool od_live_sync(struct od_task *task);
/* After a write or a transfer that succeeded. It fails if its flags ask for a sync, and that does.
 */
void od_sync_written(struct od_task *task);

#endif
