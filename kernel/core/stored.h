/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a task has the drain store or note, and how it finds what is stored.
 *
 * A @version is an od_stored with only the fields up to @ctime. What comes out of the session is a
 * copy, whose sites lie within the session's, whatever has been written there.
 */
#ifndef OD_STORED_H
#define OD_STORED_H

#include "kernel/core/draft.h"

/* Below this, logging the bytes of a read costs less than checking the file. */
#define OD_MIN_RANGE 4096
/* The most that one call moves past the program, if the bytes must be logged. */
#define OD_MAX_COPIED (16ul << 20)
#define OD_MAX_SPLICED (64ul << 10) /* from a pipe or a socket */

/* Copies the entry for some version of the file. Returns false if there is none. */
bool od_find_any_version(const struct od_session *session, const struct od_stored *version,
			 struct od_stored *stored);

/* Likewise, for this very version, and only if it has all of the od_stored_flags in @flags. */
bool od_find_version(const struct od_session *session, const struct od_stored *version, __u32 flags,
		     struct od_stored *stored);

/* Has @file stored unless it is. @flags are od_ask_flags. */
bool od_store_version(const struct od_session *session, const struct od_open_file *file,
		      const struct od_stored *version, __u32 flags, struct od_stored *stored);

/* Whether it is so old that any later change must alter its @ctime. */
bool od_has_settled(const struct od_stored *version);

/*
 * The id of the contents of a file that has just been opened to read, or 0. A small one that has
 * changed since it was stored, such as a configuration, is stored again.
 */
__u32 od_store_opened(const struct od_session *session, const struct od_open_file *file,
		      const struct od_stored *version);

/* Adds the items that say which file a mapping shows. @sites are its own, or NULL for data. */
void od_draft_stored(struct od_draft *draft, int slot, const struct od_stored *stored,
		     const __u64 *sites);

/* Whether a mapping that can write to the file must store it. @first: it is the first such. */
bool od_writer_stores(const struct od_session *session, const struct od_stored *version,
		      bool first);

/* For a mapping of what is no regular file, and for one whose file could not be stored. */
void od_warn_of_device(__u32 rdev);
void od_warn_unstored(void);

/* Whether the drain is to note what @path is. */
bool od_is_worth_noting(const char *path);

/* Tells a request about the first @size bytes of @path from others. @seed stands for the rest. */
__u64 od_hash_path(__u64 seed, const char *path, __u64 size);

#endif
