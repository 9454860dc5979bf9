/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The recording format, defined once. docs/format.md explains it.
 *
 * A recording is a directory with a file "log" and a folder "files". The log is one
 * od_log_header, then frames. Everything is little-endian. Numbers in this file are never
 * reused: a later version may add to them, and must still read what an earlier one wrote.
 */
#ifndef OD_FORMAT_H
#define OD_FORMAT_H

#include <linux/types.h>

#define OD_MAGIC "overdub" /* with its NUL, the first eight bytes */
#define OD_FORMAT_VERSION 2
#define OD_EVENTS_VERSION 1 /* the latest that changed what a kernel recorder writes */

#define OD_WIRE_SIZE(type, size) _Static_assert(sizeof(struct type) == (size), #type)
#define OD_ALIGN8(size) (((size) + 7) & ~(__u64)7)

struct od_log_header {
	char magic[8];
	__u32 version;
	__u32 reserved;
	__u64 checksum; /* XXH3-64 of the fields above */
};
OD_WIRE_SIZE(od_log_header, 24);

/* Frames */

enum od_frame_type {
	OD_FRAME_FACTS = 1, /* od_facts; always the first frame */
	OD_FRAME_EVENTS = 2, /* the next bytes of one task's stream, cut anywhere */
	OD_FRAME_FILES = 3, /* od_file records */
	OD_FRAME_PATHS = 4, /* od_path records */
	OD_FRAME_MARK = 5, /* a __u64 time: every event finished by then is in an earlier frame */
	OD_FRAME_WARNING = 6, /* text: why replay may not be exact */
	OD_FRAME_SEAL = 7, /* od_seal; nothing follows */
	OD_FRAME_CONTENTS = 8, /* only in a pack: the next bytes of its stored files */
	OD_FRAME_WINDOW = 9, /* od_window_numbers; if any, it is the second frame */
	OD_FRAME_SNAPSHOT = 10, /* like OD_FRAME_EVENTS, but these bytes come before all of those */
	OD_FRAME_STARTUP = 11, /* the __u32 id of a stored file: the log of the program's start */
};

/* Followed by @stored_size bytes: one zstd frame. */
struct od_frame {
	__u32 type;
	__u32 task; /* for OD_FRAME_EVENTS and OD_FRAME_SNAPSHOT; the first task is 1 */
	__u32 stored_size;
	__u32 raw_size;
	__u64 sequence; /* counts frames from 0 */
	__u64 body_checksum; /* XXH3-64 of the stored bytes */
	__u64 checksum; /* XXH3-64 of the fields above */
};
OD_WIRE_SIZE(od_frame, 40);

/*
 * A pack is a log, then OD_FRAME_CONTENTS frames that count from 0 again, then this. The frames
 * hold the distinct stored files in the order of their ids. Each file starts a new frame.
 */
#define OD_PACK_MAGIC "od-pack"

struct od_pack_trailer {
	char magic[8];
	__u64 log_size;
	__u64 size; /* of the whole pack */
	__u64 checksum; /* XXH3-64 of the fields above */
};
OD_WIRE_SIZE(od_pack_trailer, 32);

enum od_recorder {
	OD_RECORDER_USER = 1,
	OD_RECORDER_KERNEL = 2,
};

enum od_facts_flags {
	OD_FACTS_MUTATED = 1, /* written by a replay with changes */
	OD_FACTS_CHAOS = 2,
	OD_FACTS_CHECKED = 4, /* events have an OD_ITEM_MEMORY */
	OD_FACTS_PARALLEL = 8, /* tasks took no turns, so the log does not order their code */
	OD_FACTS_SNAPSHOT = 16, /* it has events that restore a state: see od_is_restoring */
	OD_FACTS_ATTACHED = 32, /* the program was running before the recorder came */
};

#define OD_ANY_SUBLEAF 0xffffffffu
#define OD_MAX_CPUID 256

/* The first row that fits answers; a leaf with no row answers zeros. */
struct od_cpuid {
	__u32 leaf, subleaf;
	__u32 eax, ebx, ecx, edx;
};

/* The machine and the first process, as the recording began. */
struct od_facts {
	__u32 recorder;
	__u32 flags;
	__u64 realtime; /* CLOCK_REALTIME in nanoseconds, at the moment of @monotonic */
	__u64 monotonic;
	__u64 seed; /* for randomness that the recording does not hold */
	__u64 xcr0;
	__u32 pid, ppid, pgid, sid;
	__u32 uid, euid, gid, egid;
	__u32 umask;
	__u32 cpuid_count;
	__u64 limits[16][2]; /* soft and hard, by RLIMIT_ number */
	char uname[6][65];
	char padding[2];
	char cwd[4096];
	struct od_cpuid cpuid[OD_MAX_CPUID];
};
OD_WIRE_SIZE(od_facts, 10968);

/*
 * A window is cut from a longer run, and its frames hold that run's numbers for tasks and files. A
 * reader counts both from 1: first the @carried ones, then those above @base.
 */
struct od_numbering {
	__u32 base, carried;
};

/* Followed by the carried tasks, then the carried files: each a __u32, in rising order. */
struct od_window_numbers {
	struct od_numbering tasks, files;
};
OD_WIRE_SIZE(od_window_numbers, 16);

/* One version of a file. Its bytes are in files/, under @hash in lower-case hexadecimal. */
struct od_file {
	__u32 id; /* from 1, with gaps and nearly in order; several may share a hash */
	__u32 sparse; /* 0, or 1 + the number of blocks in its sparse form */
	__u64 size;
	__u8 hash[16]; /* XXH3-128, in its canonical byte order */
};
OD_WIRE_SIZE(od_file, 32);

/* How far an id may be ahead of the count of the records up to it. Version 1 has no gaps. */
#define OD_MAX_FILE_GAP 65536

/*
 * The sparse form of a file has one of these for each aligned block that holds more than zeros, in
 * order. It stands for the bytes in a pack, and under the hash, whose seed is then the file's size.
 */
struct od_sparse_block {
	__u64 offset;
	char bytes[4096]; /* zeros past the file's end */
};
OD_WIRE_SIZE(od_sparse_block, 4104);

enum od_path_flags {
	OD_PATH_CHANGED = 1, /* the run went on to write, rename, link or remove it */
	OD_PATH_IDENTIFIED = 2, /* an od_path_identity follows the padding; since version 2 */
};

/*
 * What a path was when the run first reached it. The path is absolute, and only its last
 * component can be a symbolic link. A later record for the same path only adds @flags, or gives
 * @file, with its @size and @mtime, to a file that had been looked at but not yet opened or
 * changed. Followed by the path, then a link's target, then padding to eight bytes.
 */
struct od_path {
	__u32 mode; /* st_mode; 0 if nothing was there */
	__u32 flags;
	__u32 file; /* a regular file's contents; 0 if unneeded, too large or unreadable */
	__u16 path_size;
	__u16 target_size;
	__u64 size;
	__s64 mtime; /* nanoseconds */
};
OD_WIRE_SIZE(od_path, 32);

struct od_path_identity {
	__u32 uid, gid;
	__u64 device, inode;
};
OD_WIRE_SIZE(od_path_identity, 24);

enum od_seal_flags {
	OD_SEAL_EXITED = 1, /* @status is valid */
	OD_SEAL_TRUNCATED = 2, /* recording stopped before the program did */
};

struct od_seal {
	__u32 flags;
	__s32 status; /* of the first process; negative for a signal */
	__u64 log_size; /* bytes before this frame */
	__u64 monotonic;
};
OD_WIRE_SIZE(od_seal, 24);

/* Events */

enum od_event_kind {
	OD_EVENT_SYSCALL = 1, /* @number is the call; the arguments are its own */
	OD_EVENT_SIGNAL = 2, /* @number is the signal; arguments: od_signal_place, fatal, call */
	OD_EVENT_OWN = 3, /* @number is an od_own */
	OD_EVENT_INSN = 4, /* @number is an od_insn; @result is the counter; argument: ecx */
};

enum od_own {
	OD_OWN_START = 1, /* a new task's first event; argument: its tid, as it sees it */
	OD_OWN_TURN = 2, /* took the address space, or a place in the order of its sharers */
	OD_OWN_SHARED = 3, /* took shared memory from another task; argument: an address in it */
	OD_OWN_PAGES = 4, /* part of the memory of the forced stop that follows */
	OD_OWN_STOP = 5, /* was stopped by force, with these registers */
	/*
	 * Its code acquired a page. Arguments: the page, whether to write, the stack pointer, and
	 * whether it may have lost that page at or after its last forced stop.
	 */
	OD_OWN_ACCESS = 6,
	OD_OWN_CALL = 7, /* reached its next call, and acquired the memory that this needs */
	OD_OWN_PAUSE = 8, /* let others run while a snapshot was taken */
	OD_OWN_FILL = 9, /* part of the memory of a snapshot */
	/*
	 * Ends the task's part of a snapshot, with these registers. Unless @result is 0, the next
	 * event's time counts from that, and none is earlier than od_facts.monotonic.
	 */
	OD_OWN_RESUME = 10,
};

enum od_signal_place {
	OD_SIGNAL_AFTER = 0, /* straight after the task's previous event */
	OD_SIGNAL_BEFORE = 1, /* on reaching the next call, which starts again afterwards */
	OD_SIGNAL_FAULT = 2, /* raised by an instruction */
};

enum od_insn {
	OD_INSN_RDTSC = 1,
	OD_INSN_RDTSCP = 2,
};

/* The result of a call that a signal cut short, and that SA_RESTART would start again. */
#define OD_RESTART (-512)

/* Followed by @arg_count 64-bit arguments, then items up to @size. */
struct od_event {
	__u32 size; /* of the whole event; a multiple of 8 */
	__u8 kind;
	__u8 arg_count;
	__u16 number;
	__s64 result;
	__u64 time; /* CLOCK_MONOTONIC nanoseconds since the task's previous event, or since 0 */
};
OD_WIRE_SIZE(od_event, 24);

enum od_item_type {
	OD_ITEM_ORDER = 1, /* od_order */
	OD_ITEM_INPUT = 2, /* a path (no NUL) or structure that the call read; @slot: argument */
	OD_ITEM_OUTPUT = 3, /* bytes that the call stored; @slot: an od_slot_id */
	OD_ITEM_RANGE = 4, /* od_range, in place of the output for OD_SLOT_DATA */
	OD_ITEM_SENT = 5, /* od_sent, then the first bytes sent, OD_PREVIEW at most */
	OD_ITEM_DESCRIPTOR = 6, /* od_descriptor: opened, inherited or received */
	OD_ITEM_PEER = 7, /* the sockaddr that a connection came from, or a message went to */
	OD_ITEM_LOCAL = 8, /* the sockaddr that connect or bind gave the socket */
	OD_ITEM_PASSED = 9, /* __s32 descriptors sent with SCM_RIGHTS */
	OD_ITEM_MAPPED = 10, /* __u32 id of a mapped file; for exec, @slot 1 is the interpreter */
	OD_ITEM_SITES = 11, /* __u64 offsets of rdtsc and cpuid in the file of the same @slot */
	OD_ITEM_IMAGE = 12, /* od_image */
	OD_ITEM_STACK = 13, /* a new program's stack, from argc up to od_image.stack_top */
	OD_ITEM_CHILD = 14, /* od_child */
	OD_ITEM_SIGINFO = 15, /* siginfo_t */
	OD_ITEM_REGISTERS = 16, /* @slot 0: od_registers; @slot 1: an XSAVE area */
	OD_ITEM_PAGES = 17, /* od_pages; with @slot 1, followed by their contents */
	OD_ITEM_WAITS = 18, /* empty: no code of the task ran between this and its next event */
	OD_ITEM_FRAME = 19, /* a __u64 address, then the signal frame that the kernel built there */
	OD_ITEM_MEMORY = 20, /* od_memory, as the task reached the event */
	OD_ITEM_DISCARDED = 21, /* empty: the call took OD_SLOT_DATA's bytes, but stored none */
	OD_ITEM_FILTERED = 22, /* empty: a seccomp filter refused the call, or raised the signal */
	OD_ITEM_CREDENTIALS = 23, /* the __u32 pid, uid and gid of a Unix connection's other end */
	OD_ITEM_STRETCH = 24, /* od_stretch */
	OD_ITEM_WRITTEN = 25, /* all the bytes sent, in a parallel recording */
	OD_ITEM_RESTORES = 26, /* empty: the call is part of a snapshot */
};

/* Followed by @size bytes, padded to eight. */
struct od_item {
	__u16 type;
	__u16 slot;
	__u32 size;
};
OD_WIRE_SIZE(od_item, 8);

/* Outputs are named by role, so that one call of a family can answer another. */
enum od_slot_id {
	OD_SLOT_DATA = 0, /* the buffer whose length the result gives */
	OD_SLOT_ADDRESS = 1, /* a buffer with a socklen_t */
	OD_SLOT_ADDRESS_SIZE = 2,
	OD_SLOT_CONTROL = 3,
	OD_SLOT_CONTROL_SIZE = 4,
	OD_SLOT_MESSAGE_FLAGS = 5,
	OD_SLOT_OTHER = 8, /* plus the place among the row's other outputs, NULL ones included */
};

enum od_resource_class {
	OD_RESOURCE_SPACE = 1, /* an address space */
	OD_RESOURCE_SHARED = 2, /* the memory that a group of processes shares */
	OD_RESOURCE_INODE = 3, /* a file, pipe or socket, by a hash of its identity */
	OD_RESOURCE_NAME = 4, /* a directory entry, by a hash of its name */
	OD_RESOURCE_PROCESS = 5, /* a process id, by a hash */
	OD_RESOURCE_SCHEDULE = 6, /* the one order of a mutated replay */
};

#define OD_RESOURCE(class, number) ((__u64)(class) << 56 | (number))

/* Serials count from 1 for each resource. A task that was killed can leave a gap. */
struct od_order {
	__u64 resource;
	__u64 serial;
};

struct od_range {
	__u32 file;
	__u32 checksum; /* CRC-32C of the bytes, or 0 if they never passed through the program */
	__u64 offset; /* the call's result is the length */
};

#define OD_PREVIEW 32

struct od_sent {
	__u32 checksum; /* CRC-32C of the bytes that the call accepted */
	__u32 offered; /* bytes that the program passed */
};

/* When a task's code ran, in a parallel recording. Both are nanoseconds, and stop at their most. */
struct od_stretch {
	__u32 ran; /* at most, from going on after its previous event until it reached this one */
	__u32 lasted; /* from this event's time, until it went on */
};

enum od_descriptor_flags {
	OD_DESCRIPTOR_SYNTHETIC = 1, /* looks like a file, but the kernel makes up its contents */
	OD_DESCRIPTOR_DATAGRAM = 2, /* a socket that keeps message boundaries */
	OD_DESCRIPTOR_FILE = 4, /* in a saved replay: a file, even if stdout has its inode */
};

struct od_descriptor {
	__s32 fd;
	__u32 open_flags; /* as F_GETFL, with O_CLOEXEC */
	__u32 mode;
	__u32 flags;
	__u32 file; /* the stored contents, or 0 */
	__u32 rdev;
	__u64 device;
	__u64 inode;
};
OD_WIRE_SIZE(od_descriptor, 40);

/* Where exec put things. A base is added to the addresses in the ELF file. */
struct od_image {
	__u64 program_base;
	__u64 interpreter_base;
	__u64 brk;
	__u64 stack_top;
	__u64 stack_limit; /* bytes that the stack may grow to */
	__u64 ignored_signals;
	__u64 blocked_signals;
};
OD_WIRE_SIZE(od_image, 56);

/* The task that clone, clone3, fork or vfork made. The call's result is its tid. */
struct od_child {
	__u64 task;
	__u64 clone_flags;
};

/* In the order of struct sigcontext. */
struct od_registers {
	__u64 r8, r9, r10, r11, r12, r13, r14, r15;
	__u64 rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, rflags;
};
OD_WIRE_SIZE(od_registers, 144);

/* Without contents, the pages are as the last forced stop that gave any left them. */
struct od_pages {
	__u64 address;
	__u64 count;
};

/* Sums over the hashes of the private, writable pages that hold more than zeros. */
struct od_memory {
	__u64 sum;
	__u64 weighted; /* each times its page's number, which locates a page that differs alone */
};

/* Programs keep pointers into the replacement vDSO, so its place belongs to the format. */
#define OD_VDSO_ADDRESS 0x6f0000000000

/* These walk an event that has been checked: its items lie within its size. */

static inline const __u64 *od_event_args(const struct od_event *event)
{
	return (const __u64 *)(event + 1);
}

static inline const void *od_item_data(const struct od_item *item)
{
	return item + 1;
}

#define od_for_each_item(item, event)                                                              \
	for (const struct od_item *item =                                                          \
		     (const void *)(od_event_args(event) + (event)->arg_count);                    \
	     (const char *)item < (const char *)(event) + (event)->size;                           \
	     item = (const void *)((const char *)(item + 1) + OD_ALIGN8(item->size)))

static inline const struct od_item *od_find_item(const struct od_event *event, int type, int slot)
{
	od_for_each_item(item, event)
		if (item->type == type && item->slot == slot)
			return item;
	return 0;
}

/* Whether it is part of a snapshot. The program never made such an event. */
static inline int od_is_restoring(const struct od_event *event)
{
	if (event->kind == OD_EVENT_OWN)
		return event->number == OD_OWN_FILL || event->number == OD_OWN_RESUME;
	return !!od_find_item(event, OD_ITEM_RESTORES, 0);
}

#endif
