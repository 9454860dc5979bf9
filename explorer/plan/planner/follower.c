// SPDX-License-Identifier: MIT
#include "explorer/plan/planner/follower.h"

#include <stdio.h>
#include <string.h>

#include "explorer/plan/planner/state.h"

struct od_planner *od_follower_new(const struct od_log *log, struct od_problem *problem)
{
	return od_planner_new(log, (struct od_planner_files){ NO_FILE, NO_FILE, NO_FILE, NO_FILE },
			      problem);
}

static void copy_name(char *name, const struct object *object)
{
	strcpy(name, object && object->name ? object->name : "");
}

static void aim_at(struct od_followed *followed, const struct object *object)
{
	copy_name(followed->target, object);
	followed->target_is_file = object && object->record.plan.kind == OD_OBJECT_FILE;
}

static void name_arguments(struct od_planner *planner, struct od_followed *followed)
{
	const struct call *call = &planner->call;

	for (int i = call->row->arg_count; i--;) {
		int type = call->row->args[i].type;
		const struct object *object;

		if (type != OD_ARG_FD && type != OD_ARG_DIRFD &&
		    (i != 4 || call->event->number != __NR_mmap))
			continue;
		object = argument_object(planner, i);
		copy_name(followed->names[i], object);
		if (type == OD_ARG_FD)
			aim_at(followed, object);
	}
}

/* A name that is relative to a descriptor says little without that one's. */
static void join_name(struct od_planner *planner, struct object *object, const char *directory)
{
	char joined[PATH_MAX];
	int size;

	if (!*directory || !object->name || object->name[0] == '/')
		return;
	size = snprintf(joined, sizeof(joined), "%s%s%s", directory,
			directory[strlen(directory) - 1] == '/' ? "" : "/", object->name);
	if (size < PATH_MAX)
		name_as(planner, object, joined, size);
}

/* Gives the objects that the current call made an identity that holds no number. */
static void identify_new(struct od_planner *planner, const struct od_followed *followed)
{
	const struct call *call = &planner->call;

	for (struct object *object = planner->alive;
	     object && object->record.plan.created == call->position; object = object->older) {
		if (call->row->family == OD_OPEN)
			join_name(planner, object, followed->names[0]);
		else if (call->row->family != OD_EXEC)
			object->record.plan.identity = call->step.key;
	}
}

static void review_call(struct od_planner *planner, struct od_followed *followed)
{
	const struct call *call = &planner->call;
	int family = call->row->family;
	struct object *socket;

	identify_new(planner, followed);
	if ((family == OD_OPEN || family == OD_ACCEPT) && call->event->result >= 0)
		aim_at(followed, fd_object(planner, call->event->result));
	socket = family == OD_BIND || family == OD_CONNECT ? argument_object(planner, 0) : NULL;
	if (socket && socket->record.plan.flags & (OD_OBJECT_BOUND | OD_OBJECT_CONNECTED))
		socket->record.plan.identity = socket->record.plan.address;
}

int od_follower_next(struct od_planner *planner, struct od_followed *followed)
{
	struct call *call = &planner->call;
	struct od_placed placed;
	int status = planner->error ?: od_merge_next(planner->merge, &placed);

	if (status <= 0)
		return status;
	for (int i = 0; i < OD_MAX_ARGS; i++)
		followed->names[i][0] = 0;
	aim_at(followed, NULL);

	/* With no file to lie in, a step needs only a position past the last. */
	begin_event(planner, &placed, planner->header.first_step + 1 + placed.number);
	if (call->row)
		name_arguments(planner, followed);
	follow_event(planner);
	if (call->row)
		review_call(planner, followed);
	followed->placed = placed;
	followed->row = call->row;
	followed->key = call->step.key;
	end_event(planner, &placed);
	return planner->error ?: 1;
}
