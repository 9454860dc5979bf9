// SPDX-License-Identifier: MIT
#include "kernel/user/replay/sched/errands.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/sched/coroutine.h"

static struct {
	__u32 busy; /* a futex: the processes that have yet to do as they were told */
	__u32 rounds; /* a space keeps the latest that has visited it */
	void (*errand)(void);
} * errands;

void od_errands_setup(void)
{
	errands = od_session_memory(sizeof(*errands));
}

void od_expect_acknowledgements(__u32 count)
{
	od_add(&errands->busy, count);
}

void od_acknowledge(void)
{
	if (!od_add(&errands->busy, -1))
		od_futex_wake(&errands->busy, __INT_MAX__);
}

void od_await_acknowledgements(void)
{
	for (__u32 busy; (busy = od_load(&errands->busy));)
		od_sys(futex, &errands->busy, FUTEX_WAIT, busy);
}

static void send(struct od_space *space, void (*errand)(void))
{
	od_expect_acknowledgements(1);
	od_send_errand(space, errand);
	od_await_acknowledgements();
}

static void send_to_others(void (*errand)(void))
{
	__u32 round = ++errands->rounds;

	for_each_task(task) {
		if (task->space->visited == round || od_is_own_space(task->space))
			continue;
		task->space->visited = round;
		send(task->space, errand);
	}
}

static void run_errand(void)
{
	errands->errand();
	od_acknowledge();
}

void od_run_elsewhere(void (*errand)(void))
{
	errands->errand = errand;
	send_to_others(run_errand);
}

void od_acknowledge_and_quit(void)
{
	od_acknowledge();
	od_sys(exit_group, 0);
}

void od_quit_elsewhere(void)
{
	send_to_others(od_acknowledge_and_quit);
}

void od_quit_space(struct od_space *space)
{
	send(space, od_acknowledge_and_quit);
	od_free(space, sizeof(*space));
}
