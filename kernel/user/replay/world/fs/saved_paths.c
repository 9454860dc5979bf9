// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/saved_paths.h"
#include "kernel/core/hash.h"
#include "kernel/user/bpf.h"
#include "kernel/user/futex_pi.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/world/fs/nodes.h"

struct saved_paths {
	__u32 hashes[1 << 16]; /* of the requests that were made */
	__u32 redirections; /* counts the calls after which those no longer hold */
};
OD_SHARED(struct saved_paths, paths);

void od_save_path(struct od_task *task, const struct od_node *base, const char *path, __u32 flags)
{
	char *whole = od_room(2 * OD_PATH_MAX + 8);
	__u32 hash, *known;

	base = path[0] == '/' ? task->place->root : base;
	if (!od_saving() || !base || !*path)
		return;
	hash = od_crc(od_crc_word(paths->redirections << 4 | flags, (__u64)base), path,
		      strlen(path));
	known = &paths->hashes[hash % od_count(paths->hashes)];
	if (*known == hash)
		return;
	*known = hash;
	/* What an added call is about to fetch must be there to be stored. */
	od_resolve(task->place->root, (struct od_node *)base, path,
		   OD_FOLLOW | (task->step ? 0 : OD_FETCH));
	if (od_format(whole, 2 * OD_PATH_MAX, "%s/%s", od_node_path(base), path) < OD_PATH_MAX)
		od_store_path(od_save_requests(), AT_FDCWD, whole, flags, NULL);
}

void od_save_paths(struct od_task *task)
{
	const struct od_call *call = &task->call;

	od_for_each_bit(arg, call->has_input) if (od_is_path(call->row->args[arg].type))
		od_save_path(task, od_base_node(task, od_path_base(call, arg)),
			     call->inputs[arg].bytes, od_path_request(call, arg));
}

void od_follow_saved_paths(const struct od_task *task)
{
	paths->redirections += od_redirects_paths(&task->call);
}
