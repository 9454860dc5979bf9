// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/affinity.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/intern.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/sched/processor.h"

struct set {
	__u64 size; /* in bytes, as the kernel has them */
	__u64 words[OD_PROCESSOR_WORDS];
};

static long keep(const void *bytes, __u64 size)
{
	struct set set = { od_min(OD_ALIGN8(size), sizeof(set.words)), { 0 } };

	memcpy(set.words, bytes, od_min(size, set.size));
	return (long)od_intern(&set, sizeof(set));
}

static bool has(const struct set *set, __u32 processor)
{
	return processor < set->size * 8 && set->words[processor / 64] >> processor % 64 & 1;
}

static __u32 first_of(const struct set *set)
{
	__u32 processor = 0;

	while (processor < set->size * 8 && !has(set, processor))
		processor++;
	return processor;
}

long od_processors_at(const struct od_step *step)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_DATA);

	return item ? keep(od_item_data(item), item->size) : od_own_processors();
}

long od_own_processors(void)
{
	__u64 words[OD_PROCESSOR_WORDS] = { 0 };

	od_assume("the processors, as this machine has them");
	return keep(words, od_all_processors(words));
}

long od_read_processors(const struct od_call *call, long online, long *set)
{
	const struct set *all = (struct set *)online;
	struct set wanted;

	if (!od_input(call, 2))
		return call->args[1] ? -EFAULT : -EINVAL;
	wanted = *(struct set *)keep(od_input(call, 2), call->inputs[2].size);
	if (all) {
		wanted.size = all->size;
		for (__u64 i = 0; i < OD_PROCESSOR_WORDS; i++)
			wanted.words[i] &= all->words[i];
	}
	*set = keep(wanted.words, wanted.size);
	return first_of(&wanted) < wanted.size * 8 ? 0 : -EINVAL;
}

long od_give_processors(struct od_call *call, long number)
{
	const struct set *set = (struct set *)number;
	__u64 room = (__u32)call->args[1], needed = set->size;

	while (needed > sizeof(*set->words) && !set->words[needed / sizeof(*set->words) - 1])
		needed -= sizeof(*set->words);
	if (room < needed || room % sizeof(*set->words))
		return -EINVAL;
	if (!call->flow)
		return -EFAULT;
	od_answer(call, OD_SLOT_DATA, set->words, set->size);
	return call->data.moved;
}

void od_give_processor(struct od_task *task, long number)
{
	const struct od_step *like = task->step ?: od_like_step(task);
	const __u32 *recorded = od_bytes_of(like, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	const struct set *set = (struct set *)number;
	__u32 *place = od_room(2 * sizeof(*place));

	place[0] = recorded && has(set, *recorded) ? *recorded : first_of(set);
	place[1] = 0; /* its node */
	od_answer(&task->call, OD_SLOT_OTHER, place, sizeof(*place));
	od_answer(&task->call, OD_SLOT_OTHER + 1, place + 1, sizeof(*place));
	task->call.result = 0;
}
