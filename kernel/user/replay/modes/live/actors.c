// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/live/actors.h"
#include "kernel/abi/live.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/rights/policy.h"

/* So that the message fits. To leave some out only takes rights away. */
#define MAX_GROUPS 8192u

static void tell(const struct od_credentials *as, __u32 umask, const struct od_node *directory,
		 bool survives)
{
	const struct od_groups *groups = od_groups_of(as);
	__u32 count = od_min(groups->count, MAX_GROUPS);
	const char *path = od_node_path(directory);
	__u64 size = sizeof(struct od_actor) + count * sizeof(__u32) + strlen(path);
	struct od_actor *actor = od_room(size);

	*actor = (struct od_actor){ .effective = as->effective,
				    .permitted = as->permitted,
				    .umask = umask,
				    .is_first = as->uids[OD_FILE_ID] == od_facts->euid &&
						as->gids[OD_FILE_ID] == od_facts->egid &&
						!as->groups,
				    .group_count = count };
	memcpy(actor->uids, as->uids, sizeof(as->uids));
	memcpy(actor->gids, as->gids, sizeof(as->gids));
	for (int kind = OD_REAL_ID; as->nested && kind < OD_FILE_ID; kind++)
		actor->uids[kind] = as->uids[OD_FILE_ID], actor->gids[kind] = as->gids[OD_FILE_ID];
	memcpy(actor->groups, groups->ids, count * sizeof(__u32));
	memcpy(actor->groups + count, path, strlen(path));
	od_send_message(OD_MSG_ACTOR, survives, actor, size);
}

void od_act_as(const struct od_credentials *as, __u32 umask, const struct od_node *directory)
{
	tell(as, umask, directory ?: od_root(), false);
}

void od_name_survivor(const struct od_task *task)
{
	tell(task->confinement->own, 0, od_root(), true);
}
