// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/observers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/signalfd.h>

struct observers {
	struct od_object *first;
};
OD_SHARED(struct observers, observers);

static void enlist(struct od_object *object)
{
	object->next_observer = observers->first;
	observers->first = object;
}

void od_note_pidfd(struct od_task *task, struct od_object *pidfd)
{
	pidfd->pid = task->call.args[0];
	if (od_mutated() && od_find_process(pidfd->pid)) {
		pidfd->reader = od_hold_process(od_find_process(pidfd->pid));
		enlist(pidfd);
	} else if (!task->step || task->replaced) {
		od_guess("process %u, which is not in the recording, never ended", pidfd->pid);
	}
}

void od_note_signalfd(struct od_task *task)
{
	struct od_object *object = task->objects[0] ?: od_object_at(task, task->call.result);
	const __u64 *mask = od_input(&task->call, 1);

	if (!object || !mask)
		return;
	if (!object->reader)
		enlist(object);
	object->signals = *mask & ~OD_UNBLOCKABLE;
	object->reader = od_hold_process(task->process);
	task->call.result = task->objects[0] ? (int)task->call.args[0] : task->call.result;
}

static struct od_pending **find_signal(const struct od_object *signalfd)
{
	struct od_pending **link = &signalfd->reader->pending;

	while (*link && !(signalfd->signals & OD_SIGNAL_BIT((*link)->info.si_signo)))
		link = &(*link)->next;
	return *link ? link : NULL;
}

bool od_has_signal(const struct od_object *signalfd)
{
	return signalfd->signals && find_signal(signalfd);
}

static bool can_read(struct od_task *task)
{
	return od_has_signal(task->wait.object);
}

static long await(struct od_task *task, struct od_object *signalfd)
{
	struct od_wait wait = { can_read, OD_NEVER, .outside = true, .what = "a signal at",
				.object = signalfd };

	if (od_has_signal(signalfd))
		return 0;
	if (od_is_nonblocking(task, signalfd))
		return -EAGAIN;
	return od_wait_for(task, wait) == OD_WAKE_SIGNAL ? OD_RESTART : 0;
}

void od_read_signalfd(struct od_task *task, struct od_object *signalfd)
{
	struct signalfd_siginfo *record = od_room(sizeof(*record));
	struct od_call *call = &task->call;
	siginfo_t info;

	signalfd->reader = od_hold_process(task->process);
	call->result = call->data.size < sizeof(*record) ? -EINVAL : await(task, signalfd);
	if (call->result)
		return;
	info = od_dequeue_signal(find_signal(signalfd));
	*record = (struct signalfd_siginfo){ .ssi_signo = info.si_signo,
					     .ssi_code = info.si_code,
					     .ssi_pid = info.si_pid,
					     .ssi_uid = info.si_uid,
					     .ssi_status = info.si_status,
					     .ssi_int = info.si_int,
					     .ssi_ptr = (__u64)info.si_ptr };
	od_answer(call, OD_SLOT_DATA, record, sizeof(*record));
	call->result = sizeof(*record);
}

bool od_has_observed(const struct od_object *object)
{
	return object->reader && (object->pid ? object->reader->ended : od_has_signal(object));
}

void od_tell_observers(const struct od_process *process)
{
	for (struct od_object **link = &observers->first, *object; (object = *link);) {
		if (!object->users) {
			*link = object->next_observer;
			continue;
		}
		if (object->reader == process && od_has_observed(object))
			od_touch(object, !object->pid || !object->number || process->added);
		link = &object->next_observer;
	}
}

void od_check_signals_read(struct od_task *task, const void *bytes, __u64 size)
{
	const struct signalfd_siginfo *record = bytes;

	for (; size >= sizeof(*record); size -= sizeof(*record), record++) {
		__u32 signal = record->ssi_signo;
		bool sent = (record->ssi_code <= 0 && record->ssi_code != SI_TIMER) ||
			    (signal == SIGCHLD && record->ssi_code <= CLD_DUMPED);

		if (signal - 1 >= OD_SIGNALS)
			continue;
		if (!(task->handling.mask & task->objects[0]->signals & OD_SIGNAL_BIT(signal)) ||
		    (sent && od_find_process(record->ssi_pid) &&
		     task->process->credit[signal]-- <= 0))
			od_guess(
				"a signalfd gave signal %u as recorded, though the change sends or "
				"blocks it otherwise",
				signal);
	}
}
