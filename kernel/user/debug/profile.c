// SPDX-License-Identifier: MIT
/*
 * Counts each instruction, and each call with all that runs under it.
 *
 * A call ends when the stack pointer has risen past it, which covers longjmp and exceptions.
 * Calls from before the count began are not known here, so the rises that could end one are
 * reported, for the explorer to join to the interval before.
 */
#include "kernel/core/hash.h"
#include "kernel/user/debug/debug.h"
#include "kernel/user/elf.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"

#define SLOTS (1u << 21)
#define MAX_FRAMES (1u << 22)
#define MAX_RANGES 8192
#define MAX_STUB 3 /* instructions */

/* Instructions in a row, with their sizes; or a call, with no sizes. */
struct od_counter {
	struct od_counter *next;
	__u64 place, target;
	__u64 count, cost;
	__u8 sizes[OD_MAX_BLOCK];
};

struct frame {
	struct frame *caller;
	__u64 place, target, stack, start;
};

struct thread {
	struct frame *top;
	__u64 instructions;
	__u64 highest; /* stack pointer that was reported */
	bool has_just_called;
};

struct profile {
	__u32 counter_count, frame_count, unsent;
	struct frame *free;
	struct od_tally outbox[OD_MAX_BODY / sizeof(struct od_tally)];
	struct od_counter *buckets[SLOTS], counters[SLOTS];
	struct frame frames[MAX_FRAMES];
};

static struct profile *profile;
static struct thread *threads;

/* Where this process has mapped files. Later ones hide earlier ones. */
static struct range {
	__u64 start, end, place;
} ranges[MAX_RANGES];
static __u32 range_count, loaded_files;

void od_profile_setup(void)
{
	profile = od_session_memory(sizeof(*profile));
	threads = od_session_memory((od_plan->tasks.count + 1) * sizeof(*threads));
}

static void add_range(__u64 start, __u64 size, const __u32 *file, __u64 offset)
{
	__u32 kept = 0;

	for (__u32 i = 0; i < range_count; i++)
		if (ranges[i].start < start || ranges[i].end > start + size)
			ranges[kept++] = ranges[i];
	range_count = kept;
	if (range_count < MAX_RANGES)
		ranges[range_count++] = (struct range){ start, start + size,
							file ? OD_PLACE(*file, offset) : start };
}

static __u64 place_of(__u64 pc)
{
	for (const struct range *range = ranges + range_count; range-- > ranges;)
		if (pc >= range->start && pc < range->end)
			return range->place + pc - range->start;
	return pc;
}

void od_profile_program(const struct od_elf *elf)
{
	const __u32 *file = od_bytes_of(od_world->running->step, OD_ITEM_MAPPED, loaded_files++);

	od_for_each_segment(part, elf, PT_LOAD)
		add_range(elf->base + part->p_vaddr, part->p_filesz, file, part->p_offset);
}

void od_profile_mapping(const struct od_task *task)
{
	const __u32 *file = od_bytes_of(task->step, OD_ITEM_MAPPED, 0);

	if (file || place_of(task->call.result) != (__u64)task->call.result)
		add_range(task->call.result, od_page_up(task->call.args[1]), file,
			  task->call.args[5]);
}

static void flush(void)
{
	od_send_message((enum od_message_type)OD_MSG_TALLIES, 0, profile->outbox,
			profile->unsent * sizeof(*profile->outbox));
	profile->unsent = 0;
}

static void send(struct od_tally tally)
{
	if (profile->unsent == od_count(profile->outbox))
		flush();
	profile->outbox[profile->unsent++] = tally;
}

static struct od_counter **bucket_of(__u64 place, __u64 target)
{
	return &profile->buckets[od_mix(place, target + 1) % SLOTS];
}

static struct od_counter *find_counter(__u64 place, __u64 target, const __u8 *sizes)
{
	struct od_counter **bucket = bucket_of(place, target), *counter = *bucket;

	for (; counter; counter = counter->next)
		if (counter->place == place && counter->target == target &&
		    (sizes ? !memcmp(counter->sizes, sizes, OD_MAX_BLOCK) : !counter->sizes[0]))
			return counter;
	if (profile->counter_count == SLOTS)
		od_end(OD_END_FAILED, "the program runs too much different code to count");
	counter = &profile->counters[profile->counter_count++];
	*counter = (struct od_counter){ *bucket, place, target, 0, 0, { 0 } };
	if (sizes)
		memcpy(counter->sizes, sizes, OD_MAX_BLOCK);
	return *bucket = counter;
}

/* For the instructions that begin in the first @size bytes of the block. @cost is how many. */
static struct od_counter *count_for(const struct od_block *block, __u64 size)
{
	__u8 code[(OD_MAX_BLOCK + 2) * OD_MAX_INSTRUCTION] = { 0 }, sizes[OD_MAX_BLOCK] = { 0 };
	struct od_instruction instruction;
	struct od_counter *counter;
	__u64 count = 0;

	od_access_memory(code, block->pc, block->size, false);
	for (__u64 at = 0; at < size && count < block->count; at += instruction.size) {
		od_decode(&instruction, code + at);
		sizes[count++] = instruction.size;
	}
	counter = find_counter(place_of(block->pc), 0, sizes);
	counter->cost = count;
	return counter;
}

static struct thread *own_thread(void)
{
	return &threads[od_world->running->number];
}

static void end_calls(struct thread *thread, __u64 stack)
{
	for (struct frame *frame; (frame = thread->top) && frame->stack < stack;) {
		struct od_counter *call = find_counter(frame->place, frame->target, NULL);

		call->count++;
		call->cost += thread->instructions - frame->start;
		thread->top = frame->caller;
		frame->caller = profile->free;
		profile->free = frame;
	}
	if (thread->top || stack <= thread->highest)
		return;
	thread->highest = stack;
	send((struct od_tally){ OD_TALLY_RISE, thread - threads, .stack = stack,
				.cost = thread->instructions });
}

static void begin_call(struct thread *thread, const struct od_counter *block, __u64 stack)
{
	struct frame *frame = profile->free;
	__u64 place = block->place;

	if (!frame && profile->frame_count == MAX_FRAMES)
		od_end(OD_END_FAILED, "the program's calls go too deep to count");
	if (frame)
		profile->free = frame->caller;
	else
		frame = &profile->frames[profile->frame_count++];
	for (__u64 i = 0; i + 1 < block->cost; i++)
		place += block->sizes[i];
	*frame = (struct frame){ thread->top, place, 0, stack, thread->instructions };
	thread->top = frame;
}

void od_profile_block(struct od_block *block)
{
	const struct od_registers *regs = &od_cpu()->regs;
	struct od_counter *counter =
		block->counter ?: (block->counter = count_for(block, block->size));
	struct thread *thread = own_thread();
	bool calls = block->control == OD_CALLS || block->control == OD_CALLS_INDIRECTLY;
	/* A call through the PLT is a call of where that leads. */
	bool forwards = thread->has_just_called && block->control == OD_JUMPS_INDIRECTLY &&
			block->count <= MAX_STUB;

	counter->count++;
	thread->instructions += block->count;
	thread->has_just_called = calls;
	if (calls || block->control == OD_RETURNS)
		end_calls(thread, regs->rsp + calls);
	if (calls)
		begin_call(thread, counter, regs->rsp);
	if (!calls && !forwards)
		return;
	if (block->went_to != regs->rip)
		block->target = place_of(block->went_to = regs->rip);
	thread->top->target = block->target;
}

void od_profile_part(const struct od_block *block, __u64 size)
{
	struct od_counter *counter = size ? count_for(block, size) : NULL;

	own_thread()->has_just_called = false;
	if (!counter)
		return;
	counter->count++;
	own_thread()->instructions += counter->cost;
}

void od_profile_exec(void)
{
	range_count = loaded_files = 0;
	if (od_ordered(OD_RUN_PROFILE))
		end_calls(own_thread(), OD_NEVER);
}

static void send_counter(const struct od_counter *counter)
{
	__u64 place = counter->place;

	if (!counter->sizes[0])
		send((struct od_tally){ OD_TALLY_CALL, 0, place, counter->target, counter->count,
					counter->cost, 0 });
	for (__u64 i = 0; counter->sizes[0] && i < counter->cost; place += counter->sizes[i++])
		send((struct od_tally){ OD_TALLY_INSTRUCTION, 0, place, .count = counter->count });
}

/* Blocks point to their counters, so those stay. */
void od_send_profile(void)
{
	for (struct od_counter *counter = profile->counters;
	     counter < profile->counters + profile->counter_count; counter++) {
		if (counter->count)
			send_counter(counter);
		counter->count = 0;
		counter->cost = counter->sizes[0] ? counter->cost : 0;
	}
	for (__u32 task = 0; task < od_plan->tasks.count; task++) {
		for (const struct frame *frame = threads[task].top; frame; frame = frame->caller)
			send((struct od_tally){ OD_TALLY_OPEN, task, frame->place, frame->target, 1,
						frame->start, frame->stack });
		if (threads[task].instructions)
			send((struct od_tally){ OD_TALLY_TASK, task,
						.cost = threads[task].instructions });
		threads[task] = (struct thread){ 0 };
	}
	profile->frame_count = 0;
	profile->free = NULL;
	flush();
}
