// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

bool od_is_local_netlink(const struct od_object *object)
{
	return object->socket && object->socket->domain == OD_AF_NETLINK && !object->hosted &&
	       !(od_is_planned(object) &&
		 od_recorded_object(object->number)->output_size > od_output_of(object)->size) &&
	       !object->input;
}

const struct od_kind *od_kind_of(const struct od_object *object)
{
	if (object->operations && !object->hosted)
		return object->operations;
	switch (object->kind) {
	case OD_OBJECT_FILE:
		return &od_kinds.file;
	case OD_OBJECT_DIRECTORY:
		return &od_kinds.directory;
	case OD_OBJECT_EPOLL:
		return &od_kinds.epoll;
	}
	if (object->hosted)
		return &od_kinds.hosted;
	if (od_is_inside(object))
		return od_mutated() ? &od_kinds.pipe : &od_kinds.recorded_pipe;
	if (od_is_local_netlink(object))
		return &od_kinds.netlink;
	return object->severed ? &od_kinds.severed : &od_kinds.stream;
}

__u64 od_ready_at(const struct od_object *object)
{
	const struct od_kind *kind = object->operations;

	return kind && kind->deadline ? kind->deadline(object) : object->deadline ?: OD_NEVER;
}

bool od_is_own(const struct od_object *object)
{
	return object->operations && object->operations->is_own &&
	       object->operations->is_own(object);
}
