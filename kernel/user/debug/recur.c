// SPDX-License-Identifier: MIT
/*
 * Runs the code before a forced stop, which the replayer would skip, until the stop's registers
 * and memory recur. The tick at which they do is kept, so that every timeline agrees.
 *
 * If they do not, the code has run on into what never happened, and that timeline is given up.
 * Words that were wrong and that the code left alone all the way are ignored, such as what another
 * processor's fxsave stored, so the next timeline overlooks them. When that is no help either, all
 * later ones skip the stretch.
 */
#include "kernel/user/debug/debug.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/stops.h"
#include "kernel/user/replay/syscalls/settle.h"

/* For a task that never reached another sync point. */
#define LAST_STRETCH 50000000
/* With the registers right and one word wrong this often in a row, the code only spins. */
#define MAX_NEAR_MISSES 1000000
#define MAX_WORDS 2048
#define MAX_TRIES 4
#define RED_ZONE 128
#define SKIPPED OD_NEVER

struct word {
	__u64 address, wanted, found;
};

struct ignored {
	const struct od_step *stop;
	__u32 tries, count;
	__u64 addresses[MAX_WORDS];
};

static struct ignored *ignored;
/* The vector registers are compared as memory is, since they carry such words too. */
static struct _fpstate_64 vectors __attribute__((aligned(16)));
/* By the number of a stop's event: the tick at which it recurs, SKIPPED, or 0 until that is known.
 */
static __u64 *outcomes;

static struct {
	const struct od_step *stop; /* or NULL */
	const struct od_step *reached; /* the latest stop whose state has recurred */
	const struct od_registers *regs;
	bool in_string; /* it came in the middle of a "rep movs" or "rep stos" */
	__u64 start, limit; /* ticks */
	__u64 near_misses;
	__u32 wrong_count;
	struct word wrong[MAX_WORDS]; /* at the last comparison */
} stretch;

void od_recur_setup(void)
{
	ignored = od_session_memory(sizeof(*ignored));
	outcomes = od_session_memory((od_plan->step_count + 1) * sizeof(*outcomes));
}

/* The event with the registers, if the task's next steps are a stop that is to be run up to. */
static const struct od_step *find_stop(const struct od_task *task)
{
	const struct od_step *stop = od_stop_ahead(task);

	return stop && stop != stretch.reached && outcomes[stop->number] != SKIPPED ? stop : NULL;
}

bool od_runs_to_stop(struct od_task *task)
{
	if (od_is_hurrying() && find_stop(task))
		stretch.reached = find_stop(task);
	return find_stop(task);
}

static bool is_string_store(__u64 pc)
{
	__u8 bytes[2 * OD_MAX_INSTRUCTION] = { 0 };
	struct od_instruction instruction;

	od_access_memory(bytes, pc, OD_MAX_INSTRUCTION, false);
	od_decode(&instruction, bytes);
	return od_stores_string(&instruction);
}

void od_await_stop(void)
{
	const struct od_task *task = od_world->running;
	const struct od_step *stop = od_ordered(OD_RUN_ASIDE) ? NULL : find_stop(task);

	/* An emulated cpuid is no sync point. */
	if (stop && stop == stretch.stop)
		return;
	stretch.start = od_clock()->tick;
	stretch.limit = od_next_step(task) || od_ordered(OD_RUN_ASIDE)
				? OD_NEVER
				: stretch.start + LAST_STRETCH;
	stretch.stop = stop;
	if (!stop)
		return;
	stretch.limit = stretch.start + od_ticks_before(stop);
	stretch.regs = od_bytes_of(stop, OD_ITEM_REGISTERS, 0);
	stretch.in_string = is_string_store(stretch.regs->rip);
	stretch.wrong_count = stretch.near_misses = 0;
	od_await_registers(stretch.regs);
}

void od_style_stop(struct od_style *style)
{
	if (stretch.stop && stretch.in_string)
		style->attended = stretch.regs->rip;
	else if (stretch.stop)
		style->awaited = stretch.regs->rip;
}

__u64 od_stretch_limit(void)
{
	return stretch.limit;
}

bool od_is_unsure(void)
{
	return stretch.stop && !outcomes[stretch.stop->number];
}

static void store_vectors(void)
{
	__asm__ volatile("fxsave64 %0" : "=m"(vectors));
}

/* Returns false if there is no more. */
static bool learn_ignored(void)
{
	__u32 known;

	if (ignored->stop != stretch.stop)
		*ignored = (struct ignored){ .stop = stretch.stop };
	known = ignored->count;
	store_vectors();
	for (const struct word *word = stretch.wrong; word < stretch.wrong + stretch.wrong_count;
	     word++)
		if (od_peek_word(word->address) == word->found && ignored->count < MAX_WORDS)
			ignored->addresses[ignored->count++] = word->address;
	return ignored->count > known && ignored->count < MAX_WORDS && ++ignored->tries < MAX_TRIES;
}

static void __attribute__((noreturn)) give_up(void)
{
	bool retries;

	if (!od_is_unsure())
		od_end(OD_END_DIVERGED, "the code before event %u did not repeat itself",
		       stretch.stop->number);
	retries = learn_ignored();
	if (!retries)
		outcomes[stretch.stop->number] = SKIPPED;
	for (;;)
		od_halt(retries ? OD_AT_FALSE_TRAIL : OD_AT_GAP, stretch.start);
}

void od_expect_no_stop(void)
{
	if (stretch.stop)
		give_up();
}

static bool is_ignored(__u64 address)
{
	const struct od_mapping *stack = od_maps_find(stretch.regs->rsp);

	if (stack && stack->kind == OD_MAPPING_STACK && address >= stack->start &&
	    address < stretch.regs->rsp - RED_ZONE)
		return true;
	for (__u32 i = 0; ignored->stop == stretch.stop && i < ignored->count; i++)
		if (ignored->addresses[i] == address)
			return true;
	return false;
}

static void compare(__u64 address, const __u64 *wanted, __u64 size)
{
	static __u64 found[OD_PAGE / sizeof(__u64)];

	if (stretch.wrong_count == MAX_WORDS || !wanted || od_peek(found, address, size))
		return;
	for (__u64 i = 0; i < size / sizeof(*found) && stretch.wrong_count < MAX_WORDS; i++)
		if (found[i] != wanted[i] && !is_ignored(address + i * sizeof(*found)))
			stretch.wrong[stretch.wrong_count++] =
				(struct word){ address + i * sizeof(*found), wanted[i], found[i] };
}

/* The registers may recur millions of times, so the word that was wrong is tried first. */
static bool is_still_wrong(void)
{
	for (struct word *word = stretch.wrong; word < stretch.wrong + stretch.wrong_count;
	     word++) {
		struct word now = { word->address, word->wanted, od_peek_word(word->address) };

		if (now.found == now.wanted)
			continue;
		stretch.near_misses = now.found == word->found ? stretch.near_misses + 1 : 0;
		if (stretch.near_misses > MAX_NEAR_MISSES)
			give_up();
		*word = stretch.wrong[0];
		stretch.wrong[0] = now;
		return true;
	}
	return false;
}

static bool has_same_memory(void)
{
	const struct od_item *fpu = od_item_of(stretch.stop, OD_ITEM_REGISTERS, 1);

	store_vectors();
	if (is_still_wrong())
		return false;
	stretch.wrong_count = 0;
	if (fpu && fpu->size >= sizeof(vectors))
		compare((__u64)vectors.xmm_space,
			(const __u64 *)((const struct _fpstate_64 *)od_item_data(fpu))->xmm_space,
			sizeof(vectors.xmm_space));
	for (const struct od_step *step = od_next_step(od_world->running); step != stretch.stop;
	     step = od_step_at(step->next)) {
		od_for_each_item(item, od_step_event(step)) {
			const struct od_pages *pages = od_item_data(item);

			for (__u64 i = 0; item->type == OD_ITEM_PAGES && i < pages->count; i++)
				compare(pages->address + i * OD_PAGE, od_stopped_page(item, i),
					OD_PAGE);
		}
	}
	return !stretch.wrong_count;
}

static bool has_recurred(struct od_registers *regs)
{
	__u64 known = outcomes[stretch.stop->number];

	if (regs->rip != stretch.regs->rip || (known && known != od_clock()->tick))
		return false;
	if (stretch.in_string && od_string_leads_to(regs, stretch.regs))
		od_cache_run_string(stretch.regs->rcx);
	return !memcmp(regs, stretch.regs, OD_REGISTERS * sizeof(__u64)) &&
	       (known || has_same_memory());
}

bool od_end_stretch(void)
{
	struct od_task *task = od_world->running;
	struct od_cpu *cpu = od_cpu();

	if (stretch.stop && has_recurred(&cpu->regs)) {
		od_clock()->tasks[task->number].interrupted = cpu->regs.rip;
		outcomes[stretch.stop->number] = od_clock()->tick;
		stretch.reached = stretch.stop;
		stretch.stop = NULL;
		od_profile_part(NULL, 0);
		od_arrive(task);
		od_settle(task);
		return true;
	}
	if (od_clock()->tick < stretch.limit)
		return false;
	od_expect_no_stop();
	od_on_stop(cpu);
	return true;
}
