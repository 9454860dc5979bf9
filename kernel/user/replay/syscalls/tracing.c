// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/tracing.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/world/process/hints.h"

#include <linux/elf.h>
#include <linux/ptrace.h>

#define STOPPED_BY(signal) ((signal) << 8 | 0x7f)

/* As the kernel lays them out for a tracer. */
struct traced_registers {
	__u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	__u64 call, rip, cs, rflags, rsp, ss, fs_base, gs_base, segments[4];
};

static struct od_task *find_neighbour(const struct od_task *task, long tid)
{
	for_each_task(other)
		if (other->tid == tid && other->space == task->space &&
		    other->process != task->process)
			return other;
	return NULL;
}

static struct od_bytes register_set(const struct od_task *target, __u64 set)
{
	struct od_fpu *fpu = (void *)(((__u64)od_room(sizeof(*fpu) + 64) + 63) & ~63ul);
	struct traced_registers *traced = od_room(sizeof(*traced));
	struct od_registers r;

	od_task_state(target, &r, fpu);
	*traced = (struct traced_registers){
		r.r15,	      r.r14,
		r.r13,	      r.r12,
		r.rbp,	      r.rbx,
		r.r11,	      r.r10,
		r.r9,	      r.r8,
		r.rax,	      r.rcx,
		r.rdx,	      r.rsi,
		r.rdi,	      .call = target->call.number,
		.rip = r.rip, .rflags = r.rflags,
		.rsp = r.rsp, .fs_base = target->fs_base,
	};
	if (set == NT_PRSTATUS)
		return (struct od_bytes){ traced, sizeof(*traced) };
	return (struct od_bytes){ fpu, set == NT_X86_XSTATE ? od_fpu_size()
				       : set == NT_PRFPREG  ? sizeof(fpu->legacy)
							    : 0 };
}

static long give_registers(struct od_call *call, const struct od_task *target)
{
	struct od_bytes set =
		register_set(target, call->args[0] == PTRACE_GETREGS ? NT_PRSTATUS : call->args[2]);
	int slot = OD_SLOT_OTHER + (call->args[0] == PTRACE_GETREGSET);
	const struct od_buffer *room = od_output(call, slot);
	const struct od_buffer *vector = slot > OD_SLOT_OTHER ? od_output(call, slot - 1) : NULL;

	if (!room || !set.size)
		return room ? -EINVAL : -EFAULT;
	od_answer(call, slot, set.bytes, set.size);
	if (vector) {
		*(struct iovec *)vector->copy =
			(struct iovec){ (void *)room->address, room->stored };
		od_answer(call, OD_SLOT_OTHER, vector->copy, vector->room);
	}
	return 0;
}

static bool replay_ptrace(struct od_task *task)
{
	struct od_call *call = &task->call;
	struct od_task *target = find_neighbour(task, call->args[1]);

	if (task->step || !target || !od_only_looks(call))
		return false;
	call->result = od_reads_registers(call) ? give_registers(call, target) : 0;
	return true;
}

bool od_replay_tracing(struct od_task *task)
{
	static const int stopped = STOPPED_BY(SIGSTOP);
	struct od_call *call = &task->call;
	const struct od_task *target;

	if (call->number == __NR_ptrace)
		return replay_ptrace(task);
	if (call->number != __NR_wait4 || task->step)
		return false;
	target = find_neighbour(task, call->args[0]);
	if (!target || target->process != task->process->parent)
		return false;
	od_answer(call, OD_SLOT_OTHER, &stopped, sizeof(stopped));
	call->result = target->tid;
	return true;
}
