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
	if (object->kind == OD_OBJECT_FILE)
		return od_kinds.file;
	if (object->kind == OD_OBJECT_DIRECTORY)
		return od_kinds.directory;
	if (object->hosted || object->severed)
		return object->hosted ? od_kinds.hosted : od_kinds.severed;
	if (object->operations)
		return object->operations;
	if (od_is_inside(object))
		return od_kinds.recorded_pipe;
	return od_is_local_netlink(object) ? od_kinds.netlink : od_kinds.stream;
}

__u64 od_ready_at(const struct od_object *object)
{
	const struct od_kind *kind = object->operations;

	return kind && kind->deadline ? kind->deadline(object) : OD_NEVER;
}

bool od_is_own(const struct od_object *object)
{
	return object->operations && object->operations->is_own &&
	       object->operations->is_own(object);
}

bool od_is_contained(const struct od_object *object)
{
	const struct od_kind *kind = od_kind_of(object);

	if (kind->is_contained)
		return kind->is_contained(object);
	return (kind == object->operations && od_is_inside(object)) || od_is_own(object);
}

bool od_is_always_contained(const struct od_object *object)
{
	(void)object;
	return true;
}

bool od_world_decides(const struct od_object *object)
{
	return (object->diverged && od_is_contained(object)) || od_is_own(object);
}
