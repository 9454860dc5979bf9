/* SPDX-License-Identifier: MIT */
/* The sandbox's paths, and the files and directories that are opened by them. */
#ifndef OD_REPLAY_NODES_H
#define OD_REPLAY_NODES_H

#include "kernel/user/replay/world.h"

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
	__u32 swap; /* 1 + its index among the board's swaps, or 0 */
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

/* nodes.c */
enum od_resolve_flags {
	OD_FOLLOW = 1,
	OD_FETCH = 2, /* ask the supervisor for what is missing */
	OD_FILL = 4, /* the sandbox's file is to have all its bytes */
};

void od_nodes_setup(void);
struct od_node *od_root(void);
struct od_node *od_child(struct od_node *parent, const char *name, __u64 size);
/* The path that an open file has now, or else the one that it was opened by. */
struct od_node *od_node_of(const struct od_object *object);
/* Returns NULL if links go round in a circle, or the path is too long. */
struct od_node *od_resolve(struct od_node *root, struct od_node *base, const char *path, int flags);
/* Likewise, for a path that the program does not reach itself. */
struct od_node *od_resolve_quietly(struct od_node *root, struct od_node *base, const char *path,
				   int flags);
/* Where a path starts that is relative to descriptor @fd, or NULL. */
struct od_node *od_base_node(const struct od_task *task, int fd);
/* Resolves the path in argument @arg of the current call. */
struct od_node *od_resolve_arg(struct od_task *task, int arg, int flags);
/* The errno for a path in argument @arg that leads to no node. */
long od_path_error(const struct od_task *task, int arg);
/* The node's path, and a slash if the one in argument @arg ends so. */
const char *od_path_as_given(const struct od_task *task, int arg, const struct od_node *node);
/* The absolute path, in scratch memory. */
char *od_node_path(const struct od_node *node);
bool od_is_tainted(const struct od_node *node);
/* Whether it may be another file altogether, and not only hold other bytes. */
bool od_is_replaced(const struct od_node *node);
/* Its contents have departed from the recorded run's. @node may be NULL. */
void od_taint(struct od_node *node);
/* What was at @old is at @new too, or instead. */
void od_node_alias(struct od_node *old, struct od_node *new);
/* The entry itself has been created, removed or renamed. */
void od_node_changed(struct od_node *node, bool as_recorded);
/* The open object that a path such as /dev/stdout names, or NULL. */
struct od_object *od_named_object(const struct od_task *task, const char *path);

/* open.c */
/* The file's descriptor in the sandbox, which stays the object's, or a negative errno. */
int od_real_fd(struct od_object *object);
/* A path that leads to the object's real descriptor, even if the file has no name. */
const char *od_real_path(const struct od_object *object);
void od_use_umask(const struct od_task *task);
/* Whether the stored contents are still the file's. */
bool od_has_blob(const struct od_object *object);

/* files.c */
/*
 * Calls match by path, so a step may be about another descriptor of the file, the plan's object
 * @recorded. If so, neither of the two is where the recording has it any more.
 */
bool od_is_mistaken(struct od_object *object, __u32 recorded);
void od_read_file(struct od_task *task, struct od_object *object);
/* The file's bytes for the current call, from @offset. Returns their count or a negative errno. */
long od_file_bytes(struct od_object *object, __u64 offset, __u64 size, const char **bytes);
long od_write_file(struct od_task *task, struct od_object *object, const char *bytes, __u64 size,
		   __u64 offset);
/* Stores the bytes, if @object is the process's own "mem" in /proc. Returns false if not. */
bool od_write_own_memory(struct od_task *task, struct od_object *object, const char *bytes,
			 __u64 size, __u64 offset);

/* metadata.c */
/* Makes the current call in the sandbox. */
void od_call_directly(struct od_task *task, int flags);
bool od_follows_link(const struct od_call *call, int arg);
/* Fills in the nodes that the call names, by path or else by descriptor. */
struct od_object *od_find_subjects(struct od_task *task, int flags, struct od_node *nodes[2]);
/* The errno that the current call gets if what it names is not there, or 0. */
long od_check_subject(struct od_task *task, const struct od_object *object);
/* Whether @step, which may be NULL, failed for a reason that no change to the files removes. */
bool od_fails_regardless(const struct od_step *step);
/* Whether what @like, a step at another time, found at @node holds now too. */
bool od_holds_now(const struct od_step *like, struct od_node *node);

/* modify.c */
/* Whether the call makes, removes or renames names. */
bool od_changes_entries(const struct od_call *call);
bool od_sets_mode(const struct od_call *call);
/*
 * Follows the recorded open in @step. Returns true if something outside has taken away the file
 * that the recorded run was writing at @node, as a rotation of logs does.
 */
bool od_was_rotated(const struct od_step *step, struct od_node *node);
/* Gives that file a name such as "log.~1~", since its true one is not recorded. */
void od_rotate(struct od_node *node);
/* Reports a change that the recorded run made, and the sandbox refused. */
void od_not_repeated(const struct od_call *call, const struct od_node *node, long error);

/* deleted.c */
/* A step on files was deleted, or failed this time. @task is NULL if its task never started. */
void od_taint_deleted(struct od_task *task, const struct od_step *step);

#endif
