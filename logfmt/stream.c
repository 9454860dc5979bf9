// SPDX-License-Identifier: MIT
#include "logfmt/stream.h"

#include <stdlib.h>
#include <string.h>

#include "logfmt/window.h"

/* Returns 1 once @size bytes are there from @stream->at on, or 0 if the stream has fewer. */
static inline int fill(struct od_stream *stream, const struct od_log *log, struct od_loader *loader,
		       size_t size)
{
	struct od_bytes *raw = &stream->raw;

	while (raw->size - stream->at < size) {
		int error;

		if (!stream->piece)
			return 0;
		if (stream->at) {
			raw->size -= stream->at;
			memmove(raw->data, raw->data + stream->at, raw->size);
			stream->at = 0;
		}
		error = od_load_body(loader, &log->pieces[stream->piece], raw);
		if (error)
			return error;
		stream->piece = log->pieces[stream->piece].next;
	}
	return 1;
}

int od_stream_next(struct od_stream *stream, const struct od_log *log, struct od_loader *loader)
{
	int status = fill(stream, log, loader, sizeof(struct od_event));
	struct od_event *event;

	if (status <= 0)
		return status;
	event = (void *)(stream->raw.data + stream->at);
	if (event->size < sizeof(*event) || event->size % 8)
		return od_damage(loader->problem, "task %u, event %llu: %u is no size for an event",
				 stream->task, stream->count, event->size);
	status = fill(stream, log, loader, event->size);
	if (status <= 0)
		return status;

	event = (void *)(stream->raw.data + stream->at);
	if (__builtin_add_overflow(stream->time, event->time, &stream->time))
		return od_damage(loader->problem, "task %u, event %llu: its time overflows",
				 stream->task, stream->count);
	event->time = stream->time > stream->earliest ? stream->time : stream->earliest;
	if (log->task_numbers.given.base)
		od_renumber_event(log, event);
	if (event->kind == OD_EVENT_OWN && event->number == OD_OWN_RESUME && event->result > 0) {
		stream->time = event->result;
		stream->earliest = log->facts.monotonic;
	}
	stream->event = event;
	stream->at += event->size;
	stream->count++;
	return 1;
}

void od_stream_free(struct od_stream *stream)
{
	free(stream->raw.data);
	stream->raw = (struct od_bytes){};
}
