/* SPDX-License-Identifier: MIT */
/*
 * inotify, under a change.
 *
 * A watch that the recorded program had too is told by the recording of what happened outside, and
 * of matched calls. The replay makes the events for added calls, and all those of an added watch.
 */
#ifndef OD_REPLAY_IO_INOTIFY_H
#define OD_REPLAY_IO_INOTIFY_H

#include "kernel/user/replay/base/world.h"

struct od_inode;

void od_begin_inotify(struct od_object *object);
/* These carry out the current call. @inode is NULL for a file that the replay cannot change. */
long od_add_inotify_watch(struct od_task *task, struct od_inode *inode, struct od_node *node);
long od_remove_inotify_watch(struct od_task *task);

bool od_has_inotify_watches(void);
/* A recorded call that may have changed a file has been deleted. */
void od_miss_file_change(void);
/* What happens to a file. */
struct od_file_event {
	__u32 mask, cookie;
	bool as_recorded;
};
/* Tells the watches on @inode itself, which may be NULL. IN_DELETE_SELF also ends them. */
void od_notify_file(const struct od_inode *inode, struct od_file_event event);
/* Tells the watches on the directory that holds @node, which may be NULL. */
void od_notify_entry(const struct od_node *node, struct od_file_event event);
/* Tells both of them about an open @object, if it is a file or a directory. */
void od_notify_object(const struct od_object *object, __u32 mask, bool as_recorded);
/* The last descriptor of @object has gone. */
void od_notify_closed(const struct od_object *object);
/* @inode has lost its last name. It ends once nothing has it open. */
void od_notify_unlinked(const struct od_inode *inode, bool as_recorded);

#endif
