// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/permissions.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/rights/path_uses.h"
#include "kernel/user/replay/world/rights/policy.h"

#include <linux/posix_acl.h>

#define MODE_USES (OD_USE_READ | OD_USE_WRITE | OD_USE_EXECUTE)

/* What the recording shows that a user may do with a file, whatever else is known of it. */
struct proof {
	struct proof *next;
	const struct od_node *node;
	__u32 uid, uses;
};

struct proofs {
	struct proof *buckets[1 << 12];
};
OD_SHARED(struct proofs, proofs);

struct file {
	const struct od_node *node;
	struct od_access access;
};

static __u32 uid_of(const struct od_trial *trial)
{
	return trial->as->uids[OD_FILE_ID];
}

/* Returns @error, unless the recording shows that it is none. */
static long refuse(struct od_trial *trial, const struct file *file, __u32 uses, long error)
{
	struct proof **bucket =
		&proofs->buckets[od_mix(0, (__u64)file->node) % od_count(proofs->buckets)];
	struct proof *proof = *bucket;

	while (proof && (proof->node != file->node || proof->uid != uid_of(trial)))
		proof = proof->next;
	if (!proof && trial->learns) {
		proof = od_new(struct proof);
		*proof = (struct proof){ *bucket, file->node, uid_of(trial), 0 };
		*bucket = proof;
	}
	if (trial->learns)
		proof->uses |= uses;
	return proof && !(uses & ~proof->uses) ? 0 : error;
}

/* Whether it is a swap's, or belongs to a user who runs the replay and is not root. */
static bool is_the_users(const struct od_node *node, __u32 owner)
{
	const struct od_inode *inode = node->inode;

	if (!inode || !inode->origin || inode->set.uid != OD_NO_ID)
		return false;
	while (node && !node->swap)
		node = node->parent;
	return node || (owner && owner == od_host_user());
}

/* Returns false if nothing is there. */
static bool examine(const struct od_trial *trial, struct od_node *node, struct file *file)
{
	struct od_access *access = &file->access;

	*file = (struct file){ .node = node };
	if (!node || node->missing || !od_access_of(node, access))
		return false;
	/* On this machine, that user stands for the one that the program started as. */
	if (access->uid != uid_of(trial) && uid_of(trial) == od_facts->euid &&
	    is_the_users(node, access->uid))
		access->uid = uid_of(trial);
	return true;
}

static bool is_in_group(const struct od_credentials *credentials, __u32 gid)
{
	const struct od_groups *groups;

	if (credentials->gids[OD_FILE_ID] == gid)
		return true;
	groups = od_groups_of(credentials);
	for (__u32 i = 0; i < groups->count; i++)
		if (groups->ids[i] == gid)
			return true;
	return false;
}

/* The mode's bits for the group are the list's mask. */
static bool is_listed(const struct od_trial *trial, const struct file *file,
		      const struct od_acl *acl, __u32 uses)
{
	__u32 mask = file->access.mode >> 3;
	bool in_some_group = false;

	for (const struct od_acl_entry *entry = acl->entries; entry < acl->entries + acl->count;
	     entry++) {
		bool allows = !(uses & ~(entry->permissions & mask));

		if (entry->tag == ACL_USER && entry->id == uid_of(trial))
			return allows;
		if ((entry->tag != ACL_GROUP && entry->tag != ACL_GROUP_OBJ) ||
		    !is_in_group(trial->as, entry->tag == ACL_GROUP ? entry->id : file->access.gid))
			continue;
		if (allows)
			return true;
		in_some_group = true;
	}
	return !in_some_group && !(uses & ~file->access.mode);
}

static bool is_granted(const struct od_trial *trial, const struct file *file, __u32 uses)
{
	__u32 mode = file->access.mode;
	const struct od_node *origin;
	const struct od_acl *acl;

	if (file->access.uid == uid_of(trial))
		return !(uses & ~(mode >> 6));
	origin = file->node->inode ? file->node->inode->origin : NULL;
	acl = origin && mode & S_IRWXG && !trial->learns ? od_acl_of(origin) : NULL;
	if (acl)
		return is_listed(trial, file, acl, uses);
	if (uses & (mode ^ mode >> 3) && is_in_group(trial->as, file->access.gid))
		mode >>= 3;
	return !(uses & ~mode);
}

static bool is_overridden(const struct od_credentials *as, __u32 mode, __u32 uses)
{
	if (od_is_capable(as, CAP_DAC_READ_SEARCH) &&
	    (S_ISDIR(mode) ? !(uses & OD_USE_WRITE) : uses == OD_USE_READ))
		return true;
	return od_is_capable(as, CAP_DAC_OVERRIDE) &&
	       (S_ISDIR(mode) || !(uses & OD_USE_EXECUTE) || mode & 0111);
}

static long try_mode(struct od_trial *trial, const struct file *file, __u32 uses)
{
	if (!uses || is_overridden(trial->as, file->access.mode, uses) ||
	    is_granted(trial, file, uses))
		return 0;
	return refuse(trial, file, uses, -EACCES);
}

static bool is_owner(const struct od_trial *trial, const struct file *file)
{
	return file->access.uid == uid_of(trial) || od_is_capable(trial->as, CAP_FOWNER);
}

static long try_owner(struct od_trial *trial, const struct file *file)
{
	return is_owner(trial, file) ? 0 : refuse(trial, file, OD_USE_OWN, -EPERM);
}

static long try_giving(struct od_trial *trial, const struct file *file, const struct od_use *use)
{
	const struct od_access *access = &file->access;

	if (od_is_capable(trial->as, CAP_CHOWN) || (use->uid == OD_NO_ID && use->gid == OD_NO_ID) ||
	    (access->uid == uid_of(trial) && (use->uid == OD_NO_ID || use->uid == access->uid) &&
	     (use->gid == OD_NO_ID || use->gid == access->gid || is_in_group(trial->as, use->gid))))
		return 0;
	return refuse(trial, file, OD_USE_GIVE, -EPERM);
}

static long try_entering(struct od_trial *trial, struct od_node *node)
{
	struct file directory;

	if (node->special || !examine(trial, node, &directory) || !S_ISDIR(directory.access.mode))
		return 0;
	return try_mode(trial, &directory, OD_USE_EXECUTE);
}

/* @file is NULL if the entry is to be made. */
static long try_entry(struct od_trial *trial, struct od_node *parent, const struct file *file)
{
	struct file directory;
	long error;

	if (!examine(trial, parent, &directory) || !S_ISDIR(directory.access.mode))
		return 0;
	error = try_mode(trial, &directory, OD_USE_WRITE | OD_USE_EXECUTE);
	if (error || !file || !(directory.access.mode & S_ISVTX) || is_owner(trial, &directory))
		return error;
	return try_owner(trial, file);
}

/* A process that has changed its ids no longer owns its entries, which show the engine too. */
static long try_proc(struct od_trial *trial, const struct od_use *use)
{
	struct stat status;
	__u32 uses = use->flags & MODE_USES;

	if (trial->task->step || !trial->as->changed || !(use->flags & OD_USE_OPENS) ||
	    od_sys(stat, od_node_path(use->node), &status) || !S_ISREG(status.st_mode) ||
	    !uid_of(trial) || is_overridden(trial->as, status.st_mode, uses))
		return 0;
	return uses & ~status.st_mode && !od_equal(use->node->name, "comm") ? -EACCES : 0;
}

static long try_use(struct od_trial *trial, const struct od_use *use)
{
	__u32 flags = use->flags, uses = flags & MODE_USES;
	struct file file;

	if (!use->node || !flags)
		return 0;
	if (use->node->special)
		return try_proc(trial, use);
	if (!examine(trial, use->node, &file))
		return flags & OD_USE_CREATE ? try_entry(trial, use->node->parent, NULL) : 0;
	if (flags & OD_USE_EXCLUSIVE)
		return 0;
	if (flags & OD_USE_REMOVE)
		return try_entry(trial, use->node->parent, &file);
	if (flags & OD_USE_GIVE)
		return try_giving(trial, &file, use);
	if (flags & OD_USE_OWN)
		return try_owner(trial, &file);
	if (flags & OD_USE_TOUCH)
		return is_owner(trial, &file) ? 0 : try_mode(trial, &file, OD_USE_WRITE);
	/* As with fs.protected_hardlinks, which distributions set. */
	if (flags & OD_USE_LINK)
		return is_owner(trial, &file) || !try_mode(trial, &file, OD_USE_READ | OD_USE_WRITE)
			       ? 0
			       : -EPERM;
	return try_mode(trial, &file, uses | (flags & OD_USE_TRUNCATE ? OD_USE_WRITE : 0));
}

/* access asks on behalf of the real user. */
static struct od_credentials as_real(const struct od_credentials *credentials)
{
	struct od_credentials real = *credentials;

	real.uids[OD_FILE_ID] = real.uids[OD_REAL_ID];
	real.gids[OD_FILE_ID] = real.gids[OD_REAL_ID];
	real.effective = real.uids[OD_REAL_ID] ? 0 : real.permitted;
	return real;
}

static bool asks_as_real(const struct od_call *call)
{
	return call->number == __NR_access || call->number == __NR_faccessat ||
	       (call->number == __NR_faccessat2 && !(call->args[3] & AT_EACCESS));
}

long od_try_paths(struct od_trial *trial)
{
	const struct od_credentials *as = trial->as;
	struct od_credentials real;
	struct od_use uses[2];
	long error = 0;
	int count;

	if (!as->changed && !as->uids[OD_REAL_ID] && !as->uids[OD_FILE_ID])
		return 0;
	count = od_path_uses(trial->task, uses);
	if (asks_as_real(&trial->task->call) && !as->nested) {
		real = as_real(as);
		trial->as = &real;
	}
	for (int i = 0; i < count && !error; i++)
		error = od_walk(trial->task, &uses[i], try_entering, trial);
	/* A call whose first file is missing gets no further. */
	if (count == 2 && (!uses[0].node || uses[0].node->missing))
		count = 0;
	for (int i = 0; i < count && !error; i++)
		error = try_use(trial, &uses[i]);
	trial->as = as;
	return error;
}
