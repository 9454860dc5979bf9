// SPDX-License-Identifier: MIT
/*
 * The second half of opening a log: reads each task's events once, parents first. This finds
 * the tree of tasks, where truncation cuts each stream, and which serials exist.
 */
#include <errno.h>
#include <linux/sched.h>
#include <stdlib.h>

#include "logfmt/check.h"
#include "logfmt/event.h"

struct survey {
	struct od_log *log;
	struct od_loader loader;
	struct od_map serials; /* (resource, block) to the bits of an od_serials */
	__u32 *found; /* tasks, in the order of their discovery */
	size_t found_count, found_capacity;
};

static int discover(struct survey *survey, __u32 number)
{
	if (od_grow(&survey->found, &survey->found_capacity, survey->found_count + 1,
		    sizeof(*survey->found)))
		return -ENOMEM;
	survey->found[survey->found_count++] = number;
	return 0;
}

static int note_child(struct survey *survey, const struct od_stream *stream,
		      const struct od_child *child)
{
	bool thread = child->clone_flags & CLONE_THREAD;
	struct od_task *task, *parent;

	if (od_log_reach_task(survey->log, child->task))
		return -ENOMEM;
	task = &survey->log->tasks[child->task];
	parent = &survey->log->tasks[stream->task];
	if (task->process)
		return od_bad_event(stream, survey->loader.problem, "task %llu already exists",
				    child->task);
	task->parent = stream->task;
	task->process = thread ? parent->process : child->task;
	task->tid = stream->event->result;
	task->pid = thread ? parent->pid : task->tid;
	if (!task->event_count)
		task->start = task->end = stream->event->time;
	return discover(survey, child->task);
}

static int note_order(struct survey *survey, const struct od_order *order)
{
	__u64 block = order->serial / 64;
	__u64 present = od_map_get(&survey->serials, order->resource, block);

	if (order->resource >> 56 == OD_RESOURCE_SCHEDULE)
		survey->log->scheduled = true;
	return od_map_put(&survey->serials, order->resource, block,
			  present | 1ull << order->serial % 64);
}

static int note_event(struct survey *survey, const struct od_stream *stream)
{
	struct od_task *task = &survey->log->tasks[stream->task];
	const struct od_event *event = stream->event;

	survey->log->event_count++;
	if (!task->event_count++)
		task->start = event->time;
	task->end = event->time;
	task->ends = od_is_ending(event);
	if (task->ends)
		task->status = event->kind == OD_EVENT_SIGNAL ? -event->number
							      : (__u8)od_event_arg(event, 0);

	od_for_each_item(item, event) {
		int error = 0;

		if (item->type == OD_ITEM_ORDER)
			error = note_order(survey, od_item_data(item));
		else if (item->type == OD_ITEM_CHILD)
			error = note_child(survey, stream, od_item_data(item));
		if (error)
			return error;
	}
	return 0;
}

/*
 * After the last mark, an event may depend on one of another task that never reached the log.
 * Until the first task makes a second, there is no other.
 */
static bool is_cut_off(const struct survey *survey, const struct od_event *event)
{
	return survey->log->truncated && survey->found_count > 1 && event->time > survey->log->mark;
}

static int survey_task(struct survey *survey, __u32 number)
{
	struct od_log *log = survey->log;
	struct od_stream stream = { .task = number, .piece = log->tasks[number].first_piece };
	int status;

	while ((status = od_stream_next(&stream, log, &survey->loader)) > 0) {
		if (is_cut_off(survey, stream.event))
			break;
		status = od_check_event(&stream, log, survey->loader.problem);
		if (!status)
			status = note_event(survey, &stream);
		if (status)
			break;
	}
	od_stream_free(&stream);
	return status < 0 ? status : 0;
}

static int compare_serials(const void *left, const void *right)
{
	const struct od_serials *a = left, *b = right;

	if (a->resource != b->resource)
		return a->resource < b->resource ? -1 : 1;
	return (a->block > b->block) - (a->block < b->block);
}

static int sort_serials(struct od_log *log, const struct od_map *map)
{
	log->serials = calloc(map->count + 1, sizeof(*log->serials));
	if (!log->serials)
		return -ENOMEM;
	for (const struct od_entry *entry = map->slots; entry < map->slots + map->capacity; entry++)
		if (entry->value)
			log->serials[log->serial_count++] =
				(struct od_serials){ entry->major, entry->minor, entry->value };
	qsort(log->serials, log->serial_count, sizeof(*log->serials), compare_serials);
	return 0;
}

int od_log_survey(struct od_log *log, struct od_problem *problem)
{
	struct survey survey = { .log = log, .loader = { .fd = log->fd, .problem = problem } };
	int error = discover(&survey, 1);

	log->tasks[1].process = 1;
	log->tasks[1].pid = log->tasks[1].tid = log->facts.pid;
	for (size_t i = 0; !error && i < survey.found_count; i++)
		error = survey_task(&survey, survey.found[i]);
	if (!error)
		error = sort_serials(log, &survey.serials);
	for (size_t i = 1; i < log->task_count; i++)
		log->orphans += log->tasks[i].first_piece && !log->tasks[i].process;

	free(survey.found);
	od_map_free(&survey.serials);
	od_loader_free(&survey.loader);
	return error;
}
