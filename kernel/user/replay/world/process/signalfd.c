// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/process/signalfd.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/observers.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/signals.h"
#include "kernel/user/replay/world/time/timers.h"

#include <linux/signalfd.h>

struct signalfd {
	struct signalfd *next;
	struct od_object *object;
	__u64 mask;
	__u64 recorded_mask;
	bool is_own; /* it has departed from the recording, which has nothing for it from outside */
	__u32 outside; /* a recorded read that has something, or 0 if none is known */
	__u32 reader; /* the process that set or read it last, whose signals make it ready */
};

struct signalfds {
	struct signalfd *first;
	bool departed; /* what is pending may differ from what the recorded run had */
};
OD_SHARED(struct signalfds, signalfds);

static bool is_among(const struct od_pending *pending, __u64 mask)
{
	while (pending && !(mask & OD_SIGNAL_BIT(pending->info.si_signo)))
		pending = pending->next;
	return pending;
}

static bool has_signal(const struct od_object *object)
{
	const struct signalfd *signalfd = object->state;
	const struct od_process *reader = od_find_process(signalfd->reader);

	return reader && is_among(reader->pending, signalfd->mask);
}

static __u64 next_alarm(const struct od_object *object)
{
	const struct od_process *reader =
		od_find_process(((struct signalfd *)object->state)->reader);

	return reader && !has_signal(object) ? od_next_alarm(reader) : OD_NEVER;
}

static struct signalfd_siginfo encode(const siginfo_t *info)
{
	struct signalfd_siginfo record = { .ssi_signo = info->si_signo,
					   .ssi_errno = info->si_errno,
					   .ssi_code = info->si_code };

	if (info->si_code == SI_TIMER)
		record.ssi_tid = info->si_tid, record.ssi_overrun = info->si_overrun;
	else
		record.ssi_pid = info->si_pid, record.ssi_uid = info->si_uid;
	if (info->si_code < 0)
		record.ssi_int = info->si_int, record.ssi_ptr = (__u64)info->si_ptr;
	else if (info->si_signo == SIGCHLD)
		record.ssi_status = info->si_status;
	return record;
}

static siginfo_t decode(const struct signalfd_siginfo *record)
{
	siginfo_t info = { .si_signo = record->ssi_signo,
			   .si_errno = record->ssi_errno,
			   .si_code = record->ssi_code };

	if (info.si_code == SI_TIMER)
		info.si_tid = record->ssi_tid, info.si_overrun = record->ssi_overrun;
	else
		info.si_pid = record->ssi_pid, info.si_uid = record->ssi_uid;
	if (info.si_code < 0)
		info.si_ptr = (void *)record->ssi_ptr;
	else
		info.si_status = record->ssi_status;
	return info;
}

static bool has_outside_signal(const struct od_step *step)
{
	__u64 size;
	const struct signalfd_siginfo *record = (const void *)od_data_of(step, &size);

	for (; size >= sizeof(*record); size -= sizeof(*record), record++) {
		siginfo_t info = decode(record);

		if (!od_has_sender(&info))
			return true;
	}
	return false;
}

/* From here on it gives just what is pending, unless the recording has more for it. */
static void depart(struct signalfd *signalfd)
{
	struct od_object *object = signalfd->object;
	struct od_process *reader = od_find_process(signalfd->reader);

	if (signalfd->is_own || !od_is_planned(object) ||
	    (signalfd->outside && object->input && object->input <= signalfd->outside))
		return;
	for (__u32 input = object->input; input; input = od_step_at(input)->next_input)
		if (has_outside_signal(od_step_at(input))) {
			signalfd->outside = input;
			return;
		}
	signalfd->is_own = true;
	signalfd->recorded_mask = object->input = object->consumed = 0;
	if (reader)
		for_each_thread(thread, reader) {
			od_redeem_signals(thread, signalfd->mask);
		}
	od_touch(object, true);
}

static bool is_own(const struct od_object *object)
{
	return ((struct signalfd *)object->state)->is_own;
}

/* Leaves out the recorded signals that the changed program no longer causes. */
static void review_recorded(struct od_task *task, const struct signalfd *signalfd)
{
	struct od_call *call = &task->call;
	struct signalfd_siginfo *records = od_copy_received(call);
	__u64 kept = 0;

	for (__u64 i = 0; i < call->data.moved / sizeof(*records); i++) {
		siginfo_t info = decode(&records[i]);

		if ((__u32)info.si_signo - 1 >= OD_SIGNALS)
			continue;
		if (!(task->handling.mask & signalfd->mask & OD_SIGNAL_BIT(info.si_signo)))
			od_guess("a signalfd gave signal %u as recorded, though the change blocks "
				 "it "
				 "otherwise",
				 info.si_signo);
		if (od_claim_awaited(task->process, &info))
			records[kept++] = info.si_code <= 0 ? encode(&info) : records[i];
	}
	od_answer(call, OD_SLOT_DATA, records, kept * sizeof(*records));
	call->result = call->data.moved;
}

static bool has_own_signal(struct od_task *task)
{
	return od_find_pending(task, ~task->wait.values[0], true);
}

static long take_signals(struct od_task *task, struct od_object *object, __u64 mask)
{
	struct od_wait wait = { has_own_signal, OD_NEVER, .outside = true, .what = "a signal",
				.values = { mask } };
	__u64 room = od_min(task->call.data.size, OD_SCRATCH_SIZE), size = 0;
	struct signalfd_siginfo *records = od_room(room);
	struct od_pending **link;

	/* What made it ready may be for another thread. */
	if (!od_find_pending(task, ~mask, true) && od_is_nonblocking(task, object))
		return -EAGAIN;
	if (od_wait_for(task, wait) == OD_WAKE_SIGNAL)
		return OD_RESTART;
	for (; size + sizeof(*records) <= room && (link = od_find_pending(task, ~mask, true));
	     size += sizeof(*records)) {
		siginfo_t info = od_take_pending(task, link);

		records[size / sizeof(*records)] = encode(&info);
	}
	od_answer(&task->call, OD_SLOT_DATA, records, size);
	return size;
}

static void read_signals(struct od_task *task, struct od_object *object)
{
	struct signalfd *signalfd = object->state;
	struct od_call *call = &task->call;

	signalfd->reader = task->process->pid;
	call->result = call->data.size < sizeof(struct signalfd_siginfo) ? -EINVAL : 0;
	while (!call->result) {
		if (!task->step || signalfd->is_own)
			od_redeem_signals(task, signalfd->mask);
		if (od_await_own_input(task, object))
			call->result = take_signals(task, object, signalfd->mask);
		else if (call->result > 0)
			review_recorded(task, signalfd);
		else
			break;
	}
}

static __u32 readiness(struct od_object *object)
{
	const struct signalfd *signalfd = object->state;
	const struct od_process *reader = od_find_process(signalfd->reader);

	return reader && is_among(reader->notices.promised, signalfd->mask)
		       ? POLLIN
		       : od_observer_readiness(object) & POLLIN;
}

static void release(struct od_object *object)
{
	struct signalfd *signalfd = object->state, **link = &signalfds->first;

	while (*link != signalfd)
		link = &(*link)->next;
	*link = signalfd->next;
	od_free(signalfd, sizeof(*signalfd));
	object->operations = object->state = NULL;
}

static const struct od_kind signalfd_kind = {
	.read = read_signals,
	.write = od_write_observer,
	.readiness = readiness,
	.release = release,
	.has_input = has_signal,
	.deadline = next_alarm,
	.is_own = is_own,
};

long od_set_signalfd(struct od_task *task, struct od_object *object)
{
	const __u64 *mask = od_input(&task->call, 1);
	const __u64 *recorded = od_bytes_of(task->step, OD_ITEM_INPUT, 1);
	struct signalfd *signalfd;

	if (od_is_call(task, OD_CREATE)) {
		object->operations = &signalfd_kind;
		signalfd = object->state = od_new(struct signalfd);
		*signalfd = (struct signalfd){ .next = signalfds->first, .object = object };
		signalfds->first = signalfd;
	}
	if (object->operations != &signalfd_kind || !mask)
		return -EINVAL;
	signalfd = object->state;
	signalfd->mask = *mask & ~OD_UNBLOCKABLE;
	if (recorded && !signalfd->is_own)
		signalfd->recorded_mask = *recorded & ~OD_UNBLOCKABLE;
	signalfd->reader = task->process->pid;
	if (signalfds->departed || signalfd->mask != signalfd->recorded_mask)
		od_depart_signalfds();
	od_redeem_signals(task, signalfd->mask & ~signalfd->recorded_mask);
	if (has_signal(object))
		od_touch(object, true);
	return 0;
}

/* A program may make one, and then leave it to the daemon that it forks. */
static bool serves(struct signalfd *signalfd, const struct od_process *process, int signal)
{
	const struct od_process *reader = od_find_process(signalfd->reader);

	if (!(signalfd->mask & OD_SIGNAL_BIT(signal)))
		return false;
	if (!reader || reader->ended)
		signalfd->reader = process->pid;
	return signalfd->reader == process->pid;
}

bool od_is_newly_read(const struct od_process *process, int signal)
{
	for (struct signalfd *signalfd = signalfds->first; signalfd; signalfd = signalfd->next)
		if (!(signalfd->recorded_mask & OD_SIGNAL_BIT(signal)) &&
		    serves(signalfd, process, signal))
			return true;
	return false;
}

void od_wake_signalfds(const struct od_process *process, int signal)
{
	signalfds->departed = true;
	for (struct signalfd *signalfd = signalfds->first; signalfd; signalfd = signalfd->next)
		if (serves(signalfd, process, signal)) {
			od_touch(signalfd->object, true);
			depart(signalfd);
		}
}

void od_depart_signalfds(void)
{
	signalfds->departed = true;
	for (struct signalfd *signalfd = signalfds->first; signalfd; signalfd = signalfd->next)
		depart(signalfd);
}

void od_miss_signalfd_read(struct od_task *task, const struct od_step *step)
{
	const struct od_step *created = od_step_at(od_recorded_object(step->object)->created);
	const struct od_object *object = od_live_object(step->object);
	const struct signalfd_siginfo *record;
	__u64 size;

	if ((!od_is_event(created, OD_EVENT_SYSCALL, __NR_signalfd) &&
	     !od_is_event(created, OD_EVENT_SYSCALL, __NR_signalfd4)) ||
	    (object && object->users))
		return object && object->operations == &signalfd_kind ? depart(object->state)
								      : (void)0;
	for (record = (const void *)od_data_of(step, &size); size >= sizeof(*record);
	     size -= sizeof(*record))
		od_carry_awaited(task, decode(record++));
}
