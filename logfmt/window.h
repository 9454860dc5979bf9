/* SPDX-License-Identifier: MIT */
/* Counts a window's tasks and files from 1. See od_window in format.h. */
#ifndef OD_WINDOW_H
#define OD_WINDOW_H

#include "logfmt/log.h"

/* Takes the body of an OD_FRAME_WINDOW. Returns 0, -EBADMSG or -ENOMEM. */
int od_read_window(struct od_log *log, const struct od_bytes *body);

/* 0 stays 0. A number that the window cannot hold becomes one that no log can. */
__u32 od_renumber(const struct od_renumbering *numbers, __u32 number);

/* Of @event, only the size has been checked. */
void od_renumber_event(const struct od_log *log, struct od_event *event);

#endif
