/* SPDX-License-Identifier: MIT */
/* Writes a mutated replay as a recording. Its order is the one in which tasks ran here. */
#ifndef OD_REPLAY_BASE_SAVE_H
#define OD_REPLAY_BASE_SAVE_H

#include "kernel/user/replay/base/world.h"

void od_save_setup(void);
/* Opens the stream of a new task, and returns its number in the mutated recording. */
__u32 od_save_task(struct od_task *task);
void od_save(struct od_task *task, struct od_draft *draft);
/* Logs that the task runs now, if another did since its last event. */
void od_save_turn(struct od_task *task);
void od_save_end(struct od_task *task);
/* The channel that carries every request to the drain. */
struct od_channel *od_save_requests(void);
/* Has the drain store a file, or just find its sites. Ends the replay if it cannot. */
void od_store_mapped(int fd, bool code, struct od_stored *stored);
/* Copies a stored file to the mutated recording, and returns its id there. */
__u32 od_save_blob(__u32 file);
/* Counts and saves the current event. */
void od_complete(struct od_task *task);

#endif
