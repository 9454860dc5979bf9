/* SPDX-License-Identifier: MIT */
/* Serves OD_ASK_POST. */
#ifndef OD_DRAIN_POSTS_H
#define OD_DRAIN_POSTS_H

#include "kernel/core/session.h"

#include <stddef.h>

/* @body is the od_post and all that follows it. */
void posts_take(const struct od_request *request, const char *body, size_t size);

#endif
