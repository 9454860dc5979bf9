// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/release.h"
#include "kernel/user/replay/world/io/epoll.h"
#include "kernel/user/replay/world/io/inotify.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/world/io/ports.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/recipes.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

void od_release_object(struct od_object *object)
{
	const struct od_kind *kind = od_kind_of(object), *own = object->operations;

	od_note_closing(object, true);
	od_notify_closed(object);
	od_release_locks(object, NULL);
	od_drop_watches(object);
	od_forget_recipe(object);
	if (kind != own && kind->release)
		kind->release(object);
	if (own && own->release)
		own->release(object);
	object->operations = object->state = NULL;
	if (object->socket)
		od_vacate_address(object->socket);
	od_socket_end(object);
	if (object->real)
		od_sys(close, object->real);
	if (object->listing)
		od_sys(close, object->listing);
	object->real = object->listing = 0;
	object->shut = true;
}
