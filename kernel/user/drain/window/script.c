// SPDX-License-Identifier: MIT
#include "kernel/user/drain/window/script.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "kernel/user/drain/output.h"

#define FRAME_SIZE (1ul << 20)

static void add(struct script *script, const void *bytes, size_t size)
{
	size_t end = script->size + OD_ALIGN8(size);

	if (!script->bytes || end / FRAME_SIZE != script->size / FRAME_SIZE)
		script->bytes = must(realloc(script->bytes, roundup(end + 1, FRAME_SIZE)));
	memset(script->bytes + script->size + size, 0, end - script->size - size);
	if (size)
		memcpy(script->bytes + script->size, bytes, size);
	script->size = end;
	((struct od_event *)(script->bytes + script->last_event))->size = end - script->last_event;
}

void script_event(struct script *script, int kind, int number, __s64 result, const __u64 *args,
		  size_t count)
{
	struct od_event event = { 0, kind, count, number, result, script->delay };

	if (script->size >= FRAME_SIZE / 2)
		script_flush(script);
	script->delay = 0;
	script->last_event = script->size;
	add(script, &event, sizeof(event));
	add(script, args, count * sizeof(*args));
	if (kind == OD_EVENT_SYSCALL)
		script_item(script, OD_ITEM_RESTORES, 0, "", 0);
}

void script_item(struct script *script, int type, int slot, const void *bytes, size_t size)
{
	add(script, &(struct od_item){ type, slot, size }, sizeof(struct od_item));
	add(script, bytes, size);
}

void script_flush(struct script *script)
{
	for (size_t at = 0; at < script->size; at += FRAME_SIZE)
		output_frame(NEXT_LOG, OD_FRAME_SNAPSHOT, script->task, script->bytes + at,
			     MIN(script->size - at, FRAME_SIZE));
	free(script->bytes);
	script->bytes = NULL;
	script->size = 0;
}
