// SPDX-License-Identifier: MIT
/*
 * A store is a file in memory that holds what processes share, since a fork does not copy that:
 * the arena, the program's shared memory, and each file that it both writes and maps. All are
 * declared to the checkpoints.
 *
 * The program's other effects on files are left out. An exact replay reads from the log, so it
 * never sees them, and no object is left with a real descriptor that would have to go back.
 */
#include "kernel/core/hash.h"
#include "kernel/user/debug/debug.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/checkpoint/files.h"
#include "kernel/user/replay/syscalls/descriptors.h"
#include "kernel/user/replay/syscalls/open.h"
#include "kernel/user/replay/world/fs/files.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/memory/space.h"
#include "kernel/user/replay/world/objects/objects.h"

#define MAX_STORES 4096
#define SLOTS (1 << 16)
/* Each piece of shared memory has this much of the pool. */
#define PIECE_BITS 38

enum {
	ARENA,
	POOL,
	FIRST_FILE
};

struct stores {
	__u32 count;
	struct {
		__u64 identity;
		int fd;
	} of[MAX_STORES];
};

struct states {
	struct state {
		const struct od_node *node;
		bool opened, mapped, unlinked;
	} of[MAX_STORES];
};
OD_SHARED(struct states, states);

static struct stores *stores;

/* A memfd has no device, and an inode that is not known ahead. */
static __u64 identity_of(const struct od_descriptor *descriptor, __u32 object)
{
	return descriptor && descriptor->device
		       ? od_mix(descriptor->device, descriptor->inode) | 1ul << 63
		       : object;
}

/* Returns 0 if there is none. */
static __u32 find_store(__u64 identity)
{
	for (__u32 i = FIRST_FILE; i < stores->count; i++)
		if (stores->of[i].identity == identity)
			return i;
	return 0;
}

static __u32 add_store(__u64 identity)
{
	int fd = od_sys(memfd_create, "store", 0);

	if (fd < 0 || stores->count == MAX_STORES)
		od_end(OD_END_FAILED, "the program maps too many files that it writes");
	stores->of[stores->count].identity = identity;
	stores->of[stores->count].fd = fd;
	od_declare_file(fd);
	return stores->count++;
}

/*
 * Whether the step maps a file so as to see it change. A private mapping does if it reaches past
 * the file's end. It must not be writable: restoring a store would take checkpoints' pages away.
 */
static bool maps_changing_file(const struct od_step *step)
{
	const __u32 *file = od_bytes_of(step, OD_ITEM_MAPPED, 0);

	if (!od_is_event(step, OD_EVENT_SYSCALL, __NR_mmap) || od_failed(od_result_of(step)) ||
	    od_arg_of(step, 3) & MAP_ANONYMOUS)
		return false;
	if ((od_arg_of(step, 3) & MAP_TYPE) != MAP_PRIVATE)
		return true;
	return file && *file < od_plan->files.count && od_arg_of(step, 2) == PROT_READ &&
	       od_arg_of(step, 5) + od_arg_of(step, 1) >
		       od_page_up(od_section_of(struct od_file, files)[*file].size);
}

static bool is_written_file(__u32 number)
{
	const struct od_plan_object *object =
		&od_section_of(struct od_plan_object, objects)[number];

	return object->kind == OD_OBJECT_FILE &&
	       (object->flags & OD_OBJECT_WRITTEN ||
		(object->created && od_step_at(object->created)->family == OD_CREATE));
}

static __u32 *slot_of(__u32 *slots, __u32 task, __u64 fd)
{
	return &slots[od_mix(od_recorded_task(task)->pid, (__u32)fd) % SLOTS];
}

static void add_mapped(__u32 *slots, const struct od_step *step)
{
	__u32 number = 0;
	const struct od_step *opening;
	__u64 identity;

	for (__u32 task = step->task; task && !number; task = od_recorded_task(task)->parent)
		number = *slot_of(slots, task, od_arg_of(step, 4));
	if (!number || !is_written_file(number))
		return;
	opening = od_step_at(od_section_of(struct od_plan_object, objects)[number].created);
	identity = identity_of(opening && opening->family == OD_OPEN
				       ? od_bytes_of(opening, OD_ITEM_DESCRIPTOR, 0)
				       : NULL,
			       number);
	if (!find_store(identity))
		add_store(identity);
}

/* What is written to a file before it is mapped counts too, so the files must be known ahead. */
static void find_mapped_files(void)
{
	__u32 *slots = od_alloc(SLOTS * sizeof(*slots));

	od_for_each_step(step) {
		if (maps_changing_file(step))
			add_mapped(slots, step);
		else if (step->family == OD_DUPLICATE && od_result_of(step) >= 0)
			*slot_of(slots, step->task, od_result_of(step)) = step->object;
		for (__u32 i = 0; step->family != OD_POLL && i < step->link_count; i++)
			*slot_of(slots, step->task, od_step_links(step)[i].value) =
				od_step_links(step)[i].object;
	}
	od_free(slots, SLOTS * sizeof(*slots));
}

void od_stores_setup(void)
{
	stores = od_session_memory(sizeof(*stores));
	stores->of[stores->count++].fd = od_arena_fd;
	od_declare_file(od_arena_fd);
	add_store(0);
	od_sys(ftruncate, stores->of[POOL].fd, __LONG_MAX__ & ~(OD_PAGE - 1));
	find_mapped_files();
}

static __u32 store_of(const struct od_object *object)
{
	return object && object->kind == OD_OBJECT_FILE && stores->count > FIRST_FILE
		       ? find_store(identity_of(&object->descriptor, object->number))
		       : 0;
}

/* Makes the store hold stored file @file, or nothing. */
static void fill(__u32 store, __u32 file)
{
	od_sys(ftruncate, stores->of[store].fd, 0);
	if (file)
		od_write_blob(stores->of[store].fd, file, ~0ul);
}

static void close_real(struct od_object *object)
{
	if (object && object->real)
		od_sys(close, object->real);
	if (object)
		object->real = 0;
}

void od_open_in_store(struct od_task *task)
{
	int flags = od_open_flags(&task->call);
	struct od_object *object;
	struct state *state;
	__u32 store;

	od_replay_open(task);
	object = od_object_at(task, task->call.result);
	close_real(object);
	store = store_of(object);
	if (!store)
		return;
	state = &states->of[store];
	/* A new file may get the inode of one that was removed. */
	if (!state->opened || (state->unlinked && flags & O_CREAT)) {
		fill(store, object->descriptor.file);
		*state = (struct state){ object->node, .opened = true };
	}
	if (flags & O_TRUNC)
		fill(store, 0);
}

void od_create_in_store(struct od_task *task)
{
	od_replay_create(task);
	close_real(od_object_at(task, task->call.result));
}

long od_write_store(struct od_task *task, struct od_object *object, const char *bytes, __u64 size,
		    __u64 offset)
{
	__u32 store = store_of(object);
	long result;

	if (!store)
		return size;
	object->real = stores->of[store].fd;
	result = od_write_file(task, object, bytes, size, offset);
	object->real = 0;
	return result;
}

static void modify_path(struct od_task *task)
{
	const struct od_call *call = &task->call;
	const struct od_node *node = od_resolve_arg(task, call->number == __NR_unlinkat, 0);

	for (__u32 i = FIRST_FILE; node && i < stores->count; i++)
		if (states->of[i].node == node && call->number == __NR_truncate)
			od_sys(ftruncate, stores->of[i].fd, call->args[1]);
		else if (states->of[i].node == node)
			states->of[i].unlinked = true;
}

void od_modify_store(struct od_task *task)
{
	struct od_call *call = &task->call;
	__u32 store = store_of(task->objects[0]);

	od_answer_from(task, task->step);
	if (call->result || stores->count == FIRST_FILE)
		return;
	if (store && (call->number == __NR_ftruncate || call->number == __NR_fallocate))
		od_syscall6(call->number, stores->of[store].fd, call->args[1], call->args[2],
			    call->args[3], 0, 0);
	else if (call->number == __NR_unlink || call->number == __NR_unlinkat ||
		 call->number == __NR_truncate)
		modify_path(task);
}

static void lend_store(struct od_task *task, struct od_object *object)
{
	const __u32 *file = od_bytes_of(task->step, OD_ITEM_MAPPED, 0);
	__u32 store =
		store_of(object) ?: add_store(identity_of(&object->descriptor, object->number));

	if (file && !states->of[store].mapped)
		fill(store, *file);
	states->of[store].opened = states->of[store].mapped = true;
	object->real = stores->of[store].fd;
}

/* It is new, and so empty, unless it is a segment that is in the pool already. */
static void move_to_pool(__u64 start, __u64 size)
{
	const struct od_mapping *mapping = od_maps_find(start);
	__u64 piece = (mapping->object & 0xffffff) << 1 | !!(mapping->object & OD_SYSV_OBJECT);

	if (od_failed(od_sys(mmap, start, size ?: mapping->end - start, mapping->protection,
			     MAP_SHARED | MAP_FIXED, stores->of[POOL].fd, piece << PIECE_BITS)))
		od_end(OD_END_FAILED, "there is no room for the program's shared memory");
}

void od_map_store(struct od_task *task)
{
	const struct od_call *call = &task->call;
	bool maps = call->number == __NR_mmap, shares = (call->args[3] & MAP_TYPE) != MAP_PRIVATE;
	struct od_object *object =
		maps && !(call->args[3] & MAP_ANONYMOUS) ? od_object_at(task, call->args[4]) : NULL;
	bool lends = object && maps_changing_file(task->step) && object->kind == OD_OBJECT_FILE &&
		     (store_of(object) || is_written_file(object->number));

	if (lends)
		lend_store(task, object);
	od_replay_memory(task);
	if (lends)
		object->real = 0;
	close_real(object);
	if (od_failed(call->result))
		return;
	if (maps)
		od_profile_mapping(task);
	if (call->number == __NR_shmat)
		move_to_pool(call->result, 0);
	else if (maps && shares && (!object || S_ISCHR(object->descriptor.mode)))
		move_to_pool(call->result, call->args[1]);
}
