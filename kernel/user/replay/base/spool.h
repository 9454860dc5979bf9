/* SPDX-License-Identifier: MIT */
/* The file in which output waits for the explorer to compare it. */
#ifndef OD_REPLAY_BASE_SPOOL_H
#define OD_REPLAY_BASE_SPOOL_H

#include "kernel/abi/control.h"
#include "kernel/user/sys.h"

/* Waits for room. Only a failure to write the spool ends the replay. */
void od_write_all(int fd, const char *bytes, __u64 size);
void od_flush_outputs(void);
/* Ends the replay if @size more bytes go to a disk that it is filling without progress. */
void od_check_room(__u64 size);
void od_spool(struct od_spooled record, const char *bytes);
/* Marks the place of a guess among the outputs: what differs before it, the guess did not cause. */
void od_spool_guess(const char *text, __u64 size, bool steers);

#endif
