/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the recorders refuse, change or cannot follow, and what they tell the user about it. */
#ifndef OD_SUPPORT_H
#define OD_SUPPORT_H

#include "kernel/core/call.h"

/* Why a recording stops. */
#define OD_TOO_MANY_TASKS "the program has too many threads and processes at once"
#define OD_PROGRAM_NOT_STORED "a program's file could not be stored"
#define OD_SENT_FILE_SHRANK "a file shrank while the program was sending it"
#define OD_OFFSET_SHARED "tasks sent one file through one offset at the same time"

/* Why a program runs unrecorded. */
#define OD_OTHER_ARCHITECTURE "it is not an x86-64 program"

/* Whether an OD_CLONE or OD_FUTEX call is one that programs must do without. */
bool od_is_withheld(const struct od_call *call);

/* Fails the call with ENOSYS, and warns unless programs are known to do as well without it. */
void od_refuse(struct od_call *call);

/* Warns of a finished OD_UNKNOWN call, if it may have had an effect. */
void od_warn_unknown(const struct od_call *call);

void od_warn_unrecorded(const char *program, const char *why);

/* Whether the call is MADV_FREE, after which the kernel would drop pages whenever it liked. */
bool od_frees_lazily(const struct od_call *call);

/*
 * Makes that call drop them at once, and afterwards gives it MADV_FREE's result. That advice is
 * only for anonymous memory, and @stop is where other memory begins in its range, or else its end.
 */
void od_begin_freeing(struct od_call *call, __u64 stop);
void od_end_freeing(struct od_call *call, __u64 stop);

#endif
