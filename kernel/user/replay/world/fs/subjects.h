/* SPDX-License-Identifier: MIT */
/* Which files a call is about. */
#ifndef OD_REPLAY_FS_SUBJECTS_H
#define OD_REPLAY_FS_SUBJECTS_H

#include "kernel/user/replay/base/world.h"

enum od_change {
	OD_OTHER_CHANGE,
	OD_MAKES,
	OD_REMOVES,
	OD_RENAMES,
	OD_LINKS,
	OD_SETS_MODE,
	OD_RESIZES
};

bool od_has_path(const struct od_call *call, int arg);
bool od_follows_link(const struct od_call *call, int arg);
/* Fills in the nodes that the call names, by path or else by descriptor. */
struct od_object *od_find_subjects(struct od_task *task, int flags, struct od_node *nodes[2]);
/* Returns NULL if the path leads to no node. */
const char *od_sandbox_path(struct od_task *task, int arg, int flags);
/* The errno that the current call gets if what it names is not there, or 0. */
long od_check_subject(struct od_task *task, const struct od_object *object);
/* Whether @step, which may be NULL, failed for a reason that no change to the files removes. */
bool od_fails_regardless(const struct od_step *step);
enum od_change od_change_of(const struct od_call *call);
/* Whether the call makes, removes or renames names. */
bool od_changes_entries(const struct od_call *call);
bool od_sets_mode(const struct od_call *call);
/*
 * Follows the recorded open in @step. Returns true if something outside has taken away the file
 * that the recorded run was writing at @node, as a rotation of logs does.
 */
bool od_was_rotated(const struct od_step *step, struct od_node *node);

#endif
