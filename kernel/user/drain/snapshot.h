/* SPDX-License-Identifier: MIT */
/* What is logged before the program starts. */
#ifndef OD_DRAIN_SNAPSHOT_H
#define OD_DRAIN_SNAPSHOT_H

#include <stdbool.h>

/*
 * Logs the working directory and the time zone, then stores the trees at @paths, a list that ends
 * with NULL. Names what it cannot read, and goes on. On failure, says why.
 */
bool snapshot_take(char *const *paths);

#endif
