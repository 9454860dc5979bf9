/* SPDX-License-Identifier: MIT */
/* The sandbox's own descriptors of a program's files. */
#ifndef OD_REPLAY_FS_REAL_H
#define OD_REPLAY_FS_REAL_H

#include "kernel/user/replay/base/world.h"

/* A nameless file with these bytes, or a negative errno. */
int od_file_of(const void *bytes, __u64 size);
void od_use_umask(const struct od_task *task);
/* Whether the stored contents are still the file's. */
bool od_has_blob(const struct od_object *object);
/* The file's descriptor in the sandbox, which stays the object's, or a negative errno. */
int od_real_fd(struct od_object *object);
/* A path that leads to the object's real descriptor, even if the file has no name. */
const char *od_real_path(const struct od_object *object);

#endif
