// SPDX-License-Identifier: MIT
/*
 * Runs the code before a forced stop, which the replayer would skip, until the stop's registers
 * and memory recur.
 *
 * If they do not, the code has run on into what never happened. That timeline is given up, and all
 * later ones skip the stretch.
 */
#include "kernel/user/debug/debug.h"

#define MAX_GAPS 65536
#define TICKS_PER_NANOSECOND 5
/* For a task that never reached another sync point. */
#define LAST_STRETCH 50000000
/* With the registers right and one word wrong this often in a row, the code only spins. */
#define MAX_NEAR_MISSES 2000000
#define GENERAL_REGISTERS 16
#define VECTOR_BYTES 256

OD_WRAP(od_restore_stop);

struct gaps {
	__u32 count;
	__u32 stops[MAX_GAPS]; /* positions */
};

static struct gaps *gaps;

static struct {
	const struct od_step *stop; /* or NULL */
	const struct od_step *reached; /* the latest stop whose state has recurred */
	const struct od_registers *regs;
	bool in_string; /* it came in the middle of a "rep movs" or "rep stos" */
	__u64 start, limit; /* ticks */
	struct {
		__u64 address, wanted, found, misses;
	} wrong; /* the word that differed last time */
} stretch;

void od_recur_setup(void)
{
	gaps = od_session_memory(sizeof(*gaps));
}

/* The event with the registers, if the task's next steps are a stop that is to be run up to. */
static const struct od_step *find_stop(const struct od_task *task)
{
	const struct od_step *step = od_next_step(task);

	while (od_is_event(step, OD_EVENT_OWN, OD_OWN_PAGES))
		step = od_step_at(step->next);
	if (!od_is_stop(step) || step == stretch.reached || !od_item_of(step, OD_ITEM_REGISTERS, 0))
		return NULL;
	for (__u32 i = 0; i < gaps->count; i++)
		if (gaps->stops[i] == od_position(step))
			return NULL;
	return step;
}

bool __wrap_od_restore_stop(struct od_task *task)
{
	return !find_stop(task) && __real_od_restore_stop(task);
}

static bool is_string_store(__u64 pc)
{
	__u8 bytes[2 * OD_MAX_INSTRUCTION] = { 0 };
	struct od_instruction instruction;

	od_access_memory(bytes, pc, OD_MAX_INSTRUCTION, false);
	od_decode(&instruction, bytes);
	return instruction.repeats && !instruction.map &&
	       ((instruction.opcode & ~1) == 0xa4 || (instruction.opcode & ~1) == 0xaa);
}

void od_await_stop(void)
{
	const struct od_task *task = od_world->running;
	const struct od_step *stop = od_ordered(OD_RUN_ASIDE) ? NULL : find_stop(task);
	__u64 time;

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
	time = od_max(od_step_event(stop)->time, od_world->now) - od_world->now;
	stretch.limit = stretch.start + TICKS_PER_NANOSECOND * (time + OD_SECOND);
	stretch.regs = od_bytes_of(stop, OD_ITEM_REGISTERS, 0);
	stretch.in_string = is_string_store(stretch.regs->rip);
	stretch.wrong.address = 0;
	od_negated_sum = 0;
	for (int i = 0; i < GENERAL_REGISTERS; i++)
		od_negated_sum -= ((const __u64 *)stretch.regs)[i];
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

static void __attribute__((noreturn)) give_up(void)
{
	if (gaps->count == MAX_GAPS)
		od_end(OD_END_FAILED, "too many forced stops could not be found again");
	gaps->stops[gaps->count++] = od_position(stretch.stop);
	for (;;)
		od_halt(OD_AT_GAP, stretch.start);
}

void od_expect_no_stop(void)
{
	if (stretch.stop)
		give_up();
}

static bool has_same_page(__u64 address, const __u64 *wanted)
{
	static __u64 found[OD_PAGE / sizeof(__u64)];

	if (!wanted || od_peek(found, address, OD_PAGE))
		return false;
	for (__u64 i = 0; i < od_count(found); i++) {
		if (found[i] == wanted[i])
			continue;
		stretch.wrong = (__typeof__(stretch.wrong)){ address + i * sizeof(__u64), wanted[i],
							     found[i], 0 };
		return false;
	}
	return true;
}

static bool has_same_memory(void)
{
	__u64 word = stretch.wrong.address ? od_peek_word(stretch.wrong.address) : 0;

	if (stretch.wrong.address && word != stretch.wrong.wanted) {
		stretch.wrong.misses = word == stretch.wrong.found ? stretch.wrong.misses + 1 : 0;
		stretch.wrong.found = word;
		if (stretch.wrong.misses > MAX_NEAR_MISSES)
			give_up();
		return false;
	}
	for (const struct od_step *step = od_next_step(od_world->running); step != stretch.stop;
	     step = od_step_at(step->next)) {
		od_for_each_item(item, od_step_event(step)) {
			const struct od_pages *pages = od_item_data(item);

			for (__u64 i = 0; item->type == OD_ITEM_PAGES && i < pages->count; i++)
				if (!has_same_page(pages->address + i * OD_PAGE,
						   od_stopped_page(item, i)))
					return false;
		}
	}
	return true;
}

static bool has_same_vectors(void)
{
	const struct od_item *item = od_item_of(stretch.stop, OD_ITEM_REGISTERS, 1);
	struct _fpstate_64 now __attribute__((aligned(16)));
	const struct _fpstate_64 *wanted;

	if (!item || item->size < sizeof(now))
		return true;
	wanted = od_item_data(item);
	__asm__ volatile("fxsave64 %0" : "=m"(now));
	return !memcmp(now.xmm_space, wanted->xmm_space, VECTOR_BYTES);
}

/* Does as much of a string instruction as was done at the stop, which the program cannot tell. */
static void enter_string(struct od_registers *regs)
{
	const struct od_registers *wanted = stretch.regs;
	__u64 count = regs->rcx - wanted->rcx;
	__u64 moved = od_min(wanted->rdi - regs->rdi, regs->rdi - wanted->rdi);

	if (regs->rcx <= wanted->rcx || regs->rsp != wanted->rsp || moved % count ||
	    moved / count - 1 >= sizeof(__u64))
		return;
	regs->rcx = count;
	od_cache_run(od_cache_find(regs->rip, true), false);
	regs->rcx = wanted->rcx;
	regs->rip = wanted->rip;
}

static bool has_recurred(struct od_registers *regs)
{
	if (regs->rip != stretch.regs->rip)
		return false;
	if (stretch.in_string)
		enter_string(regs);
	return !memcmp(regs, stretch.regs, GENERAL_REGISTERS * sizeof(__u64)) &&
	       has_same_vectors() && has_same_memory();
}

bool od_end_stretch(void)
{
	struct od_task *task = od_world->running;
	struct od_cpu *cpu = od_cpu();

	if (stretch.stop && has_recurred(&cpu->regs)) {
		od_clock()->tasks[task->number].interrupted = cpu->regs.rip;
		stretch.reached = stretch.stop;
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
