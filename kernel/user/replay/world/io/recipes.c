// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/io/recipes.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/world/objects/objects.h"

void od_drop_recipe_line(struct od_recipe **link)
{
	struct od_recipe *line = *link;

	*link = line->next;
	od_free(line, sizeof(*line) + line->size);
}

void od_forget_recipe(struct od_object *socket)
{
	while (socket->recipe)
		od_drop_recipe_line(&socket->recipe);
}
