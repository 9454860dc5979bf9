// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/alarms.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/io/peers.h"
#include "kernel/user/replay/world/process/signals.h"

__u64 od_fire_alarms(__u64 time)
{
	static const siginfo_t alarm = { .si_signo = SIGALRM, .si_code = SI_KERNEL };
	__u64 next = OD_NEVER;

	for_each_process(process) {
		if (process->alarm && process->alarm <= time) {
			process->alarm =
				process->alarm_interval ? time + process->alarm_interval : 0;
			od_post_signal(process, 0, &alarm, false);
		}
		if (process->alarm && !process->ended)
			next = od_min(next, process->alarm);
		if (process->silent_timer && !process->ended && process->silent_timer <= time) {
			process->silent_timer = 0;
			od_guess("an added timer fell due, and sent no signal");
		}
		if (process->silent_timer && !process->ended)
			next = od_min(next, process->silent_timer);
	}
	return next;
}

bool od_expire(__u64 limit, struct od_task **woken)
{
	__u64 first = od_fire_alarms(0);

	*woken = NULL;
	for_each_task(task)
		if (task->state == OD_BLOCKED && task->wait.deadline < first)
			first = (*woken = task)->wait.deadline;
	od_world->next_deadline = first;
	if (first == OD_NEVER || first > limit)
		return false;
	od_world->slept_until = od_max(od_world->slept_until, first);
	od_note_delay(first);
	od_world->now = od_max(od_world->now, first);
	if (*woken)
		(*woken)->wake = OD_WAKE_TIMEOUT;
	else
		od_fire_alarms(first);
	return true;
}
