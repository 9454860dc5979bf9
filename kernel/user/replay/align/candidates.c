// SPDX-License-Identifier: MIT
/*
 * Taking a candidate gains a match, and deletes the events before it. Those have two prices:
 *
 *  - Their burden adds up, and is set against the candidate's reach: how unlikely it is that the
 *    call resembles it by chance.
 *  - The stake is the harm that the worst of them would do if the program still came to it. No
 *    likeness outweighs that. It is set against the calls that the task has added in a row.
 *
 * The estimate rises from the gain to the cost of adding as the greater of the two ratios nears 1.
 */
#include "kernel/user/replay/align/candidates.h"

/* The way from the task's next event to a candidate. */
struct way {
	__u32 distance, burden, stake;
	__u32 traits; /* of all its events */
	__u32 keys[OD_FEW]; /* of its weighty events, latest first */
};

static __u64 greater(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

static __u32 burden_of(const struct od_call_summary *call, __u32 traits)
{
	__u32 burden = !(traits & OD_IS_WEIGHTLESS);

	if (traits & OD_IS_AWAITED)
		burden += OD_LOST;
	if (traits & OD_IS_BARRIER)
		burden += OD_LOST;
	if (traits & (OD_IS_CONNECTION | OD_IS_OUTSIDE_SIGNAL) && call->traits & OD_CALL_DRAWS)
		burden += OD_LOST;
	return burden;
}

/* How many added calls in a row it takes to believe that the program will not come to the event. */
static __u32 stake_of(const struct od_call_summary *call, const struct way *way, __u32 traits)
{
	__u32 lost = call->traits & OD_CALL_STANDS_IN ? OD_SPINNING : OD_LOST;
	bool waits = call->traits & OD_CALL_WOULD_WAIT;
	/* A connection would get the next one's answers, and a signal would cut work short. */
	bool irreversible = traits & OD_IS_CONNECTION ||
			    (traits & OD_IS_OUTSIDE_SIGNAL && way->traits & OD_IS_WORK);

	if (traits & OD_IS_RESERVED)
		return OD_SPINNING;
	/* The peer sent its next input only once it had this answer. */
	if (traits & OD_IS_OWED && call->traits & (OD_CALL_POLLS | OD_CALL_PROBES))
		return OD_SPINNING;
	/* Randomness stays on offer, as an added call may come to regret its value. */
	if (irreversible && !waits && !(call->traits & (OD_CALL_MOVES_ON | OD_CALL_DRAWS)))
		return call->traits & OD_CALL_POLLS ? lost : OD_SPINNING;
	/* Adding is safe until the program asks for that input, and then it catches up. */
	if (traits & OD_IS_AWAITED && !waits)
		return lost;
	/* A print makes such calls, and must not cut short the computing that led to the stop. */
	if (traits & OD_IS_STOP_AHEAD &&
	    call->traits & (OD_CALL_LOCKS | OD_CALL_READS_CLOCK | OD_CALL_WRITES))
		return lost;
	/* All futexes look alike, and a wrong match would move a handover between threads. */
	if (call->traits & OD_CALL_LOCKS && !(traits & (OD_IS_WEIGHTLESS | OD_IS_TRIVIAL)))
		return lost;
	return 0;
}

/* The event is part of a thread's later job, and its present one must not wait for that. */
static bool is_later_job(const struct od_call_summary *call, const struct way *way, __u32 traits)
{
	return traits & OD_IS_AFTER_REQUEST && way->traits & OD_IS_REST &&
	       !(call->traits & OD_CALL_WOULD_WAIT);
}

static void pass(struct way *way, const struct od_call_summary *call,
		 const struct od_event_summary *event)
{
	way->stake = greater(way->stake, stake_of(call, way, event->traits));
	way->burden += burden_of(call, event->traits);
	way->traits |= event->traits;
	if (event->traits & OD_IS_WEIGHTLESS)
		return;
	way->distance++;
	for (int i = OD_FEW - 1; i; i--)
		way->keys[i] = way->keys[i - 1];
	way->keys[0] = event->key;
}

/* In halves of an event, so that a burden of just the reach is no tie. */
static __u64 reach_of(const struct od_call_summary *call, const struct od_candidate *candidate)
{
	__u64 agreement = 1;

	for (int i = 0; i < candidate->run; i++)
		agreement *= OD_FEW;
	if (call->traits & OD_CALL_STARTS_TASK ||
	    (candidate->exact && call->traits & OD_CALL_DISTINCT))
		return (2 * OD_NEAR + 1) * agreement + 2ul * call->streak;
	if (candidate->exact && !(call->traits & OD_CALL_READS_CLOCK))
		return (2 * OD_REACH + 1) * agreement + call->streak;
	/* Added prints make such calls, so a long streak of them is no evidence either. */
	return agreement;
}

static __s32 estimate(const struct od_divergence *divergence, const struct way *way,
		      const struct od_candidate *candidate)
{
	const struct od_call_summary *call = &divergence->call;
	__s64 gain = OD_ESTIMATE_UNIT * (candidate->exact ? OD_COST_MATCH : OD_COST_REPLACEMENT);
	__u64 span = OD_ESTIMATE_UNIT * OD_COST_EDIT - gain;
	__s64 cost = gain + (__s64)greater(span * 2 * way->burden / reach_of(call, candidate),
					   span * way->stake / (call->streak + 1ul));

	/* The events before the nearest candidate are lost whatever is decided. */
	if (call->traits & OD_CALL_WOULD_WAIT && !divergence->candidate_count)
		return OD_ESTIMATE_UNIT * OD_COST_MATCH;
	if (call->traits & OD_CALL_WOULD_WAIT && cost < OD_ESTIMATE_UNIT * OD_COST_REPLACEMENT)
		return OD_ESTIMATE_UNIT * OD_COST_REPLACEMENT;
	return cost < __INT_MAX__ ? cost : __INT_MAX__;
}

/* Small numbers stand for themselves, and large ones for their magnitude. */
static __u64 rounded(__u32 number)
{
	return number < OD_FEW ? number : OD_FEW + 32 - (__u64)__builtin_clz(number);
}

static void sign(struct od_divergence *divergence, __u64 word)
{
	divergence->signature = (divergence->signature ^ word) * 0x9e3779b97f4a7c15;
	divergence->signature ^= divergence->signature >> 32;
}

static int merit(const struct od_candidate *candidate)
{
	return candidate->exact * (OD_FEW + 1) + candidate->run;
}

/* Offers @event if it has more merit than the nearer candidates. Returns its merit. */
static int offer(struct od_divergence *divergence, const struct way *way,
		 const struct od_event_summary *event, int best)
{
	const struct od_call_summary *call = &divergence->call;
	struct od_candidate candidate = {
		.position = event->position,
		.distance = way->distance,
		.exact = !!(event->traits & OD_IS_SAME),
		.drops_connection = !!(way->traits & OD_IS_CONNECTION),
	};

	while (candidate.run < OD_FEW && candidate.run < call->streak &&
	       call->added_keys[candidate.run] == way->keys[candidate.run])
		candidate.run++;
	if (merit(&candidate) <= best)
		return best;
	candidate.estimate = estimate(divergence, way, &candidate);
	divergence->candidates[divergence->candidate_count++] = candidate;
	sign(divergence, rounded(way->distance) | rounded(way->burden) << 8 |
				 merit(&candidate) << 16 |
				 (candidate.estimate < OD_ESTIMATE_UNIT * OD_COST_EDIT) << 24);
	return merit(&candidate);
}

/*
 * Looking ahead must not cost more than the call itself, as a rule. So a call looks far only when
 * it is rare, when it could not go on otherwise, or now and then in a long run of added calls.
 */
static bool looks_far(const struct od_call_summary *call)
{
	return call->occurrences <= OD_FEW || call->traits & OD_CALL_WOULD_WAIT ||
	       (call->streak >= OD_FEW && !(call->streak & (call->streak - 1)));
}

void od_find_candidates(struct od_divergence *divergence, struct od_window *window, __u64 context)
{
	const struct od_call_summary *call = &divergence->call;
	const struct od_candidate ideal = { .exact = true,
					    .run = call->streak < OD_FEW ? call->streak : OD_FEW };
	__u32 horizon = looks_far(call) ? OD_FAR : OD_NEAR;
	struct od_event_summary event;
	struct way way = { 0 };
	int best = -1;

	divergence->candidate_count = 0;
	divergence->signature = context;
	sign(divergence, call->number | (__u64)call->traits << 16 | rounded(call->streak) << 32);
	/* Past a stake that the streak does not cover, every candidate costs more than adding. */
	while (best < merit(&ideal) && way.distance <= horizon && way.stake <= call->streak &&
	       window->next(window, &event)) {
		if (is_later_job(call, &way, event.traits))
			way.stake = OD_SPINNING;
		if (event.traits & OD_IS_ALIKE && way.stake <= call->streak)
			best = offer(divergence, &way, &event, best);
		if (event.traits & OD_IS_SAME)
			horizon = OD_NEAR;
		pass(&way, call, &event);
	}
}

__u32 od_find_echo(struct od_window *window)
{
	struct od_event_summary event;

	for (int passed = 0; passed < OD_FEW && window->next(window, &event);) {
		if (event.traits & OD_IS_SAME)
			return event.position;
		passed += !(event.traits & OD_IS_WEIGHTLESS);
	}
	return 0;
}
