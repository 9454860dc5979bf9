// SPDX-License-Identifier: MIT
/* Which file each path leads to, and where that began. */
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/rights/rights.h"

#define MAX_TOLD (32ul << 10)

/* The umasks of the recorded tasks, as of a step. */
struct umasks {
	__u32 position;
	__u32 *places; /* by task number: the task whose umask it shares */
	__u32 *values;
};
OD_SHARED(struct umasks, umasks);

static struct od_inode *new_inode(struct od_node *origin)
{
	struct od_inode *inode = od_new(struct od_inode);

	inode->origin = origin;
	inode->set = (struct od_access){ 0, OD_NO_ID, OD_NO_ID };
	return inode;
}

struct od_inode *od_inode_of(struct od_node *node)
{
	struct od_node *above;

	if (node->inode)
		return node->inode;
	above = node->parent ? od_inode_of(node->parent)->origin : NULL;
	if (above == node->parent)
		node->inode = new_inode(node);
	else
		node->inode = new_inode(above ? od_child(above, node->name, node->size) : NULL);
	node->inode->node = node;
	return node->inode;
}

struct od_inode *od_subject(struct od_node *node, const struct od_object *object)
{
	if (object && object->inode)
		return object->inode;
	return node && !node->special ? od_inode_of(node) : NULL;
}

int od_ask(enum od_question question, const void *head, __u64 size, const struct od_node *node)
{
	const char *path = node ? od_node_path(node) : "";
	char *body = od_room(size + strlen(path) + 8);
	int fd;

	memcpy(body, head, size);
	memcpy(body + size, path, strlen(path));
	od_send_message(OD_MSG_FILE, question, body, size + strlen(path));
	od_receive_reply(&fd);
	od_scratch_shrink(od_cpu()->scratch, body, 0);
	if (fd < 0)
		od_end(OD_END_FAILED, "the replayer has no descriptor left");
	return fd;
}

const struct od_file_facts *od_facts_of(struct od_inode *inode)
{
	static const struct od_file_facts none;
	int fd;

	if (inode->facts || !inode->origin || !od_mutated())
		return inode->facts ?: &none;
	inode->facts = od_new(struct od_file_facts);
	fd = od_ask(OD_FILE_FACTS, "", 0, inode->origin);
	od_sys(read, fd, inode->facts, sizeof(*inode->facts));
	od_sys(close, fd);
	if (!inode->number) {
		inode->device = inode->facts->device;
		inode->number = inode->facts->inode;
	}
	return inode->facts;
}

struct od_access od_inode_access(struct od_inode *inode)
{
	const struct od_file_facts *facts = od_facts_of(inode);
	struct od_access access = inode->set;

	if (access.mode && facts->mode)
		access.mode = (facts->mode & S_IFMT) | (access.mode & ~S_IFMT);
	else if (!access.mode && (access.uid != OD_NO_ID || access.gid != OD_NO_ID))
		access.mode = od_without_set_ids(facts->mode);
	access.mode = access.mode ?: facts->mode;
	if (access.uid == OD_NO_ID)
		access.uid = inode->origin ? facts->uid : od_facts->euid;
	if (access.gid == OD_NO_ID && !inode->origin && inode->node && inode->node->parent)
		access.gid = od_inode_access(od_inode_of(inode->node->parent)).gid;
	else if (access.gid == OD_NO_ID)
		access.gid = inode->origin ? facts->gid : od_facts->egid;
	return access;
}

bool od_access_of(struct od_node *node, struct od_access *access)
{
	struct stat status;

	if (node->missing)
		return false;
	*access = node->special ? (struct od_access){ 0 } : od_inode_access(od_inode_of(node));
	if (!access->mode && !od_sys(lstat, od_node_path(node), &status))
		access->mode = status.st_mode;
	return access->mode;
}

static bool passes_group(struct od_node *node)
{
	struct od_inode *directory = od_inode_of(node);
	struct stat status;

	if (directory->set.mode)
		return directory->set.mode & S_ISGID;
	if (!directory->looked_at && !od_sys(stat, od_node_path(node), &status))
		directory->passes_group = status.st_mode & S_ISGID;
	directory->looked_at = true;
	return directory->passes_group;
}

struct od_inode *od_inode_make(const struct od_task *task, struct od_node *directory, __u32 mode)
{
	const struct od_credentials *creator = task->confinement->own;
	struct od_inode *inode = new_inode(NULL);

	if (!S_ISLNK(mode))
		mode &= ~(task->place->umask | (S_ISDIR(mode) ? S_ISUID | S_ISGID : 0));
	inode->set =
		(struct od_access){ mode, creator->uids[OD_FILE_ID], creator->gids[OD_FILE_ID] };
	if (passes_group(directory)) {
		inode->set.gid = od_inode_of(directory)->set.gid;
		inode->set.mode |= S_ISDIR(mode) ? S_ISGID : 0;
	}
	inode->altered = inode->noted = true;
	return inode;
}

static void forget(struct od_node *node)
{
	if (!node->inode)
		return;
	if (node->inode->node == node)
		node->inode->node = NULL;
	node->inode = NULL;
	for (struct od_node *child = node->child; child; child = child->sibling)
		forget(child);
}

void od_inode_name(struct od_node *node, struct od_inode *inode)
{
	/* Only a node whose parent has an inode has one. */
	if (inode && node->parent)
		od_inode_of(node->parent);
	forget(node);
	node->inode = inode;
	if (inode)
		inode->node = node;
	/* A call by descriptor does not look at the path again. */
	node->missing &= !inode;
}

/* What lies in a directory that has come to @node may be asked for anew. */
static void reopen(struct od_node *node)
{
	for (struct od_node *child = node->child; child; child = child->sibling) {
		child->asked = false;
		child->written_inode = 0;
		reopen(child);
	}
}

static void carry(struct od_node *old, struct od_node *new)
{
	new->inode = old->inode;
	new->inode->node = new;
	new->written |= old->written;
	old->inode = NULL;
	for_each_task(task) {
		task->place->cwd = task->place->cwd == old ? new : task->place->cwd;
		task->place->root = task->place->root == old ? new : task->place->root;
	}
	for (struct od_node *child = old->child; child; child = child->sibling)
		if (child->inode)
			carry(child, od_child(new, child->name, child->size));
}

static void move(struct od_node *old, struct od_node *new)
{
	od_inode_of(old)->noted = true;
	od_inode_of(new->parent ?: new);
	forget(new);
	reopen(new);
	carry(old, new);
}

void od_inode_rename(struct od_node *old, struct od_node *new, bool exchange)
{
	struct od_node *aside = od_child(od_root(), "", 0);

	if (od_inode_of(old) == new->inode)
		return;
	/* Only what has an inode is carried along. */
	for_each_task(task) {
		od_inode_of(task->place->root);
		od_inode_of(task->place->cwd);
	}
	if (exchange)
		move(new, aside);
	move(old, new);
	if (exchange)
		move(aside, old);
}

static void follow_umask(const struct od_step *step)
{
	const struct od_child *child = od_bytes_of(step, OD_ITEM_CHILD, 0);
	__u32 place = umasks->places[step->task];

	if (od_is_event(step, OD_EVENT_SYSCALL, __NR_umask))
		umasks->values[place] = od_arg_of(step, 0) & 0777;
	if (!child || child->task >= od_plan->tasks.count)
		return;
	umasks->places[child->task] = child->clone_flags & CLONE_FS ? place : child->task;
	umasks->values[child->task] = umasks->values[place];
}

bool od_has_other_umask(const struct od_task *task)
{
	if (!od_mutated() || !task->step)
		return false;
	if (!umasks->places) {
		umasks->places = od_alloc(od_plan->tasks.count * sizeof(*umasks->places));
		umasks->values = od_alloc(od_plan->tasks.count * sizeof(*umasks->values));
		umasks->values[0] = od_facts->umask;
		umasks->position = od_plan->first_step;
	}
	for (; umasks->position < od_position(task->step);
	     umasks->position += od_step_length(od_step_at(umasks->position)))
		follow_umask(od_step_at(umasks->position));
	return umasks->values[umasks->places[task->step->task]] != task->place->umask;
}
static bool is_complete(const struct od_step *step)
{
	while (step && od_is_event(step, OD_EVENT_SYSCALL, __NR_getdents64) &&
	       od_result_of(step) > 0)
		step = od_step_at(step->next_input);
	return step && !od_result_of(step);
}

static void tell_entries(struct od_inode *directory)
{
	const char *origin = od_node_path(directory->origin);
	char *text = od_room(MAX_TOLD + 2 * OD_PATH_MAX);
	__u64 start = od_min(strlen(origin), (__u64)OD_PATH_MAX), used = start, size;

	memcpy(text, origin, start);
	for (const struct od_step *step = od_step_at(directory->entries); od_result_of(step);
	     step = od_step_at(step->next_input)) {
		const char *entry = od_data_of(step, &size), *end = entry + size;

		for (__u16 length; end - entry > OD_DIRENT_SIZE + 3; entry += length) {
			const char *type = entry + OD_DIRENT_SIZE + sizeof(length),
				   *name = type + 1;

			length = *(const __u16 *)(entry + OD_DIRENT_SIZE);
			if (!length || length > od_min(end - entry, OD_PATH_MAX))
				break;
			text[used++] = '\0';
			text[used++] = *type | 0x80;
			while (name < entry + length && *name)
				text[used++] = *name++;
			if (used < MAX_TOLD)
				continue;
			od_sys(close, od_ask(OD_FILE_LISTED, text, used, NULL));
			used = start;
		}
	}
	od_sys(close, od_ask(OD_FILE_LISTED, text, used, NULL));
}

void od_send_path(struct od_node *directory, struct od_node *node)
{
	struct od_inode *inode = od_inode_of(directory);
	const char *path = od_node_path(node),
		   *origin = inode->origin ? od_node_path(inode->origin) : "";
	__u64 size = strlen(path) + 1 + strlen(origin);
	char *body = od_room(size + 1);

	if (inode->origin && inode->entries && !inode->entries_told) {
		inode->entries_told = true;
		if (is_complete(od_step_at(inode->entries)))
			tell_entries(inode);
	}
	memcpy(body, path, strlen(path) + 1);
	memcpy(body + strlen(path) + 1, origin, strlen(origin));
	od_send_message(directory == node ? OD_MSG_LISTING : OD_MSG_MISSING, 0, body,
			inode->origin == directory ? strlen(path) : size);
}
