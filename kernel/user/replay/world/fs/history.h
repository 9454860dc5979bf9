/* SPDX-License-Identifier: MIT */
/*
 * Finds what the recording holds of a hollow file, in one pass over the plan. A byte that the
 * recorded run read before it wrote there is one that the file began with, however late it read.
 */
#ifndef OD_REPLAY_FS_HISTORY_H
#define OD_REPLAY_FS_HISTORY_H

#include "kernel/user/replay/base/spans.h"
#include "kernel/user/sys.h"

struct od_inode;

/* What the recorded run did with a hollow file. */
struct od_history {
	struct od_span *held; /* what it read, or mapped, before it wrote there */
	struct od_span *written;
	__u32 version; /* the stored file that it first mapped, or 0 */
	bool displaced; /* it may have put another file at the path */
};

const struct od_history *od_history_of(struct od_inode *inode);

#endif
