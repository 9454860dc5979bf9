/* SPDX-License-Identifier: MIT */
/* The calls that set a socket up, kept so that a live program can have it again. */
#ifndef OD_REPLAY_IO_RECIPES_H
#define OD_REPLAY_IO_RECIPES_H

#include "kernel/user/replay/world/rights/rights.h"

/* One call that set a socket up: socket, setsockopt, fchmod, bind, connect or listen. */
struct od_recipe {
	struct od_recipe *next;
	const struct od_credentials *as;
	struct od_node *base, *file; /* as in struct address */
	__u32 number;
	__u32 size;
	int args[3];
	char bytes[];
};

void od_drop_recipe_line(struct od_recipe **link);
void od_forget_recipe(struct od_object *socket);

#endif
