// SPDX-License-Identifier: MIT
#include "kernel/user/drain/tree.h"

#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/user/postbox.h"
#include "kernel/user/drain/output.h"

struct tree *trees[2] = { &(struct tree){ .logs = CURRENT_LOG | STARTUP_LOG },
			  &(struct tree){ 0 } };

static struct node **directories;
static __u32 last_number = OD_MADE_DIRECTORY;

static int by_name(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	return COMPARE((size_t)a->parent, (size_t)b->parent) ?: strcmp(a->name, b->name);
}

static int by_inode(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	return COMPARE(a->inode, b->inode) ?: COMPARE(a->device, b->device);
}

/* Takes over @path. */
static struct node *new_node(char *path, const struct stat *status, const char *target)
{
	struct node *node = must(calloc(1, sizeof(*node)));

	node->path = path;
	node->name = strrchr(path, '/') + 1;
	node->target = *target ? must(strdup(target)) : "";
	node->device = status->st_dev;
	node->inode = status->st_ino;
	node->uid = status->st_uid;
	node->gid = status->st_gid;
	node->record = (struct od_path){
		.mode = status->st_mode,
		.flags = status->st_mode ? OD_PATH_IDENTIFIED : 0,
		.path_size = strlen(path),
		.target_size = strlen(target),
		.size = status->st_size,
		.mtime = nanoseconds(status->st_mtim),
	};
	return node;
}

struct node *tree_root(struct tree *tree, const struct stat *status)
{
	if (!tree->root) {
		tree->root = new_node(text_of("/"), status, "");
		tree->root->tree = tree;
		tree_log(tree->root);
	}
	return tree->root;
}

struct node *tree_find(const struct node *parent, const char *name)
{
	struct node key = { .parent = parent, .name = name };

	return set_find(&parent->tree->nodes, &key, by_name);
}

static bool is_left_out(const struct node *parent, const char *name)
{
	if (!parent->parent)
		return !strcmp(name, "proc") || !strcmp(name, "sys");
	if (!strcmp(parent->path, "/dev"))
		return strcmp(name, "shm");
	return parent->opaque || parent->record.path_size + 1 + strlen(name) >= PATH_MAX;
}

struct node *tree_add(const struct node *parent, const char *name, const struct stat *status,
		      const char *target)
{
	struct node *node;

	if (is_left_out(parent, name))
		return NULL;
	node = new_node(text_of("%s/%s", parent->parent ? parent->path : "", name), status, target);
	node->parent = parent;
	node->tree = parent->tree;
	set_add(&node->tree->nodes, node, by_name);
	return node;
}

__u32 tree_number(struct node *directory)
{
	if (!directory || directory->opaque)
		return OD_MADE_DIRECTORY;
	if (!directory->number && last_number + 1 < OD_POSTED_DIRECTORY) {
		directories =
			must(reallocarray(directories, ++last_number + 1, sizeof(*directories)));
		directories[directory->number = last_number] = directory;
	}
	return directory->number;
}

struct node *tree_directory(__u32 number)
{
	return number > OD_MADE_DIRECTORY && number <= last_number ? directories[number] : NULL;
}

void tree_log(const struct node *node)
{
	struct od_path_identity identity = { node->uid, node->gid, node->device, node->inode };

	/* This one has a node only as the way to /dev/shm. */
	if (strcmp(node->path, "/dev"))
		output_path(node->tree->logs, &node->record, node->path, node->target, &identity);
}

bool tree_mark_changed(struct node *node)
{
	if (node->record.flags & OD_PATH_CHANGED)
		return false;
	node->record.flags |= OD_PATH_CHANGED;
	if (node->record.mode)
		set_add(&node->tree->changed_nodes, node, by_inode);
	return true;
}

static struct node *find_inode(const struct tree *tree, const struct stat *status)
{
	struct node key = { .device = status->st_dev, .inode = status->st_ino };

	return set_find(&tree->changed_nodes, &key, by_inode);
}

static bool is_same(const struct node *node, const struct stat *status)
{
	return node && !node->is_gone && node->device == status->st_dev &&
	       node->inode == status->st_ino && !((node->record.mode ^ status->st_mode) & S_IFMT);
}

struct node *tree_find_changed(const struct tree *tree, const struct stat *status)
{
	struct node *node = find_inode(tree, status);

	return is_same(node, status) ? node : NULL;
}

void tree_note_made(const struct tree *tree, const struct stat *status)
{
	struct node *node = find_inode(tree, status);

	if (node)
		node->is_gone = true;
}

struct node *tree_original_directory(const struct tree *tree, struct node *node,
				     const struct stat *status)
{
	if (tree_is_unchanged(node, S_IFDIR) || is_same(node, status))
		return node;
	return tree_find_changed(tree, status);
}

static void free_node(void *item)
{
	struct node *node = item;

	if (*node->target)
		free(node->target);
	free(node->path);
	free(node);
}

static void keep_node(void *item)
{
	(void)item;
}

void tree_clear(struct tree *tree)
{
	tdestroy(tree->changed_nodes, keep_node);
	tdestroy(tree->nodes, free_node);
	if (tree->root)
		free_node(tree->root);
	*tree = (struct tree){ 0 };
}
