// SPDX-License-Identifier: MIT
/*
 * A node holds what the nearest swap at or above it brought, unless the run has displaced that:
 * by truncating it, by writing over all of it, or by putting another file in its place.
 */
#include "kernel/user/replay/world/fs/swaps.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/objects/objects.h"

/* For a node's @swap. */
#define DISPLACED (~0u)

/* The swapped file that was last written from its start, and how far. */
struct overwriting {
	const struct od_node *node;
	__u64 end;
};
OD_SHARED(struct overwriting, overwriting);

/* 1 + the index of the swap whose contents @node holds, or 0. */
static __u32 swap_of(const struct od_node *node)
{
	while (node && !node->swap)
		node = node->parent;
	return node && node->swap != DISPLACED ? node->swap : 0;
}

static void mark(const struct od_node *node, enum od_swap_use use)
{
	__u32 swap = swap_of(node);

	if (swap)
		((char *)od_control)[od_control->touched + swap - 1] |= use;
}

static void displace(struct od_node *node)
{
	if (swap_of(node))
		node->swap = DISPLACED;
}

void od_swap_reached(struct od_node *node)
{
	if (!od_control->swap_count || !node)
		return;
	mark(node, OD_SWAP_REACHED);
	/* Whatever appears there later is the run's own. */
	if (node->missing)
		displace(node);
}

void od_swap_used(const struct od_node *node)
{
	if (od_control->swap_count)
		mark(node, OD_SWAP_USED);
}

void od_swap_moved(const struct od_node *old, struct od_node *new)
{
	if (!od_control->swap_count)
		return;
	new->swap = swap_of(old) ?: DISPLACED;
}

static struct od_node *file_of(const struct od_object *object)
{
	return object && object->kind == OD_OBJECT_FILE ? object->node : NULL;
}

static void note_open(struct od_task *task)
{
	const struct od_object *object = od_object_at(task, task->call.result);
	int flags = od_open_flags(&task->call);

	if (flags & O_TRUNC)
		displace(file_of(object));
	else if (object && (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH))
		mark(object->node, OD_SWAP_OPENED);
}

/* @size bytes went to @offset, or else to just before the object's own. */
static void note_write(const struct od_object *object, __u64 offset, __u64 size)
{
	struct od_node *node = file_of(object);
	struct stat status;

	if (!swap_of(node) || object->descriptor.open_flags & O_APPEND)
		return;
	if (offset == OD_NO_OFFSET)
		offset = object->offset - size;
	if (!offset && overwriting->node != node)
		*overwriting = (struct overwriting){ node, 0 };
	if (overwriting->node != node || offset > overwriting->end)
		return;
	overwriting->end = od_max(overwriting->end, offset + size);
	if (!od_sys(fstat, object->real, &status) && (__u64)status.st_size <= overwriting->end)
		displace(node);
}

static void note_transfer(struct od_task *task)
{
	struct od_transfer args = od_transfer_of(task->call.number);
	const __u64 *to = args.to_offset < 0 ? NULL : od_input(&task->call, args.to_offset);

	mark(file_of(task->objects[args.from > args.to]), OD_SWAP_USED);
	note_write(task->objects[args.from < args.to], to ? *to : OD_NO_OFFSET, task->call.result);
}

void od_swap_note_call(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (!od_control->swap_count || od_failed(call->result))
		return;
	if (call->row->family == OD_OPEN)
		note_open(task);
	else if (call->row->family == OD_READ)
		mark(file_of(task->objects[0]), OD_SWAP_USED);
	else if (call->row->family == OD_WRITE)
		note_write(task->objects[0], od_io_offset(call), call->result);
	else if (call->row->family == OD_TRANSFER)
		note_transfer(task);
	else if (call->number == __NR_mmap && !(call->args[3] & MAP_ANONYMOUS))
		mark(file_of(od_object_at(task, call->args[4])), OD_SWAP_USED);
	else if (call->number == __NR_ftruncate && !call->args[1])
		displace(file_of(task->objects[0]));
	else if (call->number == __NR_truncate && !call->args[1])
		displace(od_resolve_arg(task, 0, OD_FOLLOW));
}

/* A program that ran unrecorded has no exec in the log, which just ends for its process. */
void od_swap_note_parked(struct od_task *task)
{
	const struct od_call *call = &task->call;

	if (od_control->swap_count && call->row && call->row->family == OD_EXEC)
		mark(od_resolve_arg(task, call->number == __NR_execveat, OD_FOLLOW),
		     OD_SWAP_UNRECORDED);
}
