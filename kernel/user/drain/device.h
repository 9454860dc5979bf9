/* SPDX-License-Identifier: MIT */
/* The kernel recorder's device, which stands for both the session's memory and its socket. */
#ifndef OD_DRAIN_DEVICE_H
#define OD_DRAIN_DEVICE_H

#include <stdbool.h>
#include <sys/types.h>

#include "kernel/linux/include/uapi/linux/overdub.h"

/* Whether this user may record with it. */
bool device_is_there(void);

/* Begins a recording, and returns its descriptor. On failure, says why and returns -1. */
int device_open(void);

/*
 * The drain admits a process, which then joins, and is recorded from its next exec on. Both
 * return 0 or a negative errno.
 */
int device_admit(int device, pid_t pid);
int device_join(int device);

/* What a negative errno from the device means. */
const char *device_explain(int error);

#endif
