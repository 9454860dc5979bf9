/* SPDX-License-Identifier: MIT */
/* Checks an event, so that whoever reads it afterwards can trust its sizes and file ids. */
#ifndef OD_CHECK_H
#define OD_CHECK_H

#include "logfmt/stream.h"

/* Checks the current event of @stream. Returns 0, or -EBADMSG with @problem filled in. */
int od_check_event(const struct od_stream *stream, const struct od_log *log,
		   struct od_problem *problem);

/* Returns -EBADMSG, with a text that names the current event of @stream. */
#define od_bad_event(stream, problem, format, ...)                                                 \
	od_damage(problem, "task %u, event %llu: " format, (stream)->task, (stream)->count - 1,    \
		  ##__VA_ARGS__)

#endif
