// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/save.h"
#include "kernel/core/hash.h"
#include "kernel/user/bpf.h"
#include "kernel/user/futex_pi.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"

struct saved {
	const struct od_task *last; /* the task of the latest event */
	__u64 serial;
	struct od_channel *requests;
	__u32 *files; /* the new ids of stored files, by their old ones */
};
OD_SHARED(struct saved, saved);

int od_session_socket(void)
{
	return OD_FD_DRAIN;
}

static void check_drain(void)
{
	if (!od_recording())
		od_end(OD_END_FAILED, "the mutated recording could not be written");
}

void od_save_setup(void)
{
	int fd = od_session_receive();

	if (od_session_map(fd, OD_RINGS_OFFSET + OD_CHANNELS * OD_RING_SIZE))
		od_end(OD_END_FAILED, "the replayer cannot reach the drain");
	od_sys(close, fd);
	saved->files = od_alloc(od_plan->files.count * sizeof(*saved->files));
}

__u32 od_save_task(struct od_task *task)
{
	struct od_channel *channel;

	/* The first channel also carries every request, so it is never closed. */
	if (!od_saving() && (saved->requests || !od_mutated()))
		return 0;
	channel = od_channel_open();
	check_drain();
	saved->requests = saved->requests ?: channel;
	task->ring = (struct od_ring){
		.channel = channel,
		.bytes = (char *)od_session + OD_RINGS_OFFSET +
			 od_channel_index(channel) * OD_RING_SIZE,
	};
	return channel->task;
}

void od_save(struct od_task *task, struct od_draft *draft)
{
	const struct od_step *next = od_next_step(task);

	if (!od_saving())
		return;
	if (od_restores(task->step) && draft->event.kind == OD_EVENT_SYSCALL)
		od_draft_item(draft, OD_ITEM_RESTORES, 0, "", 0);
	if (saved->last != task)
		od_draft_order(draft, OD_RESOURCE(OD_RESOURCE_SCHEDULE, 0), ++saved->serial);
	if (task->waits || (next && !task->loose && od_step_event(next)->kind == OD_EVENT_OWN &&
			    !od_ends_stretch(next)))
		od_draft_item(draft, OD_ITEM_WAITS, 0, "", 0);
	task->saved_waits = draft->piece_count &&
			    draft->pieces[draft->piece_count - 1].item.type == OD_ITEM_WAITS;
	saved->last = task;
	od_ring_write(&task->ring, draft, od_world->now);
	od_ring_publish(&task->ring);
	check_drain();
}

void od_save_turn(struct od_task *task)
{
	struct od_draft draft;

	if (saved->last == task && !task->saved_waits)
		return;
	od_draft_start(&draft, OD_EVENT_OWN, OD_OWN_TURN, NULL, 0);
	od_save(task, &draft);
}

void od_save_end(struct od_task *task)
{
	if (saved->last == task)
		saved->last = NULL;
	if (task->ring.channel && task->ring.channel != saved->requests)
		od_channel_close(task->ring.channel);
}

struct od_channel *od_save_requests(void)
{
	return saved->requests;
}

void od_store_mapped(int fd, bool code, struct od_stored *stored)
{
	/* Live code may as well read the real counter, and nothing is saved any more. */
	if (od_world->live)
		*stored = (struct od_stored){ 0 };
	else if (!od_store_file(saved->requests, fd, OD_ASK_MAPPED | (code ? OD_ASK_CODE : 0),
				stored))
		od_end(OD_END_FAILED, "the drain could not read a file that the program maps");
}

__u32 od_save_blob(__u32 file)
{
	struct od_stored stored;
	int fd;

	if (saved->files[file])
		return saved->files[file];
	fd = od_blob_open(file);
	od_store_mapped(fd, false, &stored);
	od_sys(close, fd);
	return saved->files[file] = stored.file;
}
void od_complete(struct od_task *task)
{
	struct od_call *call = &task->call;

	if (task->step && task->replaced) {
		od_control->counts.matched--;
		od_control->counts.replaced++;
	}
	if (!od_saving())
		return;
	if (call->row) {
		od_capture(&task->draft, call);
		od_capture_data(&task->draft, call);
	}
	od_save(task, &task->draft);
}
