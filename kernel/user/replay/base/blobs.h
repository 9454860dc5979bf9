/* SPDX-License-Identifier: MIT */
/* The files that the recording stores. */
#ifndef OD_REPLAY_BASE_BLOBS_H
#define OD_REPLAY_BASE_BLOBS_H

#include "kernel/user/sys.h"

struct od_step;

/* Opens a stored file. The caller closes it. */
int od_blob_open(__u32 file);
/* The bytes of a stored file from @offset, valid until the next call. Cuts *@size to fit. */
const char *od_blob_bytes(__u32 file, __u64 offset, __u64 *size);
/* Whether @fd has just the contents of a stored file. */
bool od_holds_blob(int fd, __u32 file);
/* Writes all but the holes of a stored file to @fd, up to @size. Ends the replay if it cannot. */
void od_write_blob(int fd, __u32 file, __u64 size);
/* The bytes that a recorded call read or moved, valid as long. */
const char *od_data_of(const struct od_step *step, __u64 *size);

#endif
