// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/traits.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/syscalls/affinity.h"
#include "kernel/user/replay/syscalls/settings.h"
#include "kernel/user/replay/syscalls/timers.h"
#include "kernel/user/replay/world/rights/rights.h"
#include "kernel/user/replay/world/time/timers.h"

#include <linux/ioprio.h>

#define BIT(trait) (1u << (trait))
#define NICE_ORIGIN 20 /* getpriority and RLIMIT_NICE count down from here */
#define USUAL_SLACK 50000
#define ASKS_ONLY 0xffffffff /* of personality */
#define MAX_REAL_TIME 99
#define NONE (-1)

/* The first version of struct sched_attr, whose header clashes with others. */
struct attributes {
	__u32 size, policy;
	__u64 flags;
	__s32 nice;
	__u32 priority;
	__u64 runtime, deadline, period;
};

static const struct pair {
	int get, get_option, set, set_option; /* the options are prctl's, and otherwise NONE */
	int id_arg; /* of both calls: the one that names the task, or NONE */
	int initial; /* where the recording does not tell it */
} pairs[OD_TRAITS] = {
#define PRCTL(get, set, initial)                                                                   \
	{                                                                                          \
		__NR_prctl, get, __NR_prctl, set, NONE, initial                                    \
	}
#define CALLS(get, set, id_arg)                                                                    \
	{                                                                                          \
		__NR_##get, NONE, __NR_##set, NONE, id_arg, 0                                      \
	}
	[OD_TRAIT_NAME] = PRCTL(PR_GET_NAME, PR_SET_NAME, 0),
	[OD_TRAIT_PROCESSORS] = CALLS(sched_getaffinity, sched_setaffinity, 0),
	[OD_TRAIT_NICE] = CALLS(getpriority, setpriority, 1),
	[OD_TRAIT_POLICY] = CALLS(sched_getscheduler, sched_setscheduler, 0),
	[OD_TRAIT_PRIORITY] = CALLS(sched_getparam, sched_setparam, 0),
	[OD_TRAIT_IO_PRIORITY] = CALLS(ioprio_get, ioprio_set, 1),
	[OD_TRAIT_SLACK] = PRCTL(PR_GET_TIMERSLACK, PR_SET_TIMERSLACK, USUAL_SLACK),
	[OD_TRAIT_PERSONALITY] = CALLS(personality, personality, NONE),
	[OD_TRAIT_MEMORY_ERRORS] = PRCTL(PR_MCE_KILL_GET, PR_MCE_KILL, PR_MCE_KILL_DEFAULT),
	[OD_TRAIT_DEATH_SIGNAL] = PRCTL(PR_GET_PDEATHSIG, PR_SET_PDEATHSIG, 0),
	[OD_TRAIT_SUBREAPER] = PRCTL(PR_GET_CHILD_SUBREAPER, PR_SET_CHILD_SUBREAPER, 0),
	[OD_TRAIT_DUMPABLE] = PRCTL(PR_GET_DUMPABLE, PR_SET_DUMPABLE, 1),
	[OD_TRAIT_NO_HUGE_PAGES] = PRCTL(PR_GET_THP_DISABLE, PR_SET_THP_DISABLE, 0),
	[OD_TRAIT_MERGES] = PRCTL(PR_GET_MEMORY_MERGE, PR_SET_MEMORY_MERGE, 0),
};

static int trait_in(const struct od_call *call, bool sets)
{
	for (int trait = 0; trait < OD_TRAITS; trait++) {
		const struct pair *pair = &pairs[trait];
		int option = sets ? pair->set_option : pair->get_option;

		if (call->number == (__u64)(sets ? pair->set : pair->get) &&
		    (option == NONE || (int)call->args[0] == option))
			return trait;
	}
	return call->number == (sets ? __NR_sched_setattr : __NR_sched_getattr) ? OD_TRAIT_POLICY
										: NONE;
}

static struct od_traits *holder_of(struct od_task *task, int trait)
{
	return trait >= OD_TRAIT_SUBREAPER && trait < OD_TRAITS ? &task->process->traits
								: &task->traits;
}

static bool names_one_task(const struct od_call *call, int trait)
{
	return pairs[trait].id_arg != 1 ||
	       call->args[0] == (trait == OD_TRAIT_NICE ? PRIO_PROCESS : IOPRIO_WHO_PROCESS);
}

static int id_in(const struct od_call *call, int trait)
{
	return pairs[trait].id_arg == NONE ? 0 : call->args[pairs[trait].id_arg];
}

static struct od_task *subject_of(struct od_task *task, const struct od_call *call, int trait)
{
	__u32 id = id_in(call, trait);

	return !id || id == task->own_tid ? task : od_find_task(id);
}

static void store(struct od_task *subject, int trait, long value, bool departs)
{
	struct od_traits *traits = holder_of(subject, trait);

	traits->values[trait] = value;
	traits->known |= BIT(trait);
	traits->departed |= departs ? BIT(trait) : 0;
	if (trait == OD_TRAIT_DEATH_SIGNAL)
		subject->process->death_signal = value;
	if (trait == OD_TRAIT_SUBREAPER)
		subject->process->adopts = value;
}

static bool is_told_by_pointer(int trait)
{
	return trait == OD_TRAIT_PRIORITY || trait == OD_TRAIT_DEATH_SIGNAL ||
	       trait == OD_TRAIT_SUBREAPER;
}

/* Returns false if @step, a call that asks for the trait, does not tell it. */
static bool read_told(const struct od_step *step, int trait, long *value)
{
	const struct od_item *item = od_item_of(step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	long result = od_result_of(step);

	if (result < 0 || od_step_event(step)->number != pairs[trait].get ||
	    (is_told_by_pointer(trait) && (!item || item->size < sizeof(int))))
		return false;
	*value = trait == OD_TRAIT_PROCESSORS ? od_processors_at(step)
		 : is_told_by_pointer(trait)  ? *(const int *)od_item_data(item)
		 : trait == OD_TRAIT_NICE     ? NICE_ORIGIN - result
					      : result;
	return true;
}

/* What the first process began with. A recorded question tells, if nothing was set before it. */
static long initial_value(int trait)
{
	const struct pair *pair = &pairs[trait];
	int which = trait == OD_TRAIT_IO_PRIORITY ? IOPRIO_WHO_PROCESS : 0;
	const struct od_plan_key *asked =
		od_calls_like(pair->get, pair->get_option == NONE ? which : pair->get_option);
	const struct od_plan_key *set =
		od_calls_like(pair->set, pair->set_option == NONE ? which : pair->set_option);
	long value = pair->initial;

	if (trait == OD_TRAIT_DEATH_SIGNAL || trait == OD_TRAIT_SUBREAPER ||
	    trait == OD_TRAIT_DUMPABLE ||
	    (asked && (!set || asked->first <= set->first) &&
	     read_told(od_step_at(asked->first), trait, &value)))
		return value;
	if (trait == OD_TRAIT_PROCESSORS)
		return od_own_processors();
	od_assume("the program began with the usual priorities and settings");
	return value;
}

static long value_of(struct od_task *subject, int trait)
{
	const struct od_traits *traits = holder_of(subject, trait);

	if (traits->known & BIT(trait))
		return traits->values[trait];
	/* A process that has changed its ids must not leave their secrets in a dump. */
	if (trait == OD_TRAIT_DUMPABLE && (subject->process->uids[1] != od_facts->euid ||
					   subject->process->gids[1] != od_facts->egid))
		return 0;
	return initial_value(trait);
}

static long give_attributes(struct od_call *call, struct od_task *subject)
{
	const struct od_buffer *room = od_output(call, OD_SLOT_OTHER);
	long policy = value_of(subject, OD_TRAIT_POLICY);
	struct attributes *attributes;

	if (!room || room->room < sizeof(*attributes) || room->room > OD_PAGE || call->args[3])
		return -EINVAL;
	attributes = memset(od_room(room->room), 0, room->room);
	*attributes = (struct attributes){ od_min(room->room, sizeof(*attributes) + sizeof(__u64)),
					   policy & ~SCHED_RESET_ON_FORK,
					   !!(policy & SCHED_RESET_ON_FORK),
					   value_of(subject, OD_TRAIT_NICE),
					   .priority = value_of(subject, OD_TRAIT_PRIORITY) };
	od_answer(call, OD_SLOT_OTHER, attributes, attributes->size);
	return 0;
}

static long give(struct od_call *call, struct od_task *subject, int trait)
{
	int *value = od_room(OD_NAME_SIZE);

	if (call->number == __NR_sched_getattr)
		return give_attributes(call, subject);
	if (trait == OD_TRAIT_PROCESSORS)
		return od_give_processors(call, value_of(subject, trait));
	if (trait != OD_TRAIT_NAME && !is_told_by_pointer(trait))
		return trait == OD_TRAIT_NICE ? NICE_ORIGIN - value_of(subject, trait)
					      : value_of(subject, trait);
	if (!od_output(call, OD_SLOT_OTHER))
		return trait == OD_TRAIT_PRIORITY ? -EINVAL : -EFAULT;
	if (trait == OD_TRAIT_NAME)
		memcpy(value, subject->traits.name, OD_NAME_SIZE);
	else
		*value = value_of(subject, trait);
	od_answer(call, OD_SLOT_OTHER, value, OD_NAME_SIZE);
	return 0;
}

static long refuse_subject(const struct od_call *call, int trait)
{
	if (pairs[trait].id_arg == 1 && (__u32)call->args[0] - (trait != OD_TRAIT_NICE) > PRIO_USER)
		return -EINVAL;
	return pairs[trait].id_arg == 0 && trait != OD_TRAIT_PROCESSORS && id_in(call, trait) < 0
		       ? -EINVAL
		       : 0;
}

static bool tell_processor(struct od_task *task)
{
	if (task->step && !(task->traits.departed & BIT(OD_TRAIT_PROCESSORS)))
		return false;
	od_give_processor(task, value_of(task, OD_TRAIT_PROCESSORS));
	return true;
}

bool od_tell_trait(struct od_task *task)
{
	struct od_call *call = &task->call;
	int trait = trait_in(call, false);
	struct od_task *subject = trait == NONE ? NULL : subject_of(task, call, trait);
	__u32 asked = call->number == __NR_sched_getattr
			      ? BIT(OD_TRAIT_POLICY) | BIT(OD_TRAIT_PRIORITY) | BIT(OD_TRAIT_NICE)
			      : BIT(trait & 31);
	long value;

	if (trait == NONE)
		return call->number == __NR_getcpu && tell_processor(task);
	if (task->step && (!subject || !(holder_of(subject, trait)->departed & asked))) {
		od_answer_from(task, task->step);
		if (subject && trait != OD_TRAIT_NAME && names_one_task(call, trait) &&
		    read_told(task->step, trait, &value))
			store(subject, trait, value, false);
		return true;
	}
	call->result = refuse_subject(call, trait)
			       ?: subject ? give(call, subject, trait)
					  : od_no_such_process(id_in(call, trait));
	return true;
}

static bool is_privileged(const struct od_task *task)
{
	return od_is_capable(task->confinement->own, CAP_SYS_NICE);
}

static bool may_be_nice(const struct od_task *task, struct od_task *subject, int nice)
{
	return nice >= value_of(subject, OD_TRAIT_NICE) || is_privileged(task) ||
	       (__u64)(NICE_ORIGIN - nice) <= subject->process->limits[RLIMIT_NICE].rlim_cur;
}

static long refuse_policy(const struct od_task *task, struct od_task *subject,
			  const struct attributes *wanted)
{
	__u32 policy = wanted->policy & ~SCHED_RESET_ON_FORK;
	bool real_time = policy == SCHED_FIFO || policy == SCHED_RR;

	if ((!real_time && policy != SCHED_NORMAL && policy != SCHED_BATCH &&
	     policy != SCHED_IDLE) ||
	    wanted->priority > MAX_REAL_TIME || real_time != !!wanted->priority)
		return -EINVAL;
	if (is_privileged(task))
		return 0;
	if (real_time)
		return wanted->priority > od_max(subject->process->limits[RLIMIT_RTPRIO].rlim_cur,
						 (__u64)value_of(subject, OD_TRAIT_PRIORITY))
			       ? -EPERM
			       : 0;
	if (value_of(subject, OD_TRAIT_POLICY) == SCHED_IDLE && policy != SCHED_IDLE &&
	    (__u64)(NICE_ORIGIN - wanted->nice) > subject->process->limits[RLIMIT_NICE].rlim_cur)
		return -EPERM;
	return may_be_nice(task, subject, wanted->nice) ? 0 : -EPERM;
}

static int within_nice(int nice)
{
	return od_max(od_min(nice, NICE_ORIGIN - 1), -NICE_ORIGIN);
}

static long set_policy(struct od_task *task, struct od_task *subject, bool departs)
{
	const struct od_call *call = &task->call;
	const int *priority = od_input(call, call->number == __NR_sched_setparam ? 1 : 2);
	struct attributes wanted = { .policy = call->args[1] };
	long error;

	if (call->number == __NR_sched_setattr) {
		if (!call->args[1] || call->args[2] ||
		    od_peek(&wanted, call->args[1], sizeof(wanted)))
			return -EINVAL;
		if (wanted.size && wanted.size < sizeof(wanted))
			return -E2BIG;
		if (departs && (wanted.policy == SCHED_DEADLINE || wanted.flags > 1))
			od_guess("sched_setattr got what a plain policy would");
		wanted.policy |= wanted.flags & 1 ? SCHED_RESET_ON_FORK : 0;
		wanted.nice = within_nice(wanted.nice);
	} else if (!priority) {
		return -EINVAL;
	} else {
		wanted.priority = *priority;
		wanted.nice = departs ? value_of(subject, OD_TRAIT_NICE) : 0;
	}
	if (call->number == __NR_sched_setparam)
		wanted.policy = departs ? value_of(subject, OD_TRAIT_POLICY) : 0;
	error = departs ? refuse_policy(task, subject, &wanted) : 0;
	if (error)
		return error;
	store(subject, OD_TRAIT_PRIORITY, wanted.priority, departs);
	if (call->number != __NR_sched_setparam)
		store(subject, OD_TRAIT_POLICY, wanted.policy, departs);
	if (call->number == __NR_sched_setattr && !wanted.priority)
		store(subject, OD_TRAIT_NICE, wanted.nice, departs);
	return 0;
}

/* Sets *@value to what the current call asks for. Returns a negative errno if it may not. */
static long read_wanted(struct od_task *task, struct od_task *subject, int trait, bool departs,
			long *value)
{
	const struct od_call *call = &task->call;
	const __u64 *args = call->args;

	*value = args[1];
	switch (trait) {
	case OD_TRAIT_NAME:
		if (!od_input(call, 1))
			return -EFAULT;
		memset(subject->traits.name, 0, OD_NAME_SIZE);
		memcpy(subject->traits.name, od_input(call, 1),
		       od_min(call->inputs[1].size, OD_NAME_SIZE - 1u));
		return 0;
	case OD_TRAIT_PROCESSORS:
		return od_read_processors(call, departs ? initial_value(trait) : 0, value);
	case OD_TRAIT_NICE:
		*value = within_nice(args[2]);
		return !departs || may_be_nice(task, subject, *value) ? 0 : -EACCES;
	case OD_TRAIT_PERSONALITY:
		*value = (__u32)args[0];
		return 0;
	case OD_TRAIT_SLACK:
		*value = (long)args[1] > 0 ? (long)args[1] : USUAL_SLACK;
		return 0;
	case OD_TRAIT_DEATH_SIGNAL:
		return args[1] > OD_SIGNALS ? -EINVAL : 0;
	case OD_TRAIT_DUMPABLE:
		return args[1] > 1 ? -EINVAL : 0;
	case OD_TRAIT_SUBREAPER:
		*value = !!args[1];
		return 0;
	case OD_TRAIT_IO_PRIORITY:
		*value = args[2];
		break;
	case OD_TRAIT_MEMORY_ERRORS:
		*value = args[1] ? args[2] : PR_MCE_KILL_DEFAULT;
		break;
	default:
		*value = !!args[1];
	}
	return departs ? od_try_hint(task) : 0;
}

static long set(struct od_task *task, struct od_task *subject, int trait, bool departs)
{
	long value, error;

	if (trait == OD_TRAIT_POLICY || trait == OD_TRAIT_PRIORITY)
		return set_policy(task, subject, departs);
	error = read_wanted(task, subject, trait, departs, &value);
	if (!error && (trait != OD_TRAIT_PERSONALITY || value != ASKS_ONLY))
		store(subject, trait, value, departs);
	return error;
}

/* Of a group or a user, only the tasks in the replay are reached. */
static long set_for_many(struct od_task *task, int trait, bool departs)
{
	const struct od_call *call = &task->call;
	bool by_group = call->args[0] == (trait == OD_TRAIT_NICE ? PRIO_PGRP : IOPRIO_WHO_PGRP);
	__u32 id = call->args[1] ?: by_group ? task->process->pgid : task->process->uids[0];
	long result = -ESRCH;

	if (departs && (!by_group || !od_is_own_id(id)))
		od_guess("%s reached no process outside the recording", call->row->name);
	for_each_task(member) {
		if ((by_group ? member->process->pgid : member->process->uids[0]) == id)
			result = set(task, member, trait, departs);
	}
	return result;
}

bool od_set_trait(struct od_task *task)
{
	struct od_call *call = &task->call;
	int trait = trait_in(call, true);
	struct od_task *subject = trait == NONE ? NULL : subject_of(task, call, trait);
	bool matched = task->step && !task->replaced;
	bool departs = !matched || (subject && holder_of(subject, trait)->departed & BIT(trait));
	long old = trait == OD_TRAIT_PERSONALITY && departs ? value_of(task, trait) : 0;

	if (trait == NONE)
		return false;
	if (task->step && task->replaced)
		od_miss_trait(task, task->step);
	call->result = departs ? refuse_subject(call, trait) : od_min(od_result_of(task->step), 0);
	if (call->result)
		return true;
	if (!names_one_task(call, trait))
		call->result = set_for_many(task, trait, departs);
	else if (subject)
		call->result = set(task, subject, trait, departs) ?: old;
	else if (departs)
		call->result = od_no_such_process(id_in(call, trait));
	if (!departs)
		od_answer_from(task, task->step);
	return true;
}

void od_miss_trait(struct od_task *task, const struct od_step *step)
{
	struct od_task *subject;
	struct od_call call;
	int trait;

	od_call_of(step, &call);
	trait = trait_in(&call, true);
	subject = trait == NONE || !names_one_task(&call, trait) ? task
								 : subject_of(task, &call, trait);
	if (!subject || trait == NONE)
		return;
	holder_of(subject, trait)->departed |= BIT(trait);
	if (trait == OD_TRAIT_POLICY)
		subject->traits.departed |= BIT(OD_TRAIT_PRIORITY) | BIT(OD_TRAIT_NICE);
}

void od_depart_in_hints(struct od_task *task)
{
	task->traits.departed |= BIT(OD_TRAIT_OTHER);
}

const char *od_program_name(const char *path)
{
	const char *name = path;

	for (; *path; path++)
		name = *path == '/' ? path + 1 : name;
	return name;
}

void od_reset_traits(struct od_task *task, const char *path)
{
	memset(task->traits.name, 0, OD_NAME_SIZE);
	od_format(task->traits.name, OD_NAME_SIZE, "%s", od_program_name(path));
	task->traits.departed &= ~BIT(OD_TRAIT_NAME);
	task->traits.departed |= !task->step || task->replaced ? BIT(OD_TRAIT_NAME) : 0;
	store(task, OD_TRAIT_DUMPABLE, 1, false);
	task->process->traits.known &=
		task->process->uids[1] == od_facts->euid ? ~BIT(OD_TRAIT_DUMPABLE) : ~0u;
}

static void reset_on_fork(struct od_traits *traits)
{
	long *values = traits->values;

	values[OD_TRAIT_POLICY] &= ~SCHED_RESET_ON_FORK;
	if (values[OD_TRAIT_PRIORITY])
		values[OD_TRAIT_POLICY] = values[OD_TRAIT_PRIORITY] = values[OD_TRAIT_NICE] = 0;
	values[OD_TRAIT_NICE] = od_max(values[OD_TRAIT_NICE], 0);
}

void od_inherit_properties(const struct od_task *parent, struct od_task *child)
{
	struct od_process *process = child->process;
	bool limited = od_find_timer(parent->process, OD_LIMIT_TIMER);

	child->traits = parent->traits;
	child->traits.values[OD_TRAIT_DEATH_SIGNAL] = 0;
	if (child->traits.values[OD_TRAIT_POLICY] & SCHED_RESET_ON_FORK)
		reset_on_fork(&child->traits);
	if (process == parent->process)
		return;
	process->traits.values[OD_TRAIT_SUBREAPER] = 0;
	process->usage = (struct od_usage){ 0 };
	process->accounts = (struct od_accounts){ 0 };
	process->timers = (struct od_timers){ 0 };
	process->notices = (struct od_notices){ 0 };
	if (limited)
		od_limit_usage(process);
}
