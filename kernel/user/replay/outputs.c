// SPDX-License-Identifier: MIT
/*
 * What leaves the replay.
 *
 * While an output repeats the recorded writes one by one, their checksums vouch for it, and
 * nothing is kept. From the first write that differs, it goes to the spool, for the explorer to
 * compare as a stream.
 */
#include "kernel/core/hash.h"
#include "kernel/user/replay/sockets.h"
#include "kernel/user/replay/waiters.h"

#include <asm/statfs.h>

/* A run that stands still may fill this many times the room that it leaves. */
#define MAX_GREED 4
#define CHECK_EVERY (128 << 10) /* bytes */

struct outputs {
	__u32 added;
	__u64 used;
	__u32 reached;
	__u64 written; /* since the replay reached that event */
	char spool[256 << 10];
};
OD_SHARED(struct outputs, outputs);

static void write_all(int fd, const char *bytes, __u64 size)
{
	while (size) {
		long done = od_sys(write, fd, bytes, size);

		if (done == -EAGAIN)
			od_sys(poll, (&(struct pollfd){ fd, POLLOUT, 0 }), 1, -1);
		else if (done < 0 && fd == OD_FD_SPOOL)
			od_end(OD_END_FAILED,
			       "there is no room for the program's output (errno %ld)", -done);
		else if (done < 0)
			return;
		bytes += od_max(done, 0);
		size -= od_max(done, 0);
	}
}

void od_flush_outputs(void)
{
	__u64 used = outputs->used;

	outputs->used = 0;
	write_all(OD_FD_SPOOL, outputs->spool, used);
}

/* A program that loops on an error can fill a small disk between two of the explorer's looks. */
void od_check_room(__u64 size)
{
	__u64 before = outputs->reached == od_board->reached ? outputs->written : 0;
	struct statfs disk;

	outputs->written = before + size;
	outputs->reached = od_board->reached;
	if (before && before / CHECK_EVERY != outputs->written / CHECK_EVERY &&
	    !od_sys(fstatfs, OD_FD_SPOOL, &disk) && disk.f_blocks &&
	    outputs->written / MAX_GREED > (__u64)disk.f_bavail * disk.f_bsize)
		od_end(OD_END_FAILED, "no progress, while it writes enough to fill the disk");
}

static void spool(const void *bytes, __u64 size)
{
	if (size > sizeof(outputs->spool) - outputs->used) {
		od_check_room(outputs->used + size);
		od_flush_outputs();
	}
	if (size > sizeof(outputs->spool))
		return write_all(OD_FD_SPOOL, bytes, size);
	memcpy(outputs->spool + outputs->used, bytes, size);
	outputs->used += size;
}

static void spool_record(struct od_spooled record, const char *bytes)
{
	static const __u64 padding;

	spool(&record, sizeof(record));
	spool(bytes, record.size);
	spool(&padding, -record.size % 8);
}

void od_spool_guess(const char *text, __u64 size, bool steers)
{
	od_board->guessed = true;
	spool_record((struct od_spooled){ .size = size, .offset = !steers }, text);
}

void od_new_output(struct od_object *object, const char *name)
{
	/* The last of them takes all the rest. */
	bool has_room = outputs->added < OD_NEW_OUTPUTS;

	outputs->added += has_room;
	object->number = od_plan->objects.count + outputs->added - 1;
	object->output = 0;
	if (has_room)
		od_say(OD_SAY_NEW_OUTPUT, object->number, name, strlen(name));
}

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

void od_emit(struct od_task *task, struct od_object *object, const char *bytes, __u64 size)
{
	struct od_output *output;

	if (!size || object->flags & OD_OBJECT_DISCARDS)
		return;
	if (od_board->flags & OD_REPLAY_ECHO &&
	    (object->number == OD_STDOUT || object->number == OD_STDERR))
		write_all(object->number - OD_STDIN, bytes, size);
	if (od_world->live)
		return;
	if (!object->number)
		od_new_output(object, object->remote && !od_destination(&task->call).bytes
					      ? od_address_name(od_item_data(object->remote),
								object->remote->size)
					      : od_destination_name(task));
	output = od_output_of(object);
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
		spool_record((struct od_spooled){ object->number, size, output->size - size,
						  task->last_input, 0 },
			     bytes);
	}
}
