/* SPDX-License-Identifier: MIT */
/* Finds out what the confinement that the drain and the program were started in forbids. */
#ifndef OD_DRAIN_PROBE_H
#define OD_DRAIN_PROBE_H

#include <linux/types.h>
#include <stdbool.h>

/* Whether a seccomp filter lets the process live through call @number, made with bad arguments. */
bool probe_survives(long number);

/* Returns od_obstacles. */
__u32 probe_obstacles(void);

#endif
