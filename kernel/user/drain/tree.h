/* SPDX-License-Identifier: MIT */
/*
 * The file tree as it was before the run, as far as the log tells it.
 *
 * A node is a logged path. The run asks before it changes a name, so a name that has no node yet
 * in an original directory is still as it was. A directory stays original when it is renamed:
 * what is found in it later is logged under its old name.
 *
 * Each log has a tree of its own, since "before the run" is before its snapshot.
 */
#ifndef OD_DRAIN_TREE_H
#define OD_DRAIN_TREE_H

#include <stdbool.h>
#include <sys/stat.h>

#include "logfmt/format.h"

struct tree {
	unsigned int logs; /* that get its records; none if it is not in use */
	void *nodes, *changed_nodes;
	struct node *root;
};

/* The current log's, and the next one's. */
extern struct tree *trees[2];

struct node {
	struct tree *tree;
	const struct node *parent;
	const char *name; /* the end of @path */
	char *path;
	char *target; /* empty unless it is a link */
	struct od_path record;
	dev_t device;
	ino_t inode;
	uid_t uid;
	gid_t gid;
	bool is_gone; /* its inode is another's now */
	bool opaque; /* the kernel makes up what is below it */
	__u32 number; /* of a directory, once a task has been told it */
};

/* @status is that of the root directory, and is used only the first time. */
struct node *tree_root(struct tree *tree, const struct stat *status);

struct node *tree_find(const struct node *parent, const char *name);

/*
 * Adds a node, which the caller then passes to tree_log(). A missing entry has a @status of
 * zeros. Returns NULL where nothing is logged: in /proc, /sys and /dev, apart from /dev/shm.
 */
struct node *tree_add(const struct node *parent, const char *name, const struct stat *status,
		      const char *target);

/* The number by which tasks name the directory. NULL stands for one that the run made. */
__u32 tree_number(struct node *directory);
/* NULL if there is none. */
struct node *tree_directory(__u32 number);

void tree_log(const struct node *node);

/* Notes that the run is about to change the node. Returns false if that was known. */
bool tree_mark_changed(struct node *node);

/* The node, marked as changed, that had this inode. */
struct node *tree_find_changed(const struct tree *tree, const struct stat *status);

/* The run has made a directory with this inode, so no node has it any more. */
void tree_note_made(const struct tree *tree, const struct stat *status);

static inline bool tree_is_unchanged(const struct node *node, mode_t type)
{
	return node && (node->record.mode & S_IFMT) == type &&
	       !(node->record.flags & OD_PATH_CHANGED);
}

/* @node is what was first at some name, and @status the directory that is there now. */
struct node *tree_original_directory(const struct tree *tree, struct node *node,
				     const struct stat *status);

/* Frees its nodes. No task may have been told a number. */
void tree_clear(struct tree *tree);

#endif
