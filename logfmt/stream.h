/* SPDX-License-Identifier: MIT */
/* One task's events, in its own order. Only the frames of the current event are in memory. */
#ifndef OD_STREAM_H
#define OD_STREAM_H

#include "logfmt/frame.h"

/* To start one, set @task and @piece, and zero the rest. */
struct od_stream {
	__u32 task;
	__u32 piece; /* the next one to load, or 0 */
	struct od_bytes raw;
	size_t at; /* where in @raw the next event begins */
	__u64 count; /* events read so far */
	/* The current event, with its @time made absolute. It lasts until the next one is read. */
	const struct od_event *event;
	__u64 time; /* from which the next one's counts */
	__u64 earliest; /* that the next one can have */
};

/*
 * Returns 1, or 0 when no whole event remains, or an error as log.h describes. Of the event,
 * only the size and the time have been checked.
 */
int od_stream_next(struct od_stream *stream, const struct od_log *log, struct od_loader *loader);

void od_stream_free(struct od_stream *stream);

#endif
