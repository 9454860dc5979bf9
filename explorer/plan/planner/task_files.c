// SPDX-License-Identifier: MIT
#include <linux/sched.h>
#include <stdlib.h>

#include "explorer/plan/planner/state.h"

#define CLOSE_ON_EXEC 1ull
#define RECENT_CLOSES 32

struct table {
	__u32 users;
	struct od_map entries; /* (fd, 0) to an object's address, with CLOSE_ON_EXEC in it */
	/* The latest closes while it was shared. Another task may have been inside a call. */
	struct {
		struct object *object;
		int fd;
		__u32 position;
	} closed[RECENT_CLOSES];
	__u32 close_count;
};

struct directory {
	__u32 users;
	__u32 identity;
};

static struct object *object_in(__u64 entry)
{
	return pointer_in(entry & ~CLOSE_ON_EXEC);
}

static void count_descriptor(const struct od_planner *planner, struct object *object, int change)
{
	if (!object)
		return;
	object->descriptors += change;
	if (object->record.plan.kind == OD_OBJECT_SOCKET && !object->shut)
		object->record.plan.ended = object->descriptors ? 0 : planner->call.position;
}

static struct table *table_new(struct od_planner *planner, const struct od_map *entries)
{
	struct table *table = allocate(planner, sizeof(*table));

	if (!table)
		return NULL;
	table->users = 1;
	succeeded(planner, od_map_copy(&table->entries, entries));
	for (size_t i = 0; i < table->entries.capacity; i++)
		count_descriptor(planner, object_hold(object_in(table->entries.slots[i].value)), 1);
	return table;
}

static void table_release(struct od_planner *planner, struct table *table, bool closes)
{
	if (!table || --table->users)
		return;
	for (size_t i = 0; i < table->entries.capacity; i++) {
		struct object *object = object_in(table->entries.slots[i].value);

		count_descriptor(planner, object, -closes);
		object_release(planner, object);
	}
	for (int i = 0; i < RECENT_CLOSES; i++)
		object_release(planner, table->closed[i].object);
	od_map_free(&table->entries);
	free(table);
}

static struct directory *directory_new(struct od_planner *planner, __u32 identity)
{
	struct directory *directory = allocate(planner, sizeof(*directory));

	if (directory)
		*directory = (struct directory){ .users = 1, .identity = identity };
	return directory;
}

void task_files_start(struct od_planner *planner, struct task_files *task_files)
{
	task_files->table = table_new(planner, &(struct od_map){});
	task_files->directory = directory_new(planner, OD_START_IDENTITY);
}

void task_files_inherit(struct od_planner *planner, struct task_files *child,
			const struct task_files *parent, __u64 clone_flags)
{
	*child = *parent;
	child->table->users++;
	child->directory->users++;
	task_files_unshare(planner, child, ~clone_flags);
}

void task_files_unshare(struct od_planner *planner, struct task_files *task_files, __u64 flags)
{
	struct directory *directory = task_files->directory;
	struct table *table = task_files->table;

	if ((flags & CLONE_FILES) && table->users > 1) {
		task_files->table = table_new(planner, &table->entries) ?: table;
		table->users -= task_files->table != table;
	}
	if ((flags & CLONE_FS) && directory->users > 1) {
		task_files->directory = directory_new(planner, directory->identity) ?: directory;
		directory->users -= task_files->directory != directory;
	}
}

void task_files_release(struct od_planner *planner, struct task_files *task_files, bool ends)
{
	table_release(planner, task_files->table, ends);
	if (task_files->directory && !--task_files->directory->users)
		free(task_files->directory);
	*task_files = (struct task_files){};
}

__u32 *working_directory(const struct task_files *task_files)
{
	return &task_files->directory->identity;
}

static struct od_map *current_entries(const struct od_planner *planner)
{
	return &planner->call.task_files->table->entries;
}

struct object *fd_object(const struct od_planner *planner, int fd)
{
	return object_in(od_map_get(current_entries(planner), fd, 0));
}

void fd_set_object(struct od_planner *planner, int fd, struct object *object, bool close_on_exec)
{
	struct object *replaced = fd_object(planner, fd);
	__u64 entry = (uintptr_t)object | (close_on_exec ? CLOSE_ON_EXEC : 0);

	if (!object || fd < 0) {
		fd_close(planner, fd);
	} else if (succeeded(planner, od_map_put(current_entries(planner), fd, 0, entry))) {
		count_descriptor(planner, object_hold(object), 1);
		count_descriptor(planner, replaced, -1);
		object_release(planner, replaced);
	}
}

void fd_close(struct od_planner *planner, int fd)
{
	struct object *object = object_in(od_map_take(current_entries(planner), fd, 0));
	struct table *table = planner->call.task_files->table;

	count_descriptor(planner, object, -1);
	if (object && table->users > 1) {
		__auto_type slot = &table->closed[table->close_count++ % RECENT_CLOSES];
		struct object *forgotten = slot->object;

		*slot = (__typeof__(*slot)){ object, fd, planner->call.position };
		object = forgotten;
	}
	object_release(planner, object);
}

struct object *fd_object_since(const struct od_planner *planner, int fd, __u32 position)
{
	const struct table *table = planner->call.task_files->table;
	struct object *object = fd_object(planner, fd);

	for (__u32 age = 1; age <= RECENT_CLOSES && age <= table->close_count; age++) {
		__auto_type slot = &table->closed[(table->close_count - age) % RECENT_CLOSES];

		if (slot->position <= position)
			break;
		if (slot->fd == fd)
			object = slot->object;
	}
	return object;
}

/* Closing moves another entry into the slot, so these two look at each slot until it stays. */

void fd_close_range(struct od_planner *planner, __u32 first, __u32 last, bool only_on_exec)
{
	const struct od_map *entries = current_entries(planner);

	for (size_t i = 0; i < entries->capacity; i++) {
		struct od_entry *entry = &entries->slots[i];

		while (entry->value && entry->major >= first && entry->major <= last) {
			if (only_on_exec) {
				entry->value |= CLOSE_ON_EXEC;
				break;
			}
			fd_close(planner, entry->major);
		}
	}
}

void fd_close_for_exec(struct od_planner *planner)
{
	const struct od_map *entries = current_entries(planner);

	for (size_t i = 0; i < entries->capacity; i++)
		while (entries->slots[i].value & CLOSE_ON_EXEC)
			fd_close(planner, entries->slots[i].major);
}
