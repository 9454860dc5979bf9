/* SPDX-License-Identifier: MIT */
/*
 * The file of a bound local socket is the host's. The program gets a stand-in in the sandbox, and
 * what it does to that is passed on, since the file's mode and owner say who may connect.
 */
#ifndef OD_REPLAY_MODES_LIVE_SOCKET_FILES_H
#define OD_REPLAY_MODES_LIVE_SOCKET_FILES_H

#include "kernel/user/replay/world/rights/rights.h"

/* A socket has been bound to @node. Returns a serial number for that. */
__u32 od_note_socket_file(struct od_node *node);
/* Whether the program has since removed the file, or bound another socket in its place. */
bool od_is_socket_file_gone(const struct od_node *node, __u32 serial);
/* The socket has been bound on the host, under @umask. */
void od_publish_socket_file(struct od_node *node, const struct od_credentials *as, __u32 umask);
/* The current call, which succeeded, may have changed or removed one. */
void od_follow_socket_files(struct od_task *task);

#endif
