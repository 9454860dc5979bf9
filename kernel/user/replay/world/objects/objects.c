// SPDX-License-Identifier: MIT
/* The lives of objects, and the tables of descriptors that refer to them. */
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/core/hash.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/upcalls.h"

#include <asm/statfs.h>

#define MAX_FD (1 << 24)
#define CHUNK 64

/* Neighbouring numbers. They take no room while none of their objects is live. */
struct chunk {
	struct od_object **objects;
	__u32 count;
};

struct objects {
	struct chunk *chunks;
};
OD_SHARED(struct objects, objects);

void od_objects_setup(void)
{
	objects->chunks = od_alloc((od_plan->objects.count / CHUNK + 1) * sizeof(struct chunk));
}

static struct od_object *enlist(__u32 number)
{
	struct chunk *chunk = &objects->chunks[number / CHUNK];

	if (!chunk->count++)
		chunk->objects = od_alloc(CHUNK * sizeof(*chunk->objects));
	return chunk->objects[number % CHUNK] = od_new(struct od_object);
}

static void unlist(__u32 number)
{
	struct chunk *chunk = &objects->chunks[number / CHUNK];

	chunk->objects[number % CHUNK] = NULL;
	if (!--chunk->count)
		od_free(chunk->objects, CHUNK * sizeof(*chunk->objects));
}

struct od_object *od_live_object(__u32 number)
{
	const struct chunk *chunk = &objects->chunks[number / CHUNK];

	return chunk->count ? chunk->objects[number % CHUNK] : NULL;
}

struct od_object *od_object(__u32 number)
{
	const struct od_plan_object *recorded = od_recorded_object(number);
	struct od_object *object = od_live_object(number);

	if (object || !number)
		return object;
	object = enlist(number);
	object->number = number;
	object->identity = recorded->identity;
	object->kind = recorded->kind;
	object->flags = recorded->flags;
	object->input = object->first_input = recorded->first_input;
	object->output = recorded->first_output;
	object->inside = recorded->peer || recorded->kind == OD_OBJECT_COUNTER;
	return object;
}

struct od_object *od_object_new(enum od_object_kind kind)
{
	struct od_object *object = od_new(struct od_object);

	object->kind = kind;
	object->identity = od_key_mix(1, ++od_world->names);
	object->diverged = true;
	return object;
}

struct od_object *od_linked_object(const struct od_step *step, __u32 index,
				   enum od_object_kind kind)
{
	struct od_object *object = step && index < step->link_count
					   ? od_object(od_step_links(step)[index].object)
					   : NULL;

	return object ?: od_object_new(kind);
}

const char *od_object_name(const struct od_object *object)
{
	if (!od_is_planned(object))
		return "that the recording does not have";
	return od_section_of(char, names) + od_recorded_object(object->number)->name;
}

/* A recorded object may yet be named by a step, unless it is a file. */
static bool may_be_freed(const struct od_object *object)
{
	if (object->users || object->pins || !object->opened)
		return false;
	return object->kind == OD_OBJECT_FILE || object->kind == OD_OBJECT_DIRECTORY ||
	       object->hosted ||
	       (!od_is_planned(object) && object->kind != OD_OBJECT_STREAM &&
		object->kind != OD_OBJECT_TIMER);
}

void od_unpin_object(struct od_object *object)
{
	object->pins--;
	if (!may_be_freed(object))
		return;
	if (od_is_planned(object))
		unlist(object->number);
	od_free(object, sizeof(*object));
}

void od_object_put(struct od_object *object)
{
	if (--object->users)
		return;
	object->pins++;
	od_upcalls.release(object);
	od_unpin_object(object);
}

void od_hold_objects(struct od_task *task)
{
	int family = task->call.row->family;

	/* These may trade their socket for another. */
	if (task->table->users == 1 || family == OD_BIND || family == OD_CONNECT)
		return;
	for (int i = 0; i < 2 && task->objects[i]; i++)
		(task->held[i] = task->objects[i])->users++;
}

void od_drop_objects(struct od_task *task)
{
	for (int i = 0; i < 2 && task->held[i]; i++) {
		od_object_put(task->held[i]);
		task->held[i] = NULL;
	}
}

struct od_object *od_object_at(const struct od_task *task, int fd)
{
	return (__u32)fd < task->table->size ? task->table->fds[fd].object : NULL;
}

static void grow(struct od_fd_table *table, __u32 least)
{
	__u32 size = table->size ?: 16;
	struct od_fd *fds;

	while (size < least)
		size *= 2;
	if (size == table->size)
		return;
	fds = od_alloc(size * sizeof(*fds));
	memcpy(fds, table->fds, table->size * sizeof(*fds));
	od_free(table->fds, table->size * sizeof(*fds));
	table->fds = fds;
	table->size = size;
}

/*
 * Programs count on getting the lowest free number only for the standard streams. Otherwise the
 * recorded number is kept, so that what the program prints of it stays the same.
 */
int od_install(struct od_task *task, struct od_object *object, int preferred, int least,
	       bool close_on_exec)
{
	struct od_fd_table *table = task->table;
	int fd = preferred;

	/* A thread may have closed it, and been ended before it could log that. */
	if (!od_mutated() && fd >= least)
		od_close(table, fd);
	while (od_object_at(task, table->first_free))
		table->first_free++;
	if (fd < least || od_object_at(task, fd) ||
	    (od_mutated() && table->first_free <= 2 && least <= (int)table->first_free))
		for (fd = od_max(least, (int)table->first_free); od_object_at(task, fd);)
			fd++;
	if (fd >= MAX_FD)
		return -EMFILE;
	grow(table, fd + 1);
	table->fds[fd] = (struct od_fd){ object, close_on_exec };
	object->users++;
	object->opened = true;
	object->displaced |= fd != preferred;
	return fd;
}

void od_close(struct od_fd_table *table, int fd)
{
	struct od_object *object = (__u32)fd < table->size ? table->fds[fd].object : NULL;

	if (!object)
		return;
	table->fds[fd].object = NULL;
	table->first_free = od_min(table->first_free, (__u32)fd);
	od_object_put(object);
}

struct od_fd_table *od_table_copy(const struct od_fd_table *table)
{
	struct od_fd_table *copy = od_new(struct od_fd_table);

	copy->users = 1;
	if (!table)
		return copy;
	grow(copy, table->size);
	for (__u32 fd = 0; fd < table->size; fd++) {
		copy->fds[fd] = table->fds[fd];
		if (copy->fds[fd].object)
			copy->fds[fd].object->users++;
	}
	return copy;
}

void od_table_put(struct od_fd_table *table)
{
	if (--table->users)
		return;
	for (__u32 fd = 0; fd < table->size; fd++)
		od_close(table, fd);
	od_free(table->fds, table->size * sizeof(*table->fds));
	od_free(table, sizeof(*table));
}

struct od_descriptor od_descriptor_at(const struct od_task *task, int fd)
{
	struct od_descriptor descriptor = od_object_at(task, fd)->descriptor;

	descriptor.fd = fd;
	descriptor.file = 0; /* the number is the old recording's */
	if (od_object_at(task, fd)->kind == OD_OBJECT_FILE)
		descriptor.flags |= OD_DESCRIPTOR_FILE;
	descriptor.open_flags &= ~O_CLOEXEC;
	descriptor.open_flags |= task->table->fds[fd].close_on_exec ? O_CLOEXEC : 0;
	return descriptor;
}
struct new_outputs {
	__u32 count;
};
OD_SHARED(struct new_outputs, new_outputs);

void od_new_output(struct od_object *object, const char *name)
{
	/* The last of them takes all the rest. */
	bool has_room = new_outputs->count < OD_NEW_OUTPUTS;

	new_outputs->count += has_room;
	object->number = od_plan->objects.count + new_outputs->count - 1;
	object->output = 0;
	if (has_room)
		od_send_message(OD_MSG_NEW_OUTPUT, object->number, name, strlen(name));
}
