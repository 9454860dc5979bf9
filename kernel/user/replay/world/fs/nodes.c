// SPDX-License-Identifier: MIT
/*
 * The paths that the replay has reached, as a tree.
 *
 * The engine resolves every path itself. So it knows whether one leads to a swap or to a file
 * that a changed program has altered, whichever links it goes through. Working directories and
 * roots are nodes too, and the sandbox only ever sees absolute paths.
 */
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/appends.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/hollow.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/swaps.h"
#include "kernel/user/replay/world/objects/objects.h"

#define MAX_LINKS 40
#define NAME_MAX_SIZE 255

struct nodes {
	__u32 epoch; /* rises when what a node knows of the sandbox may be out of date */
	struct od_node *root;
	struct od_node *buckets[1 << 16];
};
OD_SHARED(struct nodes, nodes);

struct od_node *od_root(void)
{
	return nodes->root;
}

static bool is_named(const struct od_node *node, const char *name)
{
	return od_equal(node->name, name);
}

static bool is_special(const struct od_node *node)
{
	const struct od_node *parent = node->parent;

	if (parent == nodes->root)
		return is_named(node, "proc") || is_named(node, "sys");
	if (parent->parent == nodes->root && is_named(parent, "dev"))
		return !is_named(node, "shm");
	return parent->special;
}

struct od_node *od_child(struct od_node *parent, const char *name, __u64 size)
{
	__u32 hash = od_crc(od_crc_word(0, (__u64)parent), name, size);
	struct od_node **bucket = &nodes->buckets[hash % od_count(nodes->buckets)], *node;

	for (node = *bucket; node; node = node->next)
		if (node->parent == parent && node->size == size && !memcmp(node->name, name, size))
			return node;
	node = od_alloc(sizeof(*node) + size + 1);
	node->parent = parent;
	node->size = size;
	memcpy(node->name, name, size);
	node->special = is_special(node);
	node->sibling = parent->child;
	parent->child = node;
	node->next = *bucket;
	return *bucket = node;
}

char *od_node_path(const struct od_node *node)
{
	__u64 size = 0;
	char *path;

	for (const struct od_node *step = node; step->parent; step = step->parent)
		size += step->size + 1;
	path = od_room(OD_ALIGN8(size + 3) | 8);
	memcpy(path + size, size ? "" : "/", size ? 1 : 2);
	for (; node->parent; node = node->parent) {
		size -= node->size + 1;
		path[size] = '/';
		memcpy(path + size + 1, node->name, node->size);
	}
	return path;
}

static void look_at(struct od_node *node)
{
	char target[OD_PATH_MAX];
	long size = od_sys(readlink, od_node_path(node), target, sizeof(target) - 1);

	if (node->target)
		od_free(node->target, strlen(node->target) + 1);
	node->target = size > 0 ? memcpy(od_alloc(size + 1), target, size) : NULL;
	node->missing = size == -ENOENT || size == -ENOTDIR;
	node->checked = nodes->epoch;
}

static bool ask_supervisor(struct od_node *node)
{
	__u32 reply;

	node->asked = true;
	if (!od_inode_of(node->parent)->origin)
		return false;
	od_send_path(node->parent, node);
	reply = od_receive_reply(NULL).value;
	if (reply & OD_SUPPLY_STALE)
		od_guess("%s, which the recording does not hold, and which has changed since; swap "
			 "it in to say what it is",
			 od_node_path(node));
	if (node->inode)
		node->inode->facts = NULL;
	return reply & OD_SUPPLY_ADDED;
}

static void check(struct od_node *node, int flags)
{
	if (node->special)
		return;
	if (node->checked != nodes->epoch)
		look_at(node);
	if (!node->missing || node->asked || node->parent->missing || !(flags & OD_FETCH) ||
	    !od_mutated())
		return;
	if (ask_supervisor(node))
		look_at(node);
}

/* The real links lead to the engine's descriptors. One with no path of its own ends the walk. */
static struct od_node *follow_descriptor(struct od_node *node, bool goes_on)
{
	const struct od_object *object = od_named_object(od_world->running, od_node_path(node));

	if (object && object->node && object->kind != OD_OBJECT_STREAM)
		return od_node_of(object);
	if (od_equal(od_node_path(node), "/proc/self/cwd"))
		return od_world->running->place->cwd;
	return is_named(node->parent, "fd") && (!object || goes_on) ? NULL : node;
}

/* Only a call that the recording does not answer needs the check. */
static bool blocks_way(const struct od_node *node, int flags)
{
	struct stat status;

	return flags & OD_FETCH && od_mutated() && !node->special &&
	       (od_sys(stat, od_node_path(node), &status) || !S_ISDIR(status.st_mode));
}

static struct od_node *walk(struct od_node *root, struct od_node *node, const char *path, int flags,
			    int *links)
{
	if (*path == '/')
		node = root;
	while (node && *path) {
		const char *name = path;
		__u64 size;

		while (*path && *path != '/')
			path++;
		size = path - name;
		if (size && size <= 2 && !memcmp(name, "..", size) && blocks_way(node, flags)) {
			/* The kernel refuses this path for the same reason. */
			node = od_child(node, name, size);
			node->missing = true;
			return node;
		} else if (size == 2 && name[0] == '.' && name[1] == '.') {
			node = node == root ? root : node->parent ?: node;
		} else if (size > NAME_MAX_SIZE) {
			return NULL;
		} else if (size > 1 || (size && name[0] != '.')) {
			node = od_child(node, name, size);
			check(node, flags);
			if (node->special && (*path || flags & OD_FOLLOW))
				node = follow_descriptor(node, *path);
			if (!node)
				break;
			if (node->target && (*path || flags & OD_FOLLOW)) {
				char *target = od_room(OD_ALIGN8(strlen(node->target) + 1) | 8);

				od_swap_reached(node);
				if (*node->target == '/')
					od_swap_used(node);
				memcpy(target, node->target, strlen(node->target) + 1);
				node = ++*links > MAX_LINKS ? NULL
							    : walk(root, node->parent, target,
								   flags | OD_FOLLOW, links);
			}
		}
		path += *path == '/';
	}
	return node;
}

struct od_node *od_resolve(struct od_node *root, struct od_node *base, const char *path, int flags)
{
	int links = 0;
	struct od_node *node = walk(root, base, path, flags, &links);

	od_swap_reached(node);
	if (node && (node->special || node->inode == od_appended_file()))
		od_write_appends();
	if (flags & OD_FILL && node && !node->missing)
		od_fill(od_subject(node, NULL));
	return node;
}

struct od_node *od_resolve_quietly(struct od_node *root, struct od_node *base, const char *path,
				   int flags)
{
	int links = 0;

	return walk(root, base, path, flags, &links);
}

void od_nodes_setup(void)
{
	const char *path = (char *)od_control + od_control->swaps;

	nodes->epoch = 1;
	nodes->root = od_alloc(sizeof(*nodes->root) + 1);
	for (__u32 i = 0; i < od_control->swap_count + od_control->edit_count; i++) {
		int links = 0;
		struct od_node *node = walk(nodes->root, nodes->root, path, 0, &links);

		path += strlen(path) + 1;
		if (!node)
			continue;
		if (i < od_control->swap_count)
			node->swap = i + 1;
		od_node_changed(node, false);
		node->written = node->asked = false;
	}
	memset((char *)od_control + od_control->touched, 0, od_control->swap_count);
}

struct od_node *od_node_of(const struct od_object *object)
{
	return object->inode && object->inode->node ? object->inode->node : object->node;
}

struct od_node *od_base_node(const struct od_task *task, int fd)
{
	const struct od_object *object = od_object_at(task, fd);

	return fd == AT_FDCWD ? task->place->cwd : object ? od_node_of(object) : NULL;
}

/* The program's own folder in /proc is the real process's. */
static const char *in_real_proc(const struct od_task *task, const char *path)
{
	const char *rest = od_after(path, "/proc/");
	char *real;

	if (!rest || od_parse(&rest) != task->process->pid || (*rest && *rest != '/'))
		return path;
	real = od_room(OD_PATH_MAX + 8);
	od_format(real, OD_PATH_MAX, "/proc/self%s", rest);
	return real;
}

struct od_node *od_resolve_arg(struct od_task *task, int arg, int flags)
{
	const char *path = od_input(&task->call, arg) ?: "";

	if (flags & OD_FOLLOW && od_is_own_executable(path, task->process->pid) &&
	    task->process->executable)
		return task->process->executable;
	return od_resolve(task->place->root, od_base_node(task, od_path_base(&task->call, arg)),
			  in_real_proc(task, path), flags);
}

long od_path_error(const struct od_task *task, int arg)
{
	const char *path = od_input(&task->call, arg);
	int base = od_path_base(&task->call, arg);

	if (*path != '/' && !od_base_node(task, base))
		return od_object_at(task, base) ? -ENOTDIR : -EBADF;
	for (__u64 size = 0; *path; path++)
		if ((size = *path == '/' ? 0 : size + 1) > NAME_MAX_SIZE)
			return -ENAMETOOLONG;
	return -ELOOP;
}

const char *od_path_as_given(const struct od_task *task, int arg, const struct od_node *node)
{
	const struct od_bytes *given = &task->call.inputs[arg];
	char *path = od_node_path(node);

	if (given->size && ((const char *)given->bytes)[given->size - 1] == '/')
		memcpy(path + strlen(path), "/", 2);
	return path;
}

bool od_is_replaced(const struct od_node *node)
{
	while (node && !node->tree_tainted)
		node = node->parent;
	return node;
}

bool od_is_tainted(const struct od_node *node)
{
	return node && od_mutated() && (node->tainted || od_is_replaced(node));
}

static void taint_parents(struct od_node *node)
{
	while ((node = node->parent)) {
		node->holds_tainted = true;
		if (node->alias)
			node->alias->tree_tainted = true;
	}
}

/* A descriptor keeps the node that it was opened by, wherever the file has gone since. */
void od_taint(struct od_node *node)
{
	for (; node && !node->tainted; node = node->alias) {
		node->tainted = true;
		taint_parents(node);
	}
}

void od_node_alias(struct od_node *old, struct od_node *new)
{
	od_swap_moved(old, new);
	new->alias = old->alias ?: old;
	old->alias = new;
	new->tree_tainted |= old->holds_tainted;
}

void od_node_changed(struct od_node *node, bool as_recorded)
{
	nodes->epoch++;
	node->written = node->asked = true;
	if (as_recorded)
		return;
	node->tree_tainted = true;
	taint_parents(node);
	if (node->parent)
		node->parent->listing_tainted = true;
}

struct od_object *od_named_object(const struct od_task *task, const char *path)
{
	static const char *const streams[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
	const char *number = od_after(path, "/dev/fd/") ?: od_after(path, "/proc/self/fd/");
	int fd;

	for (fd = 0; fd < (int)od_count(streams); fd++)
		if (od_equal(path, streams[fd]))
			return od_object_at(task, fd);
	if (!number || !*number)
		return NULL;
	fd = od_parse(&number);
	return *number ? NULL : od_object_at(task, fd);
}
