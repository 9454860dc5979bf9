// SPDX-License-Identifier: MIT
/*
 * Memory calls always run. A matched mapping gets its recorded address if that is free. Any other
 * goes to an area of its own, so that it takes no later mapping's place.
 */
#include "kernel/user/replay/world/memory/space.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/world/memory/advice.h"
#include "kernel/user/replay/world/memory/allowance.h"
#include "kernel/user/replay/world/memory/guards.h"
#include "kernel/user/replay/world/memory/mapped_files.h"
#include "kernel/user/replay/world/memory/protect.h"
#include "kernel/user/replay/world/memory/remap.h"
#include "kernel/user/replay/world/memory/shared.h"
#include "kernel/user/replay/world/memory/stack.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/shm.h>

/* Below where the kernel puts mappings, and where every sanitizer allows a program some. */
#define ADDED_START 0x7e8100000000ul
#define LOW_START (1ul << 30) /* for MAP_32BIT, which gets as much again */
#define HARMLESS_FLAGS (MAP_TYPE | MAP_ANONYMOUS | MAP_GROWSDOWN | MAP_STACK)

struct segments {
	struct {
		__u32 key;
		int id, fd;
		__u64 size;
	} of[4096];
	__u32 count;
};
OD_SHARED(struct segments, segments);

static bool is_free(__u64 start, __u64 size)
{
	return start && start + size <= OD_USER_END && !od_in_zone(start, size) &&
	       !od_maps_overlap(start, start + size);
}

bool od_make_way(__u64 start, __u64 size)
{
	const struct od_mapping *taken = od_maps_overlap(start, start + size);

	if (taken && taken->kind == OD_MAPPING_STACK)
		od_cut_stack(start + size);
	return is_free(start, size);
}

__u64 od_added_address(__u64 size)
{
	__u64 start = od_maps_gap(ADDED_START, size);

	if (is_free(start, size))
		return start;
	for (start = ADDED_START - size; start < ADDED_START && !is_free(start, size);)
		start -= size;
	return start;
}

void od_change_mappings(__u64 start, __u64 end)
{
	od_patch_evict(start, end);
	od_hook(changes_mappings, start, end);
}

void od_patch_code(__u64 start, __u64 size, __u64 offset, const __u64 *sites, __u64 count)
{
	od_patch_instructions(start, size, offset, sites, count);
	od_hook(patched, start, size, offset, sites, count);
}

void od_unmap_program(void)
{
	static bool was_emptied;

	od_patch_reset();
	od_hook(unmapped_program);
	od_forget_advice();
	for_each_mapping(mapping)
		od_sys(munmap, mapping->start, mapping->end - mapping->start);
	od_maps_remove(0, ~0ul);
	od_maps.generates_code = false;
	od_set_entangled(false);
	/* The kernel's stack and vDSO may lie where the program's memory belongs. */
	if (!was_emptied)
		od_sys(munmap, OD_ZONE_END, OD_USER_END - OD_ZONE_END);
	was_emptied = true;
}

long od_map_at(struct od_mapping mapping, int flags, int fd)
{
	long result;

	if (mapping.object)
		od_set_entangled(true);
	od_change_mappings(mapping.start, mapping.end);
	result = od_sys(mmap, mapping.start, mapping.end - mapping.start, mapping.protection,
			flags | MAP_FIXED | MAP_NORESERVE, fd, fd < 0 ? 0 : mapping.offset);
	if (!od_failed(result))
		od_maps_add(mapping);
	return result;
}

__u64 od_place_mapping(const struct od_task *task, __u64 hint, __u64 size)
{
	__u64 recorded = task->step ? od_result_of(task->step) : 0;

	if (recorded && (hint == od_arg_of(task->step, 0) || !hint) && od_make_way(recorded, size))
		return recorded;
	/* It was free then. A call that failed may have unmapped it. */
	if (!od_mutated() && !od_in_zone(recorded, size))
		return recorded;
	return od_make_way(od_page_down(hint), size) ? od_page_down(hint) : od_added_address(size);
}

static __u64 place_low(const struct od_task *task, __u64 hint, __u64 size)
{
	__u64 start = od_place_mapping(task, hint, size);

	return start + size > 2 * LOW_START ? od_maps_gap(LOW_START, size) : start;
}

static long map_shared_memory(struct od_mapping mapping, int flags)
{
	__u64 size = mapping.end - mapping.start;
	long result;
	int fd;

	mapping.object = ++od_world->names | 1ul << 62;
	if (!od_wants_descriptor(size))
		return od_map_at(mapping, flags | MAP_ANONYMOUS, -1);
	fd = od_sys(memfd_create, "shared", 0);
	mapping.offset = 0;
	result = od_sys(ftruncate, fd, size) ? -ENOMEM : od_map_at(mapping, MAP_SHARED, fd);
	if (!od_failed(result))
		od_note_shared(&mapping, fd);
	od_sys(close, fd);
	return result;
}

/* A sanitizer reserves all the addresses that it has no use for. Those of the zone are taken. */
static long reserve_around_zone(__u64 start, __u64 end)
{
	struct od_mapping below = { start, OD_ZONE_START, .kind = OD_MAPPING_ANONYMOUS };
	struct od_mapping above = { OD_ZONE_END, end, .kind = OD_MAPPING_ANONYMOUS };

	if (start >= OD_ZONE_START || end <= OD_ZONE_END ||
	    od_failed(od_map_at(below, OD_PRIVATE_MEMORY, -1)) ||
	    od_failed(od_map_at(above, OD_PRIVATE_MEMORY, -1)))
		return -ENOMEM;
	return start;
}

static long replay_mmap(struct od_task *task)
{
	const __u64 *args = task->call.args;
	__u64 size = od_page_up(args[1]), start = args[0];
	struct od_object *object = od_object_at(task, args[4]);
	struct od_mapping mapping = { .offset = args[5],
				      .protection = args[2] & (OD_READ_WRITE | PROT_EXEC) };
	int flags = args[3];

	if (!size || size > OD_USER_END)
		return args[1] ? -ENOMEM : -EINVAL;
	if (!(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
		start = flags & MAP_32BIT ? place_low(task, start, size)
					  : od_place_mapping(task, start, size);
	else if (flags & MAP_FIXED && flags & MAP_ANONYMOUS && !args[2] && od_in_zone(start, size))
		return reserve_around_zone(start, start + size);
	else if (!od_make_way(start, size) &&
		 (od_in_zone(start, size) || (flags & MAP_FIXED_NOREPLACE && od_mutated())))
		return flags & MAP_FIXED_NOREPLACE ? -EEXIST : -ENOMEM;
	mapping.start = start;
	mapping.end = start + size;
	mapping.kind = (flags & MAP_TYPE) == MAP_PRIVATE ? OD_MAPPING_ANONYMOUS : OD_MAPPING_SHARED;
	if (!task->step && !(flags & MAP_FIXED) &&
	    !od_may_add(task, &mapping, size, !(flags & MAP_NORESERVE) && od_is_data(&mapping)))
		return -ENOMEM;
	if (!(flags & MAP_ANONYMOUS) && !(object && S_ISCHR(object->descriptor.mode)))
		return od_map_file(task, mapping, object);
	if (!(flags & MAP_ANONYMOUS) && object->descriptor.rdev != OD_DEVICE_ZERO && od_mutated())
		od_guess("the mapped device %s, as zeros", od_object_name(object));
	if (mapping.kind == OD_MAPPING_SHARED)
		return map_shared_memory(mapping, flags & HARMLESS_FLAGS);
	return od_map_at(mapping, (flags & HARMLESS_FLAGS) | MAP_ANONYMOUS, -1);
}

static long replay_shmat(struct od_task *task)
{
	const __u64 *args = task->call.args;

	for (__u32 i = segments->count; i--;) {
		__u64 size = segments->of[i].size;
		__u64 start = args[1] ? od_page_down(args[1]) : od_place_mapping(task, 0, size);

		if (segments->of[i].id == (int)args[0] && !od_in_zone(start, size))
			return od_map_at((struct od_mapping){ .start = start,
							      .end = start + size,
							      .object = (i + 1) | OD_SYSV_OBJECT,
							      .protection = args[2] & SHM_RDONLY
										    ? PROT_READ
										    : OD_READ_WRITE,
							      .kind = OD_MAPPING_SHARED },
					 MAP_SHARED, segments->of[i].fd);
	}
	if (task->step && od_mutated())
		od_guess("the System V segment %d, which was made outside the recording",
			 (int)args[0]);
	return -EINVAL;
}

static long replay_shmdt(__u64 start)
{
	const struct od_mapping *mapping = od_maps_find(start);

	return mapping ? od_sys(munmap, start, od_maps_end(mapping) - start) : -EINVAL;
}

static long replay_change(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (od_in_zone(call->args[0], call->args[1]))
		return -ENOMEM;
	od_change_mappings(call->args[0], call->args[0] + call->args[1]);
	od_lift_guards(call);
	if (call->number == __NR_mremap)
		return od_remap(task);
	if (call->number == __NR_munmap)
		return od_syscall(call->number, call->args);
	return call->number == __NR_madvise ? od_advise(task) : od_protect(task);
}

static __u64 replay_brk(const struct od_task *task)
{
	const struct od_mapping heap = { .protection = OD_READ_WRITE };
	__u64 wanted = task->call.args[0];

	/* The recorded call may have met a limit. */
	if (task->step && wanted == od_arg_of(task->step, 0))
		return od_maps_brk((__u64)od_result_of(task->step) == wanted ? wanted : 0);
	if (od_maps_brk_is_blocked(wanted) ||
	    (wanted > od_maps.brk && !od_may_add(task, &heap, wanted - od_maps.brk, true)))
		return od_maps.brk;
	return od_maps_brk(wanted);
}

/* Whether the call is to fail as it did, having done nothing. */
static bool fails_outright(const struct od_task *task)
{
	__u64 number = task->call.number;

	if (!task->step || !od_failed(od_result_of(task->step)))
		return false;
	if (number == __NR_madvise || number == __NR_mprotect || number == __NR_pkey_mprotect)
		return !od_mutated() && od_in_zone(task->call.args[0], task->call.args[1]);
	/* Only another address can make a mapping go otherwise. */
	if (number == __NR_mmap)
		return !(task->call.args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) ||
		       task->call.args[0] == od_arg_of(task->step, 0);
	/* The recorded kernel may have kept apart what is merged here, as it does after mlock. */
	if (number == __NR_mremap && od_result_of(task->step) == -EFAULT &&
	    task->call.args[0] == od_arg_of(task->step, 0) && od_maps_find(task->call.args[0]))
		return true;
	return !od_mutated();
}

void od_replay_memory(struct od_task *task)
{
	struct od_call *call = &task->call;
	__u64 start;

	if (call->number == __NR_brk) {
		call->result = replay_brk(task);
		return;
	}
	if (fails_outright(task))
		call->result = od_result_of(task->step);
	else if (call->number == __NR_mmap)
		call->result = replay_mmap(task);
	else if (call->number == __NR_shmat)
		call->result = replay_shmat(task);
	else if (call->number == __NR_shmdt)
		call->result = replay_shmdt(call->args[0]);
	else
		call->result = replay_change(task);
	od_maps_follow(call);
	od_follow_guards(call);
	if (od_failed(call->result))
		return;
	od_follow_advice(call);
	start = call->number == __NR_mmap ? (__u64)call->result : call->args[0];
	od_refit_stack(start, start + call->args[1]);
}

long od_get_segment(const struct od_task *task, __u32 key, __u64 size)
{
	long id = task->step ? od_result_of(task->step) : (long)(__INT_MAX__ - segments->count);
	__auto_type segment = &segments->of[segments->count];

	for (__u32 i = 0; i < segments->count; i++)
		if (task->step ? segments->of[i].id == id : key && segments->of[i].key == key)
			return segments->of[i].id;
	if (id < 0 || (!task->step && key && !(task->call.args[2] & IPC_CREAT)))
		return od_min(id, -ENOENT);
	if (key && !(task->call.args[2] & IPC_CREAT) && od_mutated())
		od_guess("the System V segment %ld, which was made outside the recording", id);
	if (segments->count++ == od_count(segments->of))
		od_end(OD_END_FAILED, "the program makes too many System V segments");
	*segment = (__typeof__(*segment)){ key, id, od_sys(memfd_create, "segment", 0),
					   od_page_up(size) };
	od_sys(ftruncate, segment->fd, segment->size);
	return id;
}
