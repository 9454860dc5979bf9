/* SPDX-License-Identifier: MIT */
/*
 * What descriptors refer to. All of a program's descriptors are virtual.
 *
 * Files and directories are real, in the sandbox. Input from outside is a chain of recorded
 * steps, each released when it is matched or deleted. Pipes, counters and epoll sets are
 * emulated, since only one task runs at a time and none may block in the kernel. An exact replay
 * needs only the files.
 */
#ifndef OD_REPLAY_OBJECTS_OBJECTS_H
#define OD_REPLAY_OBJECTS_OBJECTS_H

#include "kernel/user/files.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/base/world.h"

struct od_inode;
struct od_kind;
struct od_recipe;
struct od_socket;
struct od_watch;

struct od_object {
	__u32 number; /* in the plan, or of its output; 0 if it has neither */
	__u32 identity;
	__u32 users;
	__u32 pins; /* pointers that keep its memory, but do not keep it open */
	__u32 deferred; /* how many of those are writes that wait for their place */
	__u8 kind;
	__u8 flags; /* od_object_flags */
	bool opened; /* a descriptor has referred to it */
	bool displaced; /* it got another descriptor than the recorded one did */
	bool diverged; /* its use has departed from the recording's */
	bool ready_unrecorded; /* it may be ready at times when the recording does not say so */
	bool addressed; /* a socket that has been bound or connected as recorded */
	bool shut; /* it sends no more */
	bool drained; /* its last input was the end */
	bool inside; /* all that it reads comes from replayed tasks */
	bool random, zeros; /* what it gives where the recording has nothing */
	bool second_hand; /* its inputs are another object's, so all are released */

	const struct od_kind *operations; /* see world/io/kinds.h; may be NULL */
	void *state; /* belongs to the module of @operations */

	struct od_descriptor descriptor; /* as opened; @open_flags are current */
	struct od_object *next_ready_unrecorded;

	struct od_node *node;
	struct od_inode *inode; /* of a file or directory opened by path */
	int real; /* a descriptor in the sandbox, or 0 */
	int listing; /* a descriptor of a directory's entries, or 0 */
	__u64 offset;
	__u64 detour; /* for the ledger: how @offset has moved since the last write */
	__u32 seals; /* that the program has added to a memfd */
	struct f_owner_ex owner; /* these three as fcntl has set them */
	__u8 owner_signal, write_hint;

	__u32 input, consumed; /* the first step with unread bytes, and how many were read */
	__u32 first_input; /* where a rewind takes @input */
	__u32 output; /* the step that the next write should repeat */
	__u64 sent_unasked; /* how much output it had when its latest input was read */

	__u32 filled_at; /* the input whose read left no sign that all had been read, or 0 */
	__u32 announced; /* the latest recorded wait that reported new input for it */
	__u32 reported; /* the latest that reported any */
	__u32 pipe_pages; /* of a pipe to the outside, if its size was set */
	__u32 pid; /* of a pidfd */

	struct od_socket *socket; /* see sockets.h */

	struct od_watch *watches; /* on it */
	__u32 toucher; /* the tid of the task that last touched it */
	__u32 stamp, recorded_events; /* during a matched poll */

	/* For going live. */
	struct od_recipe *recipe; /* the calls that set a socket up */
	bool hosted; /* @real is the host's */
	bool stale; /* @host_events may have changed */
	bool severed; /* a recorded connection, whose other end is gone */
	__u32 host_events;
};

static inline bool od_is_nonblocking(const struct od_task *task, const struct od_object *object)
{
	return object->descriptor.open_flags & O_NONBLOCK ||
	       od_io_flags(&task->call) & OD_MSG_DONTWAIT;
}

static inline bool od_is_inside(const struct od_object *object)
{
	return object->inside;
}

static inline bool od_is_planned(const struct od_object *object)
{
	return object->number && object->number < od_plan->objects.count;
}

static inline struct od_output *od_output_of(const struct od_object *object)
{
	return (struct od_output *)(od_control + 1) + object->number;
}

void od_objects_setup(void);
/* Likewise, if it has been used and may be again. */
struct od_object *od_live_object(__u32 number);
/* The plan's object @number, or NULL for 0. */
struct od_object *od_object(__u32 number);
struct od_object *od_object_new(enum od_object_kind kind);
/* The object that link @index of @step names, or a new one of @kind if there is no such link. */
struct od_object *od_linked_object(const struct od_step *step, __u32 index,
				   enum od_object_kind kind);
const char *od_object_name(const struct od_object *object);
void od_object_put(struct od_object *object);
void od_unpin_object(struct od_object *object);
/* As in the kernel, a call keeps its objects open though another thread closes them. */
void od_hold_objects(struct od_task *task);
void od_drop_objects(struct od_task *task);
struct od_object *od_object_at(const struct od_task *task, int fd);
/* Gives it a descriptor: @preferred if that is free, or else the lowest from @least. */
int od_install(struct od_task *task, struct od_object *object, int preferred, int least,
	       bool close_on_exec);
void od_close(struct od_fd_table *table, int fd);
struct od_fd_table *od_table_copy(const struct od_fd_table *table);
void od_table_put(struct od_fd_table *table);
/* Describes @fd for the mutated recording. */
struct od_descriptor od_descriptor_at(const struct od_task *task, int fd);
void od_new_output(struct od_object *object, const char *name);

#endif
