// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/mutated/mutated.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/modes/mutated/events.h"
#include "kernel/user/replay/align/match.h"
#include "kernel/user/replay/modes/mutated/order.h"
#include "kernel/user/replay/modes/mutated/review.h"
#include "kernel/user/replay/modes/mutated/thread_order.h"

static void match(struct od_task *task)
{
	od_hold_input_back(task);
	od_align(task);
}

void od_enter_mutated_mode(void)
{
	od_world->mode = (struct od_mode){
		.events = &od_changed_events,
		.choose = od_choose_task,
		.overrule = od_bend_order,
		.match = match,
		.fit = od_fit,
		.review = od_review,
		.abandon = od_abandon,
		.release = od_check_turn,
	};
}
