/* SPDX-License-Identifier: MIT */
/* Finds the program that a command names. */
#ifndef OD_DRAIN_PROGRAM_H
#define OD_DRAIN_PROGRAM_H

/*
 * Searches PATH as a shell does, and checks that the engine can run what it finds. Returns 0 and
 * a path that the caller owns, or says why not and returns an exit status.
 */
int program_find(const char *name, char **path);

/* Says that executing @name failed with the positive errno @error. Returns the exit status. */
int program_failed(const char *name, int error);

#endif
