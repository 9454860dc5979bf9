// SPDX-License-Identifier: MIT
#include "kernel/user/record/parallel.h"
#include "kernel/user/patch.h"

static bool changes_engine(struct od_task *task)
{
	const struct od_call *call = &task->call;

	switch (call->row->family) {
	case OD_UNKNOWN:
	case OD_THREAD:
	case OD_DUPLICATE:
	case OD_DIRECTORY:
	case OD_CLONE:
	case OD_EXEC:
	case OD_EXIT:
		return true;
	case OD_MEMORY:
		return !od_maps_anywhere(call);
	case OD_SETTING:
		return call->row->args[0].type != OD_ARG_FD && !(call->row->flags & OD_BLOCKS);
	case OD_CLOSE:
		return call->number != __NR_close;
	case OD_HANDLING:
		return call->number == __NR_rt_sigaction;
	}
	return false;
}

void od_guard_call(struct od_task *task)
{
	if (changes_engine(task) || od_load(&od_space.ending))
		od_hold_engine(task);
	else if (task->has_turn)
		od_leave(task);
}

void od_commit_in_parallel(struct od_task *task)
{
	__u64 now = od_now(), time = task->time ?: now;

	od_draft_value(&task->draft, OD_ITEM_STRETCH, 0, od_end_stretch(task, time, now));
	od_log(task, &task->draft, time);
	od_publish(task);
	task->away_writing = false;
	if (task->has_turn)
		od_leave(task);
}

static bool is_inherited(__u32 identity)
{
	const struct od_common *common = od_common();

	for (__u32 i = 0; i < od_count(common->inherited) && common->inherited[i]; i++)
		if (common->inherited[i] == identity)
			return true;
	return false;
}

void od_note_inherited(struct od_task *task, int fd)
{
	const struct od_fd *known = od_fd(task, fd);
	struct od_common *common = od_common();

	for (__u32 i = 0; known->kind == OD_FD_FILE && i < od_count(common->inherited); i++)
		if (is_inherited(known->identity) ||
		    od_swap_if(&common->inherited[i], 0, known->identity))
			return;
}

bool od_keeps_written(const struct od_fd *fd)
{
	return fd->kind != OD_FD_FILE || is_inherited(fd->identity);
}

void od_capture_written(struct od_task *task)
{
	const struct od_call *call = &task->call;

	if (call->flow != OD_SENDS || call->result < 0 || call->data.moved <= OD_PREVIEW ||
	    !od_keeps_written(od_fd(task, call->args[0])))
		return;
	task->draft.data = &call->data;
	od_draft_item(&task->draft, OD_ITEM_WRITTEN, 0, call->data.staged, call->data.moved);
}

bool od_met_rewriting(struct od_task *task)
{
	__u32 seen = task->rewrites_seen;

	task->rewrites_seen = od_patch_rewrites;
	return od_parallel() && seen != od_patch_rewrites;
}
