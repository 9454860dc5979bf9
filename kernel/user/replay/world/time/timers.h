/* SPDX-License-Identifier: MIT */
/*
 * Interval timers, POSIX timers, timerfds, and the limit on processor time.
 *
 * A timer that was last set as recorded is *logged*: the recording says when it fires, and its
 * setting is only kept for a call that asks. Any other *runs*, and world/process/alarms.c fires it.
 * Each expiry comes from one of the two, never from both.
 */
#ifndef OD_REPLAY_TIME_TIMERS_H
#define OD_REPLAY_TIME_TIMERS_H

#include "kernel/user/replay/base/world.h"

/* Those that are no POSIX timers have these ids. */
#define OD_ITIMER(which) (-1 - (int)(which))
enum {
	OD_LIMIT_TIMER = OD_ITIMER(ITIMER_PROF) - 1,
	OD_TIMERFD = OD_LIMIT_TIMER - 1,
	OD_NO_TIMER = OD_TIMERFD - 1,
};

struct od_timer {
	struct od_timer *next; /* of its process */
	struct od_timer *next_armed, **link_armed;
	struct od_process *process; /* NULL for a timerfd */
	struct od_object *object; /* of a timerfd */
	__u32 setter; /* the pid that set it last */
	int id, recorded_id;
	int clock;
	__u32 counted_tid; /* the thread whose processor time it counts, or 0 */
	bool counts_usage; /* @deadline is a processor time, and it is not among the armed */
	bool logged;
	bool silent;
	__u64 deadline, interval; /* @deadline is 0 unless it is armed */
	__u64 expiries; /* that have not been read or delivered */
	int overrun; /* of the signal that was delivered last */
	__u32 tid; /* that gets the signal, or 0 for any */
	siginfo_t info;
};

#define for_each_timer(timer, process)                                                             \
	for (struct od_timer *timer = (process)->timers.first; timer; timer = timer->next)

static inline bool od_is_running(const struct od_timer *timer)
{
	return timer->deadline && !timer->logged;
}

/* It is logged, and not armed. @process is NULL for a timerfd. */
struct od_timer *od_new_timer(struct od_process *process, int id, int clock);
void od_free_timer(struct od_timer *timer);
/* Frees the process's timers: all, or those that do not outlast an exec. */
void od_drop_timers(struct od_process *process, bool all);
struct od_timer *od_find_timer(const struct od_process *process, int id);
/* The timer that stands for the recorded one with @id, or NULL. */
struct od_timer *od_find_recorded_timer(const struct od_process *process, int id);
/* Those that time arms, logged or not, linked by @next_armed. */
struct od_timer *od_armed_timers(void);

void od_arm_timer(struct od_timer *timer, __u64 deadline, __u64 interval, bool logged);
/* Its first expiry after @time, or 0. */
__u64 od_next_expiry(const struct od_timer *timer, __u64 time);
/* Moves it past all that is due by @time, and returns how many expiries that was. */
__u64 od_catch_up(struct od_timer *timer, __u64 time);
/* When the first running timer of @process signals, or OD_NEVER. */
__u64 od_next_alarm(const struct od_process *process);
bool od_has_running_timer(const struct od_process *process);

/* The id of the timer that sends such a signal, or OD_NO_TIMER. */
int od_timer_behind(const siginfo_t *info);
/* The timer's signal that waits, or NULL. */
struct od_pending **od_pending_expiry(const struct od_timer *timer);
/* @info has been taken from the pending signals. Fills in its overruns. */
void od_note_delivery(struct od_process *process, siginfo_t *info);
/*
 * Returns false if the timer that sent the recorded signal @info no longer would. Otherwise gives
 * it the id and the value that the timer has now.
 */
bool od_adopt_expiry(const struct od_process *process, siginfo_t *info);

#endif
