/* SPDX-License-Identifier: MIT */
/*
 * How the explorer runs the replayer.
 *
 * The replayer starts as process 1 of the sandbox, in its root, with no arguments and these
 * descriptors. Its stdout and stderr are the user's.
 */
#ifndef OD_CONTROL_H
#define OD_CONTROL_H

#include "kernel/abi/divergence.h"

#include <linux/types.h>

enum {
	OD_FD_CONTROL = 3, /* SOCK_SEQPACKET, to the explorer */
	OD_FD_PLAN,
	OD_FD_CONTROL_BLOCK, /* an od_control_block, which both sides map */
	OD_FD_FILES, /* the recording's "files" directory */
	OD_FD_SPOOL, /* an empty file, for od_spooled records */
	OD_FD_DRAIN, /* the session's socket; only with OD_REPLAY_MUTATED */
};

enum od_replay_flags {
	OD_REPLAY_MUTATED = 1, /* otherwise the first difference ends the replay */
	OD_REPLAY_ECHO = 2, /* pass the program's stdout and stderr on as they come */
	OD_REPLAY_SAVE = 4, /* log every event to the drain */
	OD_REPLAY_LIVE = 8, /* a mutated replay that may go on for real when the log ends */
	OD_REPLAY_STEADY = 16, /* a mutated one whose peers the explorer plays: see traffic.h */
	OD_REPLAY_SURVEY = 32, /* an exact one that finds the places of forced stops */
	OD_REPLAY_OVERHEAR = 64, /* a mutated one that spools what libraries draw */
};

struct od_counts {
	__u64 matched, added, deleted, replaced;
	__u64 weightless; /* how many of the added and deleted were memory calls or handovers */
};

#define OD_NEVER (~(__u64)0)

/* What a peer would notice of a socket, beside the bytes: see peers.h. */
enum od_socket_mark {
	OD_OPENED = 1, /* the program accepted it, or connected it */
	OD_WITHHELD = 2, /* it waited for later input before it gave an answer */
	OD_SHORT = 4, /* likewise before it finished one, unless the answers' lengths differ */
	OD_LEFT_OPEN = 8, /* likewise before it closed it, or it never did */
	OD_CLOSED_EARLY = 16,
	OD_UNREAD = 32, /* it closed it without reading what the recorded program read */
	OD_REDIRECTED = 64, /* a datagram went to another address */
	OD_NOVEL = 128, /* before any guess, it connected it to where the recording never does */
};

/* A plan object's output. Objects that only the changed program made come after the plan's. */
struct od_output {
	/*
	 * The explorer sets this. Bytes from the offset ~@spooling on are spooled, and so is
	 * everything from the first write that is not the recorded one.
	 */
	__u64 spooling;
	__u64 inspected; /* it sets this too: each write is announced by OD_MSG_WRITING */
	__u64 size; /* bytes written */
	__u64 agreed; /* of those, how many came before the first write that differed */
	__u64 past_cut; /* and how many came last, after a truncated recording had ended */
	__u64 marks;
};

enum od_surplus_kind {
	OD_SURPLUS_CRASH = 1, /* the signal @what killed a process other than the first */
	OD_SURPLUS_DAEMON, /* a process with no parent ended with the status @what, or did not */
	OD_SURPLUS_SIGNAL, /* the signal @what went to @whom, as kill spells it */
	OD_SURPLUS_CALL, /* the replayer's own */
};

/* Something that one of the two runs did more often than the other: see effects.h. */
struct od_surplus {
	__u16 kind;
	__s16 what;
	__s32 whom;
	__s64 count; /* the changed program's less the recorded one's; 0 for a free entry */
};

/* What a changed program did with a swapped path. */
enum od_swap_use {
	OD_SWAP_REACHED = 1, /* a path led to it, or into it */
	OD_SWAP_OPENED = 2, /* for reading */
	OD_SWAP_USED = 4, /* read, mapped or run */
	OD_SWAP_UNRECORDED = 8, /* an exec of it was not followed, since the log ends there */
};

#define OD_SURPLUSES 64

/* Reads that serve an added write: see align/passages.h. */
struct od_strays {
	__u32 passage; /* the position at which it starts */
	__u32 key;
	__u32 first, end; /* among the passage's reads with that key, counted from 0 */
};

/* What a library drew for one task, in pieces of one size: see world/time/library_draws.h. */
struct od_draws {
	__u32 task, size, count;
	__u32 offset; /* of the bytes, from the first od_draws */
};

#define OD_LIBRARY_DRAW 0x0d0d0000

/* Objects of the spool's records: od_strays; and one draw, with its task for an offset. */
#define OD_SPOOL_STRAYS 0xffffffffu
#define OD_SPOOL_DRAW 0xfffffffeu
/* Its offset is a position: see align/work.h. */
#define OD_SPOOL_SLIP 0xfffffffdu

#define OD_NEW_OUTPUTS 4096

/* Followed by @output_count od_outputs, then the texts. Offsets are from the control block's start.
 */
struct od_control_block {
	__u32 flags;
	__u32 output_count; /* the plan's objects, plus OD_NEW_OUTPUTS */
	/*
	 * Lists of NUL-terminated strings. With OD_REPLAY_MUTATED, the first program's path and
	 * then its arguments; its environment; and each swapped path, absolute, both as the user
	 * gave it and with its links resolved.
	 */
	__u32 command, command_count;
	__u32 environment, environment_count;
	__u32 swaps, swap_count;
	/* Room for OD_MAX_PLACES: see place.h. A survey adds to them; other runs get them by step.
	 */
	__u32 places, place_count;
	__u32 edit_count; /* more paths after the swapped ones: files that the explorer edited */
	__u32 strays, stray_count, draws, draw_count; /* what earlier runs found, sorted */
	/* The replayer writes the rest. */
	__u32 touched; /* offset of a byte of od_swap_use for each swapped path */
	__u32 exited; /* the first process ended, with @status */
	__s32 status; /* negative for a signal */
	__u32 reached; /* the number of the first event that is neither matched nor deleted */
	__u32 looped_at; /* the value of @reached at the last write that took room on the disk */
	__u64 looped; /* the bytes that came before that write, at the same value */
	__u32 guessed; /* the spool holds a guess */
	__u32 ended_early; /* the recording shows the first process going on after that end */
	__u64 reordered; /* tasks may not have taken turns where the recorded ones did */
	__u32 repeated; /* recorded writes that came again, with the same bytes */
	__u32 misread; /* those that came with others, after stray reads */
	/* Only for a parallel recording: see world/fs/ledger.h. */
	__u64 files_repeated;
	__u32 unrepeated; /* the first step that changes a file which was not, or 0 */
	__u32 unrepeated_near; /* a step at about the time when that showed, or 0 */
	struct od_counts counts;
	struct od_surplus surpluses[OD_SURPLUSES];
};

/*
 * Followed by @size bytes, padded to eight. Records are in the order of the writes. Object 0 takes
 * the text of each guess, with an @offset of 0, and of each doubt, with 1.
 */
struct od_spooled {
	__u32 object;
	__u32 size;
	__u64 offset; /* in the object's output */
	__u32 input; /* the position of the last input that the task had read, or 0 */
	__u32 reserved;
};

/* Messages from the replayer. It waits for an od_reply only where that is said. */
enum od_message_type {
	/* od_divergence follows; the reply decides. If @value is 1, directives may come first. */
	OD_MSG_DIVERGED = 1,
	/*
	 * The absolute path that follows is not in the sandbox. The reply's @value is 1 if the
	 * supervisor has now put it, or one of its missing parents, there. Or it is a sparse
	 * file, which the supervisor fills if the recording lacks its contents.
	 */
	OD_MSG_MISSING,
	/*
	 * The directory that follows is being listed. The reply carries a descriptor of a file of
	 * linux_dirent64 records, each with the offset of the next in d_off.
	 */
	OD_MSG_LISTING,
	OD_MSG_GUESSED, /* text follows: an answer that the recording did not hold; once each */
	OD_MSG_NEW_OUTPUT, /* output @value belongs to a new socket; its address follows as text */
	/* A call would have matched, had the signature @value been decided otherwise. */
	OD_MSG_REGRET,
	OD_MSG_ENDED, /* the last message: @value is an od_ending, and its explanation follows */
	/* Only a live replay says the rest. Where there is a reply, its @value is 0 or an errno. */
	OD_MSG_SOCKET, /* an od_socket_request follows; the reply carries the socket */
	OD_MSG_BIND, /* an address follows, for the socket that comes with the message */
	OD_MSG_CONNECT, /* likewise */
	OD_MSG_BOUND, /* a recorded address follows as text; @value is 0 or an errno; no reply */
	OD_MSG_LIVE, /* the program is about to go on; no reply */
	OD_MSG_OBEYED, /* an od_obeyed follows, which answers a directive */
	/* The replies to these two carry a file. */
	OD_MSG_POLICY, /* of an od_policy; @value is the first process's user */
	OD_MSG_ACL, /* of today's access control list for the path that follows; empty for none */
	/* Only a live replay says these. The first has no reply. */
	OD_MSG_ACTOR, /* an od_actor follows, as whom sockets are now made; see live.h */
	OD_MSG_SOCKET_FILE, /* od_socket_rights follow */
	/* A question about a file: see questions.h. The reply carries a descriptor of the answer.
	 */
	OD_MSG_FILE,
	/* The reply's @value is 1 if the recorded machine is known to lack the path that follows.
	 */
	OD_MSG_ABSENT,
	OD_MSG_TRAFFIC, /* only from a steady replay: see traffic.h */
	/*
	 * The sender is about to write the bytes that follow to the inspected object @value. Its
	 * memory stays as it is until the reply, whose @value says whether to go on announcing.
	 */
	OD_MSG_WRITING,
};

struct od_policy {
	__u32 user; /* who runs the replay */
	__u32 first_free_port;
	__u32 group_count;
	__u32 groups[]; /* of the first process */
};

enum od_ending {
	OD_END_FINISHED, /* the log is used up, and every task has ended or waits for input */
	OD_END_DIVERGED, /* an exact replay met a difference */
	OD_END_STUCK, /* tasks wait for each other; the text has a line for each */
	OD_END_FAILED, /* the replayer could not go on */
	/*
	 * With OD_REPLAY_LIVE: the log is used up, and the drain's socket closed. Four replies make
	 * the program go on. They carry a pipe of signal numbers, its stdin, and its stdout and
	 * stderr where those are files.
	 */
	OD_END_PAUSED,
};

struct od_message {
	__u32 type;
	__u32 event; /* the number of the running task's next recorded event */
	__u64 value;
};

struct od_reply {
	__u32 value; /* for a divergence: 0 to add the call, or 1 + the candidate to take */
	__u32 rule; /* decide this signature the same way from now on, without asking */
};

/*
 * A directive is an od_reply with one of these for its @value, and then an od_directive. The
 * replayer takes them at a divergence, after OD_MSG_ENDED, and while it is halted. The stepper
 * takes them in place of an od_inquiry. All but OD_DO_DROP are answered by OD_MSG_OBEYED.
 */
enum od_directive_type {
	OD_FIRST_DIRECTIVE = 256,
	OD_DO_SAVE = OD_FIRST_DIRECTIVE, /* a checkpoint, in a free slot; not while halted */
	OD_DO_DROP,
	OD_DO_WEIGH,
	OD_DO_HALT, /* end the run's processes, but no checkpoint's, so that files can be put back
		     */
	/*
	 * The replay is then as it was just after the checkpoint was saved. A halted one takes the
	 * new run's spool from the od_reply.
	 */
	OD_DO_RESTORE,
};

#define OD_CHECKPOINT_SLOTS 1024

struct od_directive {
	__u64 slot;
	__u64 room; /* the most bytes to copy, of shared mappings and again of open files */
};

struct od_obeyed {
	__u64 size; /* the most memory that a new checkpoint can hold, or what a weighed one does */
	__u32 keeper; /* the process that keeps a new one's descriptors open, or 0 */
	__u32 error; /* why none was saved: EFBIG for lack of @room, ENOMEM, or another */
};

#endif
