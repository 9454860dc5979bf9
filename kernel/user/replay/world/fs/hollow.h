/* SPDX-License-Identifier: MIT */
/*
 * The bytes that a hollow file began with. They come from the recording if it holds them, and else
 * from today's file, which is a guess unless that is provably the recorded one.
 */
#ifndef OD_REPLAY_FS_HOLLOW_H
#define OD_REPLAY_FS_HOLLOW_H

#include "kernel/user/replay/base/spans.h"
#include "kernel/user/sys.h"

struct od_inode;
struct od_object;

bool od_is_hollow(struct od_inode *inode);
/* Completes @size bytes that were read from the sandbox's file at @offset. @inode may be NULL. */
void od_complete_read(struct od_inode *inode, char *bytes, __u64 offset, __u64 size);
/* Puts all of a hollow file's bytes in the sandbox, for a use that the engine does not see. */
void od_fill(struct od_inode *inode);
/* The stored file with all of its bytes, if the recorded run mapped it and nobody writes it. */
__u32 od_original_version(struct od_inode *inode);
/* Before a mapping of the real descriptor, unless that is @filled from the store already. */
void od_prepare_mapping(struct od_object *object, bool filled, bool writable);
/* Fills the files that a live program has open for reading and writing, since those are kept. */
void od_complete_files(void);
/*
 * Copies to @fd the original bytes of the parts that only one of the replay and the recorded run
 * wrote. Returns the parts that were known.
 */
struct od_span *od_copy_disputed(struct od_inode *inode, int fd);

#endif
