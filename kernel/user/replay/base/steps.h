/* SPDX-License-Identifier: MIT */
/* Reads the plan. */
#ifndef OD_REPLAY_BASE_STEPS_H
#define OD_REPLAY_BASE_STEPS_H

#include "kernel/abi/plan.h"
#include "kernel/core/call.h"

struct od_step;

extern const struct od_plan *od_plan;
#define od_section_of(type, section) ((const type *)((char *)od_plan + od_plan->section.offset))

static inline bool od_is_parallel(void)
{
	return od_plan->facts.flags & OD_FACTS_PARALLEL;
}

static inline const struct od_plan_task *od_recorded_task(__u32 number)
{
	return &od_section_of(struct od_plan_task, tasks)[number];
}

static inline const struct od_plan_object *od_recorded_object(__u32 number)
{
	return &od_section_of(struct od_plan_object, objects)[number];
}

static inline const struct od_step *od_step_at(__u32 position)
{
	return position ? (const void *)((const __u64 *)od_plan + position) : NULL;
}

static inline __u32 od_position(const struct od_step *step)
{
	return (const __u64 *)step - (const __u64 *)od_plan;
}

/* The next in the order, of whichever task, or NULL. */
static inline const struct od_step *od_step_after(const struct od_step *step)
{
	__u32 position = od_position(step) + od_step_length(step);

	return position < od_plan->end_step ? od_step_at(position) : NULL;
}

#define od_for_each_step(step)                                                                     \
	for (const struct od_step *step = od_step_at(od_plan->first_step); step;                   \
	     step = od_step_after(step))

static inline __s64 od_result_of(const struct od_step *step)
{
	return od_step_event(step)->result;
}

static inline __u64 od_arg_of(const struct od_step *step, int i)
{
	return i < od_step_event(step)->arg_count ? od_event_args(od_step_event(step))[i] : 0;
}

static inline const struct od_item *od_item_of(const struct od_step *step, int type, int slot)
{
	return step ? od_find_item(od_step_event(step), type, slot) : NULL;
}

/* The bytes of an item, or NULL. */
static inline const void *od_bytes_of(const struct od_step *step, int type, int slot)
{
	const struct od_item *item = od_item_of(step, type, slot);

	return item ? od_item_data(item) : NULL;
}

static inline bool od_is_event(const struct od_step *step, int kind, int number)
{
	return step && od_step_event(step)->kind == kind && od_step_event(step)->number == number;
}

static inline bool od_restores(const struct od_step *step)
{
	return step && step->flags & OD_STEP_RESTORES;
}

static inline bool od_is_fault(const struct od_step *step, int signal)
{
	return od_is_event(step, OD_EVENT_SIGNAL, signal) && od_arg_of(step, 0) == OD_SIGNAL_FAULT;
}

static inline bool od_is_interrupted(__s64 result)
{
	return result == -EINTR || result == OD_RESTART;
}

static inline __u64 od_time_of(const struct od_step *step)
{
	return od_step_event(step)->time;
}

bool od_is_weightless(const struct od_step *step);
/* Fills in the row, the arguments and the inputs of a recorded call. Its strings have no NUL. */
void od_call_of(const struct od_step *step, struct od_call *call);
const struct od_plan_key *od_find_key(__u32 key);
/* Whether the task's code acquired a page at @step. */
bool od_is_access(const struct od_step *step);
/* Whether @step comes after the task's code has run, unlike a handover. */
bool od_ends_stretch(const struct od_step *step);
/* Whether @step is part of a forced stop. */
bool od_is_stop(const struct od_step *step);

#endif
