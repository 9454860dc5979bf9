/* SPDX-License-Identifier: MIT */
/*
 * Starts the first process.
 *
 * It is forked before the drain changes anything about itself, so it has the caller's signal mask,
 * dispositions, limits, umask and descriptors. It then waits to be released, and ends quietly if
 * the drain ends first. Functions return 0 or a negative errno.
 */
#ifndef OD_DRAIN_LAUNCH_H
#define OD_DRAIN_LAUNCH_H

#include <sys/types.h>

struct launch {
	pid_t pid;
	int socket; /* the drain's end, or the kernel's device */
	ino_t engine_socket; /* the inode of the other end, or 0 */
	int gate;
};

/* @engine is a descriptor of the engine's file. */
int launch_prepare(struct launch *launch, int engine, const char *program, char *const *argv);

/* The process will join the kernel's recording on @device, and execute the program itself. */
int launch_prepare_device(struct launch *launch, int device, const char *program,
			  char *const *argv);

/* Lets it go on, and closes the drain's copies of the program's descriptors. */
int launch_release(struct launch *launch);

/* Ends and reaps a process that was not released. */
void launch_cancel(struct launch *launch);

#endif
