/* SPDX-License-Identifier: MIT */
/* Logs what tasks have found for themselves. See kernel/user/postbox.h. */
#ifndef OD_DRAIN_POSTS_H
#define OD_DRAIN_POSTS_H

#include <stdbool.h>

/* Returns whether there were any. */
bool posts_take(void);

/* Promises to look again without being told, or takes that back. A look must then follow. */
void posts_watch(bool is_watched);

#endif
