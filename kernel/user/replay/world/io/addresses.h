/* SPDX-License-Identifier: MIT */
/* Socket addresses. */
#ifndef OD_REPLAY_IO_ADDRESSES_H
#define OD_REPLAY_IO_ADDRESSES_H

#include "kernel/user/replay/base/world.h"

const char *od_address_name(const void *address, __u64 size);
/* The bytes of @address, or none if that is NULL. */
struct od_bytes od_address_of(const struct od_item *address);
/* A copy that lasts. */
const struct od_item *od_keep_address(struct od_bytes address);
/* What getsockname gives before there is an address. */
struct od_bytes od_no_address(int domain);
/* In the network's byte order, or 0 if it has none. */
__u16 od_port_in(struct od_bytes address);
/* These take an IPv4 address inside an IPv6 one for what it stands for. */
bool od_is_ipv4(struct od_bytes address);
bool od_is_wildcard(const struct od_item *address);
bool od_is_loopback(struct od_bytes destination);
bool od_has_host(struct od_bytes address, struct od_bytes destination);
/*
 * How a socket of @domain sees the address from which one at @local reaches @to. A wildcard is
 * taken to leave from the address that it goes to, as on loopback.
 */
const struct od_item *od_source_address(const struct od_item *local, struct od_bytes to,
					int domain);
/* Whether a bind or connect that failed with @error would for any socket. */
bool od_is_verdict_on_address(long error);
/* Makes @address the one that the current call gives. */
void od_give_address(struct od_call *call, struct od_bytes address);
/* The address that a call names, which may be none. */
struct od_bytes od_destination(const struct od_call *call);
/* Where the current call sends to, for people. */
const char *od_destination_name(const struct od_task *task);

#endif
