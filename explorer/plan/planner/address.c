// SPDX-License-Identifier: MIT
#include "explorer/plan/planner/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "kernel/core/key.h"

union any_address {
	struct sockaddr common;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
	struct sockaddr_un local;
};

_Static_assert(ADDRESS_TEXT_SIZE > sizeof(struct sockaddr_un), "room for a path");

static void parse_ipv4(struct address *address, const void *host, in_port_t port)
{
	const __u8 *bytes = host;

	address->family = AF_INET;
	address->port = ntohs(port);
	snprintf(address->text, sizeof(address->text), "%u.%u.%u.%u:%u", bytes[0], bytes[1],
		 bytes[2], bytes[3], address->port);
}

static void parse_ipv6(struct address *address, const struct sockaddr_in6 *ipv6)
{
	char host[INET6_ADDRSTRLEN];

	if (IN6_IS_ADDR_V4MAPPED(&ipv6->sin6_addr)) {
		parse_ipv4(address, &ipv6->sin6_addr.s6_addr32[3], ipv6->sin6_port);
		return;
	}
	address->port = ntohs(ipv6->sin6_port);
	inet_ntop(AF_INET6, &ipv6->sin6_addr, host, sizeof(host));
	snprintf(address->text, sizeof(address->text), "[%s]:%u", host, address->port);
}

/* An abstract name begins with a NUL and may hold more. As in /proc, each is shown as "@". */
static void parse_local(struct address *address, const char *path, size_t size)
{
	if (path[0])
		size = strnlen(path, size);
	for (size_t i = 0; i < size; i++)
		address->text[i] = path[i] ?: '@';
}

void address_read(struct address *address, const void *sockaddr, size_t size)
{
	union any_address any = {};

	*address = (struct address){ .identity = od_address_identity(sockaddr, size) };
	size = size < sizeof(any.local) ? size : sizeof(any.local);
	memcpy(&any, sockaddr, size);
	if (size < sizeof(sa_family_t))
		return;

	address->family = any.common.sa_family;
	if (address->family == AF_INET)
		parse_ipv4(address, &any.ipv4.sin_addr, any.ipv4.sin_port);
	else if (address->family == AF_INET6)
		parse_ipv6(address, &any.ipv6);
	else if (address->family == AF_UNIX)
		parse_local(address, any.local.sun_path, size - sizeof(sa_family_t));
	else if (address->family == AF_NETLINK)
		strcpy(address->text, "netlink");
	else if (address->family != AF_UNSPEC)
		snprintf(address->text, sizeof(address->text), "family %d", address->family);
}

void address_parse(struct address *address, const struct od_item *item)
{
	if (item)
		address_read(address, od_item_data(item), item->size);
	else
		*address = (struct address){};
}
