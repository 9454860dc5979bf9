// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "explorer/plan/planner/state.h"

struct object *object_new(struct od_planner *planner, enum od_object_kind kind)
{
	struct object *object = allocate(planner, sizeof(*object));

	if (!object)
		return NULL;
	object->number = planner->object_count++;
	object->record.plan.kind = kind;
	object->record.plan.identity = od_key_mix(0, object->number);
	object->record.plan.created = planner->call.position;
	spool_append(&planner->objects, &object->record, sizeof(object->record));

	object->older = planner->alive;
	if (object->older)
		object->older->newer = object;
	planner->alive = object;
	return object;
}

struct object *object_hold(struct object *object)
{
	if (object)
		object->references++;
	return object;
}

void objects_join(struct object *one, struct object *other)
{
	if (!one || !other || one->peer || other->peer)
		return;
	one->peer = other;
	other->peer = one;
}

static bool outsider_wrote_to(const struct object *end)
{
	return end->input_size > end->peer->record.plan.output_size;
}

/* Replay cannot carry the bytes of an outsider again, so then both ends stand alone. */
static void settle_peer(struct object *end)
{
	if (!outsider_wrote_to(end) && !outsider_wrote_to(end->peer))
		end->record.plan.peer = end->peer->number;
	else if (end->record.plan.kind == OD_OBJECT_PIPE)
		end->record.plan.kind = OD_OBJECT_STREAM;
}

static void store_and_free(struct od_planner *planner, struct object *object)
{
	spool_patch(&planner->objects, object->number * sizeof(object->record), &object->record,
		    sizeof(object->record));
	watches_remove(planner, object);
	inflight_free(object);
	if (object->older)
		object->older->newer = object->newer;
	*(object->newer ? &object->newer->older : &planner->alive) = object->older;
	free(object->name);
	free(object);
}

static void retire(struct od_planner *planner, struct object *object)
{
	if (object->peer) {
		settle_peer(object);
		settle_peer(object->peer);
		store_and_free(planner, object->peer);
	}
	store_and_free(planner, object);
}

void object_release(struct od_planner *planner, struct object *object)
{
	if (!object || --object->references)
		return;
	watches_remove(planner, object);
	if (!object->peer || !object->peer->references)
		retire(planner, object);
}

void objects_retire_all(struct od_planner *planner)
{
	while (planner->alive)
		retire(planner, planner->alive);
}

static void finish_records(void *context, const void *records, size_t count)
{
	struct od_planner *planner = context;

	for (const struct object_record *record = records; count--; record++) {
		struct od_plan_object object = record->plan;

		if (object.kind == OD_OBJECT_FILE &&
		    od_map_get(&planner->written, record->device, record->inode))
			object.flags |= OD_OBJECT_WRITTEN;
		spool_append(&planner->plan, &object, sizeof(object));
	}
}

void objects_write(struct od_planner *planner)
{
	objects_retire_all(planner);
	planner->header.objects = (struct od_section){ planner->plan.size, planner->object_count };
	spool_read_back(&planner->objects, sizeof(struct object_record), finish_records, planner);
}
