// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "explorer/plan/planner/state.h"
#include "logfmt/checksum.h"

static __u32 store(struct od_planner *planner, const char *text, size_t size)
{
	__u64 offset = planner->name_bytes.size;

	if (offset > UINT32_MAX)
		succeeded(planner, -EOVERFLOW);
	spool_append(&planner->name_bytes, text, size);
	spool_append(&planner->name_bytes, "", 1);
	return offset;
}

/* Where no plan is written, an object carries its own name. Returns whether that is so. */
static bool carry(struct od_planner *planner, struct object *object, const char *text, size_t size)
{
	if (planner->name_bytes.fd != NO_FILE)
		return false;
	if (object) {
		free(object->name);
		object->name = strndup(text, size < PATH_MAX ? size : PATH_MAX - 1);
		succeeded(planner, object->name ? 0 : -ENOMEM);
	}
	return true;
}

void name_as(struct od_planner *planner, struct object *object, const char *text, size_t size)
{
	__u64 hash = XXH3_64bits(text, size);
	__u32 offset = od_map_get(&planner->names, hash, 0);

	if (carry(planner, object, text, size))
		return;
	if (!offset) {
		offset = store(planner, text, size);
		succeeded(planner, od_map_put(&planner->names, hash, 0, offset));
	}
	if (object)
		object->record.plan.name = offset;
}

void name_uniquely(struct od_planner *planner, struct object *object, const char *text)
{
	char suffixed[ADDRESS_TEXT_SIZE + sizeof(" (4294967295)")];
	__u64 hash = XXH3_64bits(text, strlen(text));
	__u32 uses = od_map_get(&planner->name_uses, hash, 0) + 1;

	succeeded(planner, od_map_put(&planner->name_uses, hash, 0, uses));
	if (uses > 1) {
		snprintf(suffixed, sizeof(suffixed), "%s (%u)", text, uses);
		text = suffixed;
	}
	if (!carry(planner, object, text, strlen(text)))
		object->record.plan.name = store(planner, text, strlen(text));
}

static void copy(void *plan, const void *bytes, size_t count)
{
	spool_append(plan, bytes, count);
}

void names_write(struct od_planner *planner)
{
	planner->header.names = (struct od_section){ planner->plan.size, planner->name_bytes.size };
	spool_read_back(&planner->name_bytes, 1, copy, &planner->plan);
}
