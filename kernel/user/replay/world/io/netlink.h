/* SPDX-License-Identifier: MIT */
/*
 * Netlink sockets that only the change has, as when it adds a getaddrinfo. They ask the kernel and
 * nobody else, so real ones in the sandbox answer. The kernel does that before a write returns.
 */
#ifndef OD_REPLAY_IO_NETLINK_H
#define OD_REPLAY_IO_NETLINK_H

#include "kernel/user/replay/base/world.h"

__u32 od_netlink_readiness(struct od_object *object);
long od_ask_netlink(struct od_task *task, struct od_object *object);
void od_read_netlink(struct od_task *task, struct od_object *object);
/* Returns true if it has carried out the current call: an added ioctl that asks the same. */
bool od_ask_about_interface(struct od_task *task, const struct od_object *object);
void od_name_netlink(struct od_task *task, struct od_object *object);

#endif
