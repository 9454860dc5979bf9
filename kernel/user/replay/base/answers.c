// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/answers.h"
#include "kernel/core/hash.h"
#include "kernel/core/key.h"
#include "kernel/user/bpf.h"
#include "kernel/user/futex_pi.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"

void od_answer_from(struct od_task *task, const struct od_step *step)
{
	struct od_call *call = &task->call;

	call->result = od_result_of(step);
	od_for_each_item(item, od_step_event(step)) {
		const char *bytes;
		__u64 size;

		if (item->type == OD_ITEM_OUTPUT) {
			od_answer(call, item->slot, od_item_data(item), item->size);
		} else if (item->type == OD_ITEM_RANGE && call->flow == OD_RECEIVES) {
			bytes = od_data_of(step, &size);
			if (od_crc(0, bytes, size) !=
			    ((struct od_range *)od_item_data(item))->checksum)
				od_end(OD_END_FAILED,
				       "event %u read a file that was changing, or whose offset "
				       "was",
				       step->number);
			od_answer(call, OD_SLOT_DATA, memcpy(od_room(size), bytes, size), size);
		}
	}
}

const struct od_step *od_like_step(struct od_task *task)
{
	const struct od_plan_key *key = od_find_key(task->key);
	const struct od_step *step =
		key ? od_step_at(od_is_done(key->last) ? key->last : key->first) : NULL;

	if (od_item_of(step, OD_ITEM_FILTERED, 0))
		return NULL;
	return step && od_world->mode.fit(task, step) != OD_MISFIT ? step : NULL;
}

const char *od_name_of(const struct od_call *call)
{
	char *name = od_room(64);

	od_format(name, 64, call->row->variant ? "%s %s" : "%s", call->row->name,
		  call->row->variant);
	return name;
}

const struct od_plan_key *od_calls_like(int number, int arg)
{
	const __u64 args[6] = { arg };

	return od_find_key(od_call_key(od_row_of(number, args), number, args, (__u32[6]){ 0 }));
}
