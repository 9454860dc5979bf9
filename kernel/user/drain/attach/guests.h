/* SPDX-License-Identifier: MIT */
/* Puts the engine into a process whose threads are stopped, and takes it out. See guest.h. */
#ifndef OD_DRAIN_GUESTS_H
#define OD_DRAIN_GUESTS_H

#include "kernel/user/drain/attach/layout.h"
#include "kernel/user/drain/attach/tracee.h"

/* What the engine takes in: the session's socket, its memory, and the engine's own file. */
struct luggage {
	int fds[3];
};

/* All or nothing. Once they are released, the threads enter the engine. Returns why not, or NULL.
 */
const char *guest_bring(struct tracee *tracee, const struct layout *layout,
			const struct luggage *luggage);

/* Takes that back, before they are released. */
void guest_take_back(struct tracee *tracee, const struct layout *layout);

/* Turns the threads towards the engine. */
void guest_start(struct tracee *tracee);

/* The od_guest_state of the engine in the process of thread @tid, or -1 if there is none. */
int guest_state(pid_t tid);

/* Removes an engine that is ready for that. */
void guest_remove(pid_t pid);

#endif
