// SPDX-License-Identifier: MIT
/* The state that all of the replayer shares. */
#include "kernel/user/replay/base/world.h"
#include "kernel/core/key.h"
#include "kernel/user/clone.h"
#include "kernel/user/elf.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/list.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <linux/wait.h>

struct counted_place {
	struct od_place place;
	__u32 users;
};

struct pids {
	struct od_process *buckets[1 << 14]; /* each newest first */
};
OD_SHARED(struct pids, pids);

struct od_world *od_world;
struct od_control_block *od_control;

static struct od_process **bucket_of(__u32 pid)
{
	return &pids->buckets[pid % od_count(pids->buckets)];
}

struct od_process *od_find_process(__u32 pid)
{
	struct od_process *process = *bucket_of(pid);

	while (process && process->pid != pid)
		process = process->next_by_pid;
	return process;
}

static void join_parent(struct od_process *process)
{
	if (!process->parent)
		return;
	od_list_insert(process->parent->children_end, process, next_sibling, sibling_link);
	process->parent->children_end = &process->next_sibling;
}

static void leave_parent(struct od_process *process)
{
	if (!process->parent)
		return;
	od_list_remove(process, next_sibling, sibling_link);
	if (!process->next_sibling)
		process->parent->children_end = process->sibling_link;
}

void od_list_process(struct od_process *process)
{
	process->holds = 1;
	process->children = NULL;
	process->children_end = &process->children;
	od_list_insert(&od_world->processes, process, next, link);
	od_list_insert(bucket_of(process->pid), process, next_by_pid, link_by_pid);
	join_parent(process);
}

void od_unlist_process(struct od_process *process)
{
	od_assert(process->ended && !process->children);
	od_list_remove(process, next, link);
	od_list_remove(process, next_by_pid, link_by_pid);
	leave_parent(process);
	process->parent = NULL;
	process->link = NULL;
}

void od_set_parent(struct od_process *process, struct od_process *parent)
{
	leave_parent(process);
	process->parent = parent;
	join_parent(process);
}

struct od_process *od_hold_process(struct od_process *process)
{
	if (process)
		process->holds++;
	return process;
}

void od_put_process(struct od_process *process)
{
	if (!process)
		return;
	od_assert(process->holds);
	if (--process->holds)
		return;
	while (process->pending)
		od_dequeue_signal(&process->pending);
	od_free(process, sizeof(*process));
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

struct od_pending **od_first_of(struct od_pending **list, const struct od_task *task, __u64 mask,
				bool carried_too)
{
	struct od_pending **found = NULL, *pending;

	for (struct od_pending **link = list; (pending = *link); link = &pending->next) {
		if ((pending->tid && pending->tid != task->tid) ||
		    (pending->carried && (!carried_too || od_is_premature(pending))) ||
		    mask & OD_SIGNAL_BIT(pending->info.si_signo))
			continue;
		if (!found && pending->logged)
			return link;
		if (!found || rank_of(pending) < rank_of(*found))
			found = link;
	}
	return found;
}

struct od_pending **od_find_pending(struct od_task *task, __u64 mask, bool carried_too)
{
	return od_first_of(&task->process->pending, task, mask, carried_too);
}

siginfo_t od_dequeue_signal(struct od_pending **link)
{
	struct od_pending *pending = *link;
	siginfo_t info = pending->info;

	*link = pending->next;
	od_free(pending, sizeof(*pending));
	return info;
}
