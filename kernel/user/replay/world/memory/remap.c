// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/memory/remap.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/world/memory/allowance.h"
#include "kernel/user/replay/world/memory/space.h"

struct remap {
	__u64 old, old_size, new, size;
	int flags;
};

static long grow_last_page(struct remap remap)
{
	long result = od_sys(mremap, remap.old + remap.old_size - OD_PAGE, OD_PAGE,
			     OD_PAGE + remap.size - remap.old_size, 0);

	return od_failed(result) ? result : (long)remap.old;
}

/* Moves some of the bytes from offset @at up to @end. Returns how many, or a negative errno. */
static long move_piece(struct remap remap, __u64 at, __u64 end)
{
	for (__u64 size = end - at;; size = od_page_up(size / 2)) {
		__u64 growth = at + size == remap.old_size ? remap.size - remap.old_size : 0;
		long result = od_sys(mremap, remap.old + at, size, size + growth, remap.flags,
				     remap.new + at);

		if (result != -EFAULT || size == OD_PAGE)
			return od_failed(result) ? result : (long)size;
	}
}

static long move_in_pieces(struct remap remap)
{
	__u64 end = remap.old + od_min(remap.old_size, remap.size);
	const struct od_mapping *mapping;

	if (remap.size < remap.old_size)
		od_sys(munmap, end, remap.old_size - remap.size);
	remap.old_size = end - remap.old;
	for (__u64 at = remap.old; at < end && (mapping = od_maps_overlap(at, end));) {
		long moved;

		at = od_max(at, mapping->start);
		moved = move_piece(remap, at - remap.old, od_min(mapping->end, end) - remap.old);
		if (moved < 0)
			return moved;
		at += moved;
	}
	return remap.new;
}

/* Whether Linux would have taken the source, as far as can be told. */
static bool is_acceptable(const struct od_task *task, struct remap remap)
{
	const struct od_mapping *first = od_maps_find(remap.old);

	if (!first || !remap.old_size || (task->step && od_failed(od_result_of(task->step))))
		return false;
	/* Since Linux 6.17, a plain move may span several mappings. */
	return !od_mutated() ||
	       od_maps_end(first) >= remap.old + od_min(remap.old_size, remap.size) ||
	       (task->step && remap.size == remap.old_size);
}

static bool stays(const struct od_task *task, struct remap remap)
{
	const struct od_step *step = task->step;

	if (!(remap.flags & MREMAP_MAYMOVE))
		return true;
	if (remap.flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		return false;
	if (remap.size <= remap.old_size)
		return true;
	return step && (__u64)od_result_of(step) == od_arg_of(step, 0) &&
	       (!od_mutated() ||
		od_make_way(remap.old + remap.old_size, remap.size - remap.old_size));
}

long od_remap(struct od_task *task)
{
	const __u64 *args = task->call.args;
	struct remap remap = { args[0], od_page_up(args[1]), args[4], od_page_up(args[2]),
			       args[3] };
	bool in_place = stays(task, remap);
	const struct od_mapping *mapping = od_maps_find(remap.old);
	long result;

	if (!task->step && mapping && remap.size > remap.old_size &&
	    !od_may_add(task, mapping, remap.size - remap.old_size, od_is_data(mapping)))
		return -ENOMEM;
	if (in_place) {
		remap.new = remap.old;
		remap.flags &= ~MREMAP_MAYMOVE;
	} else if (!(remap.flags & MREMAP_FIXED)) {
		remap.new = od_place_mapping(task, 0, remap.size);
		remap.flags |= MREMAP_FIXED;
	}
	if (od_in_zone(remap.new, remap.size))
		return -ENOMEM;
	od_change_mappings(remap.new, remap.new + remap.size);
	result = od_sys(mremap, remap.old, args[1], args[2], remap.flags, remap.new);
	if (result != -EFAULT || !is_acceptable(task, remap))
		return result;
	return in_place ? grow_last_page(remap) : move_in_pieces(remap);
}
