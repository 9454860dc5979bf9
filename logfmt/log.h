/* SPDX-License-Identifier: MIT */
/*
 * An open log: the one place where a recording's bytes are checked.
 *
 * Opening reads the log once, checks every frame, event and item, and keeps an index. After
 * that the log never changes, so any number of threads may read events from it (merge.h).
 *
 * Functions of the reader return a negative errno. For -EBADMSG (damage) and -ENOTSUP (a later
 * version) they also fill in the od_problem that they were given.
 */
#ifndef OD_LOG_H
#define OD_LOG_H

#include <stdbool.h>

#include "logfmt/bounds.h"
#include "logfmt/map.h"

struct od_problem {
	char text[256];
};

/* Returns -EBADMSG. */
__attribute__((format(printf, 2, 3))) int od_damage(struct od_problem *problem, const char *format,
						    ...);

/* A frame of one task's stream. */
struct od_piece {
	__u64 offset; /* of its header */
	__u64 body_checksum;
	__u32 stored_size, raw_size;
	__u32 next; /* the task's next piece, or 0 */
};

/* A task with no @process is not part of the recording: no event made it. */
struct od_task {
	__u32 first_piece, last_piece;
	__u32 last_of_snapshot; /* a piece, or 0 */
	__u32 parent;
	__u32 process; /* the task that its process began as */
	__u32 pid, tid;
	__u64 event_count; /* without the events that truncation dropped */
	__u64 start, end; /* the times of its first and last events */
	bool ends; /* its last event is an exit or a fatal signal, with @status */
	__s32 status;
};

/* Bit N of @present says that serial 64 * @block + N of @resource is in the log. */
struct od_serials {
	__u64 resource;
	__u64 block;
	__u64 present;
};

struct od_bytes {
	char *data;
	size_t size, capacity;
};

struct od_renumbering {
	struct od_numbering given; /* zero, unless the log is a window */
	__u32 *carried;
};

struct od_log {
	int fd; /* the caller's */
	__u64 size;
	__u64 whole_size; /* without a last frame that is cut short */
	struct od_facts facts;
	struct od_seal seal; /* zero unless @sealed */
	bool sealed;
	bool truncated; /* the log ends before the program did */
	bool scheduled; /* some event has an OD_RESOURCE_SCHEDULE order */
	__u64 mark; /* the latest OD_FRAME_MARK */
	__u64 event_count;
	__u32 startup; /* a stored file, or 0 */
	struct od_renumbering task_numbers, file_numbers;
	__u32 orphans; /* tasks that logged events, although no event made them */

	/* In these three, entry 0 is blank, and is counted. */
	struct od_file *files;
	size_t file_count, file_capacity;
	size_t stored_count; /* without the gaps, whose entries are blank too */
	struct od_task *tasks;
	size_t task_count, task_capacity;
	struct od_piece *pieces;
	size_t piece_count, piece_capacity;

	struct od_serials *serials; /* sorted by resource, then block */
	size_t serial_count;
	struct od_bytes paths; /* od_path records */
	struct od_bytes warnings; /* each ends with a NUL */
};

/* The log is the first @size bytes of @fd. @log must be zero. Close it whatever the result. */
int od_log_open(struct od_log *log, int fd, __u64 size, struct od_problem *problem);
void od_log_close(struct od_log *log);

/* Makes @log->tasks reach @number, which must be below OD_MAX_TASKS. The array may move. */
int od_log_reach_task(struct od_log *log, __u32 number);

/* The second half of opening: walks the events of a log whose frames are indexed. */
int od_log_survey(struct od_log *log, struct od_problem *problem);

/* Whether @id is that of a stored file, or 0. */
static inline bool od_log_has_file(const struct od_log *log, __u32 id)
{
	return id < log->file_count && log->files[id].id == id;
}

/* The bytes that a record of @log->paths takes. */
static inline size_t od_path_size(const struct od_path *path)
{
	return sizeof(*path) + OD_ALIGN8(path->path_size + path->target_size) +
	       (path->flags & OD_PATH_IDENTIFIED ? sizeof(struct od_path_identity) : 0);
}

#endif
