// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/limits.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/world/memory/allowance.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/alarms.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/rights/rights.h"

#include <linux/falloc.h>

static __u64 limit_of(const struct od_task *task, int resource)
{
	return task->process->limits[resource].rlim_cur;
}

/* Whether the recording has the last word: someone outside may have changed the limits. */
static bool is_as_recorded(const struct od_task *task)
{
	return task->step && !task->replaced && !task->process->own_identity;
}

static bool has_free_descriptors(struct od_task *task, __u64 least, int count)
{
	struct od_fd_table *table = task->table;

	while (od_object_at(task, table->first_free))
		table->first_free++;
	for (__u64 fd = od_max(least, (__u64)table->first_free);
	     count && fd < limit_of(task, RLIMIT_NOFILE); fd++)
		count -= !od_object_at(task, fd);
	return !count;
}

static long try_descriptors(struct od_task *task, __u64 least, int count)
{
	long recorded = task->step ? od_result_of(task->step) : 0;

	if (has_free_descriptors(task, least, count)) {
		if (recorded == -EMFILE && task->process->own_identity)
			od_unmatch(task);
		return 0;
	}
	if (is_as_recorded(task) &&
	    (recorded < 0 || count > 1 || (__u64)recorded >= limit_of(task, RLIMIT_NOFILE)))
		return 0;
	return -EMFILE;
}

static long try_duplicate(struct od_task *task)
{
	const struct od_call *call = &task->call;
	bool from = call->number == __NR_fcntl;
	__u32 target = call->args[1 + from];

	if (!task->objects[0])
		return 0;
	if (call->number == __NR_dup)
		return try_descriptors(task, 0, 1);
	if (target >= limit_of(task, RLIMIT_NOFILE) && !is_as_recorded(task) &&
	    (from || target != call->args[0]))
		return from ? -EINVAL : -EBADF;
	return from ? try_descriptors(task, target, 1) : 0;
}

static long exceed_file_size(struct od_task *task)
{
	siginfo_t info = { .si_signo = SIGXFSZ, .si_code = SI_USER };

	info.si_pid = task->process->pid;
	od_post_signal(task->process, task->tid, &info,
		       task->step && od_result_of(task->step) == -EFBIG);
	return -EFBIG;
}

static __u64 size_of(const struct od_object *file)
{
	struct stat status;

	return file && file->real && !od_sys(fstat, file->real, &status) ? status.st_size : 0;
}

static long try_write(struct od_task *task, const struct od_object *file, __u64 offset, __u64 *size)
{
	__u64 limit = limit_of(task, RLIMIT_FSIZE);

	if (task->step && od_result_of(task->step) == -EFBIG && is_as_recorded(task))
		return exceed_file_size(task);
	if (!file || !S_ISREG(file->descriptor.mode) || !*size ||
	    file->descriptor.flags & OD_DESCRIPTOR_SYNTHETIC ||
	    !(file->descriptor.open_flags & O_ACCMODE) || (is_as_recorded(task) && !file->diverged))
		return 0;
	if (file->kind != OD_OBJECT_FILE)
		offset = ((struct od_output *)(od_control + 1))[file->number].size;
	else if (file->descriptor.open_flags & O_APPEND)
		offset = size_of(file);
	else if (offset == OD_NO_OFFSET)
		offset = file->offset;
	if (offset >= limit)
		return exceed_file_size(task);
	if (*size <= limit - offset ||
	    (task->step && !task->replaced && (__u64)od_result_of(task->step) <= limit - offset))
		return 0;
	task->confinement->shortened = size;
	task->confinement->whole = *size;
	*size = limit - offset;
	if (task->step)
		od_unmatch(task);
	return 0;
}

static long try_transfer(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_transfer args = od_transfer_of(call->number);
	const __u64 *to = args.to_offset < 0 ? NULL : od_input(call, args.to_offset);

	return try_write(task, task->objects[args.from < args.to], to ? *to : OD_NO_OFFSET,
			 &call->args[args.size]);
}

static long try_growth(struct od_task *task)
{
	const struct od_call *call = &task->call;
	__s64 size = call->args[1];

	if (call->number == __NR_fallocate && !(call->args[1] & FALLOC_FL_KEEP_SIZE))
		size = call->args[2] + call->args[3];
	else if (call->number != __NR_truncate && call->number != __NR_ftruncate)
		return 0;
	if (is_as_recorded(task))
		return od_result_of(task->step) == -EFBIG ? exceed_file_size(task) : 0;
	if (size < 0 || (__u64)size <= limit_of(task, RLIMIT_FSIZE) ||
	    (__u64)size <= size_of(task->objects[0]))
		return 0;
	return exceed_file_size(task);
}

/* The user's processes outside the replay would count too. */
static long try_clone(struct od_task *task)
{
	const struct od_credentials *own = task->confinement->own;
	__u64 count = 0;

	if (is_as_recorded(task) || !own->uids[OD_REAL_ID] ||
	    od_is_capable(own, CAP_SYS_RESOURCE) || od_is_capable(own, CAP_SYS_ADMIN))
		return 0;
	for_each_task(other)
		count += other->confinement->own->uids[OD_REAL_ID] == own->uids[OD_REAL_ID];
	return count >= limit_of(task, RLIMIT_NPROC) ? -EAGAIN : 0;
}

static long try_setting(struct od_task *task)
{
	const struct od_call *call = &task->call;
	const struct od_confinement *confinement = task->confinement;
	bool by_pid = call->number == __NR_prlimit64;
	const struct rlimit64 *new = od_input(call, 1 + by_pid);
	const struct od_process *process =
		by_pid && call->args[0] ? od_find_process(call->args[0]) : task->process;
	__u32 resource = call->args[by_pid];

	if ((!by_pid && call->number != __NR_setrlimit) || !new || !process ||
	    resource >= od_count(process->limits) ||
	    (is_as_recorded(task) && (od_is_capable(confinement->own, CAP_SYS_RESOURCE) ||
				      !od_is_capable(confinement->recorded, CAP_SYS_RESOURCE))))
		return 0;
	if (new->rlim_cur > new->rlim_max)
		return -EINVAL;
	return new->rlim_max > process->limits[resource].rlim_max &&
			       !od_is_capable(confinement->own, CAP_SYS_RESOURCE)
		       ? -EPERM
		       : 0;
}

/* A matched request that a lowered limit may forbid is judged as an added one. */
static long try_memory(struct od_task *task)
{
	const struct od_call *call = &task->call;
	const __u64 *args = call->args;
	struct od_mapping like = { .protection =
					   call->number == __NR_mmap ? args[2] : OD_READ_WRITE };
	__s64 more = call->number == __NR_mmap	   ? (args[3] & MAP_FIXED ? 0 : args[1])
		     : call->number == __NR_mremap ? args[2] - args[1]
		     : call->number == __NR_brk	   ? args[0] - od_maps.brk
						   : 0;

	if (task->step && task->process->own_identity && more > 0 &&
	    !od_may_add(task, &like, more, false))
		od_unmatch(task);
	return 0;
}

static long try_queue(struct od_task *task)
{
	const struct od_call *call = &task->call;
	const struct od_process *target = od_find_process(call->args[0]);
	__u64 signal = call->args[od_find_arg(call->row, OD_ARG_SIGNAL, 0)], count;

	if (!task->step || !target || !target->own_identity || !target->threads ||
	    call->number == __NR_kill || signal < SIGRTMIN || signal > OD_SIGNALS)
		return 0;
	od_pending_signals(target->threads, &count);
	return count >= target->limits[RLIMIT_SIGPENDING].rlim_cur ? -EAGAIN : 0;
}

/* The limit that bounds a call, of those whose use the replay does not count; or -1. */
static int uncounted_limit_of(const struct od_call *call)
{
	switch (call->number) {
	case __NR_mlock:
	case __NR_mlock2:
	case __NR_mlockall:
		return RLIMIT_MEMLOCK;
	case __NR_mq_open:
		return RLIMIT_MSGQUEUE;
	case __NR_timer_create:
		return RLIMIT_SIGPENDING;
	case __NR_setpriority:
		return RLIMIT_NICE;
	case __NR_sched_setscheduler:
	case __NR_sched_setattr:
		return RLIMIT_RTPRIO;
	}
	return -1;
}

static void doubt_uncounted(const struct od_task *task)
{
	int resource = uncounted_limit_of(&task->call);

	if (resource >= 0 && limit_of(task, resource) < od_facts->limits[resource][0])
		od_guess("%s was not held to a limit that the change lowers", task->call.row->name);
}

long od_try_limits(struct od_task *task)
{
	struct od_call *call = &task->call;
	bool bounds_files = limit_of(task, RLIMIT_FSIZE) != RLIM64_INFINITY;

	if (task->process->own_identity)
		doubt_uncounted(task);
	/* No signal comes after an exit, so the time that led up to it is counted first. */
	if (call->row->family == OD_EXIT && task->process->timers.count_usage)
		od_fire_usage_timers(task);
	switch (call->row->family) {
	case OD_MEMORY:
		return try_memory(task);
	case OD_KILL:
		return try_queue(task);
	case OD_CREATE:
		if ((call->number == __NR_signalfd || call->number == __NR_signalfd4) &&
		    (int)call->args[0] != -1)
			return 0;
		return try_descriptors(task, 0, 1);
	case OD_OPEN:
	case OD_ACCEPT:
		return try_descriptors(task, 0, 1);
	case OD_PAIR:
		return try_descriptors(task, 0, 2);
	case OD_DUPLICATE:
		return try_duplicate(task);
	case OD_WRITE:
		return bounds_files && call->flow ? try_write(task, task->objects[0],
							      od_io_offset(call), &call->data.size)
						  : 0;
	case OD_TRANSFER:
		return bounds_files ? try_transfer(task) : 0;
	case OD_MODIFY:
		return bounds_files ? try_growth(task) : 0;
	case OD_CLONE:
		return try_clone(task);
	case OD_IDENTITY:
		return try_setting(task);
	}
	return 0;
}
