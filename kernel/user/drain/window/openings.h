/* SPDX-License-Identifier: MIT */
/*
 * The part of a snapshot that restores descriptors.
 *
 * The first task makes each description at a number above all of the program's. So every process
 * inherits them all, copies its own to their places, and closes the rest.
 */
#ifndef OD_DRAIN_OPENINGS_H
#define OD_DRAIN_OPENINGS_H

#include "kernel/user/drain/window/frozen.h"
#include "kernel/user/drain/window/script.h"

/* Notes what the first program has at descriptors 0 to 2. */
void openings_note_standard(pid_t pid);

/* Adds the first exec's descriptors to that event, then makes the rest. */
void openings_make(struct script *first);

/* Where that has put @description. */
int openings_slot(const struct description *description);

/* The last thing that a process does with those. */
void openings_arrange(struct script *script, const struct process *process);

#endif
