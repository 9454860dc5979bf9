/* SPDX-License-Identifier: MIT */
/* A socket address from a log, in a form that can be compared and shown. */
#ifndef OD_ADDRESS_H
#define OD_ADDRESS_H

#include <stddef.h>

#include "logfmt/format.h"

#define ADDRESS_TEXT_SIZE 128

struct address {
	int family; /* AF_UNSPEC for none. An IPv4 address inside an IPv6 one is AF_INET. */
	__u32 identity; /* od_address_identity() */
	__u16 port;
	char text[ADDRESS_TEXT_SIZE]; /* "" for an unnamed socket */
};

/* @size may be any. */
void address_read(struct address *address, const void *sockaddr, size_t size);
/* @item may be NULL. */
void address_parse(struct address *address, const struct od_item *item);

#endif
