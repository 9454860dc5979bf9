/* SPDX-License-Identifier: MIT */
/* The sandbox's paths, and the files and directories that are opened by them. */
#ifndef OD_REPLAY_FS_NODES_H
#define OD_REPLAY_FS_NODES_H

#include "kernel/user/replay/base/world.h"

struct od_inode;

/* A path in the sandbox, with no link in it but perhaps the last step. It need not exist. */
struct od_node {
	struct od_node *parent; /* NULL for the root */
	struct od_node *next; /* with the same hash */
	struct od_node *child, *sibling;
	struct od_inode *inode; /* NULL until it is needed */
	struct od_node *alias; /* its file was renamed or linked to there, or from there */
	char *target; /* if it is a link */
	__u64 written_inode; /* what the recorded run last opened here for writing, or 0 */
	__u32 checked; /* when @target and @missing were */
	__u32 swap; /* 1 + its index among the control block's swaps, or 0 */
	bool missing;
	bool asked; /* the supervisor has been */
	bool special; /* under /proc or /sys, or a device */
	bool tainted; /* it may differ from what the recorded run had at this point */
	bool tree_tainted; /* so may all below it */
	bool holds_tainted; /* something below it may */
	bool listing_tainted;
	bool written; /* the replay has changed it, perhaps just as recorded */
	__u16 size;
	char name[];
};

enum od_resolve_flags {
	OD_FOLLOW = 1,
	OD_FETCH = 2, /* ask the supervisor for what is missing */
	OD_FILL = 4, /* the sandbox's file is to have all its bytes */
};

struct od_node *od_root(void);
struct od_node *od_child(struct od_node *parent, const char *name, __u64 size);
/* The absolute path, in scratch memory. */
char *od_node_path(const struct od_node *node);
/* Returns NULL if links go round in a circle, or the path is too long. */
struct od_node *od_resolve(struct od_node *root, struct od_node *base, const char *path, int flags);
/* Likewise, for a path that the program does not reach itself. */
struct od_node *od_resolve_quietly(struct od_node *root, struct od_node *base, const char *path,
				   int flags);
void od_nodes_setup(void);
/* The path that an open file has now, or else the one that it was opened by. */
struct od_node *od_node_of(const struct od_object *object);
/* Where a path starts that is relative to descriptor @fd, or NULL. */
struct od_node *od_base_node(const struct od_task *task, int fd);
/* Resolves the path in argument @arg of the current call. */
struct od_node *od_resolve_arg(struct od_task *task, int arg, int flags);
/* The errno for a path in argument @arg that leads to no node. */
long od_path_error(const struct od_task *task, int arg);
/* The node's path, and a slash if the one in argument @arg ends so. */
const char *od_path_as_given(const struct od_task *task, int arg, const struct od_node *node);
/* Whether it may be another file altogether, and not only hold other bytes. */
bool od_is_replaced(const struct od_node *node);
bool od_is_tainted(const struct od_node *node);
/* Its contents have departed from the recorded run's. @node may be NULL. */
void od_taint(struct od_node *node);
/* What was at @old is at @new too, or instead. */
void od_node_alias(struct od_node *old, struct od_node *new);
/* The entry itself has been created, removed or renamed. */
void od_node_changed(struct od_node *node, bool as_recorded);
/* The open object that a path such as /dev/stdout names, or NULL. */
struct od_object *od_named_object(const struct od_task *task, const char *path);

#endif
