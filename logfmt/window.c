// SPDX-License-Identifier: MIT
#include "logfmt/window.h"

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int read_carried(struct od_renumbering *numbers, struct od_numbering given,
			const __u32 *carried)
{
	for (__u32 i = 0; i < given.carried; i++)
		if (carried[i] <= (i ? carried[i - 1] : 0) || carried[i] > given.base)
			return -EBADMSG;
	numbers->carried = calloc(given.carried + 1ul, sizeof(*carried));
	if (!numbers->carried)
		return -ENOMEM;
	memcpy(numbers->carried, carried, given.carried * sizeof(*carried));
	numbers->given = given;
	return 0;
}

int od_read_window(struct od_log *log, const struct od_bytes *body)
{
	const struct od_window_numbers *window = (const void *)body->data;
	const __u32 *carried;

	if (body->size < sizeof(*window) || !window->tasks.carried ||
	    body->size - sizeof(*window) !=
		    ((__u64)window->tasks.carried + window->files.carried) * sizeof(*carried))
		return -EBADMSG;
	carried = (const void *)(window + 1);
	return read_carried(&log->task_numbers, window->tasks, carried)
		       ?: read_carried(&log->file_numbers, window->files,
				       carried + window->tasks.carried);
}

static int by_value(const void *left, const void *right)
{
	return (*(const __u32 *)left > *(const __u32 *)right) -
	       (*(const __u32 *)left < *(const __u32 *)right);
}

__u32 od_renumber(const struct od_renumbering *numbers, __u32 number)
{
	const __u32 *found;

	if (!number || number > numbers->given.base)
		return number ? number - numbers->given.base + numbers->given.carried : 0;
	found = bsearch(&number, numbers->carried, numbers->given.carried, sizeof(number),
			by_value);
	return found ? (__u32)(found - numbers->carried) + 1 : UINT32_MAX;
}

static void renumber_field(const struct od_renumbering *numbers, const struct od_item *item,
			   size_t offset)
{
	__u32 *field = (void *)((char *)od_item_data(item) + offset);

	if (item->size >= offset + sizeof(*field))
		*field = od_renumber(numbers, *field);
}

void od_renumber_event(const struct od_log *log, struct od_event *event)
{
	const char *end = (const char *)event + event->size;

	if (sizeof(*event) + event->arg_count * sizeof(__u64) > event->size)
		return;
	od_for_each_item(item, event) {
		if (item->size > (size_t)(end - (const char *)od_item_data(item)))
			return;
		if (item->type == OD_ITEM_CHILD)
			renumber_field(&log->task_numbers, item, offsetof(struct od_child, task));
		else if (item->type == OD_ITEM_DESCRIPTOR)
			renumber_field(&log->file_numbers, item,
				       offsetof(struct od_descriptor, file));
		else if (item->type == OD_ITEM_RANGE)
			renumber_field(&log->file_numbers, item, offsetof(struct od_range, file));
		else if (item->type == OD_ITEM_MAPPED)
			renumber_field(&log->file_numbers, item, 0);
	}
}
