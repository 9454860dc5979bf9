/* SPDX-License-Identifier: MIT */
/* Logs what tasks have found for themselves. See kernel/user/postbox.h. */
#ifndef OD_DRAIN_POSTS_H
#define OD_DRAIN_POSTS_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

/* Returns whether there were any. */
bool posts_take(void);

/*
 * While posts keep coming, takes them between naps, so that no task has to wake the drain. Returns
 * as poll() does, with 0 once they have stopped.
 */
int posts_attend(struct pollfd *watched, size_t count);

#endif
