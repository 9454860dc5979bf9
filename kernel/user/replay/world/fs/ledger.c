// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/ledger.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/world/objects/objects.h"

struct sum {
	__u64 size;
	__u32 bytes, others;
};

struct entry {
	struct sum recorded, replayed;
	__u32 step; /* the first recorded one that was not repeated in its place */
};

struct ledger {
	struct entry *by_key; /* in the order of the plan's keys */
	bool has_new_key;
	__u32 moved; /* the checksum of the current transfer's bytes */
};
OD_SHARED(struct ledger, ledger);

static struct entry *entry_of(__u32 key)
{
	const struct od_plan_key *found = od_find_key(key);

	if (!ledger->by_key)
		ledger->by_key = od_alloc(od_plan->keys.count * sizeof(*ledger->by_key));
	return found ? &ledger->by_key[found - od_section_of(struct od_plan_key, keys)] : NULL;
}

/* The checksum of two pieces, from theirs. A CRC is affine, so the second's bytes are not needed.
 */
static __u32 joined(__u32 first, __u32 second, __u64 size)
{
	static const char zeros[OD_PAGE];
	__u32 blank = 0;

	for (__u64 step; size; size -= step) {
		step = od_min(size, sizeof(zeros));
		first = od_crc(first, zeros, step);
		blank = od_crc(blank, zeros, step);
	}
	return first ^ blank ^ second;
}

static __u32 hash_numbers(const struct od_call *call)
{
	__u32 hash = 1;

	for (int i = 0; i < call->row->arg_count; i++)
		if (call->row->args[i].type == OD_ARG_LONG ||
		    call->row->args[i].type == OD_ARG_MODE)
			hash = od_key_mix(hash, call->args[i]);
	return hash;
}

/* @kind is that of the object that it writes to, if any. */
static bool changes_file(const struct od_call *call, int kind)
{
	switch (call->row->family) {
	case OD_WRITE:
	case OD_TRANSFER:
		return kind == OD_OBJECT_FILE && call->result > 0;
	case OD_OPEN:
		return call->result >= 0 && od_open_flags(call) & (O_CREAT | O_TRUNC);
	}
	return call->row->family == OD_MODIFY && !call->result;
}

/* Where a write lands depends on the seeks and reads since the last one. */
static void follow(__u64 *detour, const struct od_call *call)
{
	bool only_asks = !call->args[1] && (int)call->args[2] == SEEK_CUR;

	if (call->row->family == OD_SEEK && call->result >= 0 && !only_asks)
		*detour = ~call->result;
	else if (call->row->family == OD_READ && call->result > 0 &&
		 od_io_offset(call) == OD_NO_OFFSET)
		*detour -= call->result;
}

static __u64 offset_of(const struct od_call *call)
{
	int arg = od_transfer_of(call->number).to_offset;
	const __u64 *offset;

	if (call->row->family == OD_WRITE)
		return od_io_offset(call);
	offset = arg < 0 ? NULL : od_input(call, arg);
	return offset ? *offset : OD_NO_OFFSET;
}

static void add(struct sum *sum, const struct od_call *call, __u32 checksum, __u64 *detour)
{
	int family = call->row->family;

	if (family == OD_WRITE || family == OD_TRANSFER) {
		if (offset_of(call) != OD_NO_OFFSET) {
			sum->bytes = od_key_mix(sum->bytes, offset_of(call));
		} else if (*detour) {
			sum->bytes = od_key_mix(sum->bytes, *detour);
			*detour = 0;
		}
		sum->bytes = joined(sum->bytes, checksum, call->result);
		sum->size += call->result;
	} else if (family == OD_OPEN && !(od_open_flags(call) & (O_TRUNC | O_EXCL))) {
		sum->others |= 1; /* only the first of these creates anything */
	} else {
		sum->others += hash_numbers(call) << 1;
	}
}

void od_note_moved(const struct od_object *sink, const char *bytes, __u64 size)
{
	if (od_is_parallel() && sink && sink->kind == OD_OBJECT_FILE)
		ledger->moved = bytes ? od_crc(0, bytes, size) : 0;
}

void od_enter_in_ledger(struct od_task *task)
{
	const struct od_call *call = &task->call;
	bool second = call->row->family == OD_TRANSFER && call->number != __NR_sendfile;
	struct od_object *target = task->objects[second];
	struct entry *entry;

	if (!od_is_parallel() || task->last_words)
		return;
	if (target)
		follow(&target->detour, call);
	if (!changes_file(call, target ? target->kind : 0))
		return;
	entry = entry_of(task->key);
	ledger->has_new_key |= !entry;
	if (!entry)
		return;
	add(&entry->replayed, call,
	    call->flow == OD_SENDS ? od_data_checksum(&call->data) : ledger->moved,
	    target ? &target->detour : NULL);
	if (!entry->step && (!task->step || task->replaced))
		entry->step = task->latest;
}

static __u32 checksum_of(const struct od_step *step)
{
	const struct od_sent *sent = od_bytes_of(step, OD_ITEM_SENT, 0);
	const char *bytes;
	__u64 size;

	if (step->family != OD_TRANSFER)
		return sent ? sent->checksum : 0;
	bytes = od_data_of(step, &size);
	return bytes ? od_crc(0, bytes, size) : 0;
}

/* @detours has one for each recorded object. */
static void enter_step(const struct od_step *step, __u64 *detours)
{
	__u32 target = step->family == OD_TRANSFER ? step->second : step->object;
	struct od_call call;

	od_call_of(step, &call);
	call.result = od_result_of(step);
	follow(&detours[target], &call);
	if (changes_file(&call, od_recorded_object(target)->kind))
		add(&entry_of(step->key)->recorded, &call, checksum_of(step), &detours[target]);
}

void od_balance_ledger(void)
{
	const struct od_plan_key *keys = od_section_of(struct od_plan_key, keys);
	__u64 *detours;

	if (!od_is_parallel())
		return;
	detours = od_alloc(od_plan->objects.count * sizeof(*detours));
	for (__u32 at = od_plan->first_step; at < od_plan->end_step;
	     at += od_step_length(od_step_at(at)))
		if (od_step_event(od_step_at(at))->kind == OD_EVENT_SYSCALL)
			enter_step(od_step_at(at), detours);
	od_free(detours, od_plan->objects.count * sizeof(*detours));
	for (__u64 i = 0; ledger->by_key && i < od_plan->keys.count; i++) {
		const struct entry *entry = &ledger->by_key[i];

		if (!memcmp(&entry->recorded, &entry->replayed, sizeof(struct sum)))
			continue;
		od_control->unrepeated = keys[i].first;
		od_control->unrepeated_near = entry->step;
		return;
	}
	od_control->files_repeated = !ledger->has_new_key;
}
