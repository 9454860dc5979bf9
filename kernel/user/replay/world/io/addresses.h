/* SPDX-License-Identifier: MIT */
/* Socket addresses. */
#ifndef OD_REPLAY_IO_ADDRESSES_H
#define OD_REPLAY_IO_ADDRESSES_H

#include "kernel/user/replay/base/world.h"

const char *od_address_name(const void *address, __u64 size);
bool od_is_wildcard(const struct od_item *address);
/* The address that a call names, which may be none. */
struct od_bytes od_destination(const struct od_call *call);
/* Where the current call sends to, for people. */
const char *od_destination_name(const struct od_task *task);

#endif
