// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/pidfd.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/observers.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"

struct od_pidfd {
	struct od_pidfd *next;
	struct od_object *object;
	struct od_process *process; /* held; NULL for one outside the replay */
};

static struct od_process *process_of(const struct od_object *object)
{
	return ((struct od_pidfd *)object->state)->process;
}

static bool has_ended(const struct od_object *object)
{
	return process_of(object) && process_of(object)->ended;
}

/* Only the recording knows when a process ended that left no event for it. */
static bool ends_in_sight(const struct od_object *object)
{
	const struct od_process *process = process_of(object);

	return process && !(process->recorded && od_recorded_task(process->recorded)->killed);
}

static void refuse_read(struct od_task *task, struct od_object *object)
{
	(void)object;
	task->call.result = -EINVAL;
}

static void release(struct od_object *object)
{
	struct od_pidfd *pidfd = object->state, **link;

	if (pidfd->process) {
		for (link = &pidfd->process->notices.pidfds; *link != pidfd;)
			link = &(*link)->next;
		*link = pidfd->next;
	}
	od_put_process(pidfd->process);
	od_free(pidfd, sizeof(*pidfd));
	object->operations = object->state = NULL;
}

static const struct od_kind pidfd_kind = {
	.read = refuse_read,
	.write = od_write_observer,
	.readiness = od_observer_readiness,
	.release = release,
	.has_input = has_ended,
	.is_own = ends_in_sight,
};

long od_refuse_pidfd(int pid, __u32 flags)
{
	/* O_EXCL asks for a thread's, which a kernel before 6.9 lacks too. */
	if (pid <= 0 || flags & ~O_NONBLOCK)
		return -EINVAL;
	if (od_find_process(pid))
		return 0;
	return od_find_task(pid) ? -EINVAL : od_is_own_id(pid) ? -ESRCH : 0;
}

void od_begin_pidfd(struct od_task *task, struct od_object *object, __u32 pid)
{
	struct od_pidfd *pidfd;

	object->pid = pid;
	if (!od_mutated())
		return;
	object->operations = &pidfd_kind;
	pidfd = object->state = od_new(struct od_pidfd);
	*pidfd = (struct od_pidfd){ NULL, object, od_hold_process(od_find_process(pid)) };
	if (pidfd->process) {
		pidfd->next = pidfd->process->notices.pidfds;
		pidfd->process->notices.pidfds = pidfd;
	} else if (pid == od_facts->ppid) {
		od_assume("the program's parent did not end");
	} else if (!task->step || task->replaced) {
		od_guess("process %u, which is not in the recording, never ended", pid);
	}
	if (has_ended(object))
		od_touch(object, !od_is_planned(object) || pidfd->process->added);
}

void od_wake_pidfds(struct od_process *ended)
{
	for (struct od_pidfd *pidfd = ended->notices.pidfds; pidfd; pidfd = pidfd->next)
		od_touch(pidfd->object, !od_is_planned(pidfd->object) || ended->added);
}
