// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/addresses.h"
#include "kernel/core/key.h"
#include "kernel/user/replay/base/channel.h"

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

bool od_is_wildcard(const struct od_item *address)
{
	static const __u8 zeros[16];
	const __u8 *bytes = od_item_data(address);

	if (address->size >= 8 && *bytes == OD_AF_INET)
		return !memcmp(bytes + 4, zeros, 4);
	return address->size >= 24 && *bytes == OD_AF_INET6 && !memcmp(bytes + 8, zeros, 16);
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
