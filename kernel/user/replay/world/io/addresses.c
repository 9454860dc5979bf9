// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/intern.h"
#include "kernel/user/replay/world/io/sockets.h"

const char *od_address_name(const void *bytes, __u64 size)
{
	const __u8 *address = bytes;
	char *text = od_room(OD_SOCKADDR_MAX + 8), path[OD_SOCKADDR_MAX] = "";
	int family = size >= 2 ? address[0] : 0;
	__u64 at;

	if (family == OD_AF_INET && size >= 8) {
		od_format(text, OD_SOCKADDR_MAX, "%u.%u.%u.%u:%u", address[4], address[5],
			  address[6], address[7], address[2] << 8 | address[3]);
	} else if (family == OD_AF_INET6 && size >= 24) {
		at = 0;
		for (int i = 8; i < 24; i += 2)
			at += od_format(text + at, OD_SOCKADDR_MAX - at, "%s%x", at ? ":" : "[",
					address[i] << 8 | address[i + 1]);
		od_format(text + at, OD_SOCKADDR_MAX - at, "]:%u", address[2] << 8 | address[3]);
	} else if (family == OD_AF_UNIX && size > 2) {
		memcpy(path, address + 2, od_min(size - 2, sizeof(path) - 1));
		od_format(text, OD_SOCKADDR_MAX, "%s%s", *path ? "" : "@", path + !*path);
	} else {
		return "a new socket";
	}
	return text;
}

struct od_bytes od_address_of(const struct od_item *address)
{
	return address ? (struct od_bytes){ (void *)od_item_data(address), address->size }
		       : (struct od_bytes){ 0 };
}

const struct od_item *od_keep_address(struct od_bytes address)
{
	struct {
		struct od_item item;
		char bytes[OD_SOCKADDR_MAX];
	} copy = { .item.size = od_min(address.size, (__u32)OD_SOCKADDR_MAX) };

	memcpy(copy.bytes, address.bytes, copy.item.size);
	return od_intern(&copy, sizeof(copy.item) + copy.item.size);
}

struct od_bytes od_no_address(int domain)
{
	__u16 *any = memset(od_room(OD_SOCKADDR_MAX), 0, OD_SOCKADDR_MAX);

	*any = domain;
	return (struct od_bytes){ any, domain == OD_AF_INET6	 ? 28
				       : domain == OD_AF_INET	 ? 16
				       : domain == OD_AF_NETLINK ? 12
								 : 2 };
}

__u16 od_port_in(struct od_bytes address)
{
	return address.size >= 4 && od_is_internet(*(__u8 *)address.bytes)
		       ? ((__u16 *)address.bytes)[1]
		       : 0;
}

/* An IPv6 address, or an IPv4 one in the form that IPv6 gives it. */
struct host {
	__u8 bytes[16];
};

static const struct host any4 = { { [10] = 0xff, 0xff } }, any6;
static const struct host loopback4 = { { [10] = 0xff, 0xff, 127, 0, 0, 1 } },
			 loopback6 = { { [15] = 1 } };

static bool is_same(struct host one, struct host other, __u64 size)
{
	return !memcmp(one.bytes, other.bytes, size);
}

/* Another family's is none of the above. */
static struct host host_in(struct od_bytes address)
{
	const __u8 *bytes = address.bytes;
	struct host host = any4;

	if (address.size >= 8 && *bytes == OD_AF_INET)
		memcpy(host.bytes + 12, bytes + 4, 4);
	else if (address.size >= 24 && *bytes == OD_AF_INET6)
		memcpy(host.bytes, bytes + 8, sizeof(host));
	else
		memset(host.bytes, 0xff, sizeof(host));
	return host;
}

static bool is_any(struct host host)
{
	return is_same(host, any4, sizeof(host)) || is_same(host, any6, sizeof(host));
}

/* As a destination, Linux takes the wildcard for the loopback address. */
static struct host destination_in(struct od_bytes address)
{
	struct host host = host_in(address);

	return !is_any(host) ? host : od_is_ipv4(address) ? loopback4 : loopback6;
}

bool od_is_ipv4(struct od_bytes address)
{
	return is_same(host_in(address), any4, 12);
}

bool od_is_wildcard(const struct od_item *address)
{
	return is_any(host_in(od_address_of(address)));
}

bool od_is_loopback(struct od_bytes destination)
{
	struct host host = destination_in(destination);

	return is_same(host, loopback4, 13) || is_same(host, loopback6, sizeof(host));
}

bool od_has_host(struct od_bytes address, struct od_bytes destination)
{
	return is_same(host_in(address), destination_in(destination), sizeof(struct host));
}

const struct od_item *od_source_address(const struct od_item *local, struct od_bytes to, int domain)
{
	struct od_bytes own = od_address_of(local), source = od_no_address(domain);
	struct host host = local && !od_is_wildcard(local) ? host_in(own) : destination_in(to);

	((__u16 *)source.bytes)[1] = od_port_in(own);
	if (domain == OD_AF_INET)
		memcpy(source.bytes + 4, host.bytes + 12, 4);
	else
		memcpy(source.bytes + 8, host.bytes, sizeof(host));
	return od_keep_address(source);
}

bool od_is_verdict_on_address(long error)
{
	return error == -ECONNREFUSED || error == -ENOENT || error == -EACCES || error == -EPERM ||
	       error == -ENETUNREACH || error == -EHOSTUNREACH || error == -EADDRNOTAVAIL ||
	       error == -ETIMEDOUT || error == -EADDRINUSE || error == -ENOTDIR;
}

void od_give_address(struct od_call *call, struct od_bytes address)
{
	od_answer(call, OD_SLOT_ADDRESS, address.bytes, address.size);
	od_answer(call, OD_SLOT_ADDRESS_SIZE,
		  memcpy(od_room(sizeof(address.size)), &address.size, sizeof(address.size)),
		  sizeof(address.size));
}

struct od_bytes od_destination(const struct od_call *call)
{
	int arg = od_find_arg(call->row, OD_ARG_SOCKADDR, 0);

	if (call->message && call->message->name && call->message->name_size)
		return (struct od_bytes){ call->message->name, od_min(call->message->name_size,
								      (__u32)OD_SOCKADDR_MAX) };
	return arg >= 0 && od_input(call, arg) && call->inputs[arg].size ? call->inputs[arg]
									 : (struct od_bytes){ 0 };
}

const char *od_destination_name(const struct od_task *task)
{
	struct od_bytes to = od_destination(&task->call);

	return od_address_name(to.bytes, to.size);
}
