/* SPDX-License-Identifier: MIT */
/*
 * What a mutated replay asks explorer/sandbox/supervisor.py about files, with OD_MSG_FILE.
 *
 * A file's origin is the path that it had when the replay began. OD_MSG_MISSING and OD_MSG_LISTING
 * add the directory's after a NUL if it differs from the path. A new directory's is empty.
 */
#ifndef OD_REPLAY_QUESTIONS_H
#define OD_REPLAY_QUESTIONS_H

#include <linux/types.h>

enum od_question {
	OD_FILE_FACTS = 1, /* an origin follows; the answer is an od_file_facts */
	OD_FILE_READ, /* an od_today_request and an origin; the answer is an od_today_bytes */
	/*
	 * A directory's origin, then some of the entries that the recorded run saw there. Each is
	 * a NUL, its d_type with the high bit set, and its name.
	 */
	OD_FILE_LISTED,
	OD_FILE_LIFT, /* a path, which is about to be renamed */
	OD_FILE_KERNEL, /* a byte that says to follow a link, and a path; see od_kernel_file */
};

/* The reply to OD_MSG_MISSING. */
enum od_supply_flags {
	OD_SUPPLY_ADDED = 1,
	OD_SUPPLY_STALE = 2, /* the recorded run listed it, and it has changed or gone since */
};

enum od_file_flags {
	OD_FILE_HOLLOW = 1, /* the recording does not hold its contents */
	OD_FILE_CHANGED = 2, /* the recorded run changed it, or a directory above it */
};

/* A file as the replay began. */
struct od_file_facts {
	__u32 mode; /* 0 if there was none */
	__u32 uid, gid;
	__u32 flags;
	__u64 device, inode; /* 0 if the recording does not say */
	__u64 size;
};

/* How today's file compares with the recorded one. */
enum od_likeness {
	OD_TODAY_GONE,
	OD_TODAY_OTHER,
	OD_TODAY_AS_LEFT, /* nothing has changed it since the recorded run did */
	OD_TODAY_AS_FOUND,
};

/*
 * What this machine has at a path under /sys. Its bytes follow, or a link's target, or a
 * directory's linux_dirent64 records. All is 0 if the replay may not know.
 */
struct od_kernel_file {
	__u32 mode; /* 0 if there is none */
	__u32 error; /* in finding it, or else in reading it */
	__u64 system; /* the type of its file system, as statfs has it */
};

#define OD_MAX_TODAY_READ (1ul << 20)

struct od_today_request {
	__u64 offset;
	__u32 size;
	__u32 least; /* a file of less likeness counts as gone */
};

/* Followed by the bytes, unless they begin with a hole. */
struct od_today_bytes {
	__u64 likeness;
	__u64 hole; /* its length */
};

#endif
