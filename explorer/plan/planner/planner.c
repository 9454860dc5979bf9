// SPDX-License-Identifier: MIT
/* Makes a step of each event, and lays out the plan around the steps. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "explorer/plan/planner/state.h"

_Static_assert(sizeof(struct od_plan) % 8 == 0 && sizeof(struct od_step) % 8 == 0, "positions");

bool succeeded(struct od_planner *planner, int error)
{
	if (!planner->error)
		planner->error = error;
	return !error;
}

void *allocate(struct od_planner *planner, size_t size)
{
	void *memory = calloc(1, size);

	succeeded(planner, memory ? 0 : -ENOMEM);
	return memory;
}

void add_link(struct od_planner *planner, __u32 object, __u32 value)
{
	__u32 *count = &planner->call.step.link_count;

	if (succeeded(planner, od_grow(&planner->links, &planner->link_capacity, *count + 1,
				       sizeof(*planner->links))))
		planner->links[(*count)++] = (struct od_link){ object, value };
}

void chain_step(struct od_planner *planner, __u32 *first, __u32 *last, size_t field)
{
	__u32 position = planner->call.position;

	if (*last)
		spool_patch(&planner->plan, 8ull * *last + field, &position, sizeof(position));
	else
		*first = position;
	*last = position;
}

/* The identity of the directory that the path in argument @index starts from. */
static __u32 base_of(const struct od_planner *planner, int index)
{
	const struct call *call = &planner->call;

	if (index && call->row->args[index - 1].type == OD_ARG_DIRFD &&
	    (int)call->args[index - 1] != AT_FDCWD)
		return identity_of(fd_object(planner, call->args[index - 1]));
	return *working_directory(call->task_files);
}

static __u32 input_identity(const struct od_planner *planner, int index)
{
	int type = planner->call.row->args[index].type;
	const struct od_item *input = od_find_item(planner->call.event, OD_ITEM_INPUT, index);
	__u32 base =
		type == OD_ARG_PATH || type == OD_ARG_CHANGED_PATH ? base_of(planner, index) : 0;

	if (!input)
		return base;
	if (type == OD_ARG_SOCKADDR && planner->call.row->family == OD_BIND)
		return od_address_identity(od_item_data(input), input->size);
	if (type == OD_ARG_SOCKADDR)
		return od_destination_identity(od_item_data(input), input->size);
	return od_path_identity(base, od_item_data(input), input->size);
}

struct object *argument_object(const struct od_planner *planner, int index)
{
	const struct call *call = &planner->call;

	return fd_object_since(planner, call->args[index], planner->tasks[call->step.task].last);
}

/* Finds what the arguments refer to, as things were before the call. */
static void resolve_arguments(struct od_planner *planner)
{
	struct call *call = &planner->call;
	struct object *objects[OD_MAX_ARGS] = {};
	int found = 0;
	bool reversed = call->event->number == __NR_sendfile;

	for (int i = 0; i < call->row->arg_count; i++) {
		switch (call->row->args[i].type) {
		case OD_ARG_FD:
			objects[found] = argument_object(planner, i);
			call->identities[i] = identity_of(objects[found++]);
			break;
		case OD_ARG_PATH:
		case OD_ARG_CHANGED_PATH:
		case OD_ARG_STRING:
		case OD_ARG_SOCKADDR:
			call->identities[i] = input_identity(planner, i);
			break;
		default:
			call->identities[i] = 0;
		}
	}
	if (call->event->number == __NR_mmap && od_find_item(call->event, OD_ITEM_MAPPED, 0))
		objects[0] = argument_object(planner, 4);
	call->object = objects[reversed];
	call->second = objects[!reversed];
}

static void follow_directory(struct od_planner *planner)
{
	const struct call *call = &planner->call;
	int number = call->event->number;

	if (!call->event->result && (number == __NR_chdir || number == __NR_fchdir))
		*working_directory(call->task_files) = call->identities[0];
}

static void (*const followers[OD_FAMILY_COUNT])(struct od_planner *) = {
	[OD_OPEN] = follow_open,	   [OD_CREATE] = follow_create,
	[OD_PAIR] = follow_pair,	   [OD_DUPLICATE] = follow_duplicate,
	[OD_CLOSE] = follow_close,	   [OD_FLAGS] = follow_flags,
	[OD_READ] = follow_read,	   [OD_WRITE] = follow_write,
	[OD_TRANSFER] = follow_transfer,   [OD_LIST] = chain_input,
	[OD_DIRECTORY] = follow_directory, [OD_BIND] = follow_bind,
	[OD_CONNECT] = follow_connect,	   [OD_ACCEPT] = follow_accept,
	[OD_WATCH] = follow_watch,	   [OD_POLL] = follow_poll,
	[OD_EXEC] = follow_inherited,	   [OD_SHUTDOWN] = follow_shutdown,
};

static void follow_call(struct od_planner *planner)
{
	struct call *call = &planner->call;
	struct object *object;

	resolve_arguments(planner);
	call->step.key = od_call_key(call->row, call->event->number, call->args, call->identities);
	call->step.object = number_of(call->object);
	call->step.second = number_of(call->second);
	call->step.family = call->row->family;

	/* The follower may close or replace the object's last descriptor, and still use it. */
	object = object_hold(call->object);
	if (followers[call->row->family])
		followers[call->row->family](planner);
	if (object && object->record.plan.flags & OD_OBJECT_ESTABLISHED)
		follow_outcome(planner);
	object_release(planner, object);
}

void begin_event(struct od_planner *planner, const struct od_placed *placed, __u32 position)
{
	struct call *call = &planner->call;

	call->event = placed->event;
	call->row = od_event_row(placed->event, call->args);
	call->task_files = &planner->task_files[placed->task];
	call->position = planner->header.last_step = position;
	planner->header.stop_count +=
		placed->event->kind == OD_EVENT_OWN && placed->event->number == OD_OWN_STOP;
	call->step = (struct od_step){ .number = placed->number,
				       .task = placed->task,
				       .flags = placed->is_stretch ? OD_STEP_PLACED : 0 };
	if (planner->log->facts.flags & OD_FACTS_SNAPSHOT && od_is_restoring(placed->event))
		call->step.flags |= OD_STEP_RESTORES;
}

void follow_event(struct od_planner *planner)
{
	struct call *call = &planner->call;

	if (call->row)
		follow_call(planner);
	else
		call->step.key = od_key_mix(call->event->kind, call->event->number);
	follow_task(planner, call->step.task);
}

void end_event(struct od_planner *planner, const struct od_placed *placed)
{
	struct od_plan_task *task = &planner->tasks[placed->task];

	chain_step(planner, &task->first, &task->last, offsetof(struct od_step, next));
	if (placed->last)
		task_files_release(planner, planner->call.task_files, od_is_ending(placed->event));
}

static void plan_event(struct od_planner *planner, const struct od_placed *placed)
{
	struct call *call = &planner->call;

	begin_event(planner, placed, planner->plan.size / 8);
	follow_event(planner);
	keys_add(planner, call->step.key, call->position);
	spool_append(&planner->plan, &call->step, sizeof(call->step));
	spool_append(&planner->plan, placed->event, placed->event->size);
	spool_append(&planner->plan, planner->links,
		     call->step.link_count * sizeof(struct od_link));
	if (planner->plan.size / 8 > UINT32_MAX)
		succeeded(planner, -EOVERFLOW);
	end_event(planner, placed);
}

static void finish(struct od_planner *planner)
{
	const struct od_log *log = planner->log;
	struct od_plan *header = &planner->header;

	header->end_step = planner->plan.size / 8;
	header->step_count = log->event_count;
	header->truncated = log->truncated;
	header->status = log->seal.flags & OD_SEAL_EXITED ? log->seal.status : OD_NO_STATUS;
	header->facts = log->facts;
	tasks_write(planner);
	objects_write(planner);
	header->files = (struct od_section){ planner->plan.size, log->file_count };
	spool_append(&planner->plan, log->files, log->file_count * sizeof(*log->files));
	names_write(planner);
	keys_write(planner);
	spool_patch(&planner->plan, 0, header, sizeof(*header));
	spool_flush(&planner->plan);
}

int od_planner_advance(struct od_planner *planner, __u32 count)
{
	struct od_placed placed;

	while (count-- && !planner->error) {
		int status = od_merge_next(planner->merge, &placed);

		if (status < 0)
			return status;
		if (!status) {
			finish(planner);
			return planner->error;
		}
		plan_event(planner, &placed);
	}
	return planner->error ?: 1;
}

/* Reserves the header, object 0 and name 0, and makes what the first task starts with. */
static void begin(struct od_planner *planner)
{
	static const char *const names[STANDARD_COUNT] = { "stdin", "stdout", "stderr" };

	spool_append(&planner->plan, &planner->header, sizeof(planner->header));
	spool_append(&planner->name_bytes, "", 1);
	object_new(planner, OD_OBJECT_NONE);
	planner->header.first_step = planner->plan.size / 8;
	planner->call.position = planner->log->event_count ? planner->header.first_step : 0;
	for (int fd = 0; fd < STANDARD_COUNT; fd++) {
		planner->standard[fd] = object_hold(object_new(planner, OD_OBJECT_STREAM));
		name_as(planner, planner->standard[fd], names[fd], strlen(names[fd]));
	}
	task_files_start(planner, &planner->task_files[1]);
	planner->processes[1].threads = 1;
}

static void attach(struct od_planner *planner, struct spool *spool, int fd)
{
	spool->fd = fd;
	spool->error = &planner->error;
}

struct od_planner *od_planner_new(const struct od_log *log, struct od_planner_files files,
				  struct od_problem *problem)
{
	struct od_planner *planner = calloc(1, sizeof(*planner));

	if (!planner)
		return NULL;
	planner->log = log;
	attach(planner, &planner->plan, files.plan);
	attach(planner, &planner->objects, files.objects);
	attach(planner, &planner->name_bytes, files.names);
	attach(planner, &planner->spilled_keys, files.keys);
	planner->tasks = allocate(planner, log->task_count * sizeof(*planner->tasks));
	planner->task_files = allocate(planner, log->task_count * sizeof(*planner->task_files));
	planner->processes = allocate(planner, log->task_count * sizeof(*planner->processes));
	planner->merge = od_merge_new(log, problem);
	if (!planner->merge || planner->error) {
		od_planner_free(planner);
		return NULL;
	}
	begin(planner);
	return planner;
}

void od_planner_shift(struct od_planner *planner, const struct od_shift *shifts, size_t count)
{
	od_merge_place_stretches(planner->merge, shifts, count);
}

void od_planner_free(struct od_planner *planner)
{
	if (!planner)
		return;
	succeeded(planner, -ECANCELED); /* so that the spools write no more */
	for (size_t task = 1; planner->task_files && task < planner->log->task_count; task++)
		task_files_release(planner, &planner->task_files[task], false);
	objects_retire_all(planner);
	sockets_free(planner);
	spool_await(&planner->plan);
	spool_await(&planner->objects);
	spool_await(&planner->name_bytes);
	spool_await(&planner->spilled_keys);
	od_map_free(&planner->watches);
	od_map_free(&planner->name_uses);
	od_map_free(&planner->names);
	od_map_free(&planner->written);
	od_merge_free(planner->merge);
	free(planner->keys.slots);
	free(planner->links);
	free(planner->processes);
	free(planner->task_files);
	free(planner->tasks);
	free(planner);
}
