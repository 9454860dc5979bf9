/* SPDX-License-Identifier: MIT */
/* The calls that a layer makes to one above it, whatever the mode. main/tables.c names them. */
#ifndef OD_REPLAY_BASE_UPCALLS_H
#define OD_REPLAY_BASE_UPCALLS_H

#include "kernel/abi/control.h"
#include "kernel/user/replay/base/world.h"
#include "kernel/user/sys.h"

struct od_upcalls {
	/* The last reference to @object has gone. */
	void (*release)(struct od_object *object);
	/* Ends @process if its recording stops dead here. */
	void (*end_if_vanished)(struct od_process *process);
	/* Takes a directive of the search's that came in place of a reply. */
	void (*obey)(enum od_directive_type type);
	/* Carries out the task's next step, which is part of a snapshot. */
	void (*restore)(struct od_task *task);
};

extern const struct od_upcalls od_upcalls;

#endif
