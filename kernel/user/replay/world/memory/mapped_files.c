// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/memory/mapped_files.h"
#include "kernel/core/hash.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/world/fs/hollow.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/memory/shared.h"
#include "kernel/user/replay/world/memory/space.h"
#include "kernel/user/replay/world/objects/objects.h"

/* What is known of files in the sandbox, by hashes. A newer fact may push one out. */
struct facts {
	__u64 of[4096];
};
OD_SHARED(struct facts, facts);

/* The recorded mapping's stored file, if this one shows the same. */
static __u32 recorded_file(const struct od_task *task, const struct od_object *object)
{
	const __u32 *file = od_bytes_of(task->step, OD_ITEM_MAPPED, 0);

	if (!file || !od_mutated() || od_restores(task->step))
		return file ? *file : 0;
	if (!object || od_is_tainted(object->node) || (object->diverged && object->real))
		return 0;
	if (object->descriptor.file)
		return object->descriptor.file == *file ? *file : 0;
	return task->call.args[4] == od_arg_of(task->step, 4) ? *file : 0;
}

static __u64 stored_size(__u32 file)
{
	__u64 size = ~0ul;

	od_blob_bytes(file, 0, &size);
	return size;
}

static __u64 identity_of(const struct stat *status)
{
	return od_mix(status->st_dev, status->st_ino) | 1ul << 63;
}

static __u64 *place_of(__u64 fact)
{
	return &facts->of[fact % od_count(facts->of)];
}

/*
 * It may not be, if it was too large to record, or an unrecorded process has written to it. Once it
 * has been mapped for writing, it is the better copy: stores leave a file's times alone, so the
 * recorder may have taken an earlier version for the current one.
 */
static bool is_up_to_date(int fd, __u32 file)
{
	struct stat status;
	__u64 identity, likeness;

	od_sys(fstat, fd, &status);
	identity = identity_of(&status);
	if (*place_of(identity) == identity)
		return true;
	likeness =
		od_mix(identity, od_mix(file, status.st_ctime * OD_SECOND + status.st_ctime_nsec));
	if (*place_of(likeness) != likeness && od_holds_blob(fd, file))
		*place_of(likeness) = likeness;
	return *place_of(likeness) == likeness;
}

/*
 * A file gets its stored contents once it is mapped shared, if it was too large for the sandbox, or
 * if a snapshot has it as it was while the program rested.
 */
static void fill_from_store(const struct od_object *object, __u32 file, bool writable)
{
	struct stat status;
	int fd;

	if ((stored_size(file) <= OD_LARGE_FILE && !od_restores(od_world->running->step)) ||
	    is_up_to_date(object->real, file))
		return;
	fd = od_sys(open, od_real_path(object), O_WRONLY);
	od_sys(fstat, object->real, &status);
	/* A reader's version may hold an append that the order has yet to reach. */
	if (fd >= 0 || writable)
		od_write_blob(fd >= 0 ? fd : object->real, file,
			      writable ? ~0ul : (__u64)status.st_size);
	od_sys(close, fd);
}

static int private_copy(__u32 file)
{
	int fd = od_memfd("copy", 0);

	od_write_blob(fd, file, ~0ul);
	return fd;
}

static long map_shared_file(struct od_task *task, struct od_mapping mapping,
			    struct od_object *object, __u32 file)
{
	bool writable = mapping.kind == OD_MAPPING_SHARED;
	struct od_stored stored;
	struct stat status;
	long result;
	int fd;

	if (!object->real && !object->node && file) {
		object->real = private_copy(file);
		if (od_mutated())
			od_doubt("stores to memory that is shared outside the recording are not "
				 "compared");
	} else if (object->real && file) {
		fill_from_store(object, file, writable);
	}
	od_prepare_mapping(object, object->real && file, writable);
	fd = od_real_fd(object);
	if (fd < 0)
		return -ENODEV;
	od_sys(fstat, fd, &status);
	mapping.object = identity_of(&status);
	if (od_saving() && (file || !writable || !od_stored_any(&status, &stored))) {
		od_store_mapped(fd, false, &stored);
		od_draft_mapped(&task->draft, 0, &stored, false);
	}
	/* Its stores are not seen, so they cannot be vouched for. */
	if (writable)
		od_taint(object->node);
	result = od_map_at(mapping, MAP_SHARED, fd);
	if (!od_failed(result) && writable) {
		*place_of(mapping.object) = mapping.object;
		od_note_shared(&mapping, fd);
	}
	return result;
}

/* The stored file to map, or 0 for the sandbox's. */
static __u32 choose_blob(const struct od_object *object, __u32 file)
{
	if (!file)
		return od_has_blob(object) ? object->descriptor.file : 0;
	return object && object->real && is_up_to_date(object->real, file) ? 0 : file;
}

/* A private mapping, or a view of a file that nothing writes. */
static long map_unshared_file(struct od_task *task, struct od_mapping mapping,
			      struct od_object *object, __u32 file)
{
	const struct od_item *sites = file ? od_item_of(task->step, OD_ITEM_SITES, 0) : NULL;
	bool code = mapping.kind == OD_MAPPING_FILE && mapping.protection & PROT_EXEC;
	bool asks = od_saving() || (code && !file);
	__u32 blob = choose_blob(object, file);
	int fd = blob ? od_blob_open(blob) : od_real_fd(object);
	int type = mapping.kind == OD_MAPPING_VIEW ? MAP_SHARED : MAP_PRIVATE;
	struct od_stored stored;
	long result;

	if (!blob)
		od_prepare_mapping(object, file, false);
	result = fd < 0 ? -ENODEV : od_map_at(mapping, type, fd);
	/* A page that it has not written shows what others write to the file. */
	if (!blob)
		od_set_entangled(true);
	if (!od_failed(result) && asks) {
		od_store_mapped(fd, code, &stored);
		od_draft_mapped(&task->draft, 0, &stored, code);
	}
	if (!od_failed(result) && code && (asks || sites))
		od_patch_code(mapping.start, mapping.end - mapping.start, mapping.offset,
			      asks ? od_stored_sites(&stored) : od_item_data(sites),
			      asks ? stored.site_count : sites->size / sizeof(__u64));
	if (blob)
		od_sys(close, fd);
	return result;
}

long od_map_file(struct od_task *task, struct od_mapping mapping, struct od_object *object)
{
	__u32 file = recorded_file(task, object);
	int access = object ? object->descriptor.open_flags & O_ACCMODE : O_RDONLY;

	if (!object && !file)
		return -EBADF;
	if (access == O_WRONLY)
		return -EACCES;
	if (object && object->inode)
		object->inode->mapped = true;
	if (mapping.kind != OD_MAPPING_SHARED)
		mapping.kind = OD_MAPPING_FILE;
	else if (access != O_RDWR)
		mapping.kind = OD_MAPPING_VIEW;
	/* That saves filling in the sandbox's copy of a large file. Code needs its sites found. */
	if (!file && object && access == O_RDONLY && !(mapping.protection & PROT_EXEC) &&
	    !od_is_tainted(object->node) && (file = od_original_version(object->inode)))
		return map_unshared_file(task, mapping, object, file);
	if (mapping.kind == OD_MAPPING_SHARED ||
	    (mapping.kind == OD_MAPPING_VIEW && object && object->real))
		return map_shared_file(task, mapping, object, file);
	return map_unshared_file(task, mapping, object, file);
}

bool od_is_mapped_shared(int fd)
{
	struct stat status = { 0 };

	od_sys(fstat, fd, &status);
	for_each_mapping(mapping)
		if (mapping->kind == OD_MAPPING_SHARED && mapping->object == identity_of(&status))
			return true;
	return false;
}
