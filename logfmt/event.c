// SPDX-License-Identifier: MIT
#include "logfmt/event.h"

#include <signal.h>
#include <sys/wait.h>

_Static_assert(sizeof(siginfo_t) == OD_SIGINFO_SIZE, "siginfo_t");

static const siginfo_t *find_siginfo(const struct od_event *event, int type, int slot)
{
	const struct od_item *item = od_find_item(event, type, slot);

	return item && item->size == sizeof(siginfo_t) ? od_item_data(item) : NULL;
}

static __u32 ended_child(const siginfo_t *info)
{
	if (!info || info->si_signo != SIGCHLD)
		return 0;
	if (info->si_code != CLD_EXITED && info->si_code != CLD_KILLED &&
	    info->si_code != CLD_DUMPED)
		return 0;
	return info->si_pid;
}

static bool wait4_reaped(const struct od_event *event)
{
	const struct od_item *item = od_find_item(event, OD_ITEM_OUTPUT, OD_SLOT_OTHER);
	int status;

	if (!item || item->size != sizeof(status))
		return !(od_event_arg(event, 2) & (WUNTRACED | WCONTINUED));
	status = *(const int *)od_item_data(item);
	return WIFEXITED(status) || WIFSIGNALED(status);
}

__u32 od_reported_end(const struct od_event *event)
{
	if (event->kind == OD_EVENT_SIGNAL)
		return ended_child(find_siginfo(event, OD_ITEM_SIGINFO, 0));
	if (od_is_call(event, __NR_waitid) && !event->result)
		return ended_child(find_siginfo(event, OD_ITEM_OUTPUT, OD_SLOT_OTHER));
	if (od_is_call(event, __NR_wait4) && event->result > 0 && wait4_reaped(event))
		return event->result;
	return 0;
}

__u32 od_signal_origin(const struct od_event *event)
{
	const siginfo_t *info = find_siginfo(event, OD_ITEM_SIGINFO, 0);

	if (!info)
		return 0;
	if (info->si_code == SI_USER || info->si_code == SI_TKILL || info->si_code == SI_QUEUE)
		return info->si_pid;
	return event->number == SIGCHLD && info->si_code > 0 ? info->si_pid : 0;
}
