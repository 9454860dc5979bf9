// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/history.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/subjects.h"

#include <linux/falloc.h>

/* One of the recorded run's open file descriptions of the file. */
struct reader {
	__u64 offset; /* or OD_NO_OFFSET after an append */
	bool is_of_file, appends;
};

struct scan {
	struct od_inode *inode;
	struct od_history *history;
	struct reader *readers; /* by object number */
};

static struct reader *reader_of(const struct scan *scan, __u32 object)
{
	return scan->readers[object].is_of_file ? &scan->readers[object] : NULL;
}

static void note_written(struct scan *scan, __u64 start, __u64 size)
{
	if (start < OD_SPAN_END)
		od_span_add(&scan->history->written,
			    (struct od_span){ .start = start,
					      .end = start + od_min(size, OD_SPAN_END - start) });
}

static void note_held(struct scan *scan, const struct od_step *step, __u64 start, __u64 size)
{
	for (__u64 at = start, end; start < OD_SPAN_END && at < start + size; at = end) {
		end = start + size;
		if (!od_span_at(scan->history->written, at, &end))
			od_span_add(
				&scan->history->held,
				(struct od_span){ { NULL }, at, end, start, od_position(step) });
	}
}

/* Returns where a call that moved @size bytes began, given the offset that it @named. */
static __u64 advance(struct reader *reader, __u64 named, __u64 size)
{
	__u64 offset = reader->offset;

	if (named != OD_NO_OFFSET)
		return named;
	if (offset != OD_NO_OFFSET)
		reader->offset += size;
	return offset;
}

static void follow_read(struct scan *scan, const struct od_step *step, __u64 named)
{
	struct reader *reader = reader_of(scan, step->object);
	__u64 size;

	if (!reader)
		return;
	od_data_of(step, &size);
	note_held(scan, step, advance(reader, named, od_result_of(step)), size);
}

/* What is appended lies beyond all original bytes. */
static void follow_write(struct scan *scan, __u32 object, __u64 named, __u64 size)
{
	struct reader *reader = reader_of(scan, object);

	if (reader && reader->appends)
		reader->offset = named == OD_NO_OFFSET ? OD_NO_OFFSET : reader->offset;
	else if (reader)
		note_written(scan, advance(reader, named, size), size);
}

static __u64 offset_in(const struct od_call *call, int arg)
{
	const __u64 *offset = arg < 0 ? NULL : od_input(call, arg);

	return offset && call->inputs[arg].size == sizeof(*offset) ? *offset : OD_NO_OFFSET;
}

static void follow_open(struct scan *scan, const struct od_step *step, const struct od_call *call)
{
	const struct od_descriptor *descriptor = od_bytes_of(step, OD_ITEM_DESCRIPTOR, 0);

	if (!descriptor || !step->link_count || descriptor->inode != scan->inode->number ||
	    descriptor->device != scan->inode->device)
		return;
	scan->readers[od_step_links(step)->object] =
		(struct reader){ 0, true, od_open_flags(call) & O_APPEND };
	if (od_open_flags(call) & O_TRUNC)
		note_written(scan, 0, OD_SPAN_END);
}

static void follow_mapping(struct scan *scan, const struct od_step *step,
			   const struct od_call *call)
{
	const __u32 *file = od_bytes_of(step, OD_ITEM_MAPPED, 0);
	const struct od_plan_object *object = od_section_of(struct od_plan_object, objects);
	const struct od_descriptor *opened;

	if (!file || *file >= od_plan->files.count || !reader_of(scan, step->object))
		return;
	scan->history->version = scan->history->version ?: *file;
	note_held(scan, step, 0, od_section_of(struct od_file, files)[*file].size);
	opened = od_bytes_of(od_step_at(object[step->object].created), OD_ITEM_DESCRIPTOR, 0);
	if ((call->args[3] & MAP_TYPE) != MAP_PRIVATE && opened &&
	    (opened->open_flags & O_ACCMODE) == O_RDWR)
		note_written(scan, 0, OD_SPAN_END);
}

/* Recorded paths are not resolved here, so any that ends in the file's name may be its own. */
static bool may_name_file(const struct scan *scan, const struct od_call *call)
{
	const struct od_node *origin = scan->inode->origin;

	od_for_each_bit(arg, call->has_input)
	{
		const char *path = call->inputs[arg].bytes;
		__s64 at = call->inputs[arg].size - origin->size;

		if (od_is_path(call->row->args[arg].type) && at >= 0 &&
		    (!at || path[at - 1] == '/') && !memcmp(path + at, origin->name, origin->size))
			return true;
	}
	return false;
}

static void follow_change(struct scan *scan, const struct od_step *step, const struct od_call *call)
{
	const __u64 *args = call->args;

	if (call->number == __NR_fallocate && reader_of(scan, step->object)) {
		if (args[1] & (FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE))
			note_written(scan, args[2], OD_SPAN_END);
		else if (args[1] & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
			note_written(scan, args[2], args[3]);
	} else if (call->number == __NR_ftruncate
			   ? !!reader_of(scan, step->object)
			   : call->number == __NR_truncate && may_name_file(scan, call)) {
		note_written(scan, args[1], OD_SPAN_END);
	} else if (od_changes_entries(call) && may_name_file(scan, call)) {
		scan->history->displaced = true;
	}
}

static void follow(struct scan *scan, const struct od_step *step)
{
	struct reader *reader = reader_of(scan, step->object);
	struct od_transfer args;
	struct od_call call;

	if (od_step_event(step)->kind != OD_EVENT_SYSCALL || od_failed(od_result_of(step)) ||
	    (!reader && !reader_of(scan, step->second) && step->family != OD_OPEN &&
	     step->family != OD_MODIFY))
		return;
	od_call_of(step, &call);
	switch (step->family) {
	case OD_OPEN:
		return follow_open(scan, step, &call);
	case OD_READ:
		return follow_read(scan, step, od_io_offset(&call));
	case OD_WRITE:
		return follow_write(scan, step->object, od_io_offset(&call), od_result_of(step));
	case OD_TRANSFER:
		args = od_transfer_of(call.number);
		follow_read(scan, step, offset_in(&call, args.from_offset));
		return follow_write(scan, step->second, offset_in(&call, args.to_offset),
				    od_result_of(step));
	case OD_MEMORY:
		return follow_mapping(scan, step, &call);
	case OD_MODIFY:
		return follow_change(scan, step, &call);
	}
	if (reader && step->family == OD_SEEK)
		reader->offset = od_result_of(step);
	if (reader && call.number == __NR_fcntl && call.args[1] == F_SETFL)
		reader->appends = call.args[2] & O_APPEND;
}

const struct od_history *od_history_of(struct od_inode *inode)
{
	__u64 room = od_plan->objects.count * sizeof(struct reader);
	struct scan scan;

	if (inode->history)
		return inode->history;
	scan = (struct scan){ inode, od_new(struct od_history), od_alloc(room) };
	note_written(&scan, od_facts_of(inode)->size, OD_SPAN_END);
	for (__u32 at = od_plan->first_step; at < od_plan->end_step;
	     at += od_step_length(od_step_at(at)))
		follow(&scan, od_step_at(at));
	od_free(scan.readers, room);
	return inode->history = scan.history;
}
