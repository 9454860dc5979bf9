/* SPDX-License-Identifier: MIT */
/*
 * What the parts of the planner share.
 *
 * A failure is kept in @planner->error, which ends planning after the current event. Until then
 * a failed allocation acts as a descriptor that is not open: every object pointer may be NULL.
 */
#ifndef OD_PLANNER_STATE_H
#define OD_PLANNER_STATE_H

#include <stdint.h>

#include "explorer/plan/planner/address.h"
#include "explorer/plan/planner/planner.h"
#include "explorer/plan/planner/spool.h"
#include "kernel/core/key.h"
#include "kernel/abi/plan.h"
#include "logfmt/event.h"
#include "logfmt/merge.h"

#define STANDARD_COUNT 3

/* An object, as it waits in @planner->objects. */
struct object_record {
	struct od_plan_object plan;
	__u64 device, inode; /* of a file */
};

/* An object that a later event may still touch. */
struct object {
	struct object_record record;
	__u32 number;
	__u32 references; /* from descriptors, messages on their way, and unaccepted connections */
	__u32 descriptors;
	__u32 last_input, last_output; /* steps */
	__u64 input_size;
	struct object *peer; /* mutual; the two are retired together */
	struct object *newer, *older; /* in @planner->alive */
	struct inflight *first_inflight,
		*last_inflight; /* descriptors sent, and not yet received */
	struct watch *watches;
	char *name; /* only where no plan is written; shorter than PATH_MAX */
	bool nonblocking;
	/* For sockets. */
	struct object *next_in_backlog;
	__u16 port, remote_port; /* 0 if unknown */
	bool backlogged;
	bool shut;
	bool connectionless;
	bool calls_outside; /* it has sent a datagram to where no recorded socket has been */
	__u64 datagrams; /* that recorded sockets have sent to it, less those that it has read */
	__u32 sends_to; /* the key in @planner->receivers of the address that it is connected to */
	int family, protocol; /* if the recording made it */
};

struct table;
struct directory;

/* What a task that has events left holds. Tasks may share either. */
struct task_files {
	struct table *table;
	struct directory *directory;
};

/* Kept under the number of the task that the process began as. */
struct process {
	bool shot; /* a recorded task sent it SIGKILL */
	__u32 threads; /* that have not called exit */
	bool ended; /* by one of its own steps */
	bool reaped;
};

struct keys {
	struct od_plan_key *slots;
	size_t capacity, count;
};

/* The event that is being planned. */
struct call {
	const struct od_event *event;
	const struct od_row *row; /* NULL for an event that is no call */
	__u64 args[OD_MAX_ARGS];
	__u32 identities[OD_MAX_ARGS];
	struct task_files *task_files;
	struct object *object, *second; /* as in od_step */
	__u32 position;
	struct od_step step;
};

struct od_planner {
	int error;
	const struct od_log *log;
	struct od_merge *merge;
	struct od_plan header;
	struct call call;
	struct od_link *links; /* of the current step */
	size_t link_capacity;

	struct od_plan_task *tasks; /* these three by task number */
	struct task_files *task_files;
	struct process *processes;

	struct object *standard[STANDARD_COUNT]; /* by the descriptor that each began at */
	struct object *alive; /* the newest */
	__u32 object_count;
	struct od_map written; /* (device, inode) of each file that was opened for writing */
	struct od_map names; /* (hash of a name, 0) to its offset */
	struct od_map name_uses; /* (hash of a connection's name, 0) to how many have it */
	struct od_map clients; /* an Internet address to the socket that is connecting from it */
	struct od_map backlogs; /* (identity of a unix address, 0) to its struct backlog */
	struct od_map
		receivers; /* (key of an address, 0) to the datagram socket last bound there */
	struct od_map watches; /* (epoll object, data) to the newest such struct watch */
	struct keys keys;

	struct spool plan, objects, name_bytes, spilled_keys;
};

static inline __u32 number_of(const struct object *object)
{
	return object ? object->number : 0;
}

static inline __u32 identity_of(const struct object *object)
{
	return object ? object->record.plan.identity : OD_NO_IDENTITY;
}

static inline void *pointer_in(__u64 value)
{
	return (void *)(uintptr_t)value;
}

/* planner.c */

/* Keeps @error if it is the first. Returns whether it is 0. */
bool succeeded(struct od_planner *planner, int error);
void *allocate(struct od_planner *planner, size_t size); /* zeroed */
void add_link(struct od_planner *planner, __u32 object, __u32 value);
/* Appends the current step to the chain from *@first to *@last, which @field of od_step links. */
void chain_step(struct od_planner *planner, __u32 *first, __u32 *last, size_t field);
/* What the descriptor in argument @index referred to when the current call began. */
struct object *argument_object(const struct od_planner *planner, int index);
/* Each event goes through these three. The first makes it the current one. */
void begin_event(struct od_planner *planner, const struct od_placed *placed, __u32 position);
void follow_event(struct od_planner *planner);
void end_event(struct od_planner *planner, const struct od_placed *placed);

/* objects.c: the life of an object, from its number to its record in the plan */

/* The caller gives it its first reference. */
struct object *object_new(struct od_planner *planner, enum od_object_kind kind);
struct object *object_hold(struct object *object);
void object_release(struct od_planner *planner, struct object *object);
void objects_join(struct object *one, struct object *other);
/* Ignores references, so no task may hold a table any more. */
void objects_retire_all(struct od_planner *planner);
void objects_write(struct od_planner *planner);

/* names.c: what objects are called, for people */

void name_as(struct od_planner *planner, struct object *object, const char *text, size_t size);
/* Adds a suffix such as " (2)" where other objects were given the same @text in this way. */
void name_uniquely(struct od_planner *planner, struct object *object, const char *text);
void names_write(struct od_planner *planner);

/* task_files.c: descriptor tables and working directories */

void task_files_start(struct od_planner *planner, struct task_files *task_files);
void task_files_inherit(struct od_planner *planner, struct task_files *child,
			const struct task_files *parent, __u64 clone_flags);
/* Takes private copies of what CLONE_FILES and CLONE_FS in @flags name. */
void task_files_unshare(struct od_planner *planner, struct task_files *task_files, __u64 flags);
/* Unless the task @ends here, the log only loses sight of it, and its descriptors stay open. */
void task_files_release(struct od_planner *planner, struct task_files *task_files, bool ends);
__u32 *working_directory(const struct task_files *task_files); /* its identity */

/* These act on the table of the current call's task. */
struct object *fd_object(const struct od_planner *planner, int fd);
/* Likewise, or what it was if another task has closed it since the step at @position. */
struct object *fd_object_since(const struct od_planner *planner, int fd, __u32 position);
void fd_set_object(struct od_planner *planner, int fd, struct object *object, bool close_on_exec);
void fd_close(struct od_planner *planner, int fd);
void fd_close_range(struct od_planner *planner, __u32 first, __u32 last, bool only_on_exec);
void fd_close_for_exec(struct od_planner *planner);

/* descriptors.c: the calls that make, copy and close descriptors */

/* Puts @object at @fd, and links it to the current step. */
void install(struct od_planner *planner, int fd, struct object *object, bool close_on_exec);
/* Installs a new object of the kind that @descriptor's mode suggests. */
void install_new(struct od_planner *planner, const struct od_descriptor *descriptor);
void follow_inherited(struct od_planner *planner);
void follow_open(struct od_planner *planner);
void follow_create(struct od_planner *planner);
void follow_pair(struct od_planner *planner);
void follow_duplicate(struct od_planner *planner);
void follow_close(struct od_planner *planner);
void follow_flags(struct od_planner *planner);

/* sockets.c: addresses, and connections between recorded sockets */

void follow_bind(struct od_planner *planner);
void follow_connect(struct od_planner *planner);
void follow_accept(struct od_planner *planner);
void follow_shutdown(struct od_planner *planner);
/* Notes if the current call shows that a connect in the background has failed. */
void follow_outcome(struct od_planner *planner);
/* The current call has sent a datagram, or has read one or an error. */
void follow_datagram(struct od_planner *planner, bool sends);
void sockets_free(struct od_planner *planner);

/* traffic.c: inputs, outputs, and the descriptors that travel with them */

void chain_input(struct od_planner *planner);
void follow_read(struct od_planner *planner);
void follow_write(struct od_planner *planner);
void follow_transfer(struct od_planner *planner);
void inflight_free(struct object *sender);

/* readiness.c: epoll registrations, and what each wait found ready */

void follow_watch(struct od_planner *planner);
void follow_poll(struct od_planner *planner);
void watches_remove(struct od_planner *planner, struct object *object);

/* tasks.c: the beginnings and ends of tasks and processes */

void follow_task(struct od_planner *planner, __u32 task);
void tasks_write(struct od_planner *planner);

/* keys.c: the index of steps by key */

void keys_add(struct od_planner *planner, __u32 key, __u32 position);
/* Writes the last section: nothing can be appended to the plan afterwards. */
void keys_write(struct od_planner *planner);

#endif
