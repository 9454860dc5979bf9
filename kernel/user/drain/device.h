/* SPDX-License-Identifier: MIT */
/* The kernel recorder's device, which stands for both the session's memory and its socket. */
#ifndef OD_DRAIN_DEVICE_H
#define OD_DRAIN_DEVICE_H

#include "kernel/linux/include/uapi/linux/overdub.h"

/* Begins a recording, and returns its descriptor. On failure, says why and returns -1. */
int device_open(void);

/* Has the calling process recorded from its next exec on. Returns 0 or a negative errno. */
int device_join(int device);

/* What a failure of device_join() means. */
const char *device_explain(int error);

#endif
