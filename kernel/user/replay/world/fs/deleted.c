// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/deleted.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/intern.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/subjects.h"
#include "kernel/user/replay/world/objects/objects.h"

struct missed {
	struct od_node **directories; /* by the number of a task that never started */
	const struct od_place **last_places; /* by the number of one that has been freed */
	struct od_node **files; /* by the number of an object that was never opened */
	struct od_node *opened[1024]; /* likewise, by a hash of the task and the descriptor */
};
OD_SHARED(struct missed, missed);

void od_leave_place(const struct od_task *task)
{
	struct od_place place = { .root = task->place->root, .cwd = task->place->cwd };

	/* Only a task whose clone was deleted asks where its parent was. */
	if (!task->number || !od_control->counts.deleted)
		return;
	if (!missed->last_places)
		missed->last_places = od_alloc(od_plan->tasks.count * sizeof(*missed->last_places));
	missed->last_places[task->number] = od_intern(&place, sizeof(place));
}

static const struct od_place *known_place(__u32 number)
{
	if (od_world->by_number[number])
		return od_world->by_number[number]->place;
	return missed->last_places ? missed->last_places[number] : NULL;
}

/* Where recorded task @number is, or would be if it had started. */
static struct od_place place_of(__u32 number)
{
	struct od_node *cwd = NULL;
	struct od_place place;

	for (; number && !known_place(number); number = od_recorded_task(number)->parent)
		cwd = cwd ?: missed->directories[number];
	if (number)
		place = *known_place(number);
	else
		place = (struct od_place){ .root = od_root(),
					   .cwd = od_resolve(od_root(), od_root(), od_facts->cwd,
							     OD_FOLLOW) };
	place.cwd = cwd ?: place.cwd;
	return place;
}

static struct od_node *file_of(__u32 number)
{
	const struct od_object *object = od_live_object(number);

	return object && object->node ? od_node_of(object) : missed->files[number];
}

/* Steps do not say which object a directory's descriptor is, so the latest deleted open's stands.
 */
static struct od_node *base_of(const struct od_task *task, const struct od_step *step, int fd)
{
	if (task && od_object_at(task, fd))
		return od_base_node(task, fd);
	return missed->opened[od_key_mix(step->task, fd) % od_count(missed->opened)];
}

static struct od_node *resolve(const struct od_task *task, const struct od_step *step,
			       const struct od_call *call, int arg)
{
	struct od_place place = task ? *task->place : place_of(step->task);
	int base = od_path_base(call, arg);
	char path[OD_PATH_MAX];

	if (call->inputs[arg].size >= sizeof(path))
		return NULL;
	memcpy(path, call->inputs[arg].bytes, call->inputs[arg].size);
	path[call->inputs[arg].size] = '\0';
	return od_resolve_quietly(place.root,
				  base == AT_FDCWD ? place.cwd : base_of(task, step, base), path,
				  od_follows_link(call, arg) ? OD_FOLLOW : 0);
}

static void taint(const struct od_step *step, const struct od_call *call, struct od_node *node,
		  bool by_path)
{
	bool sets = step->family == OD_SETTING;

	if (!node || node->special)
		return;
	if (od_changes_entries(call))
		node->written_inode = 0;
	if (step->family == OD_OPEN && od_was_rotated(step, node))
		od_guess("what became of %s: something outside replaced it, as in a rotation of "
			 "logs, and only the recorded run opened it again",
			 od_node_path(node));
	od_inode_of(node)->noted = true;
	if (sets || od_sets_mode(call))
		od_taint_access(node->inode);
	if (by_path && !sets)
		od_node_changed(node, false);
	od_taint(node);
}

static void follow_place(const struct od_task *task, const struct od_step *step,
			 struct od_node *node)
{
	if (step->family == OD_DIRECTORY && !task)
		missed->directories[step->task] = node;
	if (step->family != OD_OPEN || !step->link_count)
		return;
	missed->files[od_step_links(step)->object] = node;
	missed->opened[od_key_mix(step->task, od_result_of(step)) % od_count(missed->opened)] =
		node;
}

void od_taint_deleted(struct od_task *task, const struct od_step *step)
{
	bool changes = step->family == OD_MODIFY || step->family == OD_SETTING;
	struct od_call call;

	od_call_of(step, &call);
	if ((step->family == OD_SETTING && !od_sets_attribute(call.number)) ||
	    call.number == __NR_getcwd || call.number == __NR_chroot)
		return;
	if (!missed->files) {
		missed->directories = od_alloc(od_plan->tasks.count * sizeof(*missed->directories));
		missed->files = od_alloc(od_plan->objects.count * sizeof(*missed->files));
	}
	/* The files may differ, though neither run has written one. */
	od_inode_of(od_root())->noted |= changes;
	if (call.row->args[0].type == OD_ARG_FD && changes)
		taint(step, &call, file_of(step->object), false);
	else if (call.row->args[0].type == OD_ARG_FD)
		follow_place(task, step, file_of(step->object));
	od_for_each_bit(arg, call.has_input)
	{
		int type = call.row->args[arg].type;
		struct od_node *node;

		if (!od_is_path(type))
			continue;
		node = resolve(task, step, &call, arg);
		follow_place(task, step, node);
		if (changes || type == OD_ARG_CHANGED_PATH)
			taint(step, &call, node, true);
	}
}
