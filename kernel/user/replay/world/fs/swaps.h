/* SPDX-License-Identifier: MIT */
/*
 * What a changed program does with the files that were swapped in.
 *
 * A candidate that never ran must not pass. So each swapped path has a byte of od_swap_use bits on
 * the control block, from which explorer/compare/swap_use.py tells whether its contents reached the
 * program.
 */
#ifndef OD_REPLAY_FS_SWAPS_H
#define OD_REPLAY_FS_SWAPS_H

#include "kernel/user/replay/base/world.h"

/* A path has led to @node, which may be NULL. */
void od_swap_reached(struct od_node *node);
/* The program takes the contents of @node, which may be NULL. */
void od_swap_used(const struct od_node *node);
/* The file at @old was renamed or linked to @new. */
void od_swap_moved(const struct od_node *old, struct od_node *new);
/* The task's call has been carried out. */
void od_swap_note_call(struct od_task *task);
/* The task goes no further than its call. */
void od_swap_note_parked(struct od_task *task);

#endif
