// SPDX-License-Identifier: MIT
/*
 * What leaves the replay.
 *
 * While an output repeats the recorded writes one by one, their checksums vouch for it, and
 * nothing is kept. From the first write that differs, it goes to the spool, for the explorer to
 * compare as a stream.
 */
#include "kernel/user/replay/world/io/outputs.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/spool.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/statfs.h>

#define MAX_ANNOUNCED (60ull << 10) /* bytes in one message */

static bool repeats(struct od_task *task, const struct od_step *step, const char *bytes, __u64 size)
{
	const struct od_sent *sent = od_bytes_of(step, OD_ITEM_SENT, 0);
	__u32 checksum;

	if (!step || !sent || (__u64)od_result_of(step) != size)
		return false;
	if (step == task->step && !task->replaced)
		return true;
	checksum = od_crc(0, bytes, size);
	if (!od_item_of(step, OD_ITEM_RANGE, 0))
		return checksum == sent->checksum;
	/* Both may be in stored files, and mapping one can unmap the other. */
	if (task->call.row->family == OD_TRANSFER)
		return false;
	bytes = od_data_of(step, &size);
	return checksum == od_crc(0, bytes, size);
}

/* Whether the recorded program may have written the same, after its recording was cut short. */
static bool is_past_cut(const struct od_task *task, const struct od_object *object)
{
	__u64 recorded =
		od_is_planned(object) ? od_recorded_object(object->number)->output_size : 0;

	if (od_output_of(object)->size < recorded || task->last_words)
		return od_output_of(object)->size >= recorded;
	return od_plan->truncated &&
	       (!od_world->head ||
		(task->number && !od_next_step(task) &&
		 od_step_event(od_step_at(od_plan->last_step))->time < od_world->now + OD_SOON));
}

static const char *recipient_of(const struct od_task *task, const struct od_object *object)
{
	struct od_bytes to = od_destination(&task->call);

	if (!to.bytes && object->socket)
		to = od_address_of(object->socket->remote);
	return od_address_name(to.bytes, to.size);
}

static void announce(const struct od_object *object, const char *bytes, __u64 size)
{
	struct od_output *output = od_output_of(object);

	for (__u64 at = 0; output->inspected && at < size; at += MAX_ANNOUNCED) {
		od_send_message(OD_MSG_WRITING, object->number, bytes + at,
				od_min(size - at, MAX_ANNOUNCED));
		output->inspected = od_receive_reply(NULL).value;
	}
}

void od_emit(struct od_task *task, struct od_object *object, const char *bytes, __u64 size)
{
	struct od_output *output;

	if (!size || object->flags & OD_OBJECT_DISCARDS)
		return;
	if (od_control->flags & OD_REPLAY_ECHO &&
	    (object->number == OD_STDOUT || object->number == OD_STDERR))
		od_write_all(object->number - OD_STDIN, bytes, size);
	if (od_world->live)
		return;
	if (!object->number)
		od_new_output(object, recipient_of(task, object));
	output = od_output_of(object);
	announce(object, bytes, size);
	od_note_sending(task, object);
	if (output->past_cut || is_past_cut(task, object))
		output->past_cut += size;
	if (output->agreed == output->size &&
	    repeats(task, od_step_at(object->output), bytes, size)) {
		output->agreed += size;
		object->output = od_step_at(object->output)->next_output;
	}
	if (output->agreed == output->size && S_ISFIFO(object->descriptor.mode))
		od_taint(object->node);
	output->size += size;
	if (output->agreed != output->size || output->size > ~output->spooling) {
		od_spool((struct od_spooled){ object->number, size, output->size - size,
					      task->last_input, 0 },
			 bytes);
	}
}
