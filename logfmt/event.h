/* SPDX-License-Identifier: MIT */
/* What a checked event means for the lives of tasks. */
#ifndef OD_EVENT_H
#define OD_EVENT_H

#include <asm/unistd.h>
#include <stdbool.h>

#include "kernel/core/table.h"

#define OD_MAX_ARGS 6
#define OD_SIGINFO_SIZE 128

/* An argument that was not logged reads as 0. */
static inline __u64 od_event_arg(const struct od_event *event, int index)
{
	return index < event->arg_count ? od_event_args(event)[index] : 0;
}

/* Fills in all OD_MAX_ARGS @args. Returns NULL for an event that is no call. */
static inline const struct od_row *od_event_row(const struct od_event *event, __u64 *args)
{
	for (int i = 0; i < OD_MAX_ARGS; i++)
		args[i] = od_event_arg(event, i);
	return event->kind == OD_EVENT_SYSCALL ? od_row_of(event->number, args) : 0;
}

static inline bool od_is_call(const struct od_event *event, int number)
{
	return event->kind == OD_EVENT_SYSCALL && event->number == number;
}

/* Whether it replaced its process's program. */
static inline bool od_is_exec(const struct od_event *event)
{
	return od_is_call(event, __NR_execve) && !event->result;
}

/* Whether it ended its whole process. */
static inline bool od_is_fatal(const struct od_event *event)
{
	return od_is_call(event, __NR_exit_group) ||
	       (event->kind == OD_EVENT_SIGNAL && od_event_arg(event, 1));
}

/* Whether it ended its task. */
static inline bool od_is_ending(const struct od_event *event)
{
	return od_is_call(event, __NR_exit) || od_is_fatal(event);
}

/* The pid of the child whose end a wait or a SIGCHLD reports, or 0. */
__u32 od_reported_end(const struct od_event *event);

/* The pid of the process that sent a signal, or of the child that a SIGCHLD is about; or 0. */
__u32 od_signal_origin(const struct od_event *event);

#endif
