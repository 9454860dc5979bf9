// SPDX-License-Identifier: MIT
/* A task's memory: its stacks, its scratch space and its ring. */
#include "kernel/user/record/task.h"

struct layout {
	char stack[OD_STACK_SIZE];
	char signal_stack[OD_SIGNAL_STACK_SIZE];
	char scratch[OD_SCRATCH_SIZE];
	struct od_task task;
};

struct od_task *od_tasks;
struct od_guest *od_guest;

static struct layout *layout_of(struct od_task *task)
{
	return (void *)task - offsetof(struct layout, task);
}

int od_session_socket(void)
{
	return od_task()->process->hidden[OD_HIDDEN_SOCKET];
}

static struct od_task *find_ended(void)
{
	struct layout *layout;

	for (struct od_task *task = od_tasks; task; task = task->next)
		if (!od_load(&task->alive) && !task->awaited)
			return task;
	layout = od_map_memory(sizeof(*layout));
	if (!layout)
		return NULL;
	layout->task.next = od_tasks;
	return od_tasks = &layout->task;
}

struct od_task *od_task_new(struct od_process *process)
{
	struct od_task *task = find_ended();
	struct od_task *next;
	char *ring;

	if (!task)
		return NULL;
	od_scratch_free(&task->scratch);
	next = task->next, ring = task->ring.bytes;
	memset(task, 0, offsetof(struct od_task, call));
	task->next = next, task->ring.bytes = ring;
	task->alive = true;
	task->opened.fd = -1;
	task->process = process;
	task->handling.actions = &process->actions;
	task->scratch.base = layout_of(task)->scratch;
	task->cpu.counter_entry = od_counter_entry;
	task->cpu.scratch = &task->scratch;
	task->cpu.stack = layout_of(task)->stack + OD_STACK_SIZE;
	return task;
}

char *od_map_ring(const struct od_task *task, const struct od_channel *channel, char *address)
{
	long bytes = od_sys(mmap, address ?: (char *)od_zone_hint(OD_RING_SIZE), OD_RING_SIZE,
			    OD_READ_WRITE, MAP_SHARED | (address ? MAP_FIXED : 0),
			    task->process->hidden[OD_HIDDEN_SESSION],
			    OD_RINGS_OFFSET + od_channel_index(channel) * OD_RING_SIZE);

	return od_failed(bytes) ? NULL : (char *)bytes;
}

void od_task_connect(struct od_task *task, struct od_channel *channel)
{
	static __u32 unrecorded = ~0u;
	char *old = task->ring.bytes, *bytes;

	task->ring = (struct od_ring){ .bytes = old };
	task->id = channel ? channel->task : unrecorded--;
	if (!channel)
		return;
	bytes = od_map_ring(task, channel, old);
	if (!bytes)
		return od_session_stop("the program has no room for the recorder's memory");
	task->ring =
		(struct od_ring){ channel, bytes, channel->head, channel->head, .rewinds = true };
}

int od_task_attach(struct od_task *task)
{
	task->tid = od_sys(gettid);
	task->random = od_facts->seed + task->id * 0x10001ul;
	if (task->ring.channel && !task->process->foreign) {
		task->ring.channel->pid = task->process->pid;
		task->ring.channel->role = od_guest ? OD_ROLE_GUEST : OD_ROLE_TASK;
		od_store(&task->ring.channel->tid, task->tid);
	}
	return od_cpu_attach(&task->cpu, layout_of(task)->signal_stack);
}
