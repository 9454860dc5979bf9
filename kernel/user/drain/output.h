/* SPDX-License-Identifier: MIT */
/*
 * The recording that is being written: its directory, its log and its limits.
 *
 * The log is a valid prefix at every moment. File and path records are batched, but always
 * reach it before any later frame. Once one frame is lost, only the seal may follow.
 *
 * With windows, there are up to three logs at once, and each gets all frames from its start on.
 *
 * Any thread may call these. Without output_create(), what they are given is dropped.
 */
#ifndef OD_DRAIN_OUTPUT_H
#define OD_DRAIN_OUTPUT_H

#include <stdbool.h>
#include <sys/stat.h>

#include "kernel/user/drain/options.h"
#include "kernel/user/drain/util.h"
#include "logfmt/format.h"

/* Sets of them are masks. */
enum log {
	CURRENT_LOG = 1, /* the one that readers find */
	NEXT_LOG = 2, /* begins at the latest snapshot */
	STARTUP_LOG = 4,
	ALL_LOGS = 7
};

/*
 * Makes the directory, which must be new, and a current log unless @facts is NULL. On failure, says
 * why and leaves nothing behind. The directory is locked for as long as the drain lives.
 */
bool output_create(const char *path, __u64 max_size, const struct od_facts *facts);

/* Begins another log. Returns false if that has stopped the recording. */
bool output_begin(enum log log, const struct od_facts *facts);

/* The next log gets no other frame before this one. */
void output_begin_window(const void *window, size_t size);

/* The next log replaces the current one, or is deleted. */
bool output_promote(void);
void output_abandon(void);

/* The start-up's log gets no events once it has grown by @more bytes. */
void output_limit_startup(__u64 more);

/* Seals it, and returns a descriptor of its nameless file, or -1. */
int output_finish_startup(void);

/* The bytes of events and stored files, since the recording began. */
__u64 output_growth(void);

/* Deletes a stored file. */
void output_discard(const char *name, __u64 size);

/* In a fork of the drain, which must not keep the directory locked. */
void output_let_go(void);

/* Deletes what output_create() made, and the stored files. */
void output_remove(void);

/* Whether there is a recording, and it has not stopped. */
bool output_active(void);

int output_files_directory(void);
bool output_is_directory(const struct stat *status);
__u64 output_size(void);

/* Counts stored bytes. Returns false, and counts nothing, if a limit or the disk has no room. */
bool output_claim(__u64 size);
void output_unclaim(__u64 size);

/*
 * Takes on a stored file, and writes it at output_settle() or before the next frame, whichever
 * comes first. @bytes must last until output_settle(). If the write fails, the log ends there.
 */
void output_defer(const char *name, const void *bytes, size_t size);
void output_settle(void);

void output_frame(unsigned int logs, enum od_frame_type type, __u32 task, const void *data,
		  size_t size);

/* These drop their record once the session has stopped: its file may not have been kept. */
void output_file(unsigned int logs, const struct od_file *file);
void output_path(unsigned int logs, const struct od_path *record, const char *path,
		 const char *target, const struct od_path_identity *identity);

/* These stop the session, and the first one says why. What is already in the rings may follow. */
void output_stop(const char *reason);
void output_stop_at_limit(void); /* after a refused claim */
void output_stop_on_error(int error);
void output_stop_quietly(void);

/* Adds OD_SEAL_TRUNCATED if the session was stopped. On failure, says why. */
bool output_seal(__u32 flags, __s32 status);

#endif
