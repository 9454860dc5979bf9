/* SPDX-License-Identifier: MIT */
/*
 * Keeps a recording from taking the room that the program needs.
 *
 * On the file system and under each quota, a recording leaves a reserve: a quarter of the bytes and
 * half of the inodes that were free when it began, or a tenth of all there are, each up to a
 * ceiling. Unless the user has chosen its size, it also leaves as many bytes as it holds. What
 * others take meanwhile counts, the program included.
 *
 * The caller serializes these.
 */
#ifndef OD_DRAIN_ROOM_H
#define OD_DRAIN_ROOM_H

#include <linux/types.h>
#include <stdbool.h>

/* @directory must stay open. */
void room_watch(int directory, bool size_is_chosen);

/* Asks for @size more bytes, which may be a new @file, and bring the recording to @total. */
bool room_take(__u64 size, bool file, __u64 total);

#endif
