// SPDX-License-Identifier: MIT
/* The replayer's world: the lives of tasks, and added calls, which are held against the kernel's.
 */
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/sched/coroutine.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/process/tasks.h"
#include "kernel/user/replay/world/rights/confinement.h"
#include "tests/checked/unit.h"
#include "tests/checked/world_host.h"

#include <linux/eventpoll.h>
#include <sanitizer/asan_interface.h>

#define AF_UNIX 1
#define SLOTS 12
#define ROOM 3000

/* A thread of @parent's process, or else the child of a vfork. It never runs. */
static struct od_task *make_task(struct od_task *parent, bool thread)
{
	struct od_task *task = od_new_task(0, ++od_world->last_pid);
	struct od_process *process = thread ? parent->process : od_new(struct od_process);

	if (!thread)
		process->parent = parent->process;
	od_join_process(task, process);
	od_confine_child(parent, task, 0);
	task->table = od_table_copy(parent->table);
	task->place = od_inherit_place(parent->place, thread);
	task->state = OD_PARKED;
	od_coroutine_start(task, &od_cpu()->regs, NULL);
	return task;
}

CASE(an_ended_thread_is_freed_and_gives_its_stack_to_the_next)
{
	struct od_task *first = start_world(), *thread = make_task(first, true);
	const struct od_coroutine *coroutine = thread->coroutine;

	od_end_task(thread);
	EXPECT(first->process->threads == first && !first->next_thread);
	EXPECT(make_task(first, true)->coroutine == coroutine);
	EXPECT(__asan_address_is_poisoned(thread));
}

CASE(an_ended_task_has_no_descriptors)
{
	struct od_task *first = start_world(), *child;
	int fd = world_call(__NR_eventfd2, (__u64[6]){ 0 });

	child = make_task(first, false);
	EXPECT(od_object_at(child, fd));
	od_end_process(child->process, 0, false);
	EXPECT(!od_object_at(child, fd));
	EXPECT_EQUAL(od_object_at(first, fd)->users, 1);
}

CASE(a_process_lasts_while_it_is_held)
{
	struct od_task *first = start_world();
	struct od_process *process = od_hold_process(make_task(first, false)->process);

	od_end_process(process, 3 << 8, false);
	EXPECT(od_find_process(process->pid) == process);
	od_reap(process);
	make_task(first, true);
	EXPECT(!od_find_process(process->pid) && process->status == 3 << 8);
	od_put_process(process);
	EXPECT(__asan_address_is_poisoned(process));
}

CASE(orphans_go_to_the_nearest_reaper_in_order)
{
	struct od_task *first = start_world(), *middle = make_task(first, false);
	struct od_process *wanted[] = { middle->process, make_task(middle, false)->process,
					make_task(middle, false)->process };
	__u64 count = 0;

	first->process->adopts = true;
	od_end_process(wanted[1], 0, false);
	od_end_process(wanted[0], 0, false);
	for_each_child(child, first->process)
		EXPECT(count < od_count(wanted) && child == wanted[count++]);
	EXPECT_EQUAL(count, od_count(wanted));
}

/* One of the two that get the same calls. Each has its own numbers for the descriptors. */
static struct side {
	long (*call)(long number, const __u64 *args);
	int fds[SLOTS], set;
	char bytes[ROOM] __attribute__((aligned(8)));
} sides[] = { { od_syscall }, { world_call } };

#define CALL(name, ...) side->call(__NR_##name, (__u64[6]){ __VA_ARGS__ })

struct operation {
	enum {
		OPEN,
		CLOSE,
		DUPLICATE,
		WRITE,
		READ,
		POLL,
		WATCH,
		WAIT,
		OPERATIONS
	} what;
	enum kind {
		PIPE,
		STREAM,
		DATAGRAM,
		COUNTER
	} kind;
	int slot, other;
	__u64 size;
};

static void release(struct side *side, int slot)
{
	CALL(epoll_ctl, side->set, EPOLL_CTL_DEL, side->fds[slot]);
	CALL(close, side->fds[slot]);
	side->fds[slot] = -1;
}

static long open_pair(struct side *side, struct operation operation)
{
	int *ends = &side->fds[operation.slot & ~1];

	release(side, operation.slot & ~1);
	release(side, operation.slot | 1);
	if (operation.kind == COUNTER)
		return (ends[0] = CALL(eventfd2, 0, O_NONBLOCK)) < 0;
	if (operation.kind == PIPE)
		return CALL(pipe2, (__u64)ends, O_NONBLOCK);
	return CALL(socketpair, AF_UNIX,
		    (operation.kind == STREAM ? OD_SOCK_STREAM : OD_SOCK_DGRAM) | O_NONBLOCK, 0,
		    (__u64)ends);
}

/* Returns a bit for each slot that the set reports. */
static long ready_slots(struct side *side)
{
	struct epoll_event events[SLOTS];
	long count = CALL(epoll_wait, side->set, (__u64)events, SLOTS, 0), slots = 0;

	while (count-- > 0)
		slots |= 1 << events[count].data;
	return slots;
}

static long perform(struct side *side, struct operation operation)
{
	int fd = side->fds[operation.slot];
	struct pollfd polled = { fd, POLLIN };
	struct epoll_event event = { POLLIN, operation.slot };

	switch (operation.what) {
	case OPEN:
		return open_pair(side, operation);
	case CLOSE:
		release(side, operation.slot);
		return 0;
	case DUPLICATE:
		fd = CALL(dup, fd);
		release(side, operation.other);
		return (side->fds[operation.other] = od_max(fd, -1)) < 0;
	case WRITE:
		return CALL(write, fd, (__u64)side->bytes, operation.size);
	case READ:
		return CALL(read, fd, (__u64)side->bytes, operation.size);
	case POLL:
		return CALL(poll, (__u64)&polled, 1, 0) > 0 ? polled.revents : 0;
	case WATCH:
		return CALL(epoll_ctl, side->set, EPOLL_CTL_ADD, fd, (__u64)&event);
	default:
		return ready_slots(side);
	}
}

static void compare_with_kernel(enum kind kind)
{
	struct od_task *task = start_world();
	__u64 moved = 0;

	task->handling.mask = OD_SIGNAL_BIT(SIGPIPE);
	od_block(OD_SIGNAL_BIT(SIGPIPE));
	for (struct side *side = sides; side < sides + od_count(sides); side++) {
		memset(side->fds, -1, sizeof(side->fds));
		side->set = CALL(epoll_create1, 0);
	}
	for (int round = 0; round < 20000; round++) {
		struct operation operation = { below(2) ? below(OPERATIONS) : ONE_OF(WRITE, READ),
					       kind, below(SLOTS), below(SLOTS),
					       ONE_OF(8, 8, 1 + below(20), 1 + below(ROOM)) };

		operation.size = kind == COUNTER ? 8 : operation.size;
		for (__u64 i = 0; i < operation.size; i++)
			sides[0].bytes[i] = sides[1].bytes[i] =
				kind == COUNTER && i ? 0 : below(256);
		long wanted = perform(&sides[0], operation);

		expect_equal(__FILE__, operation.what, "the result of this operation",
			     perform(&sides[1], operation), wanted);
		EXPECT(!memcmp(sides[0].bytes, sides[1].bytes, ROOM));
		moved += operation.what == READ && wanted > 0;
	}
	EXPECT(moved > 200);
}

CASE(pipes_answer_as_the_kernel_does)
{
	compare_with_kernel(PIPE);
}

CASE(stream_pairs_answer_as_the_kernel_does)
{
	compare_with_kernel(STREAM);
}

CASE(datagram_pairs_answer_as_the_kernel_does)
{
	compare_with_kernel(DATAGRAM);
}

CASE(counters_answer_as_the_kernel_does)
{
	compare_with_kernel(COUNTER);
}
