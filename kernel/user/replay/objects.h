/* SPDX-License-Identifier: MIT */
/*
 * What descriptors refer to. All of a program's descriptors are virtual.
 *
 * Files and directories are real, in the sandbox. Input from outside is a chain of recorded
 * steps, each released when it is matched or deleted. Pipes, counters and epoll sets are
 * emulated, since only one task runs at a time and none may block in the kernel. An exact replay
 * needs only the files.
 */
#ifndef OD_REPLAY_OBJECTS_H
#define OD_REPLAY_OBJECTS_H

#include "kernel/user/files.h"
#include "kernel/user/replay/nodes.h"

/* One epoll set's interest in one descriptor. */
struct od_watch {
	struct od_watch *next_of_object, *next_of_set, **link_of_set;
	struct od_object *set, *object;
	int fd;
	__u32 events; /* 0 once a one-shot watch has fired */
	__u64 data;
	bool edge; /* something has happened since it was last reported */
	bool added; /* the recording did not make or change it so */
	bool turned; /* the change made it edge-triggered */
	__u32 stamp;
};

struct od_chunk;
struct od_inode;
struct od_recipe;
struct od_socket;

struct od_object {
	__u32 number; /* in the plan, or of its output; 0 if it has neither */
	__u32 identity;
	__u32 users;
	__u32 deferred; /* how many of those are writes that wait for their place */
	__u8 kind;
	__u8 flags; /* od_object_flags */
	bool opened; /* a descriptor has referred to it */
	bool deviant; /* its use has departed from the recording's */
	bool astray; /* it may be ready at times when the recording does not say so */
	bool addressed; /* a socket that has been bound or connected as recorded */
	bool shut; /* it sends no more */
	bool drained; /* its last input was the end */
	bool counts_down; /* a counter that gives 1 at a time */
	bool random, zeros; /* what it gives where the recording has nothing */
	bool second_hand; /* its inputs are another object's, so all are released */

	struct od_descriptor descriptor; /* as opened; @open_flags are current */
	struct od_object *next_astray;

	struct od_node *node;
	struct od_inode *inode; /* of a file or directory opened by path */
	int real; /* a descriptor in the sandbox, or 0 */
	int listing; /* a descriptor of a directory's entries, or 0 */
	__u64 offset;

	__u32 input, consumed; /* the first step with unread bytes, and how many were read */
	__u32 output; /* the step that the next write should repeat */
	__u64 sent_unasked; /* how much output it had when its latest input was read */

	__u32 filled_at; /* the input whose read left no sign that all had been read, or 0 */
	__u32 announced; /* the latest recorded wait that reported new input for it */
	__u32 capacity; /* of a pipe, if that was set */
	__u32 pid; /* of a pidfd */
	struct od_object *next_observer; /* among pidfds and signalfds */

	struct od_socket *socket; /* see sockets.h */
	const struct od_item *local, *remote; /* a socket's addresses, where known */
	struct od_object *peer;
	struct od_chunk *chunks, **last_chunk;
	__u64 buffered; /* bytes in @chunks, or a counter's value */
	__u64 deadline, interval; /* of a timer that the recording did not set */

	struct od_watch *watches; /* on it */
	struct od_watch *set; /* in it */
	__u32 stamp, recorded_events; /* during a matched poll */

	/* For going live. */
	struct od_recipe *recipe; /* the calls that set a socket up */
	bool hosted; /* @real is the host's */
	bool stale; /* @host_events may have changed */
	bool severed; /* a recorded connection, whose other end is gone */
	__u32 host_events;
	__u64 signals; /* that a signalfd takes */
	struct od_process *reader; /* whose they are */
};

static inline bool od_is_nonblocking(const struct od_task *task, const struct od_object *object)
{
	return object->descriptor.open_flags & O_NONBLOCK ||
	       od_io_flags(&task->call) & OD_MSG_DONTWAIT;
}

/* Whether all that it reads comes from replayed tasks. */
static inline bool od_is_inside(const struct od_object *object)
{
	return object->peer || object->kind == OD_OBJECT_COUNTER;
}

static inline bool od_is_planned(const struct od_object *object)
{
	return object->number && object->number < od_plan->objects.count;
}

static inline struct od_output *od_output_of(const struct od_object *object)
{
	return (struct od_output *)(od_board + 1) + object->number;
}

/* objects.c */
void od_objects_setup(void);
/* The plan's object @number, or NULL for 0. */
struct od_object *od_object(__u32 number);
/* Likewise, if it has been used and may be again. */
struct od_object *od_live_object(__u32 number);
struct od_object *od_object_new(enum od_object_kind kind);
/* The object that link @index of @step names, or a new one of @kind if there is no such link. */
struct od_object *od_linked_object(const struct od_step *step, __u32 index,
				   enum od_object_kind kind);
void od_object_put(struct od_object *object);
/* As in the kernel, a call keeps its objects open though another thread closes them. */
void od_hold_objects(struct od_task *task);
void od_drop_objects(struct od_task *task);
const char *od_object_name(const struct od_object *object);
struct od_object *od_object_at(const struct od_task *task, int fd);
/* Gives it a descriptor: @preferred if that is free, or else the lowest from @least. */
int od_install(struct od_task *task, struct od_object *object, int preferred, int least,
	       bool close_on_exec);
void od_close(struct od_fd_table *table, int fd);
struct od_fd_table *od_table_copy(const struct od_fd_table *table);
void od_table_put(struct od_fd_table *table);
/* Describes @fd for the mutated recording. */
struct od_descriptor od_descriptor_at(const struct od_task *task, int fd);

/* blobs.c */
/* Opens a stored file. The caller closes it. */
int od_blob_open(__u32 file);
/* The bytes of a stored file from @offset, valid until the next call. Cuts *@size to fit. */
const char *od_blob_bytes(__u32 file, __u64 offset, __u64 *size);
/* The bytes that a recorded call read or moved, valid as long. */
const char *od_data_of(const struct od_step *step, __u64 *size);

/* procfs.c: these return 0 for a path that is none of theirs. */
/* Returns a descriptor with its contents, or a negative errno. */
int od_open_proc(const struct od_task *task, const struct od_node *node);
/* Returns a descriptor of a directory's entries, as OD_SAY_LISTING does. */
int od_list_proc(const struct od_task *task, const struct od_node *node);

/* Where exec left this address space's arguments and environment, one after the other. */
extern struct od_strings {
	const char *arguments, *environment, *end;
} od_strings;

/* streams.c */
bool od_has_input(const struct od_object *object);
/* Whether any input from outside has been released, and waits to be read. */
bool od_has_unread_input(void);
/* Whether the current call ends by itself when there is nothing to read. */
bool od_gives_up(const struct od_task *task, const struct od_object *object);
/* Waits until it has input. Returns 0, or the errno that the call gets instead. */
long od_await_input(struct od_task *task, struct od_object *object);
void od_next_input(struct od_task *task, struct od_object *object);
void od_read_stream(struct od_task *task, struct od_object *object);
/* Bytes that a read would find at once. */
__u64 od_unread(const struct od_object *object);

/* pipes.c */
__u32 od_pipe_readiness(const struct od_object *object);
__u64 od_pipe_unread(const struct od_object *object);
void od_read_pipe(struct od_task *task, struct od_object *object);
/* Returns bytes that a splice took but could not deliver to the front of the pipe. */
void od_put_back(struct od_object *reader, const char *bytes, __u64 size);
long od_write_pipe(struct od_task *task, struct od_object *object, const char *bytes, __u64 size);
/* Returns the new capacity, as F_SETPIPE_SZ does. With a @size of 0, it stays as it is. */
long od_resize_pipe(struct od_object *object, __u32 size);
void od_drop_chunks(struct od_object *object);

/* io.c */
void od_send_sigpipe(struct od_task *task);

/* messages.c */
/* Gives a message from outside the descriptors, address and flags of @step. */
void od_receive_recorded(struct od_task *task, const struct od_step *step);
/* The datagram that the call receives did not fit. */
void od_note_truncation(struct od_call *call);
/* Gives it @objects as descriptors, and nothing else. */
void od_receive_objects(struct od_task *task, struct od_object **objects, __u32 count);
/* Holds the objects that the current call passes. Returns how many; @objects may be NULL. */
__u32 od_hold_passed(struct od_task *task, struct od_object **objects);

/* outputs.c */
/* Accounts for bytes that leave the replay. */
void od_emit(struct od_task *task, struct od_object *object, const char *bytes, __u64 size);
void od_new_output(struct od_object *object, const char *name);
/* Marks the place of a guess among the outputs: what differs before it, the guess did not cause. */
void od_spool_guess(const char *text, __u64 size, bool steers);
void od_flush_outputs(void);
/* Ends the replay if @size more bytes go to a disk that it is filling without progress. */
void od_check_room(__u64 size);

/* readiness.c */
/* The poll bits that the world gives it now. */
__u32 od_readiness(struct od_object *object);
/* Something has happened to it. If @unrecorded, matched waits must report that too. */
void od_touch(struct od_object *object, bool unrecorded);
/* The objects that are astray. */
struct od_object *od_astray(void);
__u32 od_watch_readiness(const struct od_watch *watch);
/* @step, a wait for readiness, has been matched or deleted. */
void od_note_announcements(const struct od_step *step);
/* Whether input that an edge-triggered @watch has not reported would wake it. */
bool od_has_fresh_input(const struct od_watch *watch);
/* Turns a set round, so that it begins with @watch. */
void od_rotate_set(struct od_watch *watch);
struct od_watch *od_find_watch(const struct od_object *set, const struct od_object *object);
void od_drop_watches(struct od_object *object);

/* locks.c */
/* Carries out the current call if it is about a file lock that replay keeps track of. */
bool od_replay_lock(struct od_task *task);
/* Of an object or a process: those from fcntl on @node, or all if that is NULL. */
void od_release_locks(const void *owner, const struct od_node *node);
/* A step on @object was deleted, which may have taken or given up a lock. */
void od_miss_lock(const struct od_object *object, const struct od_step *step);
void od_miss_refused_lock(const struct od_step *step);
void od_replay_semaphores(struct od_task *task);

/* sockets.c */
const char *od_address_name(const void *address, __u64 size);
/* Where the current call sends to, for people. */
const char *od_destination_name(const struct od_task *task);
/* Makes @connection the result of the current accept. */
void od_install_accepted(struct od_task *task, struct od_object *connection, int preferred);

/* observers.c: pidfds and signalfds, which are ready when something happens to a process */
/* The current call has made a pidfd, or made or changed a signalfd. */
void od_note_pidfd(struct od_task *task, struct od_object *pidfd);
void od_note_signalfd(struct od_task *task);
/* @process has ended, or has got a signal. */
void od_tell_observers(const struct od_process *process);
bool od_has_observed(const struct od_object *object);
bool od_has_signal(const struct od_object *signalfd);
void od_read_signalfd(struct od_task *task, struct od_object *signalfd);
/* The current call has read these recorded bytes from a signalfd. */
void od_check_signals_read(struct od_task *task, const void *bytes, __u64 size);

/* poll.c */
/* The object with the earliest released input that waits for the current call, or NULL. */
struct od_object *od_poll_backlog(struct od_task *task);
/* Whether the current call would time out well before @step ended. */
bool od_poll_ends_sooner(struct od_task *task, const struct od_step *step);
bool od_poll_would_wait(struct od_task *task);

void od_replay_open(struct od_task *task);
void od_replay_create(struct od_task *task);
void od_replay_pair(struct od_task *task);
void od_replay_duplicate(struct od_task *task);
void od_replay_close(struct od_task *task);
void od_replay_flags(struct od_task *task);
void od_replay_read(struct od_task *task);
void od_replay_write(struct od_task *task);
void od_replay_transfer(struct od_task *task);
void od_replay_seek(struct od_task *task);
void od_replay_list(struct od_task *task);
void od_replay_inspect(struct od_task *task);
void od_replay_modify(struct od_task *task);
void od_replay_directory(struct od_task *task);
void od_replay_address(struct od_task *task);
void od_replay_accept(struct od_task *task);
void od_replay_shutdown(struct od_task *task);
void od_replay_watch(struct od_task *task);
void od_replay_poll(struct od_task *task);

#endif
