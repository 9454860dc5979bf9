/* SPDX-License-Identifier: MIT */
/* Why a running process cannot be recorded. Each returns a reason for people, or NULL. */
#ifndef OD_DRAIN_REFUSALS_H
#define OD_DRAIN_REFUSALS_H

#include <sys/types.h>

const char *refuse_machine(void);

/* From what /proc shows. */
const char *refuse_process(pid_t pid);

/* For the negative errno with which ptrace or /proc has failed. */
const char *refuse_for(pid_t pid, int error);

#endif
