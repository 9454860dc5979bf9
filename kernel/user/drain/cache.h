/* SPDX-License-Identifier: MIT */
/*
 * The user's shared store, so that a program or library is copied and scanned once.
 *
 * A recording gets a hard link to the store's copy, and so needs nothing of the store afterwards.
 * Beside each copy, under its hash, lie its sites, and a symbolic link for each version of a file
 * that was found to have those contents. Whatever fails here only costs the work that it would have
 * saved.
 */
#ifndef OD_DRAIN_CACHE_H
#define OD_DRAIN_CACHE_H

#include "kernel/core/session.h"
#include "kernel/user/drain/blobs.h"
#include "kernel/user/drain/sites/sites.h"

/* Makes the directory if need be. There is no store unless it is the user's alone. */
void cache_open(const char *path);
/* Removes the copies that no recording uses, oldest first, as far as they are too many. */
void cache_trim(void);

/* Whether the store takes such a file. Data could outlive its recording there, so it takes none. */
bool cache_suits(const struct source *source);
/* Fills in the hash and size of @blob, if the store has this @version. */
bool cache_find(const struct od_stored *version, struct blob *blob);
/* Links the copy into the directory @files. */
bool cache_link(const struct blob *blob, int files);
/* @files has @blob, which is @version's contents. */
void cache_add(const struct od_stored *version, const struct blob *blob, int files);

bool cache_find_sites(const struct blob *blob, struct sites *sites);
void cache_add_sites(const struct blob *blob, const struct sites *sites);

#endif
