// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/memory/stack.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/procfs.h"
#include "kernel/user/replay/world/memory/space.h"
#include "kernel/user/resident.h"

#define GUARD_GAP (1ul << 20) /* that the kernel keeps to an accessible mapping below */
#define FIRST_GROWTH (128ul << 10) /* that exec gives it below the strings */

static struct {
	__u64 start, end;
	__u64 limit, first_limit;
	int protection; /* at first */
} stack;

static void note_page(void *context, __u64 address)
{
	__u64 *lowest = context;

	*lowest = od_min(*lowest, address);
}

/* What the kernel has grown a stack by, it never takes back. */
static __u64 lowest_used(void)
{
	const struct od_mapping *mapping = od_maps_find(stack.start);
	__u64 lowest = od_max(od_page_down((__u64)od_strings.arguments) - FIRST_GROWTH,
			      stack.end - stack.first_limit);
	struct od_census census;

	if (!mapping || mapping->kind != OD_MAPPING_STACK)
		return stack.start;
	census = od_census_begin(note_page, &lowest);
	od_visit_written(&census, mapping);
	od_census_end(&census);
	return od_min(lowest, mapping->end);
}

static void shrink(__u64 start)
{
	if (start <= stack.start)
		return;
	od_sys(munmap, stack.start, start - stack.start);
	od_maps_remove(stack.start, start);
	stack.start = start;
}

static void grow(__u64 start)
{
	const struct od_mapping *above = od_maps_find(stack.start);
	struct od_mapping more = { start, stack.start, .kind = OD_MAPPING_STACK,
				   .protection =
					   above ? (int)above->protection : stack.protection };

	/* Strict overcommit counts all of it. */
	while (more.start < more.end && od_failed(od_map_at(more, OD_PRIVATE_MEMORY, -1)))
		more.start += od_page_up((more.end - more.start) / 2);
	/* A huge page would make untouched ones look used. */
	od_sys(madvise, more.start, more.end - more.start, MADV_NOHUGEPAGE);
	stack.start = more.start;
}

static void fit(void)
{
	__u64 start = stack.end - stack.limit, from = start - GUARD_GAP;

	for (const struct od_mapping *below;
	     from < stack.start && (below = od_maps_overlap(from, stack.start)); from = below->end)
		start = od_max(stack.end - stack.limit,
			       below->end + (below->protection ? GUARD_GAP : 0));
	if (start < stack.start)
		grow(start);
	else if (start > stack.start)
		shrink(od_min(start, lowest_used()));
}

static __u64 usable(__u64 limit)
{
	return od_page_down(od_min(limit, OD_MAX_STACK));
}

void od_map_stack(__u64 top, __u64 limit, int protection)
{
	if (top > OD_USER_END || top < 2 * OD_MAX_STACK ||
	    od_in_zone(top - usable(limit), usable(limit)))
		od_end(OD_END_FAILED, "the recorded stack at 0x%lx has no place here", (long)top);
	stack.start = stack.end = top;
	stack.limit = stack.first_limit = usable(limit);
	stack.protection = protection;
	fit();
}

/* The child of a vfork has limits of its own, but its parent's stack. */
static bool is_lent(void)
{
	const struct od_task *running = od_world->running;

	for_each_task(task)
		if (task->space == running->space && task->process == running->process->parent)
			return true;
	return false;
}

void od_limit_stack(__u64 limit)
{
	if (usable(limit) < stack.limit && is_lent())
		return;
	stack.limit = usable(limit);
	fit();
}

void od_cut_stack(__u64 address)
{
	if (address > stack.start && address < stack.end && address <= lowest_used())
		shrink(address);
}

void od_refit_stack(__u64 start, __u64 end)
{
	if (start < stack.start && end + GUARD_GAP > stack.end - stack.limit)
		fit();
}
