// SPDX-License-Identifier: MIT
#include "kernel/user/replay/modes/live/signals.h"
#include "kernel/user/replay/world/process/signals.h"

static bool is_addressee(const struct od_process *process)
{
	return od_world->first_process->ended ? !process->parent && !process->ended
					      : process == od_world->first_process;
}

/* It goes to the first process, or to the daemons that this left behind. */
void od_take_outside_signal(int fd)
{
	siginfo_t info = { .si_code = SI_USER };
	__u8 signal;

	if (od_sys(read, fd, &signal, 1) != 1 || signal < 1 || signal > OD_SIGNALS)
		return;
	info.si_signo = signal;
	for_each_process(process)
		if (is_addressee(process))
			od_post_signal(process, 0, &info, false);
}
