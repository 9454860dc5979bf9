// SPDX-License-Identifier: MIT
/*
 * Memory calls always run. A matched mapping gets its recorded address if that is free. Any other
 * goes to an area of its own, so that it takes no later mapping's place.
 */
#include "kernel/core/hash.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/frozen.h"
#include "kernel/user/replay/objects.h"
#include "kernel/user/replay/overlap.h"

#include <linux/shm.h>

/* Below where the kernel puts mappings, and where every sanitizer allows a program some. */
#define ADDED_START 0x7e8100000000ul
#define MAX_STACK (1ul << 30)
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

static struct od_mapping stack;

static bool in_zone(__u64 start, __u64 size)
{
	return start < OD_ZONE_END && start + size > OD_ZONE_START;
}

static bool is_free(__u64 start, __u64 size)
{
	return start && start + size <= OD_USER_END && !in_zone(start, size) &&
	       !od_maps_overlap(start, start + size);
}

__u64 od_added_address(__u64 size)
{
	__u64 start = ADDED_START;

	for (const struct od_mapping *taken; (taken = od_maps_overlap(start, start + size));)
		start = taken->end;
	if (is_free(start, size))
		return start;
	for (start = ADDED_START - size; start < ADDED_START && !is_free(start, size);)
		start -= size;
	return start;
}

void od_unmap_program(void)
{
	static bool was_emptied;

	od_patch_reset();
	od_forget_advice();
	for_each_mapping(mapping)
		od_sys(munmap, mapping->start, mapping->end - mapping->start);
	od_maps.count = 0;
	od_maps.generates_code = false;
	od_set_entangled(false);
	/* The kernel's stack and vDSO may lie where the program's memory belongs. */
	if (!was_emptied)
		od_sys(munmap, OD_ZONE_END, OD_USER_END - OD_ZONE_END);
	was_emptied = true;
}

static long map_at(struct od_mapping mapping, int flags, int fd)
{
	long result;

	if (mapping.object)
		od_set_entangled(true);
	od_patch_evict(mapping.start, mapping.end);
	result = od_sys(mmap, mapping.start, mapping.end - mapping.start, mapping.protection,
			flags | MAP_FIXED | MAP_NORESERVE, fd, fd < 0 ? 0 : mapping.offset);
	if (!od_failed(result))
		od_maps_add(mapping);
	return result;
}

void od_grow_stack(__u64 limit)
{
	struct od_mapping more = stack;
	const struct od_mapping *below;

	more.start = stack.end - od_page_down(od_min(limit, MAX_STACK));
	more.end = stack.start;
	while (more.start < more.end && (below = od_maps_overlap(more.start, more.end)))
		more.start = below->end + OD_PAGE;
	if (more.start < more.end && !od_failed(map_at(more, OD_PRIVATE_MEMORY, -1)))
		stack.start = more.start;
}

void od_map_stack(__u64 top, __u64 limit, int protection)
{
	stack = (struct od_mapping){ top, top, .protection = protection, .kind = OD_MAPPING_STACK };
	if (top > OD_USER_END || in_zone(top - MAX_STACK, MAX_STACK))
		od_end(OD_END_FAILED, "the recorded stack at 0x%lx has no place here", (long)top);
	od_grow_stack(limit);
}

/* Where a mapping of @size goes that the program would like at @hint, or anywhere. */
static __u64 place(const struct od_task *task, __u64 hint, __u64 size)
{
	__u64 recorded = task->step ? od_result_of(task->step) : 0;

	if (is_free(recorded, size) && (!od_mutated() || hint == od_arg_of(task->step, 0) || !hint))
		return recorded;
	return is_free(od_page_down(hint), size) ? od_page_down(hint) : od_added_address(size);
}

/* The recorded mapping's stored file, if this one shows the same. */
static __u32 recorded_file(const struct od_task *task, const struct od_object *object)
{
	const __u32 *file = od_bytes_of(task->step, OD_ITEM_MAPPED, 0);

	if (!file || !od_mutated())
		return file ? *file : 0;
	if (!object || od_is_tainted(object->node) || (object->deviant && object->real))
		return 0;
	if (object->descriptor.file)
		return object->descriptor.file == *file ? *file : 0;
	return task->call.args[4] == od_arg_of(task->step, 4) ? *file : 0;
}

/* A shared file that was too large for the sandbox gets its stored contents when first mapped. */
static void fill_from_store(int fd, __u32 file)
{
	__u64 size = ~0ul;
	const char *bytes = od_blob_bytes(file, 0, &size);

	for (long at = 0, done = 1; size > OD_LARGE_FILE && done > 0 && at < (long)size; at += done)
		done = od_sys(pwrite64, fd, bytes + at, size - at, at);
}

static int private_copy(__u32 file)
{
	int fd = od_sys(memfd_create, "copy", 0);
	__u64 size = ~0ul;
	const char *bytes = od_blob_bytes(file, 0, &size);

	od_sys(write, fd, bytes, size);
	return fd;
}

static long map_shared_file(struct od_task *task, struct od_mapping mapping,
			    struct od_object *object, __u32 file)
{
	struct od_stored stored;
	struct stat status;
	int fd;

	if (!object->real && !object->node && file)
		object->real = od_max(private_copy(file), 0);
	else if (object->real && file)
		fill_from_store(object->real, file);
	fd = od_real_fd(object);
	if (fd < 0)
		return -ENODEV;
	od_sys(fstat, fd, &status);
	mapping.object = od_mix(status.st_dev, status.st_ino) | 1ul << 63;
	if (od_saving() && file) {
		od_store_mapped(fd, false, &stored);
		od_draft_mapped(&task->draft, 0, &stored, false);
	}
	/* Its stores are not seen, so they cannot be vouched for. */
	if (mapping.kind == OD_MAPPING_SHARED)
		od_taint(object->node);
	return map_at(mapping, MAP_SHARED, fd);
}

static long map_private_file(struct od_task *task, struct od_mapping mapping,
			     struct od_object *object, __u32 file)
{
	const struct od_item *sites = file ? od_item_of(task->step, OD_ITEM_SITES, 0) : NULL;
	bool code = mapping.kind == OD_MAPPING_FILE && mapping.protection & PROT_EXEC;
	bool asks = od_saving() || (code && !file);
	__u32 blob = file ?: od_has_blob(object) ? object->descriptor.file : 0;
	int fd = blob ? od_blob_open(blob) : od_real_fd(object);
	long result = fd < 0 ? -ENODEV : map_at(mapping, MAP_PRIVATE, fd);
	struct od_stored stored;

	/* A page that it has not written shows what others write to the file. */
	if (!blob)
		od_set_entangled(true);
	if (!od_failed(result) && asks) {
		od_store_mapped(fd, code, &stored);
		od_draft_mapped(&task->draft, 0, &stored, code);
	}
	if (!od_failed(result) && code && (asks || sites))
		od_patch_instructions(mapping.start, mapping.end - mapping.start, mapping.offset,
				      asks ? od_stored_sites(&stored) : od_item_data(sites),
				      asks ? stored.site_count : sites->size / sizeof(__u64));
	if (blob)
		od_sys(close, fd);
	return result;
}

static long map_file(struct od_task *task, struct od_mapping mapping, struct od_object *object)
{
	__u32 file = recorded_file(task, object);
	bool writable = object && (object->descriptor.open_flags & O_ACCMODE) == O_RDWR;

	if (!object && !file)
		return -EBADF;
	if (mapping.kind != OD_MAPPING_SHARED)
		mapping.kind = OD_MAPPING_FILE;
	else if (!writable)
		mapping.kind = OD_MAPPING_VIEW;
	if (mapping.kind == OD_MAPPING_SHARED ||
	    (mapping.kind == OD_MAPPING_VIEW && object && object->real))
		return map_shared_file(task, mapping, object, writable ? file : 0);
	return map_private_file(task, mapping, object, file);
}

/* A sanitizer reserves all the addresses that it has no use for. Those of the zone are taken. */
static long reserve_around_zone(__u64 start, __u64 end)
{
	struct od_mapping below = { start, OD_ZONE_START, .kind = OD_MAPPING_ANONYMOUS };
	struct od_mapping above = { OD_ZONE_END, end, .kind = OD_MAPPING_ANONYMOUS };

	if (start >= OD_ZONE_START || end <= OD_ZONE_END ||
	    od_failed(map_at(below, OD_PRIVATE_MEMORY, -1)) ||
	    od_failed(map_at(above, OD_PRIVATE_MEMORY, -1)))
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
		start = place(task, start, size);
	else if (flags & MAP_FIXED && flags & MAP_ANONYMOUS && !args[2] && in_zone(start, size))
		return reserve_around_zone(start, start + size);
	else if (flags & MAP_FIXED ? in_zone(start, size) : !is_free(start, size))
		return flags & MAP_FIXED ? -ENOMEM : -EEXIST;
	mapping.start = start;
	mapping.end = start + size;
	mapping.kind = (flags & MAP_TYPE) == MAP_PRIVATE ? OD_MAPPING_ANONYMOUS : OD_MAPPING_SHARED;
	if (!(flags & MAP_ANONYMOUS) && !(object && S_ISCHR(object->descriptor.mode)))
		return map_file(task, mapping, object);
	if (mapping.kind == OD_MAPPING_SHARED)
		mapping.object = ++od_world->names | 1ul << 62;
	return map_at(mapping, (flags & HARMLESS_FLAGS) | MAP_ANONYMOUS, -1);
}

static long replay_mremap(struct od_task *task)
{
	const __u64 *args = task->call.args;
	__u64 old = args[0], old_size = od_page_up(args[1]), size = od_page_up(args[2]);
	bool moved = task->step && (__u64)od_result_of(task->step) != od_arg_of(task->step, 0);
	bool fits = size <= old_size || is_free(old + old_size, size - old_size);
	__u64 target = args[4];

	if (!(args[3] & MREMAP_FIXED)) {
		if (!(args[3] & MREMAP_MAYMOVE) ||
		    (fits && !moved && !(args[3] & MREMAP_DONTUNMAP) &&
		     (task->step || size <= old_size))) {
			od_patch_evict(old, old + size);
			return od_sys(mremap, old, args[1], args[2], 0);
		}
		target = place(task, 0, size);
	}
	if (in_zone(target, size))
		return -ENOMEM;
	od_patch_evict(target, target + size);
	return od_sys(mremap, old, args[1], args[2], args[3] | MREMAP_FIXED, target);
}

static long replay_shmat(struct od_task *task)
{
	const __u64 *args = task->call.args;

	for (__u32 i = segments->count; i--;) {
		__u64 size = segments->of[i].size;
		__u64 start = args[1] ? od_page_down(args[1]) : place(task, 0, size);

		if (segments->of[i].id == (int)args[0] && !in_zone(start, size))
			return map_at((struct od_mapping){ start, start + size, (i + 1) | 1ul << 61,
							   0,
							   args[2] & SHM_RDONLY ? PROT_READ
										: OD_READ_WRITE,
							   OD_MAPPING_SHARED },
				      MAP_SHARED, segments->of[i].fd);
	}
	return -EINVAL;
}

static long replay_shmdt(__u64 start)
{
	const struct od_mapping *mapping = od_maps_find(start);

	return mapping ? od_sys(munmap, start, mapping->end - start) : -EINVAL;
}

static long replay_change(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (in_zone(call->args[0], call->args[1]))
		return -ENOMEM;
	od_patch_evict(call->args[0], call->args[0] + call->args[1]);
	if (call->number == __NR_mremap)
		return replay_mremap(task);
	if (call->number != __NR_madvise)
		return od_syscall(call->number == __NR_pkey_mprotect ? __NR_mprotect : call->number,
				  call->args);
	/* Only the advice that changes what the program sees. */
	switch (call->args[2]) {
	case MADV_FREE:
		return od_sys(madvise, call->args[0], call->args[1], MADV_DONTNEED);
	case MADV_NORMAL ... MADV_WILLNEED:
	case MADV_MERGEABLE ... MADV_DODUMP:
	case MADV_COLD ... MADV_POPULATE_WRITE:
	case MADV_COLLAPSE:
		return 0;
	}
	return od_syscall(call->number, call->args);
}

void od_replay_memory(struct od_task *task)
{
	struct od_call *call = &task->call;
	long recorded = task->step ? od_result_of(task->step) : 0;

	if (call->number == __NR_brk) {
		call->result = od_maps_brk(od_mutated() ? call->args[0] : (__u64)recorded);
		return;
	}
	if (od_failed(recorded) &&
	    (!od_mutated() || call->number == __NR_mmap || call->number == __NR_madvise))
		call->result = recorded;
	else if (call->number == __NR_mmap)
		call->result = replay_mmap(task);
	else if (call->number == __NR_shmat)
		call->result = replay_shmat(task);
	else if (call->number == __NR_shmdt)
		call->result = replay_shmdt(call->args[0]);
	else
		call->result = replay_change(task);
	if (od_failed(call->result))
		return;
	od_maps_follow(call);
	od_follow_advice(call);
}

static long get_segment(const struct od_task *task, __u32 key, __u64 size)
{
	long id = task->step ? od_result_of(task->step) : (long)(__INT_MAX__ - segments->count);
	__auto_type segment = &segments->of[segments->count];

	for (__u32 i = 0; i < segments->count; i++)
		if (task->step ? segments->of[i].id == id : key && segments->of[i].key == key)
			return segments->of[i].id;
	if (id < 0 || (!task->step && key && !(task->call.args[2] & IPC_CREAT)))
		return od_min(id, -ENOENT);
	if (segments->count++ == od_count(segments->of))
		od_end(OD_END_FAILED, "the program makes too many System V segments");
	*segment = (__typeof__(*segment)){ key, id, od_sys(memfd_create, "segment", 0),
					   od_page_up(size) };
	od_sys(ftruncate, segment->fd, segment->size);
	return id;
}

void od_replay_sysv(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (task->step && od_result_of(task->step) < 0)
		od_answer_from(task, task->step);
	else if (call->number == __NR_shmget)
		call->result = get_segment(task, call->args[0], call->args[1]);
	else
		od_replay_semaphores(task);
}
