// SPDX-License-Identifier: MIT
/* Signals for a live program: from its user, and through a signalfd. */
#include "kernel/user/replay/live.h"

#include <linux/signalfd.h>

void od_note_signalfd(struct od_task *task)
{
	struct od_object *object = task->objects[0] ?: od_object_at(task, task->call.result);
	const __u64 *mask = od_input(&task->call, 1);

	if (!object || !mask)
		return;
	object->signals = *mask & ~OD_UNBLOCKABLE;
	object->reader = task->process;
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
	return find_signal(signalfd);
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

	signalfd->reader = task->process;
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
