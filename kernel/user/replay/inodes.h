/* SPDX-License-Identifier: MIT */
/*
 * What the engine knows of a file, a directory or a link, and the sandbox cannot hold.
 *
 * The sandbox has one user, makes no devices, and keeps no set-id bit through a write. And of a
 * hollow file, one whose contents the recording does not hold, it has only what the replay wrote.
 * An inode has the rest. It follows its file through renames and links, and is never freed.
 */
#ifndef OD_REPLAY_INODES_H
#define OD_REPLAY_INODES_H

#include "kernel/user/replay/objects.h"
#include "kernel/abi/questions.h"
#include "kernel/user/replay/spans.h"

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

/* inodes.c */
/* The file at @node. A path at which there is none has one too, whose facts say so. */
struct od_inode *od_inode_of(struct od_node *node);
/* Likewise for an open @object if that is not NULL. Returns NULL for what no path leads to. */
struct od_inode *od_subject(struct od_node *node, const struct od_object *object);
/* Only a mutated replay knows them. Elsewhere, and for a new file, they are zeros. */
const struct od_file_facts *od_facts_of(struct od_inode *inode);
/* Returns false if nothing is at @node. Only for a mutated replay. */
bool od_access_of(struct od_node *node, struct od_access *access);
/* Likewise. The mode is 0 if only the sandbox knows it. */
struct od_access od_inode_access(struct od_inode *inode);
/* @task has made a file with no name yet in @directory. @mode has its type, and no umask yet. */
struct od_inode *od_inode_make(const struct od_task *task, struct od_node *directory, __u32 mode);
/* Gives @node to @inode, or with NULL takes it from the file that has it. */
void od_inode_name(struct od_node *node, struct od_inode *inode);
void od_inode_rename(struct od_node *old, struct od_node *new, bool exchange);
/* Whether the recorded task had another umask at the current call's step. */
bool od_has_other_umask(const struct od_task *task);
/* Asks the supervisor, and returns a descriptor of its answer. The caller closes it. */
int od_ask(enum od_question question, const void *head, __u64 size, const struct od_node *node);

/* attributes.c */
void od_set_mode(struct od_inode *inode, __u32 permissions);
/* @inode's mode or owner has departed from the recorded run's. */
void od_taint_access(struct od_inode *inode);
/* Whether that is so of anything that the current call names, or of a directory above it. */
bool od_meets_other_access(struct od_task *task);
/* What a change of owner leaves of a mode. */
__u32 od_without_set_ids(__u32 mode);
/* @task has changed the bytes of @inode, which may be NULL, from @start to @end. */
void od_note_write(const struct od_task *task, struct od_inode *inode, __u64 start, __u64 end);
/* Whether call @number sets an owner or an extended attribute. */
bool od_sets_attribute(__u64 number);
/* Carries out such a call. */
void od_replay_attribute(struct od_task *task);
/* Answers the current call, and returns true, if it reads attributes that the replay has set. */
bool od_read_attributes(struct od_task *task, const struct od_inode *inode);

/* fifos.c */
/* Waits for the other end as Linux would. Returns 0 or a negative errno. */
long od_open_fifo(struct od_task *task, struct od_inode *inode, int flags,
		  struct od_object **opened);

/* history.c: what the recorded run did with a hollow file. */
struct od_history {
	struct od_span *held; /* what it read, or mapped, before it wrote there */
	struct od_span *written;
	bool displaced; /* it may have put another file at the path */
};

const struct od_history *od_history_of(struct od_inode *inode);

/* hollow.c */
bool od_is_hollow(struct od_inode *inode);
/* Completes @size bytes that were read from the sandbox's file at @offset. @inode may be NULL. */
void od_complete_read(struct od_inode *inode, char *bytes, __u64 offset, __u64 size);
/* Puts all of a hollow file's bytes in the sandbox, for a use that the engine does not see. */
void od_fill(struct od_inode *inode);
/* Before a mapping of the real descriptor, unless that is @filled from the store already. */
void od_prepare_mapping(struct od_object *object, bool filled, bool writable);
/* Fills the files that a live program has open for reading and writing, since those are kept. */
void od_complete_files(void);
/*
 * Copies to @fd the original bytes of the parts that only one of the replay and the recorded run
 * wrote. Returns the parts that were known.
 */
struct od_span *od_copy_disputed(struct od_inode *inode, int fd);

/* listings.c */
/* Sends OD_SAY_MISSING about @node in @directory, or OD_SAY_LISTING if they are the same. */
void od_say_path(struct od_node *directory, struct od_node *node);
/* Whether it is a directory with entries, be they only on today's machine. */
bool od_has_entries(struct od_node *node);

/* notes.c */
/* Leaves in the sandbox what the verdict needs of the inodes. */
void od_write_notes(void);

#endif
