// SPDX-License-Identifier: MIT
/*
 * All clones look alike, so a helper thread that starts first would take the first worker's log,
 * and each worker its neighbour's. That shows only later: a task leaves most of its steps
 * unmatched, and there is a clone too many or too few.
 *
 * The early clones are therefore put to the search, though they fit. It takes each at first, and
 * can go back to the one that is then regretted, to add it or to skip a recorded one.
 */
#include "kernel/user/replay/align/roles.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/align/decide.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"

enum question {
	ADD,
	SKIP
};

struct roles {
	__u32 clones;
	const struct od_step *reserved;
	__u32 miscast; /* the first clone whose task did not suit its steps, counted from 1 */
	__u32 lost; /* steps of all tasks but the first */
	bool suspected[2]; /* by question */
	__u32 regretted[2];
	struct {
		__u32 clone, matched, deleted;
	} of[OD_NEAR]; /* by task number */
};
OD_SHARED(struct roles, roles);

static __u64 signature_of(__u32 clone, enum question question)
{
	return od_mix(clone, 1 + question);
}

/* The first answer is to take the clone at hand, and not to skip to one at a @distance. */
static bool takes(const struct od_task *task, enum question question, __u32 distance)
{
	int cost = distance ? OD_COST_EDIT * (1 + (int)distance) : OD_COST_MATCH;
	struct od_divergence divergence = {
		.signature = signature_of(roles->clones, question),
		.call = { .task = task->number, .number = task->call.number },
		.candidate_count = 1,
		.candidates = { { .estimate = cost * OD_ESTIMATE_UNIT,
				  .distance = distance,
				  .exact = true } },
	};

	return od_choose(&divergence);
}

static const struct od_step *or_next(struct od_task *task, const struct od_step *step)
{
	const struct od_step *next = step;

	for (__u32 distance = 1; distance <= OD_NEAR; distance++) {
		next = od_step_at(next->next);
		if (!next || next->flags & OD_STEP_INPUT)
			break;
		if (next->key == task->key && od_fit(task, next) == OD_FITS)
			return takes(task, SKIP, distance) ? next : step;
	}
	return step;
}

const struct od_step *od_cast(struct od_task *task, const struct od_step *step)
{
	const struct od_child *child = od_bytes_of(step, OD_ITEM_CHILD, 0);

	if (!child || child->task >= od_count(roles->of))
		return step;
	roles->clones++;
	if (!takes(task, ADD, 0)) {
		roles->reserved = step;
		return NULL;
	}
	step = or_next(task, step);
	child = od_bytes_of(step, OD_ITEM_CHILD, 0);
	if (child && child->task < od_count(roles->of))
		roles->of[child->task].clone = roles->clones;
	return step;
}

bool od_is_reserved(const struct od_step *step)
{
	return step == roles->reserved;
}

/* It is sent once for each match that it may have cost, so a greater loss is tried sooner. */
static void regret(void)
{
	__u32 weight = od_min(OD_NEAR + roles->lost, (__u32)OD_FAR);

	for (enum question question = ADD; roles->miscast && question <= SKIP; question++)
		for (; roles->suspected[question] && roles->regretted[question] < weight;
		     roles->regretted[question]++)
			od_send_message(OD_MSG_REGRET, signature_of(roles->miscast, question), NULL,
					0);
}

/* The tasks that follow a miscast one may fare badly too, so only the first is blamed. */
static void blame(__u32 clone)
{
	if (roles->miscast && roles->miscast <= clone)
		return;
	roles->miscast = clone;
	roles->regretted[ADD] = roles->regretted[SKIP] = 0;
}

void od_review_step(const struct od_step *step, bool matched)
{
	__auto_type role = &roles->of[step->task < od_count(roles->of) ? step->task : 0];

	if (od_is_weightless(step))
		return;
	if (matched) {
		role->matched++;
		return;
	}
	roles->suspected[SKIP] |= step->family == OD_CLONE && od_result_of(step) > 0;
	roles->lost += step->task > 1;
	if (role->clone && ++role->deleted >= OD_FEW && 2 * role->deleted > role->matched)
		blame(role->clone);
	regret();
}

void od_review_addition(const struct od_task *task)
{
	roles->suspected[ADD] |= task->call.row && task->call.row->family == OD_CLONE;
	regret();
}
