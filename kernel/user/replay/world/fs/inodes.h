/* SPDX-License-Identifier: MIT */
/*
 * What the engine knows of a file, a directory or a link, and the sandbox cannot hold.
 *
 * The sandbox has one user, makes no devices, and keeps no set-id bit through a write. And of a
 * hollow file, one whose contents the recording does not hold, it has only what the replay wrote.
 * An inode has the rest. It follows its file through renames and links, and is never freed.
 */
#ifndef OD_REPLAY_FS_INODES_H
#define OD_REPLAY_FS_INODES_H

#include "kernel/abi/questions.h"
#include "kernel/user/replay/base/world.h"
#include "kernel/user/replay/world/fs/history.h"

#define OD_NO_ID (~0u)
#define OD_ATTRIBUTE_REMOVED (-1)

struct od_attribute {
	struct od_attribute *next;
	__u32 name_size;
	__s32 size; /* of its value, or OD_ATTRIBUTE_REMOVED */
	char bytes[]; /* the name, then the value */
};

struct od_access {
	__u32 mode, uid, gid;
};

struct od_inode {
	struct od_node *node; /* one of its names, or NULL if none is known */
	struct od_node *origin; /* its path when the replay began; NULL if the replay made it */
	/*
	 * 0 and OD_NO_ID stand for "as it began", and a new file's group may be its directory's.
	 * The type in the mode counts only for a new file.
	 */
	struct od_access set;
	__u32 rdev;
	struct od_attribute *attributes; /* those that the replay has set or removed */
	__u32 opened; /* the latest step that opened it as recorded, or 0 */
	__u32 entries; /* of a directory: the first step of a recorded listing, or 0 */
	bool was_stored; /* a recorded open found it as one of the stored files */
	bool other_access; /* its mode or owner may not be what the recorded run's had by now */
	bool entries_told; /* to the supervisor */
	bool altered; /* its bytes may not be those that it began with */
	bool mapped; /* a task may read it with no call */
	bool noted; /* the verdict is to look at it */
	bool whole; /* though hollow, it has all its bytes in the sandbox now */
	bool looked_at; /* @passes_group is valid */
	bool passes_group; /* it began as a set-group-id directory */
	__u64 device, number; /* as the recording has them, or 0 */
	struct od_file_facts *facts;
	struct od_span *written; /* unless the replay made it */
	struct od_history *history;
	struct od_fifo *fifo;
};

#define OD_DIRENT_SIZE 16

/* The file at @node. A path at which there is none has one too, whose facts say so. */
struct od_inode *od_inode_of(struct od_node *node);
/* Likewise for an open @object if that is not NULL. Returns NULL for what no path leads to. */
struct od_inode *od_subject(struct od_node *node, const struct od_object *object);
/* Asks the supervisor, and returns a descriptor of its answer. The caller closes it. */
int od_ask(enum od_question question, const void *head, __u64 size, const struct od_node *node);
/* Only a mutated replay knows them. Elsewhere, and for a new file, they are zeros. */
const struct od_file_facts *od_facts_of(struct od_inode *inode);
/* Likewise. The mode is 0 if only the sandbox knows it. */
struct od_access od_inode_access(struct od_inode *inode);
/* Returns false if nothing is at @node. Only for a mutated replay. */
bool od_access_of(struct od_node *node, struct od_access *access);
/* @task has made a file with no name yet in @directory. @mode has its type, and no umask yet. */
struct od_inode *od_inode_make(const struct od_task *task, struct od_node *directory, __u32 mode);
/* Gives @node to @inode, or with NULL takes it from the file that has it. */
void od_inode_name(struct od_node *node, struct od_inode *inode);
void od_inode_rename(struct od_node *old, struct od_node *new, bool exchange);
/* Whether the recorded task had another umask at the current call's step. */
bool od_has_other_umask(const struct od_task *task);
/* Sends OD_MSG_MISSING about @node in @directory, or OD_MSG_LISTING if they are the same. */
void od_send_path(struct od_node *directory, struct od_node *node);

#endif
