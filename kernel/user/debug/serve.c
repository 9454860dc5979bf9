// SPDX-License-Identifier: MIT
/* Answers requests while the replay is halted. See kernel/abi/debug.h. */
#include "kernel/core/hash.h"
#include "kernel/user/clone.h"
#include "kernel/user/debug/debug.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/checkpoint/checkpoint.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/ownership.h"

static struct {
	struct od_inquiry request;
	__u8 body[OD_MAX_BODY];
} inbox;

static __u8 outbox[OD_MAX_BODY];
static __u64 outbox_size;

static void say(enum od_stepper_message type, __u64 value, const void *body, __u64 size)
{
	od_send_message((enum od_message_type)type, value, body, size);
}

void od_flush_notes(void)
{
	if (od_debug->note_count)
		say(OD_MSG_NOTES, 0, od_debug->notes,
		    od_debug->note_count * sizeof(*od_debug->notes));
	od_debug->note_count = 0;
}

void od_print(int fd, const char *bytes, __u64 size)
{
	for (__u64 at = 0; at < size; at += OD_MAX_BODY)
		say(OD_MSG_PRINTED, fd, bytes + at, od_min(size - at, (__u64)OD_MAX_BODY));
}

static void append(const void *bytes, __u64 size)
{
	memcpy(outbox + outbox_size, bytes, size);
	outbox_size += size;
}

/* Like a debugger's, these accesses pass the page's protection. */
static bool access_page(__u8 *copy, __u64 address, __u64 size, bool writes)
{
	const struct od_mapping *mapping = od_maps_find(address);
	__u64 page = od_page_down(address);
	int protection, error;

	if (!mapping)
		return !writes && page == OD_VDSO_ADDRESS && !od_peek(copy, address, size);
	if (mapping->traits & OD_MAPPING_GUARD)
		return false;
	if (!writes && !od_peek(copy, address, size))
		return true;
	protection = page == od_hidden_page() ? PROT_NONE : mapping->protection;
	od_sys(mprotect, page, OD_PAGE, writes ? OD_READ_WRITE : PROT_READ);
	error = writes ? od_poke(address, copy, size) : od_peek(copy, address, size);
	od_sys(mprotect, page, OD_PAGE, protection);
	return !error;
}

__u64 od_access_memory(__u8 *copy, __u64 address, __u64 size, bool writes)
{
	__u64 done = 0;

	for (__u64 part; done < size; done += part) {
		part = od_min(size - done, OD_PAGE - (address + done) % OD_PAGE);
		if (!access_page(copy + done, address + done, part, writes))
			break;
	}
	return done;
}

static long read_memory(const struct od_inquiry *request)
{
	outbox_size = od_access_memory(outbox, request->value,
				       od_min(request->size, sizeof(outbox)), false);
	od_hide_patches(outbox, request->value, outbox_size);
	return 0;
}

static long write_memory(const struct od_inquiry *request)
{
	od_arrive(od_world->running);
	od_cache_flush();
	return od_access_memory(inbox.body, request->value,
				od_min(request->size, sizeof(inbox.body)), true);
}

static long list_threads(const struct od_inquiry *request)
{
	__u64 skipped = 0;

	for_each_task(task) {
		struct od_thread thread = { .tid = task->tid,
					    .previous = od_clock()->tasks[task->number].previous };

		memcpy(thread.name, od_thread_name(task), sizeof(thread.name));
		if (task->process == od_world->running->process && skipped++ >= request->value &&
		    outbox_size + sizeof(thread) <= sizeof(outbox))
			append(&thread, sizeof(thread));
	}
	return skipped;
}

static long list_mappings(const struct od_inquiry *request)
{
	__u64 skipped = 0;

	for_each_mapping(mapping)
		if (skipped++ >= request->value && outbox_size + sizeof(*mapping) <= sizeof(outbox))
			append(mapping, sizeof(*mapping));
	return od_maps.count;
}

static long list_forks(const struct od_inquiry *request)
{
	__u64 skipped = 0;

	od_for_each_step(step) {
		const struct od_plan_task *parent = od_recorded_task(step->task);
		const struct od_child *child =
			step->family == OD_CLONE ? od_bytes_of(step, OD_ITEM_CHILD, 0) : NULL;
		struct od_fork fork;

		if (!child || child->clone_flags & CLONE_THREAD ||
		    parent->pid != od_world->running->process->pid)
			continue;
		fork = (struct od_fork){ step->number, parent->tid, child->task,
					 od_recorded_task(child->task)->pid };
		if (skipped++ >= request->value && outbox_size + sizeof(fork) <= sizeof(outbox))
			append(&fork, sizeof(fork));
	}
	return skipped;
}

static long read_registers(const struct od_inquiry *request)
{
	for_each_task(task) {
		const siginfo_t *signal = od_bytes_of(task->step, OD_ITEM_SIGINFO, 0);
		struct od_thread_state state = { .fs_base = task->fs_base };
		struct od_fpu fpu;

		if (task->tid != request->value || !od_is_own_space(task->space))
			continue;
		od_task_state(task, &state.regs, &fpu);
		if (od_ordered(OD_RUN_ASIDE))
			signal = &od_cpu()->trap;
		if (signal)
			memcpy(state.signal, signal, sizeof(state.signal));
		append(&state, sizeof(state));
		append(&fpu, od_fpu_size());
		return 0;
	}
	return -ESRCH;
}

static long write_registers(const struct od_inquiry *request)
{
	const struct od_thread_state *state = (const void *)inbox.body;
	struct od_fpu fpu;

	(void)request;
	if (state->fs_base >= OD_USER_END)
		return -EINVAL;
	od_arrive(od_world->running);
	od_cpu()->regs = state->regs;
	od_cpu()->regs.rflags = (state->regs.rflags & OD_USER_FLAGS) | OD_FIXED_FLAGS;
	od_set_fs_base(od_world->running->fs_base = state->fs_base);
	od_fpu_restore(memcpy(&fpu, state + 1, od_fpu_size()));
	return 0;
}

static long read_image(const struct od_inquiry *request)
{
	(void)request;
	append(&od_image, sizeof(od_image));
	return 0;
}

static long find_event(const struct od_inquiry *request)
{
	od_for_each_step(step)
		if (step->number == request->value)
			return step->task;
	return -ENOENT;
}

static long find_exec(const struct od_inquiry *request)
{
	long found = 0;

	if (request->value >= od_plan->tasks.count)
		return -ESRCH;
	od_for_each_step(step)
		if (od_step_event(step)->kind == OD_EVENT_SYSCALL && step->family == OD_EXEC &&
		    !od_result_of(step) &&
		    od_recorded_task(step->task)->pid == od_recorded_task(request->value)->pid)
			found = step->number;
	return found;
}

static long answer(const struct od_inquiry *request)
{
	switch (request->type) {
	case OD_READ_MEMORY:
		return read_memory(request);
	case OD_LIST_THREADS:
		return list_threads(request);
	case OD_LIST_MAPPINGS:
		return list_mappings(request);
	case OD_LIST_FORKS:
		return list_forks(request);
	case OD_READ_REGISTERS:
		return read_registers(request);
	case OD_READ_IMAGE:
		return read_image(request);
	case OD_FIND_EVENT:
		return find_event(request);
	case OD_FIND_EXEC:
		return find_exec(request);
	case OD_COUNT_DEBUG_REGISTERS:
		return od_count_debug_registers();
	case OD_SEND_PROFILE:
		od_send_profile();
		return 0;
	case OD_WRITE_MEMORY:
		return write_memory(request);
	case OD_WRITE_REGISTERS:
		return write_registers(request);
	}
	return -ENOSYS;
}

static bool take_orders(void)
{
	const struct od_orders *orders = (const void *)inbox.body;
	const struct od_watched *watched = (const void *)(orders + 1);
	struct od_debug *session = od_debug;

	if (orders->watched_count > OD_MAX_WATCHED || orders->mark_count > OD_MAX_MARKS ||
	    orders->focus >= od_plan->tasks.count)
		return false;
	session->orders = *orders;
	session->fresh = true;
	if (orders->flags & OD_RUN_ON)
		return true;
	memcpy(session->watched, watched, orders->watched_count * sizeof(*watched));
	memcpy(session->marks, watched + orders->watched_count,
	       orders->mark_count * sizeof(*session->marks));
	memcpy(session->conditions,
	       (const struct od_mark *)(watched + orders->watched_count) + orders->mark_count,
	       sizeof(session->conditions));
	session->marks_hash = 0;
	for (__u32 i = 0; i < orders->mark_count; i++)
		session->marks_hash = od_mix(session->marks_hash, session->marks[i].address) | 1;
	session->halt = (struct od_halt){ 0 };
	od_watch_forget();
	return true;
}

static void report(enum od_halt_reason reason, __u64 detail)
{
	const struct od_task *task = od_world->running;
	const struct od_process *focus = od_focus();
	struct od_halt *halt = &od_debug->halt;

	halt->here = (struct od_hit){
		{ od_clock()->tick, od_cpu()->regs.rip }, reason, task->tid, detail
	};
	halt->previous = od_clock()->previous;
	halt->pid = task->process->pid;
	halt->event = od_events_done();
	halt->in_focus = reason != OD_AT_END && od_in_focus();
	halt->unsure = od_is_unsure();
	halt->exited = focus && focus->ended;
	halt->status = focus ? focus->status : 0;
	od_flush_notes();
	say(OD_MSG_HALTED, 0, halt, sizeof(*halt));
}

void od_halt(enum od_halt_reason reason, __u64 detail)
{
	od_watch_pause();
	report(reason, detail);
	for (;;) {
		long result;

		if (od_sys(read, OD_FD_CONTROL, &inbox, sizeof(inbox)) <= 0)
			od_sys(exit_group, 1);
		if (inbox.request.type == OD_RUN && take_orders())
			break;
		if (inbox.request.type >= OD_FIRST_DIRECTIVE) {
			od_obey(inbox.request.type);
			continue;
		}
		outbox_size = 0;
		result = answer(&inbox.request);
		say(OD_MSG_ANSWER, result, outbox, outbox_size);
	}
	if (od_ordered(OD_RUN_ASIDE))
		od_resume_travel();
}
