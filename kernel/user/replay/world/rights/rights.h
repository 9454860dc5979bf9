/* SPDX-License-Identifier: MIT */
/*
 * What a program has forbidden itself: credentials, seccomp filters, Landlock rules and limits.
 *
 * The sandbox has one user and the engine makes calls of its own, so the kernel cannot judge for
 * us. Filters and Landlock rules are read from the program's memory, and are known in full. Who
 * may do what is not: the recording lacks the first process's groups and capabilities, and the
 * machine's policies. So each task has two sets of credentials, its own and those that the
 * recorded task had at this point.
 *
 * Invariant: a matched call is refused for its credentials only if the recorded ones would pass.
 */
#ifndef OD_REPLAY_RIGHTS_RIGHTS_H
#define OD_REPLAY_RIGHTS_RIGHTS_H

#include "kernel/user/replay/base/world.h"

#include <linux/capability.h>

struct od_domain;
struct od_filter;

enum od_id_kind {
	OD_REAL_ID,
	OD_EFFECTIVE_ID,
	OD_SAVED_ID,
	OD_FILE_ID,
	OD_ID_KINDS
};

struct od_groups {
	__u32 count;
	__u32 ids[];
};

/* Interned, as are their groups: equal ones have one address, and never change. */
struct od_credentials {
	__u32 uids[OD_ID_KINDS], gids[OD_ID_KINDS];
	__u64 effective, permitted, inheritable, bounding, ambient;
	const struct od_groups *groups; /* NULL for the first process's */
	__u32 securebits;
	bool no_new_privs;
	bool changed; /* the ids, groups or effective set are no longer the first process's */
	/* In a user namespace that the program made, only the ids for files still mean anything. */
	bool nested;
	bool reserved;
};

struct od_confinement {
	const struct od_credentials *own, *recorded;
	const struct od_filter *filter; /* the newest */
	const struct od_domain *domain; /* likewise */
	__u32 verdict; /* of the filters, on the current call */
	__u64 *shortened, whole; /* the size of the current write, if a limit has cut it */
	bool remounted; /* the program has mounts that the replay does not follow */
};

/* The question whether the current call is allowed @as someone. */
struct od_trial {
	struct od_task *task;
	const struct od_credentials *as;
	bool learns; /* it is known to be, so what stands in its way is corrected */
	__u64 lacking; /* capabilities that it must then have had */
};

enum od_use_flags {
	OD_USE_EXECUTE = 1, /* these three are a mode's */
	OD_USE_WRITE = 2,
	OD_USE_READ = 4,
	OD_USE_TRUNCATE = 1 << 3,
	OD_USE_CREATE = 1 << 4, /* if nothing is there */
	OD_USE_REMOVE = 1 << 5, /* if something is */
	OD_USE_OWN = 1 << 6,
	OD_USE_TOUCH = 1 << 7, /* as its owner, or as one who may write it */
	OD_USE_OPENS = 1 << 8, /* it does not only ask, or pass through */
	OD_USE_EXCLUSIVE = 1 << 9, /* it fails for another reason if something is there */
	OD_USE_LINK = 1 << 10, /* it gives it another name */
	OD_USE_GIVE = 1 << 11, /* to @uid and @gid */
};

/* What the current call does with one path, or with the file behind a descriptor. */
struct od_use {
	struct od_node *base;
	const char *path;
	bool follows;
	__u32 flags;
	__u32 type; /* of what it creates; 0 for that of the call's first path */
	__u32 uid, gid;
	struct od_node *node; /* where it ends; NULL if that is nowhere */
};

/* A file's access control list, as the kernel stores it. */
struct od_acl {
	__u32 count;
	struct od_acl_entry {
		__u16 tag, permissions;
		__u32 id;
	} entries[];
};

static inline bool od_is_capable(const struct od_credentials *credentials, int capability)
{
	return credentials->effective >> capability & 1;
}

#endif
