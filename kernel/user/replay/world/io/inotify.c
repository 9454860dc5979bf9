// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/inotify.h"
#include "kernel/abi/tuning.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/list.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/observers.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <linux/inotify.h>

#define USUAL_MAX_QUEUED 16384
#define ENTRY_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)

struct watch {
	struct watch *next, **link; /* of its instance */
	struct watch *next_alike, **link_alike; /* with the same hash of @inode */
	struct instance *instance;
	const struct od_inode *inode;
	struct od_node *node;
	int number, recorded_number; /* the second is 0 if the recording lacks it */
	__u32 mask, recorded_mask;
	bool unlinked, unlinked_as_recorded; /* its file lives on only while it is open */
	bool removed; /* as recorded, so its IN_IGNORED is yet to be read */
};

struct queued {
	struct queued *next;
	struct inotify_event event;
};

struct instance {
	struct od_object *object;
	struct watch *watches;
	struct queued *first, *last;
	__u32 count, size;
	int last_number;
	bool has_added_watch;
};

struct watches {
	__u32 count;
	bool missed; /* a recorded change to a file has been dropped */
	struct watch *buckets[1 << 10];
};
OD_SHARED(struct watches, watches);

void od_miss_file_change(void)
{
	watches->missed |= !!watches->count;
}

bool od_has_inotify_watches(void)
{
	return watches->count;
}

static struct watch **bucket_of(const struct od_inode *inode)
{
	return &watches->buckets[(__u64)inode / sizeof(*inode) % od_count(watches->buckets)];
}

static __u32 size_of(const struct inotify_event *event)
{
	return sizeof(*event) + event->len;
}

static void free_queued(struct queued *queued)
{
	od_free(queued, sizeof(*queued) + queued->event.len);
}

static void queue(struct instance *instance, int number, __u32 mask, __u32 cookie, const char *name)
{
	struct inotify_event head = { .wd = number, .mask = mask, .cookie = cookie };
	const struct inotify_event *last = instance->first ? &instance->last->event : NULL;
	struct queued *queued;

	if (instance->count >= USUAL_MAX_QUEUED)
		head = (struct inotify_event){ .wd = -1, .mask = IN_Q_OVERFLOW }, name = "";
	head.len = *name ? (strlen(name) / sizeof(head) + 1) * sizeof(head) : 0;
	if (last && last->wd == head.wd && last->mask == head.mask && last->len == head.len &&
	    (!head.len || od_equal(last->name, name)))
		return;
	queued = od_alloc(sizeof(*queued) + head.len);
	queued->event = head;
	memcpy(queued->event.name, name, strlen(name));
	*(last ? &instance->last->next : &instance->first) = queued;
	instance->last = queued;
	instance->count++;
	instance->size += size_of(&head);
	od_touch(instance->object, true);
}

static void free_watch(struct watch *watch)
{
	od_list_remove(watch, next, link);
	od_list_remove(watch, next_alike, link_alike);
	watches->count--;
	od_free(watch, sizeof(*watch));
}

static void end_watch(struct watch *watch, bool as_recorded)
{
	if (as_recorded && watch->recorded_number) {
		watch->removed = true;
		return;
	}
	queue(watch->instance, watch->number, IN_IGNORED, 0, "");
	free_watch(watch);
}

static void tell(const struct od_inode *inode, struct od_file_event event, const char *name)
{
	for (struct watch *watch = inode ? *bucket_of(inode) : NULL, *next; watch; watch = next) {
		__u32 wanted = watch->mask & event.mask & IN_ALL_EVENTS;
		bool is_logged = event.as_recorded && watch->recorded_mask & wanted;

		next = watch->next_alike;
		if (watch->inode != inode || watch->removed)
			continue;
		if (wanted && !is_logged)
			queue(watch->instance, watch->number, event.mask, event.cookie, name);
		if (event.mask & IN_DELETE_SELF)
			end_watch(watch, event.as_recorded);
		else if (wanted && watch->mask & IN_ONESHOT)
			end_watch(watch, is_logged && watch->recorded_mask & IN_ONESHOT);
	}
}

void od_notify_file(const struct od_inode *inode, struct od_file_event event)
{
	tell(inode, event, "");
}

void od_notify_entry(const struct od_node *node, struct od_file_event event)
{
	if (node && node->parent)
		tell(node->parent->inode, event, node->name);
}

void od_notify_object(const struct od_object *object, __u32 mask, bool as_recorded)
{
	struct od_file_event event = { mask, 0, as_recorded };

	if (!watches->count || !object || !object->node || object->descriptor.open_flags & O_PATH ||
	    (object->kind != OD_OBJECT_FILE && object->kind != OD_OBJECT_DIRECTORY))
		return;
	event.mask |= object->kind == OD_OBJECT_DIRECTORY ? IN_ISDIR : 0;
	od_notify_entry(od_node_of(object), event);
	od_notify_file(object->inode, event);
}

static bool is_open(const struct od_inode *inode)
{
	for_each_process(process) {
		const struct od_fd_table *table = process->threads ? process->threads->table : NULL;

		for (__u32 fd = 0; table && fd < table->size; fd++)
			if (table->fds[fd].object && table->fds[fd].object->inode == inode)
				return true;
	}
	return false;
}

static void end_if_unused(const struct od_inode *inode)
{
	const struct watch *watch = *bucket_of(inode);

	while (watch && (watch->inode != inode || !watch->unlinked || watch->removed))
		watch = watch->next_alike;
	if (watch && !is_open(inode))
		od_notify_file(inode, (struct od_file_event){ IN_DELETE_SELF, 0,
							      watch->unlinked_as_recorded });
}

void od_notify_closed(const struct od_object *object)
{
	if (!watches->count || !object->inode)
		return;
	od_notify_object(object,
			 object->descriptor.open_flags & O_ACCMODE ? IN_CLOSE_WRITE
								   : IN_CLOSE_NOWRITE,
			 od_is_planned(object));
	end_if_unused(object->inode);
}

void od_notify_unlinked(const struct od_inode *inode, bool as_recorded)
{
	for (struct watch *watch = *bucket_of(inode); watch; watch = watch->next_alike)
		if (watch->inode == inode)
			watch->unlinked = true, watch->unlinked_as_recorded = as_recorded;
	end_if_unused(inode);
}

static bool has_events(const struct od_object *object)
{
	return ((struct instance *)object->state)->first;
}

static long count_unread(const struct od_object *object)
{
	__u64 unread = ((struct instance *)object->state)->size, size;

	for (__u32 input = object->input; input && od_is_done(input); unread += size) {
		od_data_of(od_step_at(input), &size);
		input = od_step_at(input)->next_input;
	}
	return unread - object->consumed;
}

static long take_events(struct od_call *call, struct instance *instance)
{
	char *bytes = od_room(instance->size);
	__u64 size = 0;

	for (struct queued *queued;
	     (queued = instance->first) && size + size_of(&queued->event) <= call->data.size;) {
		memcpy(bytes + size, &queued->event, size_of(&queued->event));
		size += size_of(&queued->event);
		instance->first = queued->next;
		instance->count--;
		free_queued(queued);
	}
	instance->size -= size;
	od_answer(call, OD_SLOT_DATA, bytes, size);
	return size ? (long)size : -EINVAL;
}

static struct watch *find_numbered(struct instance *instance, int number, bool recorded)
{
	struct watch *watch = instance->watches;

	while (watch && (recorded ? watch->recorded_number : watch->number) != number)
		watch = watch->next;
	return watch;
}

/* Returns false if the changed program has no watch for a recorded @event. */
static bool adopt(struct instance *instance, struct inotify_event *event)
{
	struct watch *watch = find_numbered(instance, event->wd, true);
	const struct od_node *entry;

	if (!watch && event->wd > 0 && instance->has_added_watch)
		od_guess(
			"no recorded inotify event came to a watch that the change sets otherwise");
	if (!watch)
		return event->wd < 0;
	entry = event->len && event->mask & ENTRY_EVENTS && watch->node
			? od_child(watch->node, event->name, strlen(event->name))
			: NULL;
	if (entry && entry->tree_tainted && !entry->swap)
		od_guess("inotify told of %s as recorded, though the change makes or removes it "
			 "otherwise",
			 od_node_path(entry));
	if (watches->missed && watch->node &&
	    event->mask & (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE) &&
	    od_is_tainted(event->len ? od_child(watch->node, event->name, strlen(event->name))
				     : watch->node))
		od_guess("inotify told of a change in %s as recorded, which may have been dropped",
			 od_node_path(watch->node));
	event->wd = watch->number;
	if (!(event->mask & (IN_IGNORED | IN_UNMOUNT)))
		return event->mask & watch->mask & IN_ALL_EVENTS;
	if (event->mask & IN_IGNORED)
		free_watch(watch);
	return true;
}

static void review_recorded(struct od_call *call, struct instance *instance)
{
	char *bytes = od_copy_received(call);
	__u64 kept = 0, at = 0;

	for (__u64 size; at + sizeof(struct inotify_event) <= call->data.moved; at += size) {
		struct inotify_event *event = (void *)(bytes + at);

		size = sizeof(*event) + (__u64)event->len;
		if (at + size > call->data.moved || (event->len && bytes[at + size - 1]))
			break;
		if (adopt(instance, event))
			memmove(bytes + kept, event, size), kept += size;
	}
	if (at != call->data.moved)
		od_guess("a read took a part of a recorded inotify event");
	od_answer(call, OD_SLOT_DATA, bytes, kept);
	call->result = kept;
}

/* How much of @room the next recorded events fill, if not all of them fit. */
static __u64 whole_events(const struct od_object *object, __u64 room)
{
	__u64 size = 0, at = object->consumed;
	const char *bytes = object->input ? od_data_of(od_step_at(object->input), &size) : NULL;

	if (size - at <= room)
		return room;
	while (at + sizeof(struct inotify_event) <= size &&
	       at + size_of((const void *)(bytes + at)) - object->consumed <= room)
		at += size_of((const void *)(bytes + at));
	return at - object->consumed;
}

/* Linux would give both kinds at once, in an order that the recording does not tell. */
static void doubt_mixture(const struct od_object *object, bool has_read_own)
{
	const struct od_step *next = od_step_at(object->input);

	if (has_read_own ? next && od_time_of(next) <= od_world->now + OD_SOON : has_events(object))
		od_guess("inotify gave recorded events and those of the change in separate reads");
}

static void read_events(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	__u64 room = call->data.size;

	do {
		bool is_own;

		call->data.size = whole_events(object, room);
		is_own = od_await_own_input(task, object);
		call->data.size = room;
		if (is_own)
			call->result = take_events(call, object->state);
		else if (call->result > 0)
			review_recorded(call, object->state);
		else if (!call->result)
			call->result = -EINVAL;
		if (call->result > 0)
			doubt_mixture(object, is_own);
	} while (!call->result);
}

static void release(struct od_object *object)
{
	struct instance *instance = object->state;

	while (instance->watches)
		free_watch(instance->watches);
	for (struct queued *queued; (queued = instance->first); free_queued(queued))
		instance->first = queued->next;
	od_free(instance, sizeof(*instance));
	object->operations = object->state = NULL;
}

static const struct od_kind inotify_kind = {
	.read = read_events,
	.write = od_write_observer,
	.readiness = od_observer_readiness,
	.release = release,
	.has_input = has_events,
	.unread = count_unread,
};

void od_begin_inotify(struct od_object *object)
{
	struct instance *instance = object->state = od_new(struct instance);

	instance->object = object;
	object->operations = &inotify_kind;
}

static struct instance *instance_of(const struct od_object *object)
{
	return object->operations == &inotify_kind ? object->state : NULL;
}

static struct watch *find_watch(const struct instance *instance, const struct od_inode *inode,
				const struct od_node *node)
{
	struct watch *watch = *bucket_of(inode);

	while (watch && (watch->instance != instance || watch->inode != inode || watch->removed ||
			 (!inode && watch->node != node)))
		watch = watch->next_alike;
	return watch;
}

static struct watch *new_watch(struct instance *instance, const struct od_inode *inode, int wanted)
{
	struct watch *watch = od_new(struct watch);

	*watch = (struct watch){ .instance = instance, .inode = inode };
	watch->number = instance->last_number = od_max(instance->last_number + 1, wanted);
	od_list_insert(&instance->watches, watch, next, link);
	od_list_insert(bucket_of(inode), watch, next_alike, link_alike);
	watches->count++;
	return watch;
}

static __u32 combine(__u32 old, __u32 given)
{
	return (given & IN_MASK_ADD ? old : 0) | given;
}

long od_add_inotify_watch(struct od_task *task, struct od_inode *inode, struct od_node *node)
{
	struct instance *instance = instance_of(task->objects[0]);
	/* The call may only have moved. */
	const struct od_step *step = task->step ?: od_like_step(task);
	int recorded = step ? od_max(od_result_of(step), 0) : 0;
	struct watch *watch = instance ? find_watch(instance, inode, node) : NULL;
	__u32 mask = task->call.args[2];

	if (!instance)
		return task->step ? od_result_of(task->step) : -EINVAL;
	if (watch && mask & IN_MASK_CREATE)
		return -EEXIST;
	/* Something outside has put another file there. */
	if (watch && task->step && watch->recorded_number && watch->recorded_number != recorded)
		watch->removed = true, watch = NULL;
	if (!task->step && !watch && find_numbered(instance, recorded ?: -1, true))
		recorded = 0;
	watch = watch ?: new_watch(instance, inode, task->step ? recorded : 0);
	watch->node = node;
	watch->mask = combine(watch->mask, mask);
	if (recorded && (task->step || !watch->recorded_number)) {
		watch->recorded_number = recorded;
		watch->recorded_mask = combine(watch->recorded_mask, od_arg_of(step, 2));
	}
	instance->has_added_watch |= !watch->recorded_number;
	if (watch->mask & ~watch->recorded_mask & IN_ALL_EVENTS)
		od_assume("nothing outside changed a file under an added inotify watch");
	return watch->number;
}

long od_remove_inotify_watch(struct od_task *task)
{
	struct instance *instance = instance_of(task->objects[0]);
	struct watch *watch = instance ? find_numbered(instance, task->call.args[1], false) : NULL;
	bool is_same =
		watch && task->step && watch->recorded_number == (int)od_arg_of(task->step, 1);

	if (task->step && (!instance || (is_same && od_result_of(task->step))))
		return od_result_of(task->step);
	if (!watch || watch->removed)
		return is_same ? 0 : -EINVAL;
	end_watch(watch, is_same);
	return 0;
}
