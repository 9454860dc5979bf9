// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/timers.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/syscalls/clock.h"
#include "kernel/user/replay/world/io/timerfd.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/alarms.h"
#include "kernel/user/replay/world/time/deadlines.h"
#include "kernel/user/replay/world/time/timers.h"
#include "kernel/user/replay/world/time/usage.h"

#define TIMERFD_FLAGS 3

/* A struct itimerval or itimerspec. */
struct setting {
	struct timespec interval, value;
};

static bool is_about_itimer(__u64 number)
{
	return number == __NR_alarm || number == __NR_setitimer || number == __NR_getitimer;
}

static __u64 unit_of(const struct od_call *call)
{
	return is_about_itimer(call->number) ? OD_MICROSECOND : 1;
}

static struct od_timer *itimer_of(struct od_process *process, __u32 which)
{
	if (which > ITIMER_PROF)
		return NULL;
	return od_find_timer(process, OD_ITIMER(which))
		       ?: od_new_timer(process, OD_ITIMER(which),
				       which == ITIMER_REAL ? CLOCK_MONOTONIC
							    : CLOCK_PROCESS_CPUTIME_ID);
}

static struct od_timer *named_by(const struct od_task *task)
{
	const struct od_call *call = &task->call;

	if (call->row->args[0].type == OD_ARG_FD)
		return od_timer_of(task->objects[0]);
	if (is_about_itimer(call->number))
		return itimer_of(task->process, call->number == __NR_alarm ? 0 : call->args[0]);
	return (int)call->args[0] < 0 ? NULL : od_find_timer(task->process, call->args[0]);
}

/* The timer that stands for the one in a recorded call, or NULL. */
static struct od_timer *named_at(const struct od_task *task, const struct od_step *step)
{
	int number = od_step_event(step)->number;

	if (number == __NR_timerfd_settime || number == __NR_timerfd_gettime)
		return od_timer_of(od_live_object(step->object));
	if (is_about_itimer(number))
		return itimer_of(task->process, number == __NR_alarm ? 0 : od_arg_of(step, 0));
	return od_find_recorded_timer(task->process, od_arg_of(step, 0));
}

/* An inherited timerfd is only what the recording says of it. */
static void answer_for_none(struct od_task *task)
{
	const struct od_object *object = task->objects[0];

	task->call.result = task->call.row->args[0].type == OD_ARG_FD && !object ? -EBADF : -EINVAL;
	if (task->step && (od_result_of(task->step) < 0 || (object && !task->replaced)))
		od_answer_from(task, task->step);
	else if (object && !object->operations && object->kind == OD_OBJECT_STREAM &&
		 !(object->descriptor.mode & S_IFMT))
		od_guess("%s failed on a descriptor from outside", task->call.row->name);
}

static struct od_usage *usage_counted_by(struct od_task *task, const struct od_timer *timer)
{
	struct od_task *thread = timer->counted_tid ? od_find_task(timer->counted_tid) : NULL;

	od_count_usage(task);
	return thread ? &thread->usage : &task->process->usage;
}

static __u64 time_of(struct od_task *task, const struct od_timer *timer)
{
	return timer->counts_usage ? usage_counted_by(task, timer)->spent
				   : od_time_seen(task->process, od_world->now);
}

static struct timespec in_units(__u64 nanoseconds, __u64 unit)
{
	return (struct timespec){ nanoseconds / OD_SECOND, nanoseconds % OD_SECOND / unit };
}

static __u64 from_units(const struct timespec *time, __u64 unit)
{
	return od_nanoseconds(&(struct timespec){ time->tv_sec, time->tv_nsec * unit });
}

static void give_setting(struct od_task *task, const struct od_timer *timer)
{
	struct od_call *call = &task->call;
	struct setting *setting = od_room(sizeof(*setting));
	__u64 now = time_of(task, timer), expiry = od_next_expiry(timer, now);
	/* No two calls are made at the same time. */
	__u64 left = expiry ? od_max(expiry - now, 2 * OD_MICROSECOND) - OD_MICROSECOND : 0;

	*setting = (struct setting){ in_units(timer->interval, unit_of(call)),
				     in_units(left, unit_of(call)) };
	od_answer(call, OD_SLOT_OTHER, setting, sizeof(*setting));
	call->result = call->number == __NR_alarm && left
			       ? od_max((left + OD_SECOND / 2) / OD_SECOND, 1ul)
			       : 0;
}

/* Whether the matched call is about the timer that the recorded one was about. */
static bool is_same_timer(const struct od_task *task, const struct od_timer *timer)
{
	return task->step && od_result_of(task->step) >= 0 && named_at(task, task->step) == timer;
}

void od_tell_timer(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_timer *timer;

	if (!task->step)
		od_idle(task);
	timer = named_by(task);
	if (!timer)
		answer_for_none(task);
	else if (timer->logged && is_same_timer(task, timer))
		od_answer_from(task, task->step);
	else if (call->number == __NR_timer_getoverrun)
		call->result = timer->overrun;
	else if (!call->args[1])
		call->result = -EFAULT;
	else
		give_setting(task, timer);
}

static long refuse_event(struct od_task *task, int clock, const struct sigevent *event)
{
	const struct od_task *thread;

	if (clock >= CLOCK_MONOTONIC_RAW && clock <= CLOCK_MONOTONIC_COARSE)
		return -EOPNOTSUPP;
	if (!od_is_wall_clock(clock) && !od_usage_of(task, clock))
		return -EINVAL;
	if (!event || event->sigev_notify == SIGEV_NONE)
		return task->call.args[2] ? 0 : -EFAULT;
	thread =
		event->sigev_notify == SIGEV_THREAD_ID ? od_find_task(event->sigev_notify_thread_id)
		: event->sigev_notify == SIGEV_SIGNAL || event->sigev_notify == SIGEV_THREAD ? task
											     : NULL;
	if (!thread || thread->process != task->process ||
	    (__u32)event->sigev_signo - 1 >= OD_SIGNALS)
		return -EINVAL;
	return task->call.args[2] ? 0 : -EFAULT;
}

static bool notifies_alike(const struct sigevent *event, const struct sigevent *recorded)
{
	if (!event || !recorded)
		return event == recorded;
	return event->sigev_notify == recorded->sigev_notify &&
	       (event->sigev_notify == SIGEV_NONE || event->sigev_signo == recorded->sigev_signo);
}

static void choose_usage(struct od_task *task, struct od_timer *timer)
{
	const struct od_usage *usage = od_usage_of(task, timer->clock);

	for_each_thread(thread, task->process) {
		if (usage == &thread->usage)
			timer->counted_tid = thread->tid;
	}
	if (!timer->counted_tid && usage != &task->process->usage && !task->step)
		od_guess("a timer did not count the processor time of another process");
}

static long create(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_timers *timers = &task->process->timers;
	const struct sigevent *event = od_input(call, 1);
	const int *recorded = od_bytes_of(task->step, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	bool alike = recorded && notifies_alike(event, od_bytes_of(task->step, OD_ITEM_INPUT, 1));
	long error = alike ? 0 : refuse_event(task, call->args[0], event);
	int *id = od_room(sizeof(*id));
	struct od_timer *timer;

	if (error)
		return error;
	*id = recorded && *recorded >= 0 && !od_find_timer(task->process, *recorded)
		      ? *recorded
		      : timers->next_id;
	timers->next_id = od_max(timers->next_id, *id + 1);
	timers->departed |= recorded && !alike;
	timer = od_new_timer(task->process, *id, call->args[0]);
	timer->recorded_id = alike ? *recorded : OD_NO_TIMER - 1;
	timer->logged = alike;
	if (timer->counts_usage)
		choose_usage(task, timer);
	if (event) {
		timer->silent = event->sigev_notify == SIGEV_NONE ||
				(__u32)event->sigev_signo - 1 >= OD_SIGNALS;
		timer->tid =
			event->sigev_notify == SIGEV_THREAD_ID ? event->sigev_notify_thread_id : 0;
		timer->info.si_signo = event->sigev_signo;
		timer->info.si_value = event->sigev_value;
	}
	od_answer(call, OD_SLOT_OTHER, id, sizeof(*id));
	return 0;
}

static bool is_valid(const struct timespec *time, __u64 unit)
{
	return time->tv_sec >= 0 && (__u64)time->tv_nsec < OD_SECOND / unit;
}

static long read_setting(const struct od_call *call, struct setting *setting)
{
	const struct setting *given = od_input(call, call->number == __NR_setitimer ? 1 : 2);

	*setting = given ? *given : (struct setting){ 0 };
	if (call->number == __NR_alarm)
		setting->value.tv_sec = (__u32)call->args[0];
	else if (!given && call->number != __NR_setitimer)
		return call->number == __NR_timer_settime ? -EINVAL : -EFAULT;
	if (call->number == __NR_timerfd_settime && call->args[1] & ~TIMERFD_FLAGS)
		return -EINVAL;
	return is_valid(&setting->value, unit_of(call)) &&
			       is_valid(&setting->interval, unit_of(call))
		       ? 0
		       : -EINVAL;
}

/* A POSIX timer may have another id by now, which changes nothing. */
static bool sets_as_recorded(const struct od_task *task, const struct od_timer *timer,
			     const struct setting *setting)
{
	const struct od_item *recorded = od_item_of(task->step, OD_ITEM_INPUT, 2);

	if (!is_same_timer(task, timer) || timer->id < 0)
		return is_same_timer(task, timer) && !task->replaced;
	return task->call.args[1] == od_arg_of(task->step, 1) && recorded &&
	       recorded->size == sizeof(*setting) &&
	       !memcmp(od_item_data(recorded), setting, sizeof(*setting));
}

static __u64 deadline_for(struct od_task *task, const struct od_timer *timer, __u64 value)
{
	const struct od_usage *usage;

	if (is_about_itimer(task->call.number) || !(task->call.args[1] & TIMER_ABSTIME))
		return time_of(task, timer) + value;
	if (!timer->counts_usage)
		return od_deadline(task, value, true, timer->clock) ?: 1;
	usage = usage_counted_by(task, timer);
	return usage->spent_when_seen + od_max(value, usage->seen + 1) - usage->seen;
}

static void set(struct od_task *task, struct od_timer *timer)
{
	struct od_call *call = &task->call;
	struct setting setting;
	__u64 value, interval;
	bool logged;

	call->result = read_setting(call, &setting);
	if (call->result)
		return;
	logged = sets_as_recorded(task, timer, &setting);
	if (task->step && !is_same_timer(task, timer))
		od_miss_timer(task, task->step);
	/* The recorded call may not have asked for the old setting. */
	give_setting(task, timer);
	if (timer->logged && is_same_timer(task, timer))
		od_answer_from(task, task->step);
	value = from_units(&setting.value, unit_of(call));
	interval = from_units(&setting.interval, unit_of(call));
	if (!value && (timer->id >= 0 || timer->id == OD_ITIMER(ITIMER_REAL)))
		interval = 0;
	timer->setter = task->process->pid;
	task->process->has_timers = true;
	od_arm_timer(timer, value ? deadline_for(task, timer, value) : 0, interval, logged);
	if (timer->object)
		od_restart_timerfd(timer->object, logged ? task->step : NULL);
	if (od_is_running(timer) && timer->deadline <= od_world->now)
		od_fire_timers(od_world->now);
}

void od_replay_timer(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_timer *timer = call->number == __NR_timer_create ? NULL : named_by(task);

	if (task->step && !task->replaced && od_result_of(task->step) < 0) {
		od_answer_from(task, task->step);
	} else if (call->number == __NR_timer_create) {
		call->result = create(task);
	} else if (!timer) {
		answer_for_none(task);
	} else if (call->number == __NR_timer_delete) {
		task->process->timers.departed |= !timer->logged || !is_same_timer(task, timer);
		od_free_timer(timer);
		call->result = 0;
	} else {
		set(task, timer);
	}
}

void od_miss_timer(struct od_task *task, const struct od_step *step)
{
	struct od_timer *timer =
		od_step_event(step)->number == __NR_timer_create ? NULL : named_at(task, step);

	task->process->timers.departed = true;
	if (timer && od_result_of(step) >= 0)
		od_take_over(timer);
}

void od_limit_usage(struct od_process *process)
{
	__u64 limit = process->limits[RLIMIT_CPU].rlim_cur;
	struct od_timer *timer = od_find_timer(process, OD_LIMIT_TIMER);

	if (process->ended || (!timer && limit == RLIM64_INFINITY))
		return;
	od_assume("computing that the change adds stays within the limit on processor time");
	od_arm_timer(timer ?: od_new_timer(process, OD_LIMIT_TIMER, CLOCK_PROCESS_CPUTIME_ID),
		     limit >> 32 ? 0 : limit * OD_SECOND ?: OD_SOON, OD_SECOND, false);
}
