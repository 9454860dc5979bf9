// SPDX-License-Identifier: MIT
#include "kernel/user/replay/align/decide.h"
#include "kernel/user/replay/align/summary.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/upcalls.h"
#include "kernel/user/replay/world/objects/objects.h"

struct rules {
	struct {
		__u64 signature;
		__u32 value;
		bool known, regretted;
	} of[4096];
	__u64 dropping; /* the signature of the latest decision that deleted a connection */
};
OD_SHARED(struct rules, rules);

__u32 od_choose(struct od_divergence *divergence)
{
	__auto_type rule = &rules->of[divergence->signature % od_count(rules->of)];
	struct od_reply reply;

	if (rule->known && rule->signature == divergence->signature)
		return rule->value;
	od_send_message(OD_MSG_DIVERGED, od_takes_directives(), divergence, sizeof(*divergence));
	while ((reply = od_receive_reply(NULL)).value >= OD_FIRST_DIRECTIVE)
		od_upcalls.obey(reply.value);
	if (reply.rule) {
		rule->signature = divergence->signature;
		rule->value = reply.value;
		rule->known = true;
	}
	return reply.value;
}

void od_regret(__u64 signature)
{
	bool *regretted = &rules->of[signature % od_count(rules->of)].regretted;

	if (!*regretted)
		od_send_message(OD_MSG_REGRET, signature, NULL, 0);
	*regretted = true;
}

/* A run of added calls that repeats what the last decision deleted shows that it came too soon. */
static void listen_for_echo(struct od_task *task)
{
	struct od_log_window deleted =
		od_window_on(task, task->decision.next, task->decision.end - 1);
	__u32 echo = od_find_echo(&deleted.window);

	if (!echo)
		return;
	task->decision.next = od_step_at(echo)->next;
	if (++task->decision.echoes == OD_FEW)
		od_regret(task->decision.signature);
}

static void note_addition(struct od_task *task, const struct od_divergence *divergence)
{
	if (divergence->candidate_count && divergence->call.traits & OD_CALL_DRAWS &&
	    task->declined.step != divergence->candidates[0].position) {
		task->declined.signature = divergence->signature;
		task->declined.step = divergence->candidates[0].position;
	}
	listen_for_echo(task);
	/* The program has a use for the connection after all. */
	if (rules->dropping && od_calls_recorded_peer(task))
		od_regret(rules->dropping);
}

static void note_taking(struct od_task *task, __u64 signature, const struct od_candidate *taken)
{
	if (taken->drops_connection)
		rules->dropping = signature;
	if (taken->distance < OD_FEW)
		return;
	task->decision.signature = signature;
	task->decision.next = od_position(od_next_step(task));
	task->decision.end = taken->position;
	task->decision.echoes = 0;
}

/* The kinds of the expected event and of the call's object. */
static __u64 context_of(const struct od_task *task)
{
	const struct od_event *expected = od_step_event(od_next_step(task));
	__u64 kind = task->objects[0] ? task->objects[0]->kind : 0;

	return (expected->number | expected->kind << 16 | kind << 20) << 40;
}

/* An exit that is added deletes all that is left anyway. */
static const struct od_step *own_exit(struct od_task *task)
{
	const struct od_step *last = od_step_at(od_recorded_task(task->number)->last);

	return last->key == task->key ? last : NULL;
}

const struct od_step *od_decide(struct od_task *task)
{
	const struct od_plan_key *key = od_find_key(task->key);
	struct od_divergence divergence;
	struct od_log_window ahead;
	__u32 value;

	if (!key || !od_next_step(task))
		return NULL;
	if (od_is_call(task, OD_EXIT))
		return own_exit(task);
	divergence = (struct od_divergence){ .call = od_summarize_call(task, key) };
	ahead = od_window_on(task, od_position(od_next_step(task)), key->last);
	od_find_candidates(&divergence, &ahead.window, context_of(task));
	value = divergence.candidate_count ? od_choose(&divergence) : 0;
	if (!value || value > divergence.candidate_count) {
		note_addition(task, &divergence);
		return NULL;
	}
	note_taking(task, divergence.signature, &divergence.candidates[value - 1]);
	return od_step_at(divergence.candidates[value - 1].position);
}
