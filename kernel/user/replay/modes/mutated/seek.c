// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/mutated/seek.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/sched/counting.h"
#include "kernel/user/replay/sched/ownership.h"
#include "kernel/user/replay/sched/stops.h"

/* What added code may take between two calls, beyond as many again as were recorded. */
#define SPARE_TICKS (1 << 20)

struct pursuit {
	const struct od_place_of_stop *place;
	struct od_tally tally;
	__u64 sightings;
	__u64 stack; /* as it began */
	bool sure, over;
};

struct pursuits {
	struct pursuit *by_number;
};
OD_SHARED(struct pursuits, pursuits);

static const struct od_place_of_stop *place_ahead(const struct od_task *task)
{
	return od_world->mode.preempt ? NULL : od_place_of(od_next_step(task));
}

static struct pursuit *pursuit_of(const struct od_task *task, const struct od_place_of_stop *place)
{
	struct pursuit *pursuit;

	if (!pursuits->by_number)
		pursuits->by_number = od_alloc(od_plan->tasks.count * sizeof(*pursuit));
	pursuit = &pursuits->by_number[task->number];
	if (pursuit->place != place)
		*pursuit = (struct pursuit){ place, .tally.wanted_arrival = place->arrivals,
					     .stack = od_cpu()->regs.rsp };
	return pursuit;
}

/* Whether the task has run as recorded since the stretch began, or else since its first arrival. */
static bool is_unchanged(const struct od_tally *tally, const struct od_place_of_stop *place)
{
	return tally->ticks == place->ticks ||
	       (tally->ticks - tally->first_arrival == place->span &&
		od_state_at_arrival(&od_cpu()->regs) == place->state);
}

/*
 * Added code may have run code of the same shape, as a print does in the C library. So the count of
 * arrivals is trusted only if another agrees: that of ticks, or the witness's at about the same
 * depth of the stack.
 */
static bool has_come(struct pursuit *pursuit, bool sighted)
{
	const struct od_place_of_stop *place = pursuit->place;
	bool counted = pursuit->tally.arrivals == place->arrivals;
	bool unchanged = counted && is_unchanged(&pursuit->tally, place);
	bool witnessed = sighted && ++pursuit->sightings == place->sightings;
	__u64 deeper = pursuit->stack - od_cpu()->regs.rsp - place->depth;

	pursuit->sure = unchanged ||
			(counted && witnessed && deeper + OD_DETOUR_DEPTH <= 2 * OD_DETOUR_DEPTH);
	return unchanged || (place->sightings ? witnessed : counted);
}

enum od_seek od_seek(struct od_task *task)
{
	const struct od_place_of_stop *place = place_ahead(task);
	struct pursuit *pursuit = place ? pursuit_of(task, place) : NULL;
	struct od_target target;
	enum od_pause pause;

	if (!pursuit || pursuit->over)
		return OD_SEEK_NONE;
	target = (struct od_target){ place->opening, place->shape,
				     .watched = (__u64) !!place->sightings
						<< place->role % OD_ROLES };
	target.values[place->role % OD_ROLES] = place->value;
	pursuit->tally.last_tick = pursuit->tally.ticks + 2 * place->ticks + SPARE_TICKS;
	do
		pause = od_run_counting(&target, &pursuit->tally);
	while (pause == OD_ARRIVES && !has_come(pursuit, od_sighted_roles(&target)));
	if (pursuit->tally.ticks >= place->ticks)
		task->passed_stop = place->step;
	if (pause == OD_MAKES_CALL)
		return OD_SEEK_CALL;
	if (pause == OD_ARRIVES)
		od_run_into_string(&pursuit->tally, place->remaining);
	pursuit->over = true;
	return pause == OD_LEAVES_CODE ? OD_SEEK_NONE : OD_SEEK_STOP;
}

bool od_is_at_place(const struct od_task *task)
{
	const struct od_place_of_stop *place = place_ahead(task);

	return place && pursuit_of(task, place)->sure;
}
