/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the engine and the drain share while they write a recording.
 *
 * The session is one memory file: an od_session, then a ring of OD_RING_SIZE bytes for each
 * channel from OD_RINGS_OFFSET. All tasks also hold one SOCK_SEQPACKET socket to the drain,
 * which sees the end of the run as the end of that socket. The drain's first message on it is
 * one byte, with the session's descriptor attached.
 *
 * The program can scribble on all of this, so the drain trusts no index or length in it.
 */
#ifndef OD_SESSION_H
#define OD_SESSION_H

#include "logfmt/format.h"

#define OD_CHANNELS 8192
#define OD_RING_SIZE (1ul << 20)
#define OD_RINGS_OFFSET (32ul << 20)
#define OD_STORED_SLOTS (1u << 17)
#define OD_MAX_SITES (1u << 17)
#define OD_ENGINE_BYTES (8ul << 20)
#define OD_LARGE_FILE (64ul << 20) /* larger ones are stored only when they are mapped */

/*
 * The first engine finds this as its last environment variable, and removes it:
 * "OVERDUB_ENGINE=start:SOCKET:ENGINE:PATH". Two descriptors, in decimal, then the program.
 * Its arguments are the program's.
 */
#define OD_ENGINE_VARIABLE "OVERDUB_ENGINE="

enum od_channel_state {
	OD_CHANNEL_FREE, /* @head and @tail are 0 */
	OD_CHANNEL_CLAIMED, /* a task is filling in the fields */
	OD_CHANNEL_OPEN,
	OD_CHANNEL_CLOSED, /* the drain takes what is left, then frees it */
};

/*
 * One task's way to the drain. A task takes the lowest free channel, and keeps it across exec.
 * The drain closes the channel of a task that died without doing so.
 *
 * Invariant: tail <= head <= tail + OD_RING_SIZE. Position N is at N % OD_RING_SIZE.
 *
 * A slow task goes back to its ring's start early, so that it never touches the rest. It sets @gap
 * before @head passes it, and not again until @tail has. From there to the ring's end, positions
 * hold nothing.
 */
struct od_channel {
	/* The task writes these. */
	__u32 state;
	__u32 task;
	__u32 pid, tid; /* 0 until the task runs */
	__u64 head;
	__u32 waiting; /* set while the task sleeps on @progress */
	__u32 posted; /* the @serial of its last post with contents, once that is made */
	/* For snapshots: see kernel/user/freeze.h. */
	__u32 role;
	__u32 attempt; /* the last one for which the task has rested, or that the helper serves */
	__u64 gap;
	/* The drain writes these. */
	__u64 tail __attribute__((aligned(64)));
	__u32 progress; /* a futex: rises after @tail or @answered moves */
	__u32 answered; /* the @serial of the last request that was served */
	__u32 answer; /* for OD_ASK_STORE: 1 + an index into @stored, or 0; see OD_ASK_PATH */
	__u32 fd_limit; /* for a snapshot: its process has no descriptor from this on */
};

enum od_stored_flags {
	OD_STORED_SCANNED = 1, /* its sites are known */
	OD_STORED_SETTLED = 2, /* old enough that any later change must alter @ctime */
};

/*
 * The newest stored version of a file. Only the drain writes: it clears @file, changes the
 * rest, then sets @file. A file's entry is within OD_STORED_PROBES slots from od_stored_slot();
 * where those are all taken, the drain reuses one.
 */
struct od_stored {
	__u64 device, inode;
	__u64 size;
	__s64 mtime, ctime;
	__u32 file;
	__u32 flags;
	__u32 first_site, site_count; /* a span of od_session.sites */
};

#define OD_STORED_PROBES 8

static inline __u32 od_stored_slot(__u64 device, __u64 inode)
{
	return (inode + device * 0x632be5ab) % OD_STORED_SLOTS;
}

enum od_session_state {
	OD_SESSION_RECORDING,
	OD_SESSION_STOPPED, /* by either side; the program goes on, and nothing more is logged */
};

/* What the confinement that the recording began in keeps from the engine. */
enum od_obstacles {
	OD_OBSTACLE_EXECUTE = 1, /* making memory executable again */
	OD_OBSTACLE_MINCORE = 2,
	OD_OBSTACLE_PROCESS_VM = 4,
	OD_OBSTACLE_OWN_MEMORY = 8, /* opening /proc/self/mem, under the program's own filter */
	OD_OBSTACLE_USERFAULTFD = 16,
};

struct od_session {
	__u32 state;
	__u32 last_task;
	__u32 channels_used; /* none above this was ever taken */
	__u32 heartbeat; /* the drain raises it at least ten times a second, even while it copies */
	__u32 missing_rings; /* of the last channels, under a limit on a file's size */
	__u32 obstacles;
	struct od_facts facts;
	__u32 last_file; /* the highest id that either side has given to a file */
	__u64 waited; /* nanoseconds that tasks have waited for turns, all told */
	struct od_channel channels[OD_CHANNELS];
	struct od_stored stored[OD_STORED_SLOTS];
	__u64 sites[OD_MAX_SITES];
	__u8 engine[OD_ENGINE_BYTES]
		__attribute__((aligned(64))); /* the engine's own; starts zero */
};
_Static_assert(sizeof(struct od_session) <= OD_RINGS_OFFSET, "od_session");

enum od_ask {
	OD_ASK_DRAIN, /* a ring is filling; no answer */
	/* Stores the regular file attached, unless this version is stored and settled. */
	OD_ASK_STORE,
	/*
	 * Logs each step of the path in @text that is not logged yet, links followed. With
	 * OD_ASK_MAPPED, CHANGING or OPENING, it also stores a regular file at the end.
	 * Attached: the task's root, then the base of a relative path. The answer is a number for
	 * the directory that has the path's last name, or 0.
	 */
	OD_ASK_PATH,
	OD_ASK_WARN, /* logs @text and shows it, once for each distinct text; no answer */
	OD_ASK_STOP, /* the engine stopped the session, for the reason in @text; no answer */
	OD_ASK_FAILED, /* the first exec failed with errno @value; no answer */
	OD_ASK_EXITED, /* the first process, not the drain's child, ended with status @value */
	OD_ASK_POST, /* there is a post: see kernel/user/postbox.h; no answer */
	OD_ASK_CLIENT, /* the program has accepted its first connection; no answer */
	OD_ASK_HOLD, /* the file attached, stored as @value, is now mapped shared; no answer */
	OD_ASK_DESCRIBE, /* an od_part of process @serial, for the attempt @value; no answer */
};

/* The number of every directory that the run has made, or whose entries are never logged. */
#define OD_MADE_DIRECTORY 1
#define OD_MAX_POSTED (128ul << 10)

enum od_ask_flags {
	OD_ASK_MAPPED = 1, /* store it whatever its size */
	OD_ASK_CODE = 2, /* find its rdtsc and cpuid sites too */
	OD_ASK_CHANGING = 4, /* the task is about to change what the path names */
	OD_ASK_OPENING = 8, /* the task is about to open it */
	OD_ASK_MADE = 16, /* the task has just made it, perhaps with a reused inode */
};

/* Followed by text of up to 4096 bytes, with no NUL. */
struct od_request {
	__u32 ask;
	__u32 flags;
	__u32 channel;
	__u32 serial;
	__s64 value;
};

#endif
