// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/steady/steady.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/modes/mutated/events.h"
#include "kernel/user/replay/modes/steady/random.h"
#include "kernel/user/replay/modes/steady/outside.h"
#include "kernel/user/replay/modes/steady/peers.h"
#include "kernel/user/replay/modes/steady/schedule.h"
#include "kernel/user/replay/syscalls/clock.h"
#include "kernel/user/replay/world/objects/objects.h"

/* The first exec has taken its step, for the layout and the descriptors that it inherits. */
static void leave_log(struct od_task *task)
{
	struct od_object *input = od_live_object(OD_STDIN);

	od_world->by_number[task->number] = NULL;
	task->number = task->process->recorded = 0;
	if (input && input->input)
		input->second_hand = true;
}

static void match(struct od_task *task)
{
	if (task->number)
		leave_log(task);
	task->replaced = false;
	task->step = NULL;
	od_steady_arrive(task);
}

static bool intercept(struct od_task *task)
{
	switch (task->call.row->family) {
	case OD_BIND:
		od_choose_recorded_port(task);
		return false;
	case OD_CONNECT:
		return od_call_upstream(task);
	case OD_CLOCK:
		return od_tell_present_time(&task->call);
	case OD_SLEEP:
		return od_steady_yield(task);
	}
	return false;
}

void od_enter_steady_mode(void)
{
	od_world->mode = (struct od_mode){
		.events = &od_changed_events,
		.choose = od_steady_choose,
		.match = match,
		.fit = od_fit,
		.intercept = intercept,
		.preempt = od_steady_preempt,
		.random = od_steady_random,
		.arrive = od_note_far_end,
	};
}
