/* SPDX-License-Identifier: MIT */
/* Writes a task's part of a snapshot: events that it never made, and that restore its state. */
#ifndef OD_DRAIN_SCRIPT_H
#define OD_DRAIN_SCRIPT_H

#include <sys/syscall.h>

#include "kernel/user/drain/util.h"
#include "logfmt/format.h"

struct script {
	__u32 task;
	__u64 delay; /* before its next event */
	char *bytes;
	size_t size, last_event;
};

/* Adds an event. Its items follow. */
void script_event(struct script *script, int kind, int number, __s64 result, const __u64 *args,
		  size_t count);
void script_item(struct script *script, int type, int slot, const void *bytes, size_t size);

/* Sends what it has to the next log. */
void script_flush(struct script *script);

#define SCRIPT_CALL(script, name, result, ...)                                                     \
	script_event(script, OD_EVENT_SYSCALL, SYS_##name, result, (__u64[]){ __VA_ARGS__ },       \
		     sizeof((__u64[]){ __VA_ARGS__ }) / sizeof(__u64))

/* In place of a pointer to the bytes of an OD_ITEM_INPUT. */
#define GIVEN 1

#endif
