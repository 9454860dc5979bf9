// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/credentials.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/intern.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/rights/privileges.h"

#include <linux/securebits.h>

#define BIT(number) (1ul << (number))
#define ALL_CAPABILITIES (BIT(CAP_LAST_CAP + 1) - 1)
/* Those that follow the id for files. */
#define FILE_CAPABILITIES                                                                          \
	(BIT(CAP_CHOWN) | BIT(CAP_MKNOD) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_DAC_READ_SEARCH) |      \
	 BIT(CAP_FOWNER) | BIT(CAP_FSETID) | BIT(CAP_MAC_OVERRIDE) | BIT(CAP_LINUX_IMMUTABLE))
#define MAX_GROUPS 65536

struct sets {
	__u64 effective, permitted, inheritable;
};

static const struct od_credentials *keep(const struct od_credentials *credentials)
{
	return od_intern(credentials, sizeof(*credentials));
}

const struct od_credentials *od_first_credentials(void)
{
	const struct od_facts *facts = od_facts;

	return od_credentials_after_exec(&(struct od_credentials){
		.uids = { facts->uid, facts->euid, facts->euid, facts->euid },
		.gids = { facts->gid, facts->egid, facts->egid, facts->egid },
		.permitted = ALL_CAPABILITIES,
		.bounding = ALL_CAPABILITIES });
}

const struct od_credentials *od_credentials_after_exec(const struct od_credentials *old)
{
	struct od_credentials new = *old;
	bool honours_root = !(old->securebits & SECBIT_NOROOT);
	bool effective = honours_root && !old->uids[OD_EFFECTIVE_ID];

	if (old->nested)
		return old;
	new.uids[OD_SAVED_ID] = new.uids[OD_FILE_ID] = new.uids[OD_EFFECTIVE_ID];
	new.gids[OD_SAVED_ID] = new.gids[OD_FILE_ID] = new.gids[OD_EFFECTIVE_ID];
	new.permitted = effective || (honours_root && !old->uids[OD_REAL_ID])
				? old->bounding | old->inheritable
				: 0;
	if (old->no_new_privs)
		new.permitted &= old->permitted;
	new.permitted |= old->ambient;
	new.effective = effective ? new.permitted : old->ambient;
	new.securebits &= ~SECBIT_KEEP_CAPS;
	new.changed |= !!(old->effective & ~new.effective);
	return keep(&new);
}

const struct od_credentials *od_in_user_namespace(const struct od_credentials *old)
{
	struct od_credentials new = *old;

	new.nested = true;
	return keep(&new);
}

/* The first process was given them, so they are taken to last as ambient ones do. */
const struct od_credentials *od_with_capabilities(const struct od_credentials *old, __u64 more)
{
	struct od_credentials new = *old;

	new.effective |= more;
	new.permitted |= more;
	new.ambient |= old->changed ? 0 : more;
	return keep(&new);
}

static bool sets_uids(__u64 number)
{
	return number == __NR_setuid || number == __NR_setreuid || number == __NR_setresuid ||
	       number == __NR_setfsuid;
}

static bool sets_gids(__u64 number)
{
	return number == __NR_setgid || number == __NR_setregid || number == __NR_setresgid ||
	       number == __NR_setfsgid;
}

bool od_sets_credentials(const struct od_call *call)
{
	__u64 option = call->args[0];

	if (call->number != __NR_prctl)
		return sets_uids(call->number) || sets_gids(call->number) ||
		       call->number == __NR_setgroups || call->number == __NR_capset;
	return option == PR_SET_KEEPCAPS || option == PR_SET_SECUREBITS ||
	       option == PR_SET_NO_NEW_PRIVS || option == PR_CAPBSET_DROP ||
	       (option == PR_CAP_AMBIENT && call->args[1] != PR_CAP_AMBIENT_IS_SET);
}

/* Whether @id asks for no change, or for one of the ids whose kinds are the bits of @kinds. */
static bool is_among(const __u32 *ids, __u32 id, int kinds)
{
	for (int kind = 0; kind < OD_ID_KINDS; kind++)
		if (kinds & BIT(kind) && ids[kind] == id)
			return true;
	return id == OD_NO_ID;
}

static bool anyone_may_set(const __u32 *ids, const struct od_call *call)
{
	const int real = BIT(OD_REAL_ID), effective = BIT(OD_EFFECTIVE_ID),
		  saved = BIT(OD_SAVED_ID), any = real | effective | saved;
	const __u64 *args = call->args;

	switch (call->number) {
	case __NR_setuid:
	case __NR_setgid:
		return is_among(ids, args[0], real | saved);
	case __NR_setreuid:
	case __NR_setregid:
		return is_among(ids, args[0], real | effective) && is_among(ids, args[1], any);
	case __NR_setresuid:
	case __NR_setresgid:
		return is_among(ids, args[0], any) && is_among(ids, args[1], any) &&
		       is_among(ids, args[2], any);
	}
	return is_among(ids, args[0], any | BIT(OD_FILE_ID));
}

static void set_id(__u32 *ids, int kind, __u32 id)
{
	if (id != OD_NO_ID)
		ids[kind] = id;
}

static void set_ids(__u32 *ids, const struct od_call *call, bool capable)
{
	__u32 first = call->args[0], second = call->args[1];
	bool saves = first != OD_NO_ID || (second != OD_NO_ID && second != ids[OD_REAL_ID]);

	switch (call->number) {
	case __NR_setfsuid:
	case __NR_setfsgid:
		if (capable || anyone_may_set(ids, call))
			set_id(ids, OD_FILE_ID, first);
		return;
	case __NR_setuid:
	case __NR_setgid:
		if (capable)
			ids[OD_REAL_ID] = ids[OD_SAVED_ID] = first;
		ids[OD_EFFECTIVE_ID] = first;
		break;
	case __NR_setreuid:
	case __NR_setregid:
		set_id(ids, OD_REAL_ID, first);
		set_id(ids, OD_EFFECTIVE_ID, second);
		if (saves)
			ids[OD_SAVED_ID] = ids[OD_EFFECTIVE_ID];
		break;
	default:
		for (int kind = OD_REAL_ID; kind <= OD_SAVED_ID; kind++)
			set_id(ids, kind, call->args[kind]);
	}
	ids[OD_FILE_ID] = ids[OD_EFFECTIVE_ID];
}

static bool has_root(const __u32 *uids)
{
	return !uids[OD_REAL_ID] || !uids[OD_EFFECTIVE_ID] || !uids[OD_SAVED_ID];
}

static void follow_uids(struct od_credentials *new, const struct od_credentials *old,
			bool only_for_files)
{
	int kind = only_for_files ? OD_FILE_ID : OD_EFFECTIVE_ID;
	__u64 affected = only_for_files ? FILE_CAPABILITIES : ALL_CAPABILITIES;

	if (old->securebits & SECBIT_NO_SETUID_FIXUP)
		return;
	if (has_root(old->uids) && !has_root(new->uids)) {
		if (!(old->securebits & SECBIT_KEEP_CAPS))
			new->permitted = new->effective = 0;
		new->ambient = 0;
	}
	if (!old->uids[kind] && new->uids[kind])
		new->effective &= ~affected;
	if (old->uids[kind] && !new->uids[kind])
		new->effective |= new->permitted &affected;
}

/* Returns false if the call's sets are not at hand, as in an old recording. */
static bool read_sets(const struct od_call *call, struct od_bytes given, struct sets *sets)
{
	const struct __user_cap_header_struct *header = od_input(call, 0);
	struct __user_cap_data_struct data[2] = { 0 };
	__u64 size = header && header->version == _LINUX_CAPABILITY_VERSION_1 ? sizeof(*data)
									      : sizeof(data);

	if (given.size < size)
		return false;
	memcpy(data, given.bytes, size);
	sets->effective = ((__u64)data[1].effective << 32 | data[0].effective) & ALL_CAPABILITIES;
	sets->permitted = ((__u64)data[1].permitted << 32 | data[0].permitted) & ALL_CAPABILITIES;
	sets->inheritable =
		((__u64)data[1].inheritable << 32 | data[0].inheritable) & ALL_CAPABILITIES;
	return true;
}

static struct od_bytes sets_in(const struct od_call *call)
{
	return od_input(call, 1) ? call->inputs[1] : (struct od_bytes){ 0 };
}

static void set_capabilities(struct od_credentials *new, const struct od_call *call,
			     struct od_bytes given)
{
	struct sets sets;

	if (!read_sets(call, given, &sets))
		return;
	new->effective = sets.effective;
	new->permitted = sets.permitted;
	new->inheritable = sets.inheritable;
	new->ambient &= sets.permitted &sets.inheritable;
}

const struct od_credentials *od_as_told(const struct od_credentials *old, struct od_call *call)
{
	const struct od_buffer *told = od_output(call, OD_SLOT_OTHER + 1);
	struct od_credentials new = *old;

	if (told && !old->nested)
		set_capabilities(&new, call, (struct od_bytes){ told->copy, told->room });
	return keep(&new);
}

static const struct od_groups *read_groups(const struct od_call *call)
{
	__u32 size = od_input(call, 1) ? call->inputs[1].size / sizeof(__u32) * sizeof(__u32) : 0;
	struct od_groups *groups = od_room(sizeof(*groups) + size);

	groups->count = size / sizeof(__u32);
	memcpy(groups->ids, call->inputs[1].bytes, size);
	return od_intern(groups, sizeof(*groups) + size);
}

static void set_option(struct od_credentials *new, const __u64 *args)
{
	if (args[0] == PR_SET_KEEPCAPS)
		new->securebits =
			(new->securebits & ~SECBIT_KEEP_CAPS) | (args[1] ? SECBIT_KEEP_CAPS : 0);
	else if (args[0] == PR_SET_SECUREBITS)
		new->securebits = args[1];
	else if (args[0] == PR_SET_NO_NEW_PRIVS)
		new->no_new_privs = true;
	else if (args[0] == PR_CAPBSET_DROP)
		new->bounding &= ~BIT(args[1] % 64);
	else if (args[1] == PR_CAP_AMBIENT_RAISE)
		new->ambient |= BIT(args[2] % 64);
	else
		new->ambient &= args[1] == PR_CAP_AMBIENT_LOWER ? ~BIT(args[2] % 64) : 0;
}

const struct od_credentials *od_credentials_after(const struct od_credentials *old,
						  const struct od_call *call)
{
	struct od_credentials new = *old;

	if (sets_uids(call->number)) {
		set_ids(new.uids, call, old->nested || od_is_capable(old, CAP_SETUID));
		follow_uids(&new, old, call->number == __NR_setfsuid);
	} else if (sets_gids(call->number)) {
		set_ids(new.gids, call, old->nested || od_is_capable(old, CAP_SETGID));
	} else if (call->number == __NR_setgroups) {
		new.groups = read_groups(call);
	} else if (call->number == __NR_capset) {
		set_capabilities(&new, call, sets_in(call));
	} else {
		set_option(&new, call->args);
	}
	if (old->nested) {
		new.uids[OD_FILE_ID] = old->uids[OD_FILE_ID];
		new.gids[OD_FILE_ID] = old->gids[OD_FILE_ID];
		new.groups = old->groups;
		new.effective &= old->effective;
	}
	new.changed |= memcmp(new.uids, old->uids, sizeof(new.uids)) ||
		       memcmp(new.gids, old->gids, sizeof(new.gids)) || new.groups != old->groups ||
		       new.effective != old->effective;
	return keep(&new);
}

static long try_capabilities(const struct od_credentials *old, const struct od_call *call)
{
	__u64 inheritable =
		od_is_capable(old, CAP_SETPCAP) ? old->bounding : old->bounding & old->permitted;
	const struct __user_cap_header_struct *header = od_input(call, 0);
	struct sets sets;

	if (header && header->version != _LINUX_CAPABILITY_VERSION_1 &&
	    header->version != _LINUX_CAPABILITY_VERSION_2 &&
	    header->version != _LINUX_CAPABILITY_VERSION_3)
		return -EINVAL;
	if (!read_sets(call, sets_in(call), &sets))
		return 0;
	return sets.permitted & ~old->permitted || sets.effective & ~sets.permitted ||
			       sets.inheritable & ~(old->inheritable | inheritable)
		       ? -EPERM
		       : 0;
}

static long try_option(struct od_trial *trial, const __u64 *args)
{
	const struct od_credentials *old = trial->as;
	__u32 locks = old->securebits & SECURE_ALL_LOCKS;

	switch (args[0]) {
	case PR_SET_KEEPCAPS:
		return args[1] > 1 ? -EINVAL : locks & SECBIT_KEEP_CAPS_LOCKED ? -EPERM : 0;
	case PR_SET_SECUREBITS:
		return (locks | locks >> 1) & (old->securebits ^ args[1])
			       ? -EPERM
			       : od_require(trial, CAP_SETPCAP);
	case PR_SET_NO_NEW_PRIVS:
		return args[1] == 1 ? 0 : -EINVAL;
	case PR_CAPBSET_DROP:
		return od_require(trial, CAP_SETPCAP) ?: args[1] > CAP_LAST_CAP ? -EINVAL : 0;
	}
	if (args[2] > CAP_LAST_CAP || args[1] - 1 >= PR_CAP_AMBIENT_CLEAR_ALL)
		return -EINVAL;
	return args[1] == PR_CAP_AMBIENT_RAISE &&
			       (!(old->permitted & old->inheritable & BIT(args[2])) ||
				old->securebits & SECBIT_NO_CAP_AMBIENT_RAISE)
		       ? -EPERM
		       : 0;
}

long od_try_credentials(struct od_trial *trial)
{
	const struct od_call *call = &trial->task->call;
	bool user = sets_uids(call->number);

	switch (call->number) {
	case __NR_prctl:
		return try_option(trial, call->args);
	case __NR_capset:
		return try_capabilities(trial->as, call);
	case __NR_setgroups:
		return od_require(trial, CAP_SETGID)
			       ?: (__u32)call->args[0] > MAX_GROUPS ? -EINVAL
								    : 0;
	case __NR_setfsuid:
	case __NR_setfsgid:
		return 0; /* they fail in silence */
	case __NR_setuid:
	case __NR_setgid:
		if ((__u32)call->args[0] == OD_NO_ID)
			return -EINVAL;
	}
	return anyone_may_set(user ? trial->as->uids : trial->as->gids, call)
		       ? 0
		       : od_require(trial, user ? CAP_SETUID : CAP_SETGID);
}
