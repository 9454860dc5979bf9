// SPDX-License-Identifier: MIT
#include "kernel/user/replay/base/plan_check.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/base/world.h"

/* The plan is mapped, and is given back after this much has been read. */
#define MAX_RESIDENT (4ul << 20)

struct check {
	__u64 size, read;
	const char *part; /* that is being checked, and which of them */
	__u64 index;
	__u64 *awaited; /* a bit for each position that has been named, and not yet reached */
	__u64 awaited_count;
	__u32 *cursors; /* by task */
};

#define require(condition, fault) (__builtin_expect(!(condition), 0) ? fail(check, fault) : (void)0)

static void __attribute__((noreturn, cold)) fail(const struct check *check, const char *fault)
{
	od_end(OD_END_FAILED, "the plan of the replay is damaged: %s %lu %s", check->part,
	       (long)check->index, fault);
}

static void reach(struct check *check, const char *part, __u64 index, __u64 size)
{
	check->part = part;
	check->index = index;
	check->read += size;
	if (check->read < MAX_RESIDENT)
		return;
	check->read = 0;
	od_sys(madvise, od_plan, check->size, MADV_DONTNEED);
}

/* A step must begin at @position, unless that is 0, and come after the one at @after. */
static void await(struct check *check, __u32 position, __u32 after)
{
	__u64 bit = 1ul << position % 64;

	if (!position)
		return;
	require(position > after && position < od_plan->end_step, "names a step out of place");
	check->awaited_count += !(check->awaited[position / 64] & bit);
	check->awaited[position / 64] |= bit;
}

static void arrive(struct check *check, __u32 position)
{
	if (check->awaited[position / 64] >> position % 64 & 1)
		check->awaited_count--;
}

static void check_section(struct check *check, struct od_section section, __u64 unit, __u64 least)
{
	check->index++;
	require(section.offset >= od_plan->end_step * 8ul && section.offset <= check->size &&
			section.offset % od_min(unit & -unit, 8u) == 0 &&
			section.count <= (check->size - section.offset) / unit,
		"lies outside it");
	require(section.count >= least, "is too short");
}

static void check_header(struct check *check)
{
	const struct od_plan *plan = od_plan;

	reach(check, "section", 0, 0);
	require(check->size >= sizeof(*plan) && plan->first_step == sizeof(*plan) / 8 &&
			plan->first_step <= plan->end_step && plan->end_step * 8ul <= check->size,
		"lies outside it");
	require(plan->facts.cpuid_count <= od_count(plan->facts.cpuid), "has too many facts");
	check_section(check, plan->tasks, sizeof(struct od_plan_task), 2);
	check_section(check, plan->objects, sizeof(struct od_plan_object), OD_STDERR + 1);
	require(od_control->output_count == plan->objects.count + OD_NEW_OUTPUTS,
		"does not fit the control block");
	check_section(check, plan->keys, sizeof(struct od_plan_key), 1);
	require(!(plan->keys.count & (plan->keys.count - 1)), "is no power of two");
	check_section(check, plan->files, sizeof(struct od_file), 0);
	check_section(check, plan->names, 1, 1);
	require(!od_section_of(char, names)[plan->names.count - 1], "has no end");
}

static void check_tasks(struct check *check)
{
	for (__u32 number = 0; number < od_plan->tasks.count; number++) {
		const struct od_plan_task *task = od_recorded_task(number);

		reach(check, "task", number, sizeof(*task));
		require(task->parent < od_max(number, 1u), "is older than its parent");
		require(!task->first == !task->last && (task->last || !task->ends),
			"has no last step");
		check->cursors[number] = task->first;
	}
}

static void check_objects(struct check *check)
{
	for (__u32 number = 0; number < od_plan->objects.count; number++) {
		const struct od_plan_object *object = od_recorded_object(number);

		reach(check, "object", number, sizeof(*object));
		require(object->kind <= OD_OBJECT_EPOLL, "is of no known kind");
		require(object->name < od_plan->names.count, "has no name");
		require(!object->peer || (object->peer < od_plan->objects.count &&
					  od_recorded_object(object->peer)->peer == number),
			"is not its peer's peer");
		await(check, object->created, 0);
		await(check, object->ended, 0);
		await(check, object->first_input, 0);
		await(check, object->first_output, 0);
	}
}

static void check_keys(struct check *check)
{
	const struct od_plan_key *keys = od_section_of(struct od_plan_key, keys);
	bool has_room = false;

	for (__u64 i = 0; i < od_plan->keys.count; i++) {
		reach(check, "key", i, sizeof(*keys));
		has_room |= !keys[i].key;
		require(!keys[i].key || (keys[i].first && keys[i].last), "has no steps");
		await(check, keys[i].first, 0);
		await(check, keys[i].last, 0);
	}
	require(has_room, "fills the table");
}

static void check_child(const struct check *check, const struct od_step *step)
{
	const struct od_child *child = od_bytes_of(step, OD_ITEM_CHILD, 0);

	require(!child || (child->task < od_plan->tasks.count &&
			   od_recorded_task(child->task)->parent == step->task),
		"makes another's child");
}

static void check_step(struct check *check, __u32 position)
{
	const struct od_step *step = od_step_at(position);
	const struct od_event *event = od_step_event(step);
	__u64 room = (od_plan->end_step - position) * 8ul, objects = od_plan->objects.count;

	require(room >= sizeof(*step) + sizeof(*event) && event->size >= sizeof(*event) &&
			sizeof(*step) + event->size + step->link_count * 8ul <= room,
		"reaches past the last");
	require(step->number == check->index, "has another number");
	require(step->task && step->task < od_plan->tasks.count &&
			check->cursors[step->task] == position &&
			(step->next || od_recorded_task(step->task)->last == position),
		"is not its task's next");
	require(step->family < (event->kind == OD_EVENT_SYSCALL ? OD_FAMILY_COUNT : 1),
		"is of no known family");
	require(step->object < objects && step->second < objects, "names no object");
	for (__u32 i = 0; i < step->link_count; i++)
		require(od_step_links(step)[i].object < objects, "names no object");
	if (step->family == OD_CLONE)
		check_child(check, step);
	check->cursors[step->task] = step->next;
	arrive(check, position);
	await(check, step->next_input, position);
	await(check, step->next_output, position);
}

static void check_steps(struct check *check)
{
	const struct od_step *first = od_step_at(od_plan->first_step);
	__u64 number = 0;

	await(check, od_plan->last_step, 0);
	reach(check, "step", 0, 0);
	for (__u32 at = od_plan->first_step, length; at < od_plan->end_step; at += length) {
		check_step(check, at);
		length = od_step_length(od_step_at(at));
		number += od_is_logged(od_step_at(at));
		reach(check, "step", number, length * 8ul);
	}
	require(number == od_plan->step_count && !check->awaited_count, "is not the end");
	reach(check, "step", 0, 0);
	require(!number || (first->task == 1 && od_plan->last_step), "is not the first task's");
	for (__u32 task = 0; task < od_plan->tasks.count; task++) {
		reach(check, "task", task, 0);
		require(!check->cursors[task], "names a step out of place");
	}
}

void od_check_plan(__u64 size)
{
	struct check check = { .size = size };
	__u64 words, room;

	check_header(&check);
	words = od_plan->end_step / 64 + 1;
	room = words * sizeof(*check.awaited) + od_plan->tasks.count * sizeof(*check.cursors);
	check.awaited = od_map_memory(room);
	if (!check.awaited)
		od_end(OD_END_FAILED, "there is no room for the replayer's memory");
	check.cursors = (__u32 *)(check.awaited + words);
	check_tasks(&check);
	check_objects(&check);
	check_keys(&check);
	check_steps(&check);
	od_sys(munmap, check.awaited, room);
	od_sys(madvise, od_plan, size, MADV_DONTNEED);
}
