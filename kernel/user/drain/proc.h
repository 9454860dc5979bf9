/* SPDX-License-Identifier: MIT */
/* Reads what /proc says of a process or a thread. */
#ifndef OD_DRAIN_PROC_H
#define OD_DRAIN_PROC_H

#include <sys/types.h>

#include "kernel/user/drain/util.h"

/* Returns the text of that file, which the caller frees, or NULL with errno set. */
char *proc_read(size_t *size, const char *format, ...) __printf(2, 3);

/* The number at place @index after @key, which starts a line of @text. 0 if there is none. */
__u64 proc_number(const char *text, const char *key, int base, int index);

/* The letter for the state of thread @tid, or 0 if there is no such thread. */
char proc_state(pid_t tid);

/* These are 0 if there is no such process, or no such entry in its auxiliary vector. */
pid_t proc_parent(pid_t pid);
__u64 proc_auxv(pid_t pid, __u64 type);

/* Whether thread @tid has ended, though its parent may not know yet. */
bool proc_has_ended(pid_t tid);

#endif
