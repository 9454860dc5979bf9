/* SPDX-License-Identifier: MIT */
/*
 * A recording laid out for replay: one scratch file that the planner writes and the replayer
 * maps. It is not a stored format, and changes freely.
 *
 * The planner puts all events in one order that respects the log's, and follows every
 * process's descriptors, so that each event names the objects it touched.
 *
 * A position is a step's byte offset in the file, divided by 8. Steps lie in replay order, so
 * positions compare as times do. Position 0 and object 0 mean "none".
 */
#ifndef OD_PLAN_H
#define OD_PLAN_H

#include "logfmt/format.h"

/* An array: its byte offset in the file, and how many entries it has. */
struct od_section {
	__u64 offset;
	__u64 count;
};

#define OD_NO_STATUS 256

struct od_plan {
	__u32 first_step, end_step; /* @end_step is just past the last */
	__u32 last_step;
	__u32 stop_count; /* of forced stops */
	__u64 step_count;
	__u16 truncated; /* the recording ends before the program did */
	__s16 status; /* of the first process, or OD_NO_STATUS; negative for a signal */
	__u32 last_pid; /* the highest pid or tid that a recorded task has */
	struct od_section tasks; /* od_plan_task, by task number */
	struct od_section objects; /* od_plan_object, by object number */
	struct od_section keys; /* od_plan_key; a power of two, under half full */
	struct od_section files; /* od_file, by id */
	struct od_section names; /* bytes */
	struct od_facts facts;
};

enum od_step_flags {
	OD_STEP_INPUT = 1, /* on its object's chain of inputs */
	OD_STEP_OUTPUT = 2, /* on its object's chain of outputs */
	OD_STEP_INSIDE = 4, /* a signal that a recorded task sent, or caused by ending */
	OD_STEP_MAY_BLOCK = 8, /* it asks for input or connects, and would wait for that */
	OD_STEP_PLACED = 16, /* no event, but a parallel recording's code: see logfmt/merge.h */
	OD_STEP_RESTORES = 32, /* part of a snapshot: the replayer makes it, and not the program */
};

/*
 * Followed by the event, whose @time is made absolute, then @link_count od_links.
 *
 * Inputs are the OD_READ, OD_LIST, OD_ACCEPT and OD_TRANSFER calls on an OD_OBJECT_STREAM,
 * OD_OBJECT_SOCKET or OD_OBJECT_DIRECTORY that gave data, a connection, the end, or an error
 * that is neither EAGAIN, EINTR nor OD_RESTART. A read with MSG_PEEK is not one.
 *
 * Outputs are the OD_WRITE and OD_TRANSFER calls that put at least a byte into an
 * OD_OBJECT_STREAM or OD_OBJECT_SOCKET.
 */
struct od_step {
	__u32 number; /* counts events from 0 in replay order, as "show" does */
	__u32 task;
	__u32 next; /* this task's next step */
	__u32 next_input, next_output;
	__u32 key; /* od_call_key(); od_key_mix(kind, number) for an event that is no call */
	__u32 object; /* behind the first OD_ARG_FD; a transfer's source; a mapped file */
	__u32 second; /* behind the second OD_ARG_FD; for a transfer, the destination */
	__u32 link_count;
	__u16 flags;
	__u16 family; /* of a call */
};

/*
 * For OD_POLL: an object that was ready, with its poll bits in @value, in the order reported.
 * For all other events: an object that is now at descriptor @value, because the event opened,
 * created, accepted or received it, or because the first program inherited it.
 */
struct od_link {
	__u32 object;
	__u32 value;
};

struct od_plan_task {
	__u32 first; /* step; 0 for a task that logged nothing */
	__u32 last;
	__u32 step_count;
	__u32 parent; /* the task that made it */
	__u32 pid, tid;
	__u32 ends; /* its last step is its own exit or a fatal signal */
	__u16 killed; /* its process vanished with no such step in any of its tasks */
	__u16 shot; /* and that was a recorded task's doing */
};

/* One for each open file description, and one for each end of a pipe. */
enum od_object_kind {
	OD_OBJECT_NONE,
	OD_OBJECT_FILE, /* a regular file opened by path, or a memfd */
	OD_OBJECT_DIRECTORY,
	/*
	 * Any other source of recorded bytes: everything inherited that is no socket (and stdin,
	 * stdout and stderr, whatever they are), devices, FIFOs, synthetic files, signalfd,
	 * inotify, pidfd.
	 */
	OD_OBJECT_STREAM,
	OD_OBJECT_SOCKET, /* from socket or accept, or inherited */
	OD_OBJECT_PIPE, /* one end, from pipe or socketpair */
	OD_OBJECT_COUNTER, /* eventfd */
	OD_OBJECT_TIMER, /* timerfd; its reads are chained as a stream's are */
	OD_OBJECT_EPOLL,
};

/* Objects 1 to 3 always exist, and are what the first program had at descriptors 0 to 2. */
enum {
	OD_STDIN = 1,
	OD_STDOUT,
	OD_STDERR
};

enum od_object_flags {
	OD_OBJECT_DATAGRAM = 1,
	OD_OBJECT_WRITTEN = 2, /* some task opens this file's inode for writing, at some time */
	OD_OBJECT_BOUND = 4, /* @address is from bind */
	OD_OBJECT_CONNECTED = 8, /* @address is from connect, whatever its result */
	OD_OBJECT_ACCEPTED = 16,
	OD_OBJECT_DISCARDS = 32, /* /dev/null, /dev/zero, /dev/full or a random device */
	OD_OBJECT_ESTABLISHED = 64, /* a stream socket whose connect is not known to have failed */
	OD_OBJECT_WELL_KNOWN = 128, /* bound to a path or port of its own choice */
};

struct od_plan_object {
	__u8 kind;
	__u8 flags;
	__u16 hears_outside; /* a datagram socket got what no recorded task is known to have sent */
	__u32 identity; /* of the path, for whatever was opened by one; otherwise unique */
	__u32 address; /* od_address_identity() of a socket's address */
	/*
	 * The other end, where that is inside the recording and wrote all that this end read:
	 * for pipes, socket pairs and connections. An end of a pipe that gets bytes from an
	 * unrecorded process is an OD_OBJECT_STREAM instead.
	 */
	__u32 peer;
	__u32 created; /* step */
	__u32 ended; /* the step that shut a socket's sending down, or closed it for good; or 0 */
	__u32 asking_size; /* the bytes at the end of its output that are netlink queries */
	__u32 first_input, first_output; /* steps */
	__u32 name; /* offset into @names of a NUL-terminated path or address, for people */
	__u64 output_size; /* the sum of its outputs */
};

/* Open addressing from key & (count - 1), by steps of one. A free slot has key 0. */
struct od_plan_key {
	__u32 key;
	__u32 count;
	__u32 first, last; /* steps */
};

static inline const struct od_event *od_step_event(const struct od_step *step)
{
	return (const void *)(step + 1);
}

static inline const struct od_link *od_step_links(const struct od_step *step)
{
	return (const void *)((const char *)(step + 1) + od_step_event(step)->size);
}

static inline int od_is_logged(const struct od_step *step)
{
	return !(step->flags & OD_STEP_PLACED);
}

/* In the units of a position. */
static inline __u32 od_step_length(const struct od_step *step)
{
	return (sizeof(*step) + od_step_event(step)->size) / 8 + step->link_count;
}

#endif
