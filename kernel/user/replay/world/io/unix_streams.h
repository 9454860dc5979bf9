/* SPDX-License-Identifier: MIT */
/* Unix sockets of type SOCK_STREAM. See unix_sockets.h. */
#ifndef OD_REPLAY_IO_UNIX_STREAMS_H
#define OD_REPLAY_IO_UNIX_STREAMS_H

#include "kernel/user/replay/world/io/kinds.h"

extern const struct od_kind od_unix_stream_kind;

#endif
