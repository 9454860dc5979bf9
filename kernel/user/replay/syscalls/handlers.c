// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/handlers.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/hooks.h"
#include "kernel/user/replay/syscalls/accept.h"
#include "kernel/user/replay/syscalls/clock.h"
#include "kernel/user/replay/syscalls/clone.h"
#include "kernel/user/replay/syscalls/descriptors.h"
#include "kernel/user/replay/syscalls/exec.h"
#include "kernel/user/replay/syscalls/file_events.h"
#include "kernel/user/replay/syscalls/identity.h"
#include "kernel/user/replay/syscalls/io.h"
#include "kernel/user/replay/syscalls/listings.h"
#include "kernel/user/replay/syscalls/metadata.h"
#include "kernel/user/replay/syscalls/modify.h"
#include "kernel/user/replay/syscalls/observers.h"
#include "kernel/user/replay/syscalls/open.h"
#include "kernel/user/replay/syscalls/poll.h"
#include "kernel/user/replay/syscalls/queries.h"
#include "kernel/user/replay/syscalls/semaphores.h"
#include "kernel/user/replay/syscalls/settings.h"
#include "kernel/user/replay/syscalls/signals.h"
#include "kernel/user/replay/syscalls/sockets.h"
#include "kernel/user/replay/syscalls/thread.h"
#include "kernel/user/replay/syscalls/timers.h"
#include "kernel/user/replay/syscalls/tracing.h"
#include "kernel/user/replay/syscalls/wait.h"
#include "kernel/user/replay/world/fs/files.h"
#include "kernel/user/replay/world/fs/swaps.h"
#include "kernel/user/replay/world/io/epoll.h"
#include "kernel/user/replay/world/io/inotify.h"
#include "kernel/user/replay/world/memory/space.h"
#include "kernel/user/replay/world/process/futex.h"

/* An older table may have allowed the call. */
static void replay_refused(struct od_task *task)
{
	task->call.result = -ENOSYS;
	if (task->step)
		od_answer_from(task, task->step);
	else if (!od_like_step(task))
		od_assume("%s failed with ENOSYS, as it does while recorded",
			  od_name_of(&task->call));
}

static void replay_unknown(struct od_task *task)
{
	if (task->step)
		return od_answer_from(task, task->step);
	od_guess("%s, which overdub cannot replay, failed with ENOSYS", od_name_of(&task->call));
	task->call.result = -ENOSYS;
}

static od_handler *const handlers[OD_FAMILY_COUNT] = {
	[OD_UNKNOWN] = replay_unknown,	      [OD_REFUSED] = replay_refused,
	[OD_QUERY] = od_replay_query,	      [OD_SETTING] = od_replay_setting,
	[OD_IDENTITY] = od_replay_identity,   [OD_THREAD] = od_replay_thread,
	[OD_CLOCK] = od_replay_clock,	      [OD_RANDOM] = od_replay_random,
	[OD_MEMORY] = od_replay_memory,	      [OD_OPEN] = od_replay_open,
	[OD_CREATE] = od_replay_observer,     [OD_PAIR] = od_replay_pair,
	[OD_DUPLICATE] = od_replay_duplicate, [OD_CLOSE] = od_replay_close,
	[OD_FLAGS] = od_replay_flags,	      [OD_READ] = od_replay_read,
	[OD_WRITE] = od_replay_write,	      [OD_TRANSFER] = od_replay_transfer,
	[OD_SEEK] = od_replay_seek,	      [OD_LIST] = od_replay_list,
	[OD_INSPECT] = od_replay_inspect,     [OD_MODIFY] = od_replay_modify,
	[OD_DIRECTORY] = od_replay_directory, [OD_BIND] = od_replay_address,
	[OD_CONNECT] = od_replay_address,     [OD_ACCEPT] = od_replay_accept,
	[OD_SHUTDOWN] = od_replay_shutdown,   [OD_WATCH] = od_replay_watch,
	[OD_POLL] = od_replay_poll,	      [OD_CLONE] = od_replay_clone,
	[OD_EXEC] = od_replay_exec,	      [OD_EXIT] = od_replay_exit,
	[OD_WAIT] = od_replay_wait,	      [OD_FUTEX] = od_replay_futex,
	[OD_SLEEP] = od_replay_sleep,	      [OD_KILL] = od_replay_kill,
	[OD_HANDLING] = od_replay_handling,   [OD_SIGWAIT] = od_replay_sigwait,
	[OD_TIMER] = od_replay_timer,	      [OD_SYSV] = od_replay_sysv,
};

void od_dispatch(struct od_task *task)
{
	int family = task->call.row->family;

	if (od_world->mode.intercept && od_world->mode.intercept(task))
		return;
	if ((family == OD_WAIT || task->call.number == __NR_ptrace) && od_replay_tracing(task))
		return;
	if ((family == OD_QUERY || family == OD_SETTING) && od_control_object(task))
		return;
	if (od_has_inotify_watches())
		od_replay_watched(task, handlers[family]);
	else
		(od_hooks.handlers[family] ?: handlers[family])(task);
	od_swap_note_call(task);
}
