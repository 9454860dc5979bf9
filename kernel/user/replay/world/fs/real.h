/* SPDX-License-Identifier: MIT */
/* The sandbox's own descriptors of a program's files. */
#ifndef OD_REPLAY_FS_REAL_H
#define OD_REPLAY_FS_REAL_H

#include "kernel/user/replay/base/world.h"

/*
 * memfd_create as Linux 6.3 has it by default, whatever this kernel's version and vm.memfd_noexec.
 * The seal of MFD_NOEXEC_SEAL is left to the caller.
 */
int od_memfd(const char *name, __u32 flags);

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
