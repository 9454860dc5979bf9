/* SPDX-License-Identifier: MIT */
/* Gives each version of a file its id, and tells the engine through od_session.stored. */
#ifndef OD_DRAIN_STORE_H
#define OD_DRAIN_STORE_H

#include <stdbool.h>

#include "kernel/core/session.h"

struct blob;

/* A flag beside the od_ask_flags. Stores through a mapping leave a file's times alone. */
#define STORE_ANEW (1u << 31)

/*
 * Stores the regular file behind @fd, which may be open in any mode. @flags are od_ask_flags.
 * With no active recording, only code is given an entry, for the sake of its sites.
 *
 * Returns the answer to OD_ASK_STORE. Unless that is 0, @stored is a copy of the entry.
 */
__u32 store_file(int fd, __u32 flags, struct od_stored *stored);

/* Stores the contents that a task has sent, under the id that it chose. */
bool store_posted(const struct od_stored *posted, const void *bytes);

/* Whether the kernel makes up what is on the file system of @fd. */
bool store_is_synthetic(int fd);

__u32 store_new_id(void);

/* Writes the record of @id to @logs, and returns @id. */
__u32 store_log(unsigned int logs, struct blob *blob, __u32 id);

/* At a snapshot: from now on, tasks get only new ids. Returns the last of the old ones. */
__u32 store_cut(void);
__u32 store_cuts(void);

/* Deletes the contents that no log needs which began at snapshot number @cut, or later. */
void store_sweep(__u32 cut);

#endif
