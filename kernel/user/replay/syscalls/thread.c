// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/thread.h"
#include "kernel/core/key.h"
#include "kernel/user/clone.h"
#include "kernel/user/replay/base/save.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/sched/queue.h"
#include "kernel/user/replay/world/process/futex.h"
#include "kernel/user/replay/world/process/tasks.h"

#include <asm/prctl.h>

void od_replay_exit(struct od_task *task)
{
	task->call.result = 0;
	od_complete(task);
	if (task->call.number == __NR_exit_group || task->process->tasks == 1)
		od_end_process(task->process, (task->call.args[0] & 0xff) << 8,
			       task->step && !task->replaced);
	od_clear_tid(&task->exit_cleanup, od_wake_one);
	od_end_task(task);
	od_run_others();
}

void od_replay_thread(struct od_task *task)
{
	static const __u64 head_size = sizeof(struct robust_list_head), no_base;
	struct od_call *call = &task->call;

	call->result = task->step && od_result_of(task->step) < 0 ? od_result_of(task->step) : 0;
	if (call->result)
		return;
	if (call->number == __NR_set_tid_address) {
		task->exit_cleanup.clear_tid = call->args[0];
		call->result = task->own_tid;
	} else if (call->number == __NR_set_robust_list) {
		task->exit_cleanup.robust_list = call->args[0];
	} else if (call->number == __NR_get_robust_list) {
		call->result =
			od_poke(call->args[1], &task->exit_cleanup.robust_list, sizeof(__u64))
				?: od_poke(call->args[2], &head_size, sizeof(head_size));
	} else if (call->args[0] != ARCH_SET_FS) {
		call->result = od_poke(call->args[1],
				       call->args[0] == ARCH_GET_FS ? &task->fs_base : &no_base,
				       sizeof(__u64));
	} else if (call->args[1] < OD_USER_END) {
		od_set_fs_base(task->fs_base = call->args[1]);
	} else {
		call->result = -EPERM;
	}
}
