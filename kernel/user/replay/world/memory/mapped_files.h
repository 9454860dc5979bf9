/* SPDX-License-Identifier: MIT */
/*
 * Mappings of files. One that nothing in the replay writes is mapped from the recording. Any other
 * is mapped from the sandbox, since even a private mapping shows later writes, and the file's size.
 */
#ifndef OD_REPLAY_MEMORY_MAPPED_FILES_H
#define OD_REPLAY_MEMORY_MAPPED_FILES_H

#include "kernel/user/maps.h"
#include "kernel/user/replay/base/world.h"

long od_map_file(struct od_task *task, struct od_mapping mapping, struct od_object *object);
/* Whether this process has a shared mapping of the sandbox's file at @fd. */
bool od_is_mapped_shared(int fd);

#endif
