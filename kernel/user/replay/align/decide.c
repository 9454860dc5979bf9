// SPDX-License-Identifier: MIT
/*
 * Lays out the choices at a divergence, and has the explorer's search, or one of its rules, pick.
 *
 * Looking ahead must not cost more than the call itself, as a rule. So a call looks far only
 * when its key is rare, when it could not go on otherwise, or now and then in a long run of
 * added calls.
 */
#include "kernel/user/replay/align/decide.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/align/demand.h"
#include "kernel/user/replay/align/fit.h"
#include "kernel/user/replay/align/pools.h"
#include "kernel/user/replay/align/roles.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/upcalls.h"
#include "kernel/user/replay/syscalls/poll.h"
#include "kernel/user/replay/world/io/grace.h"
#include "kernel/user/replay/world/io/streams.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/signals.h"

#define NEAR 64
#define RARE 4
/* Added calls in a row, after which the program may have left its input behind. */
#define LOST 256
/* Likewise, after which it may be spinning until a signal comes. */
#define SPINNING 65536
#define MIN_DISTINCT_BYTES 8
#define ECHOES_TO_REGRET 4

struct rules {
	struct {
		__u64 signature;
		__u32 value;
		bool known, regretted;
	} of[4096];
	__u64 dropping; /* the signature of the latest decision that deleted a connection */
};
OD_SHARED(struct rules, rules);

struct choices {
	struct od_divergence divergence;
	const struct od_step *steps[OD_MAX_CANDIDATES];
	const struct od_step *connection; /* the first that was passed on the way to them */
};

static bool would_wait(struct od_task *task)
{
	const struct od_object *object = task->objects[0];

	switch (task->call.row ? task->call.row->family : OD_UNKNOWN) {
	case OD_POLL:
		return od_poll_would_wait(task);
	case OD_READ:
	case OD_ACCEPT:
		return object && !od_is_inside(object) && object->input && !od_has_input(object) &&
		       object->kind != OD_OBJECT_DIRECTORY &&
		       !(object->socket && od_is_nonblocking(task, object));
	case OD_SIGWAIT:
		return true;
	}
	return false;
}

/* A task that serves another's input has no use for its own steps, and is not lost. */
static bool is_lost(const struct od_task *task)
{
	return task->streak >= LOST &&
	       (!task->last_input || od_step_at(task->last_input)->task == task->number);
}

static bool is_distinct(const struct od_task *task, const struct od_plan_key *key)
{
	const struct od_call *call = &task->call;

	if (!call->row)
		return false;
	if (od_comes_to_rest(task))
		return true;
	if (call->flow == OD_SENDS)
		return call->data.size >= MIN_DISTINCT_BYTES;
	od_for_each_bit(arg, call->has_input) if (call->inputs[arg].size &&
						  (od_is_path(call->row->args[arg].type) ||
						   call->row->args[arg].type ==
							   OD_ARG_SOCKADDR)) return key->count <=
		RARE;
	return false;
}

static __u8 run_before(const struct od_task *task, const __u32 *passed_keys)
{
	__u8 run = 0;

	while (run < OD_RECENT && run < task->streak && task->added_keys[run] == passed_keys[run])
		run++;
	return run;
}

/* Whether the program, as it is now, may still want the input that @step brought or announced. */
static bool is_awaited(const struct od_step *step)
{
	const struct od_object *object = od_live_object(step->object);

	if (step->family == OD_POLL)
		return od_result_of(step) > 0;
	if (step->family == OD_SIGWAIT)
		return od_result_of(step) != -EAGAIN;
	return step->flags & OD_STEP_INPUT && object && object->users &&
	       object->kind != OD_OBJECT_DIRECTORY && !object->random;
}

static void pass_over(struct od_candidate *way, __u32 *passed_keys, const struct od_step *step)
{
	way->distance++;
	way->inputs += is_awaited(step);
	if (od_step_event(step)->kind == OD_EVENT_SYSCALL &&
	    (step->family == OD_CLONE || step->family == OD_EXEC || step->family == OD_POLL))
		way->barriers++;
	for (int i = OD_RECENT - 1; i; i--)
		passed_keys[i] = passed_keys[i - 1];
	passed_keys[0] = step->key;
}

/*
 * All futexes look alike, and a matched one brings a handover with it. An added one is real and
 * brings none, so it is the safer guess unless only other futex calls are in the way. A wait for
 * work is the exception: see pools.c.
 */
static bool may_pass(const struct od_task *task, const struct od_step *step)
{
	const struct od_row *row = task->call.row;

	if (od_comes_to_rest(task) && !od_is_rest(step))
		return true;
	return !row || row->family != OD_FUTEX || od_is_weightless(step) ||
	       step->family == OD_FUTEX || step->family == OD_CLOCK || is_lost(task);
}

static bool reaches_peer(__u32 number)
{
	const struct od_plan_object *recorded = od_recorded_object(number);

	return recorded->kind == OD_OBJECT_SOCKET &&
	       (recorded->first_output || recorded->flags & OD_OBJECT_ESTABLISHED);
}

/* Whether @step makes or connects a socket that reached a peer, and that the program lacks. */
static bool opens_connection(const struct od_step *step)
{
	bool makes = step->family == OD_CREATE && step->link_count;
	__u32 number = makes ? od_step_links(step)->object : step->object;
	const struct od_object *object;

	if (!makes && step->family != OD_CONNECT)
		return false;
	object = od_live_object(number);
	return reaches_peer(number) && !(object && object->addressed);
}

static bool calls_recorded_peer(const struct od_task *task)
{
	const struct od_plan_key *key =
		od_is_call(task, OD_CONNECT) ? od_find_key(task->key) : NULL;

	return key && reaches_peer(od_step_at(key->last)->object);
}

/* Whether a signal that came after @step found that work done, or the program waiting. */
static bool ends_work(const struct od_step *step)
{
	return od_step_event(step)->kind == OD_EVENT_SYSCALL &&
	       (step->family == OD_WRITE || step->family == OD_TRANSFER ||
		od_is_interrupted(od_result_of(step)));
}

/*
 * Some steps must not be deleted while they are still to come. Connections to one address differ
 * only in their order, so one would get the next one's answers. A signal from outside would cut
 * short the work before it. A call that any code may make is no sign that the program has left
 * these behind. Waiting, starting a task and talking to another peer are.
 */
static bool may_have_moved_on(const struct od_task *task, const struct od_divergence *divergence)
{
	const struct od_object *object = task->objects[0];

	if (divergence->flags & OD_WOULD_WAIT || task->streak >= SPINNING)
		return true;
	switch (task->call.row ? task->call.row->family : OD_UNKNOWN) {
	case OD_SLEEP:
	case OD_WAIT:
	case OD_FUTEX:
	case OD_CLONE:
	case OD_EXEC:
		return true;
	case OD_POLL:
		return is_lost(task);
	case OD_READ:
	case OD_WRITE:
	case OD_TRANSFER:
	case OD_ACCEPT:
		return object && (object->kind == OD_OBJECT_SOCKET || od_is_inside(object));
	}
	return calls_recorded_peer(task);
}

/* Such a call takes no input that came after an answer which the program has yet to give. */
static bool can_do_without_input(const struct od_task *task)
{
	const struct od_object *object = task->objects[0];

	return od_is_call(task, OD_POLL) || (od_is_call(task, OD_READ) && object &&
					     object->socket && od_is_nonblocking(task, object));
}

/* A later candidate is worth offering only if it is better in some way. */
static bool improves(const struct od_divergence *divergence, const struct od_candidate *way)
{
	const struct od_candidate *last;

	if (!divergence->candidate_count)
		return true;
	last = &divergence->candidates[divergence->candidate_count - 1];
	return way->exact > last->exact || (way->exact == last->exact && way->run > last->run);
}

static void find_candidates(struct od_task *task, const struct od_plan_key *key,
			    struct choices *choices)
{
	struct od_divergence *divergence = &choices->divergence;
	bool far = key->count <= RARE || divergence->flags & OD_WOULD_WAIT ||
		   (task->streak >= RARE && !(task->streak & (task->streak - 1)));
	struct od_candidate way = { 0 };
	__u32 passed_keys[OD_RECENT] = { 0 };
	bool rested = false, worked = false;

	for (const struct od_step *step = od_next_step(task);
	     step && od_position(step) <= key->last &&
	     way.distance <= (far ? OD_MAX_DELETED : NEAR);
	     step = od_step_at(step->next)) {
		enum od_fit fit = step->key == task->key ? od_fit(task, step) : OD_MISFIT;

		/* That is a later job, and the present one must not wait for it. */
		if (rested && fit != OD_MISFIT && od_comes_after_input(step))
			return;
		rested |= od_is_rest(step) && !(divergence->flags & OD_WOULD_WAIT);
		if (fit != OD_MISFIT && od_comes_to_rest(task) &&
		    !(od_is_rest(step) && od_may_be_same_futex(task, step)))
			fit = OD_MISFIT;
		if (fit != OD_MISFIT) {
			way.exact = fit == OD_FITS;
			way.distinct = way.exact && is_distinct(task, key);
			way.run = run_before(task, passed_keys);
			if (improves(divergence, &way)) {
				choices->steps[divergence->candidate_count] = step;
				divergence->candidates[divergence->candidate_count++] = way;
			}
			if (divergence->candidate_count == OD_MAX_CANDIDATES ||
			    (way.exact && way.run == od_min(task->streak, (__u32)OD_RECENT)))
				return;
			far &= !way.exact;
		}
		if (!may_pass(task, step) || od_is_reserved(step) ||
		    (can_do_without_input(task) && od_grace_for(step)))
			return;
		worked |= ends_work(step);
		if (!choices->connection && opens_connection(step))
			choices->connection = step;
		if (opens_connection(step) || (worked && od_is_outside_signal(step))) {
			/* This stays on offer, as an added one may come to regret its value. */
			if (od_is_call(task, OD_RANDOM))
				way.barriers++;
			else if (!may_have_moved_on(task, divergence))
				return;
		}
		if (!od_is_weightless(step))
			pass_over(&way, passed_keys, step);
		/* Adding is safe until the program asks for that input, and then it catches up. */
		if (way.inputs && !(divergence->flags & OD_WOULD_WAIT) && !is_lost(task))
			return;
	}
}

/* Small numbers stand for themselves, and large ones for their magnitude. */
static __u64 rounded(__u32 number)
{
	return number < 4 ? number : 34 - (__u64)__builtin_clz(number);
}

static __u64 signature_of(const struct od_task *task, const struct od_divergence *divergence)
{
	const struct od_step *next = od_next_step(task);
	const struct od_object *object = task->objects[0];
	__u64 hash = od_mix(divergence->call | (__u64)od_step_event(next)->number << 16 |
				    (__u64)od_step_event(next)->kind << 32,
			    divergence->flags | rounded(divergence->streak) << 16 |
				    (object ? (__u64)object->kind << 32 : 0));

	for (__u32 i = 0; i < divergence->candidate_count; i++) {
		const struct od_candidate *way = &divergence->candidates[i];

		hash = od_mix(hash, rounded(way->distance) | rounded(way->inputs) << 8 |
					    !!way->barriers << 16 | way->exact << 17 |
					    way->distinct << 18 | way->run << 19);
	}
	return hash;
}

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
	const struct od_step *step = od_step_at(task->decision.next);

	for (int i = 0; step && od_position(step) < task->decision.end && i < RARE;
	     step = od_step_at(step->next)) {
		if (step->key != task->key || od_fit(task, step) != OD_FITS) {
			i += !od_is_weightless(step);
			continue;
		}
		task->decision.next = step->next;
		if (++task->decision.echoes == ECHOES_TO_REGRET)
			od_regret(task->decision.signature);
		return;
	}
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
	struct choices choices;
	struct od_divergence *divergence = &choices.divergence;
	__u32 value = 0;

	if (!key || !od_next_step(task))
		return NULL;
	if (task->call.row && task->call.row->family == OD_EXIT)
		return own_exit(task);
	*divergence = (struct od_divergence){ .task = task->number,
					      .call = task->call.number,
					      .flags = would_wait(task) ? OD_WOULD_WAIT : 0,
					      .streak = task->streak };
	choices.connection = NULL;
	find_candidates(task, key, &choices);
	if (divergence->candidate_count) {
		divergence->signature = signature_of(task, divergence);
		value = od_choose(divergence);
	}
	if (!value && divergence->candidate_count && task->call.number == __NR_getrandom &&
	    task->declined.step != od_position(choices.steps[0])) {
		task->declined.signature = divergence->signature;
		task->declined.step = od_position(choices.steps[0]);
	}
	if (!value || value > divergence->candidate_count) {
		listen_for_echo(task);
		/* The program has a use for the connection after all. */
		if (rules->dropping && calls_recorded_peer(task))
			od_regret(rules->dropping);
		return NULL;
	}
	if (choices.connection && choices.connection < choices.steps[value - 1])
		rules->dropping = divergence->signature;
	if (divergence->candidates[value - 1].distance >= ECHOES_TO_REGRET) {
		task->decision.signature = divergence->signature;
		task->decision.next = od_position(od_next_step(task));
		task->decision.end = od_position(choices.steps[value - 1]);
		task->decision.echoes = 0;
	}
	return choices.steps[value - 1];
}
