// SPDX-License-Identifier: MIT
/* Describes a process to the drain, for a snapshot. */
#include "kernel/user/fpu.h"
#include "kernel/user/maps.h"
#include "kernel/user/record/rest.h"
#include "kernel/user/resident.h"
#include "kernel/user/snapshot.h"

#include <asm/prctl.h>

_Static_assert(sizeof(struct od_fpu) == OD_MAX_FPU, "od_frozen_thread");
_Static_assert(sizeof(struct od_actions) == sizeof(((struct od_frozen_process *)0)->actions),
	       "od_frozen_process");

static struct {
	struct od_image image;
	__u32 program;
	void *stack;
	__u64 size;
} start;

void od_note_image(const struct od_image *image, __u32 program, const void *stack, __u64 size)
{
	start.image = *image;
	start.program = program;
	start.stack = od_freeze()->expected ? od_map_memory(size) : NULL;
	start.size = size;
	if (start.stack)
		memcpy(start.stack, stack, size);
}

void od_describe_thread(struct od_task *task, const struct od_registers *regs, bool waits)
{
	struct od_frozen_thread *thread = &task->frozen;
	struct od_fpu fpu;

	*thread = (struct od_frozen_thread){
		.task = task->id,
		.tid = task->tid,
		.waits = waits,
		.fpu_size = od_fpu_size(),
		.time = task->ring.time,
		.mask = task->handling.mask,
		.clear_tid = task->exit_cleanup.clear_tid,
		.robust_list = task->exit_cleanup.robust_list,
		.regs = *regs,
	};
	od_sys(arch_prctl, ARCH_GET_FS, &thread->fs_base);
	memcpy(thread->signal_stack, &task->handling.stack, sizeof(thread->signal_stack));
	od_fpu_save(&fpu);
	memcpy(thread->fpu, &fpu, thread->fpu_size);
}

static bool send_part(enum od_part part, const void *bytes, __u64 size, const int *fds, int count)
{
	const struct od_process *process = od_task()->process;
	struct od_request request = { OD_ASK_DESCRIBE, part, 0, process->pid, process->described };

	return od_send(request, bytes, size, fds, count);
}

static bool send_bytes(enum od_part part, const char *bytes, __u64 size)
{
	for (__u64 at = 0; at < size; at += OD_MAX_PART)
		if (!send_part(part, bytes + at, od_min(size - at, OD_MAX_PART), NULL, 0))
			return false;
	return true;
}

static bool send_threads(const struct od_process *process)
{
	for (const struct od_task *task = od_tasks; task; task = task->next)
		if (od_load(&task->alive) && task->process == process && task->ring.channel &&
		    !send_part(OD_PART_THREADS, &task->frozen, sizeof(task->frozen), NULL, 0))
			return false;
	return true;
}

static bool send_mappings(void)
{
	struct od_mapping *list = od_scratch(od_maps.count * sizeof(*list)), *end = list;

	if (!list)
		return false;
	for_each_mapping(mapping) {
		*end = *mapping;
		end++->start = od_start_of(mapping);
	}
	return send_bytes(OD_PART_MAPPINGS, (char *)list, (end - list) * sizeof(*list));
}

static bool send_descriptors(const struct od_process *process, __u32 limit)
{
	struct od_frozen_fd described[OD_MAX_ATTACHED];
	int fds[OD_MAX_ATTACHED], count = 0;

	for (__u32 fd = 0; fd < limit; fd++) {
		long flags = od_is_hidden(process, fd) ? -EBADF : od_sys(fcntl, fd, F_GETFD);

		if (flags >= 0) {
			described[count] = (struct od_frozen_fd){ fd, flags & FD_CLOEXEC,
								  fd < od_count(process->fds)
									  ? process->fds[fd].file
									  : 0 };
			fds[count++] = fd;
		}
		if (count < OD_MAX_ATTACHED && fd + 1 < limit)
			continue;
		if (!send_part(OD_PART_DESCRIPTORS, described, count * sizeof(*described), fds,
			       count))
			return false;
		count = 0;
	}
	return true;
}

/* A process that has no descriptor to spare, or may not search its directory, goes without. */
static void send_places(void)
{
	int fds[] = { od_sys(open, "/", O_PATH | O_CLOEXEC),
		      od_sys(open, ".", O_PATH | O_CLOEXEC) };

	if (fds[0] >= 0)
		send_part(OD_PART_PLACES, "", 0, fds, fds[1] < 0 ? 1 : 2);
	od_sys(close, fds[0]);
	od_sys(close, fds[1]);
}

/* Returns why it cannot, or NULL. */
static const char *describe(struct od_task *task, __u32 attempt)
{
	const struct od_process *process = task->process;
	struct od_frozen_process frozen = { start.image, od_maps.brk, start.program,
					    .generates_code = od_maps.generates_code };
	struct od_channel *helper;

	if (process->descriptors_vary)
		return "its tasks do not share descriptors as threads and processes usually do";
	if (!start.stack || !send_bytes(OD_PART_STACK, start.stack, start.size) ||
	    !send_threads(process) || !send_mappings() ||
	    !send_descriptors(process, task->ring.channel->fd_limit))
		return "the recorder could not describe it";
	send_places();
	helper = od_begin_copying(task, attempt);
	if (!helper)
		return "it has no room for a fork, or for a copy of its shared memory";
	frozen.helper = od_channel_index(helper);
	memcpy(frozen.actions, &process->actions, sizeof(frozen.actions));
	send_part(OD_PART_PROCESS, &frozen, sizeof(frozen), NULL, 0);
	od_finish_copying(task);
	return NULL;
}

void od_describe_process(struct od_task *task, __u32 attempt)
{
	struct od_scratch *scratch = &task->scratch;
	__u64 used = scratch->used;
	const char *failure;

	od_snapshot_forget();
	failure = describe(task, attempt);
	if (failure)
		send_part(OD_PART_FAILURE, failure, strlen(failure), NULL, 0);
	scratch->used = used;
}
