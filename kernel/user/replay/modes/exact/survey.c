// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/exact/survey.h"
#include "kernel/abi/tuning.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/counting.h"
#include "kernel/user/replay/sched/stops.h"
#include "kernel/user/translate/cache.h"

#include <linux/wait.h>

/* With the registers right and the memory wrong this often, the stop will not come. */
#define MAX_NEAR_MISSES (1 << 20)

struct survey {
	const struct od_step *first, *stop;
	const struct od_registers *regs;
	struct od_target target;
	struct od_tally tally;
	bool in_string;
	__u64 live; /* a bit for each role */
	__u64 sightings[OD_ROLES];
	struct {
		__u64 address, wanted;
	} wrong; /* a word, at the last comparison */
};

static bool is_fork;

/* One that changes with the layout could not be told again. */
static bool is_address(__u64 value)
{
	return od_maps_find(value) || od_maps_find(value - 1);
}

static bool aim(struct survey *survey)
{
	const struct od_registers *regs = survey->regs;
	struct od_target *target = &survey->target;
	struct od_code_shape shape;
	__u32 taken = 0;

	if (!od_read_shape(&shape, regs->rip, 0))
		return false;
	*target = (struct od_target){ shape.opening, shape.hash, .awaited = regs->rip };
	survey->in_string = shape.is_string;
	/* Midway through a string, the registers are not as they were on arrival. */
	for (int role = 0; role < OD_ROLES && !shape.is_string; role++) {
		__u8 number = shape.registers[role];

		if (number == OD_NO_REGISTER || taken >> number & 1)
			continue;
		taken |= 1 << number;
		target->values[role] = od_register_value(regs, number);
		target->watched |= (__u64)!is_address(target->values[role]) << role;
		survey->live |= (__u64)(shape.live >> number & 1) << role;
	}
	od_await_registers(regs);
	return true;
}

/* A dead register holds what earlier code left. After a rebuild, only a loop leaves the same. */
static bool is_telling(const struct survey *survey, int role)
{
	return (survey->sightings[role] == 1 && survey->live >> role & 1) ||
	       survey->sightings[role] * OD_SELDOM <= survey->tally.arrivals;
}

/* A register that keeps having its value is no witness, and watching it is slow. */
static void count_sightings(struct survey *survey)
{
	__u64 sighted = od_sighted_roles(&survey->target);

	for (int role = 0; role < OD_ROLES; role++)
		if (sighted >> role & 1 && ++survey->sightings[role] > OD_BUSY &&
		    !is_telling(survey, role))
			survey->target.watched &= ~(1ul << role);
}

/* Counts no further than @most. */
static __u64 count_wrong_in_page(struct survey *survey, __u64 address, const __u64 *wanted,
				 __u64 most)
{
	static __u64 found[OD_PAGE / sizeof(__u64)];
	__u64 count = 0;

	if (!wanted || od_peek(found, address, OD_PAGE))
		return most;
	for (__u64 i = 0; i < od_count(found) && count < most; i++) {
		if (found[i] == wanted[i])
			continue;
		survey->wrong.address = address + i * sizeof(*found);
		survey->wrong.wanted = wanted[i];
		count++;
	}
	return count;
}

/* The words of memory that are not as the stop logged them, up to @most. */
static __u64 count_wrong_words(struct survey *survey, __u64 most)
{
	__u64 count = 0;

	if (most == 1 && survey->wrong.address &&
	    od_peek_word(survey->wrong.address) != survey->wrong.wanted)
		return most;
	for (const struct od_step *step = survey->first; step != survey->stop;
	     step = od_step_at(step->next)) {
		od_for_each_item(item, od_step_event(step)) {
			const struct od_pages *pages = od_item_data(item);

			for (__u64 i = 0;
			     item->type == OD_ITEM_PAGES && i < pages->count && count < most; i++)
				count +=
					count_wrong_in_page(survey, pages->address + i * OD_PAGE,
							    od_stopped_page(item, i), most - count);
		}
	}
	return count;
}

static bool has_same_vectors(const struct od_step *stop)
{
	const struct od_item *item = od_item_of(stop, OD_ITEM_REGISTERS, 1);
	struct _fpstate_64 found __attribute__((aligned(16)));

	__asm__ volatile("fxsave64 %0" : "=m"(found));
	return item && item->size >= sizeof(found) &&
	       !memcmp(found.xmm_space, ((const struct _fpstate_64 *)od_item_data(item))->xmm_space,
		       sizeof(found.xmm_space));
}

/*
 * Another thread's call may have written its result before the stop, and been logged after it.
 * Those words are wrong at every arrival. So if few have the right registers, the nearest to right
 * is it.
 */
static bool run_to_stop(struct survey *survey)
{
	__u64 misses = 0, fewest = OD_NEAR;
	struct survey nearest = { 0 };
	enum od_pause pause;

	while ((pause = od_run_counting(&survey->target, &survey->tally)) == OD_ARRIVES &&
	       misses < MAX_NEAR_MISSES) {
		__u64 wrong;

		count_sightings(survey);
		if (survey->in_string && od_string_leads_to(&od_cpu()->regs, survey->regs))
			od_run_into_string(&survey->tally, survey->regs->rcx);
		if (memcmp(&od_cpu()->regs, survey->regs, offsetof(struct od_registers, rflags)))
			continue;
		wrong = has_same_vectors(survey->stop)
				? count_wrong_words(survey, misses < OD_NEAR ? fewest + 1 : 1)
				: OD_NEVER;
		if (!wrong)
			return true;
		if (wrong <= fewest) {
			nearest = wrong < fewest ? *survey : (struct survey){ 0 };
			fewest = wrong;
		}
		misses++;
	}
	*survey = nearest;
	return nearest.stop && misses <= OD_NEAR && pause != OD_LEAVES_CODE;
}

static void choose_witness(struct od_place_of_stop *place, const struct survey *survey, __u64 roles)
{
	for (int role = 0; role < OD_ROLES; role++) {
		if (!(roles >> role & 1) || !is_telling(survey, role) ||
		    (place->sightings && place->sightings <= survey->sightings[role]))
			continue;
		place->role = role;
		place->value = survey->target.values[role];
		place->sightings = survey->sightings[role];
	}
}

/* A word of memory as it is at the running task's next stop. */
static __u64 read_stopped_word(__u64 address)
{
	__u64 word = od_peek_word(address);

	for (const struct od_step *step = od_next_step(od_world->running);
	     od_is_event(step, OD_EVENT_OWN, OD_OWN_PAGES); step = od_step_at(step->next)) {
		od_for_each_item(item, od_step_event(step)) {
			const struct od_pages *pages = od_item_data(item);
			const __u64 *page;

			if (item->type != OD_ITEM_PAGES ||
			    address - pages->address >= pages->count * OD_PAGE)
				continue;
			page = od_stopped_page(item, (address - pages->address) / OD_PAGE);
			word = page ? page[address % OD_PAGE / sizeof(word)] : 0;
		}
	}
	return word;
}

/* Whether the task goes on from its last stop, and has made no call since. */
static bool resumes(const struct od_task *task)
{
	return task->surveyed_stop &&
	       !memcmp(od_bytes_of(task->surveyed_stop, OD_ITEM_REGISTERS, 0), &od_cpu()->regs,
		       offsetof(struct od_registers, rflags));
}

static void find_place(struct od_task *task, const struct od_step *stop)
{
	struct od_registers regs =
		*(const struct od_registers *)od_bytes_of(stop, OD_ITEM_REGISTERS, 0);
	struct survey survey = { od_next_step(task), stop, .regs = &regs };
	struct od_place_of_stop *place = od_places() + od_control->place_count;
	__u64 stack;

	if (task->restarting)
		od_restart_call(&od_cpu()->regs, task->call.number);
	od_patch_evict(0, OD_USER_END);
	/* A changed program is stopped past the layout, so it goes on from there too. */
	od_pass_layout(&regs, read_stopped_word);
	if (resumes(task))
		od_pass_layout(&od_cpu()->regs, od_peek_word);
	stack = od_cpu()->regs.rsp;
	survey.tally.last_tick = od_ticks_before(stop);
	if (!aim(&survey) || !run_to_stop(&survey))
		return;
	*place = (struct od_place_of_stop){ .step = od_position(survey.first),
					    .opening = survey.target.opening,
					    .shape = survey.target.shape,
					    .arrivals = survey.tally.arrivals,
					    .ticks = survey.tally.ticks,
					    .span = survey.tally.ticks - survey.tally.first_arrival,
					    .state = od_state_at_arrival(&regs),
					    .depth = stack - regs.rsp };
	place->remaining = survey.in_string ? regs.rcx : OD_NEVER;
	choose_witness(place, &survey, survey.target.watched & survey.live);
	if (!place->sightings)
		choose_witness(place, &survey, survey.target.watched);
	od_control->place_count++;
}

/* A fork would write to shared memory for real, and generated code is too slow to translate. */
static bool can_survey(const struct od_task *task)
{
	for_each_mapping(mapping)
		if (mapping->object && mapping->protection & PROT_WRITE)
			return false;
	return task->space->tasks > 1 && !od_maps.generates_code &&
	       od_control->place_count < OD_MAX_PLACES;
}

void od_survey(struct od_task *task)
{
	static struct {
		const struct od_space *space;
		__u32 count;
	} failures; /* in a row */
	const struct od_step *stop = od_stop_ahead(task);
	__u32 known = od_control->place_count;
	long child;

	if (failures.space != task->space)
		failures.count = 0;
	failures.space = task->space;
	if (!stop || od_is_event(od_step_at(task->latest), OD_EVENT_OWN, OD_OWN_PAGES) ||
	    failures.count >= OD_FEW || !can_survey(task))
		return;
	child = od_sys(clone, 0);
	if (!child) {
		is_fork = true;
		find_place(task, stop);
		od_end_if_surveying();
	}
	while (child > 0 && od_sys(wait4, child, NULL, __WALL) == -EINTR)
		;
	failures.count = od_control->place_count > known ? 0 : failures.count + 1;
	task->surveyed_stop = stop;
}

void od_end_if_surveying(void)
{
	if (is_fork)
		od_sys(exit_group, 0);
}
