/* SPDX-License-Identifier: MIT */
/*
 * A checkpoint shares the program's shared mappings with the processes that go on. So it takes a
 * private copy of them along, which its own forks put back.
 */
#ifndef OD_REPLAY_MEMORY_SHARED_H
#define OD_REPLAY_MEMORY_SHARED_H

#include "kernel/user/maps.h"

/* Whether od_note_shared has a use for a descriptor behind a mapping of this @size. */
bool od_wants_descriptor(__u64 size);
/* The program has mapped @fd as @mapping, which is shared. */
void od_note_shared(const struct od_mapping *mapping, int fd);
/* The contents of all processes' shared mappings. */
/* Copies them to private memory, at most @room bytes in all. Returns false if it cannot. */
bool od_copy_shared(__u64 room);
void od_put_shared_back(void);
void od_discard_shared(void);

#endif
