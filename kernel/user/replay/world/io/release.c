// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/release.h"
#include "kernel/user/replay/world/io/kinds.h"
#include "kernel/user/replay/world/io/locks.h"
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/recipes.h"
#include "kernel/user/replay/world/io/sockets.h"
#include "kernel/user/replay/world/objects/objects.h"

void od_release_object(struct od_object *object)
{
	od_note_closing(object, true);
	od_socket_end(object);
	od_release_locks(object, NULL);
	od_drop_watches(object);
	od_drop_chunks(object);
	od_forget_recipe(object);
	if (od_kind_of(object)->release)
		od_kind_of(object)->release(object);
	if (object->real)
		od_sys(close, object->real);
	if (object->listing)
		od_sys(close, object->listing);
	object->real = object->listing = 0;
	object->shut = true;
	if (object->peer)
		od_touch(object->peer, object->diverged || object->peer->diverged);
}
