/* SPDX-License-Identifier: MIT */
/* Passes signals that were meant for the program on to it. */
#ifndef OD_DRAIN_SIGNALS_H
#define OD_DRAIN_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

/*
 * Blocks every signal but those that stop a job, so that a program which signals its process group
 * cannot end the drain. Returns a descriptor for signals_forward(), or a negative errno.
 */
int signals_take_over(void);

/* Whether someone has asked, since then, for the run to end. */
bool signals_want_to_quit(void);

/*
 * Handles the signals waiting on @fd. They go to @first, or if that is 0, to every process that
 * holds the socket with the inode @socket. If that is 0, the kernel records, and they go to every
 * process that has a channel.
 */
void signals_forward(int fd, pid_t first, ino_t socket);

/* Whether thread @tid of process @pid is the program's. For @socket, see above. */
bool signals_can_reach(pid_t pid, pid_t tid, ino_t socket);

#endif
