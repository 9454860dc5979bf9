/* SPDX-License-Identifier: MIT */
/* The user recorder's file. */
#ifndef OD_DRAIN_ENGINE_H
#define OD_DRAIN_ENGINE_H

/* Opens the one at @path, or if that is NULL, the one that is built in. On failure, says why. */
int engine_open(const char *path);

#endif
