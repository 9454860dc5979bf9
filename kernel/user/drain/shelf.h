/* SPDX-License-Identifier: MIT */
/* The store: the directory of the recordings for which the user named no place. */
#ifndef OD_DRAIN_SHELF_H
#define OD_DRAIN_SHELF_H

#include "kernel/user/drain/options.h"

/* An unused path there for a recording of @program, or NULL after saying why not. */
char *shelf_new_path(const struct options *options, const char *program);

/* Where the shared store is, or NULL. See cache.h. */
char *shelf_cache(const struct options *options);

/* The recording that @path would lie in, or NULL. */
char *shelf_enclosing(const char *path);

/* @name is the path of a recording or a pack, or a name in the store. On failure, says why. */
bool shelf_remove(const struct options *options, const char *name);

/* Applies the store's limits, if any. The recording at @spared stays, as do those being made. */
bool shelf_trim(const struct options *options, const char *spared);

#endif
