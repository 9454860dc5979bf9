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
#ifndef OD_REPLAY_CONFINEMENT_H
#define OD_REPLAY_CONFINEMENT_H

#include "kernel/user/replay/inodes.h"

#include <linux/capability.h>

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

struct od_filter;
struct od_domain;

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

/* confinement.c */
void od_confine_first(struct od_task *task);
void od_confine_child(const struct od_task *parent, struct od_task *child, __u64 clone_flags);
void od_confine_exec(struct od_task *task);
/* After matching. Returns true if it has answered the call, which is then not carried out. */
bool od_confine_call(struct od_task *task);
/* After a call that was carried out. */
void od_note_confinement(struct od_task *task);
/* @step, which succeeded, was deleted. */
void od_miss_confinement(struct od_task *task, const struct od_step *step);

/* intern.c */
/* Returns the one copy of these bytes, which lasts. */
const void *od_intern(const void *bytes, __u64 size);

/* filters.c */
/*
 * Sets the verdict on the call that the task has reached. If that kills a changed program's
 * process, this does not return. If it kills only the thread, the call becomes an exit.
 */
void od_run_filters(struct od_task *task, __u64 *number, __u64 *args);
/* Gives the call the result that the verdict calls for. Returns false if there is none. */
bool od_obey_verdict(struct od_task *task);
/* Carries out the current call if it installs a filter. */
bool od_install_filter(struct od_task *task);
/* What PR_GET_SECCOMP gives. */
int od_seccomp_mode(const struct od_task *task);
/* Whether a filter raised it. */
bool od_is_filter_signal(const siginfo_t *info);

/* credentials.c */
const struct od_credentials *od_first_credentials(void);
/* Whether @call is one of those that change credentials. */
bool od_sets_credentials(const struct od_call *call);
/* The errno that such a call gets, or 0. */
long od_try_credentials(struct od_trial *trial);
/* What such a call makes of @old, if it succeeds. */
const struct od_credentials *od_credentials_after(const struct od_credentials *old,
						  const struct od_call *call);
const struct od_credentials *od_credentials_after_exec(const struct od_credentials *old);
const struct od_credentials *od_in_user_namespace(const struct od_credentials *old);
const struct od_credentials *od_with_capabilities(const struct od_credentials *old, __u64 more);
/* @old with the sets that capget gave for them in @call. */
const struct od_credentials *od_as_told(const struct od_credentials *old, struct od_call *call);

/* credential_queries.c */
/* Answers the current call if it asks for credentials that the recording cannot give. */
bool od_tell_credentials(struct od_task *task);
/* For a capget. */
bool od_asks_for_own_capabilities(const struct od_task *task);

/* privileges.c */
static inline bool od_is_capable(const struct od_credentials *credentials, int capability)
{
	return credentials->effective >> capability & 1;
}

/* Returns 0 or -EPERM. */
long od_require(struct od_trial *trial, int capability);
/* The errno that the current call gets for want of a capability, or 0. */
long od_try_privileges(struct od_trial *trial);
/* The TCP or UDP port that the current call binds or connects to, or -1. */
int od_port_of(const struct od_call *call);

/* path_uses.c */
/* Returns how many there are. */
int od_path_uses(struct od_task *task, struct od_use uses[2]);
/*
 * Follows the path as the kernel does, and sets @use->node. Returns the first errno that @enter,
 * which may be NULL, gives for a directory on the way.
 */
long od_walk(const struct od_task *task, struct od_use *use,
	     long (*enter)(struct od_trial *trial, struct od_node *directory),
	     struct od_trial *trial);

/* policy.c: what this machine says in place of the recorded one. */
/* The list of the file that began at @node, or NULL. */
const struct od_acl *od_acl_of(const struct od_node *node);
const struct od_groups *od_groups_of(const struct od_credentials *credentials);
/* The lowest port that needs no privilege. */
__u32 od_first_free_port(void);
/* The user who runs the replay. */
__u32 od_host_user(void);

/* permissions.c */
/* The errno that the files' modes and owners give the current call, or 0. */
long od_try_paths(struct od_trial *trial);

/* landlock.c */
/* The errno that the task's rules give the current call, or 0. */
long od_try_landlock(struct od_task *task);
/* Follows the current call, which succeeded, if it makes or enforces rules. */
void od_note_landlock(struct od_task *task);

/* limits.c */
/* The errno that the process's limits give the current call, or 0. It may shorten a write. */
long od_try_limits(struct od_task *task);

#endif
