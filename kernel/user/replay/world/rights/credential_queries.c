// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/credential_queries.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/rights/filters.h"
#include "kernel/user/replay/world/rights/policy.h"

#include <linux/securebits.h>

static long get_ids(struct od_call *call, const __u32 *ids)
{
	for (int kind = OD_REAL_ID; kind <= OD_SAVED_ID; kind++)
		od_answer(call, OD_SLOT_OTHER + kind, &ids[kind], sizeof(*ids));
	return 0;
}

static long get_groups(struct od_call *call, const struct od_groups *groups)
{
	if (call->args[0] && (int)call->args[0] < (int)groups->count)
		return -EINVAL;
	if (call->args[0])
		od_answer(call, OD_SLOT_DATA, groups->ids, groups->count * sizeof(*groups->ids));
	return groups->count;
}

bool od_asks_for_own_capabilities(const struct od_task *task)
{
	const struct __user_cap_header_struct *header = od_input(&task->call, 0);

	return header && od_input(&task->call, 1) &&
	       (!header->pid || (__u32)header->pid == task->own_tid) &&
	       (header->version == _LINUX_CAPABILITY_VERSION_1 ||
		header->version == _LINUX_CAPABILITY_VERSION_2 ||
		header->version == _LINUX_CAPABILITY_VERSION_3);
}

static long get_capabilities(struct od_call *call, const struct od_credentials *own)
{
	const struct __user_cap_header_struct *header = od_input(call, 0);
	struct __user_cap_data_struct *sets = od_room(2 * sizeof(*sets));

	for (int i = 0; i < 2; i++)
		sets[i] = (struct __user_cap_data_struct){ own->effective >> 32 * i,
							   own->permitted >> 32 * i,
							   own->inheritable >> 32 * i };
	od_answer(call, OD_SLOT_OTHER + 1, sets,
		  (header->version == _LINUX_CAPABILITY_VERSION_1 ? 1 : 2) * sizeof(*sets));
	return 0;
}

static long is_in_set(__u64 set, __u64 capability)
{
	return capability > CAP_LAST_CAP ? -EINVAL : (long)(set >> capability & 1);
}

static bool tell_option(struct od_call *call, const struct od_credentials *own)
{
	switch (call->args[0]) {
	case PR_GET_KEEPCAPS:
		call->result = !!(own->securebits & SECBIT_KEEP_CAPS);
		return true;
	case PR_GET_SECUREBITS:
		call->result = own->securebits;
		return true;
	case PR_GET_NO_NEW_PRIVS:
		call->result = own->no_new_privs;
		return true;
	case PR_CAPBSET_READ:
		call->result = is_in_set(own->bounding, call->args[1]);
		return true;
	case PR_CAP_AMBIENT:
		call->result = is_in_set(own->ambient, call->args[2]);
		return call->args[1] == PR_CAP_AMBIENT_IS_SET;
	}
	return false;
}

bool od_tell_credentials(struct od_task *task)
{
	const struct od_credentials *own = task->confinement->own;
	struct od_call *call = &task->call;

	if (call->number == __NR_prctl && call->args[0] == PR_GET_SECCOMP) {
		call->result = od_seccomp_mode(task);
		return call->result || !task->step;
	}
	if ((task->step && own == task->confinement->recorded) ||
	    (call->row->family != OD_IDENTITY && call->number != __NR_prctl &&
	     call->number != __NR_capget))
		return false;
	/* The first process's ids and groups are best known from what it was told. */
	if ((own->nested || (call->number == __NR_getgroups && !own->groups)) &&
	    (task->step || od_like_step(task)))
		return false;
	switch (call->number) {
	case __NR_getgid:
	case __NR_getegid:
		call->result = own->gids[call->number == __NR_getegid];
		return true;
	case __NR_getuid:
	case __NR_geteuid:
		call->result = own->uids[call->number == __NR_geteuid];
		return true;
	case __NR_getresuid:
	case __NR_getresgid:
		call->result =
			get_ids(call, call->number == __NR_getresuid ? own->uids : own->gids);
		return true;
	case __NR_getgroups:
		if (!own->groups)
			od_assume("getgroups, as this machine has them for the recorded user");
		call->result = get_groups(call, od_groups_of(own));
		return true;
	case __NR_capget:
		if (!od_asks_for_own_capabilities(task))
			return false;
		call->result = get_capabilities(call, own);
		return true;
	}
	return call->number == __NR_prctl && tell_option(call, own);
}
