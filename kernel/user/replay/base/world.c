// SPDX-License-Identifier: MIT
/* The state that all of the replayer shares. */
#include "kernel/user/replay/base/world.h"
#include "kernel/core/key.h"
#include "kernel/user/clone.h"
#include "kernel/user/elf.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/assert.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <linux/wait.h>

struct counted_place {
	struct od_place place;
	__u32 users;
};

struct od_world *od_world;
struct od_control_block *od_control;

struct od_process *od_find_process(__u32 pid)
{
	for_each_process(process)
		if (process->pid == pid)
			return process;
	return NULL;
}

struct od_process *od_hold_process(struct od_process *process)
{
	if (process)
		process->holds++;
	return process;
}

void od_put_process(struct od_process *process)
{
	if (process)
		process->holds--;
}

struct od_place *od_inherit_place(struct od_place *place, bool shares)
{
	struct counted_place *counted = shares ? (void *)place : od_new(struct counted_place);

	if (place && !shares)
		counted->place = *place;
	counted->users++;
	return &counted->place;
}

void od_put_place(struct od_place *place)
{
	struct counted_place *counted = (void *)place;

	od_assert(counted->users);
	if (!--counted->users)
		od_free(counted, sizeof(*counted));
}

/* Linux takes a thread's own signals before its process's, and the lowest number first. */
static int rank_of(const struct od_pending *pending)
{
	return pending->info.si_signo + (pending->tid ? 0 : OD_SIGNALS);
}

struct od_pending **od_find_pending(struct od_task *task, __u64 mask, bool carried_too)
{
	struct od_pending **found = NULL, *pending;

	for (struct od_pending **link = &task->process->pending; (pending = *link);
	     link = &pending->next) {
		if ((pending->tid && pending->tid != task->tid) ||
		    (pending->carried && !carried_too) ||
		    mask & OD_SIGNAL_BIT(pending->info.si_signo))
			continue;
		if (!found && pending->logged)
			return link;
		if (!found || rank_of(pending) < rank_of(*found))
			found = link;
	}
	return found;
}

siginfo_t od_dequeue_signal(struct od_pending **link)
{
	struct od_pending *pending = *link;
	siginfo_t info = pending->info;

	*link = pending->next;
	od_free(pending, sizeof(*pending));
	return info;
}
