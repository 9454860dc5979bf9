// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/memory/guards.h"
#include "kernel/user/maps.h"

#define FAULT_BY_WRITE 2

static bool has_imitations;

/* The first part of the range that lies in one mapping. Returns false if there is none. */
static bool next_part(struct od_mapping *part, __u64 start, __u64 end)
{
	const struct od_mapping *mapping = start < end ? od_maps_overlap(start, end) : NULL;

	if (!mapping)
		return false;
	*part = *mapping;
	part->start = od_max(start, mapping->start);
	part->end = od_min(end, mapping->end);
	return true;
}

static void set_closed(__u64 start, __u64 end, bool closed)
{
	for (struct od_mapping part; has_imitations && next_part(&part, start, end);
	     start = part.end)
		if (part.traits & OD_MAPPING_GUARD)
			od_sys(mprotect, part.start, part.end - part.start,
			       closed ? PROT_NONE : part.protection);
}

static void forget(__u64 start, __u64 end)
{
	if (has_imitations && start < end)
		od_maps_mark(start, end, OD_MAPPING_GUARD, false);
}

static long imitate(__u64 start, __u64 end)
{
	long error = od_sys(madvise, start, end - start, MADV_DONTNEED)
			     ?: od_sys(mprotect, start, end - start, PROT_NONE);

	has_imitations = true;
	if (!error)
		od_maps_mark(start, end, OD_MAPPING_GUARD, true);
	return error;
}

long od_install_guards(__u64 start, __u64 end)
{
	long error = 0, hole = od_maps_reach(start, end - start, 0).error;

	for (struct od_mapping part; !error && next_part(&part, start, end); start = part.end) {
		error = od_sys(madvise, part.start, part.end - part.start, MADV_GUARD_INSTALL);
		if (error == -EINVAL)
			error = imitate(part.start, part.end);
	}
	return error ?: hole;
}

long od_remove_guards(__u64 start, __u64 end)
{
	for (struct od_mapping part = { .end = start }; next_part(&part, part.end, end);)
		od_sys(madvise, part.start, part.end - part.start, MADV_GUARD_REMOVE);
	set_closed(start, end, false);
	forget(start, end);
	return od_maps_reach(start, end - start, 0).error;
}

static __u64 old_end(const struct od_call *call)
{
	return od_page_up(call->args[0] + od_max(call->args[1], 1u));
}

/* mremap takes one mapping, and what it adds has the protection of the last page. */
void od_lift_guards(const struct od_call *call)
{
	if (call->number == __NR_mremap)
		set_closed(od_page_down(call->args[0]), old_end(call), false);
}

static void follow_mremap(const struct od_call *call)
{
	__u64 old = call->args[0], new = call->result, end = new + od_page_up(call->args[2]);

	if (!od_failed(call->result)) {
		forget(new + od_page_up(call->args[1]), end);
		if (call->args[3] & MREMAP_DONTUNMAP)
			forget(old, old_end(call));
		set_closed(new, end, true);
	}
	set_closed(od_page_down(old), old_end(call), true);
}

void od_follow_guards(const struct od_call *call)
{
	if (call->number == __NR_mremap)
		follow_mremap(call);
	else if (call->number == __NR_mprotect || call->number == __NR_pkey_mprotect)
		set_closed(call->args[2] & PROT_GROWSDOWN ? 0 : od_page_down(call->args[0]),
			   old_end(call), true);
}

/* Linux checks the mapping's protection before it meets the guard. */
void od_describe_guard_fault(struct od_cpu *cpu)
{
	siginfo_t *info = &cpu->trap;
	const struct od_mapping *mapping = od_maps_find((__u64)info->si_addr);

	if (info->si_signo == SIGSEGV && info->si_code == SEGV_ACCERR && mapping &&
	    mapping->traits & OD_MAPPING_GUARD &&
	    mapping->protection & (cpu->trap_error & FAULT_BY_WRITE ? PROT_WRITE : ~0))
		info->si_code = SEGV_MAPERR;
}
