// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/mutated/mutated.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/align/match.h"
#include "kernel/user/replay/modes/mutated/order.h"
#include "kernel/user/replay/modes/mutated/review.h"
#include "kernel/user/replay/world/process/order.h"

void od_enter_mutated_mode(void)
{
	od_world->mode = (struct od_mode){
		.choose = od_follow_order,
		.overrule = od_bend_order,
		.match = od_align,
		.fit = od_fit,
		.review = od_review,
		.abandon = od_abandon,
	};
}
