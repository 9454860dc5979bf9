// SPDX-License-Identifier: MIT
#include "logfmt/check.h"

#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/user.h>

#include "logfmt/event.h"

/* The sizes that an item of some type may have. */
struct shape {
	const char *name;
	__u32 least, most, unit;
};

#define EXACTLY(size) (size), (size), 1
#define BETWEEN(least, most) (least), (most), 1
#define ARRAY_OF(type) 0, UINT_MAX, sizeof(type)

static const struct shape shapes[] = {
	[OD_ITEM_ORDER] = { "order", EXACTLY(sizeof(struct od_order)) },
	[OD_ITEM_INPUT] = { "input", ARRAY_OF(char) },
	[OD_ITEM_OUTPUT] = { "output", ARRAY_OF(char) },
	[OD_ITEM_RANGE] = { "range", EXACTLY(sizeof(struct od_range)) },
	[OD_ITEM_SENT] = { "sent",
			   BETWEEN(sizeof(struct od_sent), sizeof(struct od_sent) + OD_PREVIEW) },
	[OD_ITEM_DESCRIPTOR] = { "descriptor", EXACTLY(sizeof(struct od_descriptor)) },
	[OD_ITEM_PEER] = { "peer", BETWEEN(0, sizeof(struct sockaddr_storage)) },
	[OD_ITEM_LOCAL] = { "local", BETWEEN(0, sizeof(struct sockaddr_storage)) },
	[OD_ITEM_PASSED] = { "passed", ARRAY_OF(__s32) },
	[OD_ITEM_MAPPED] = { "mapped", EXACTLY(sizeof(__u32)) },
	[OD_ITEM_SITES] = { "sites", ARRAY_OF(__u64) },
	[OD_ITEM_IMAGE] = { "image", EXACTLY(sizeof(struct od_image)) },
	[OD_ITEM_STACK] = { "stack", BETWEEN(sizeof(__u64), UINT_MAX) },
	[OD_ITEM_CHILD] = { "child", EXACTLY(sizeof(struct od_child)) },
	[OD_ITEM_SIGINFO] = { "siginfo", EXACTLY(OD_SIGINFO_SIZE) },
	[OD_ITEM_REGISTERS] = { "registers", BETWEEN(sizeof(struct od_registers), UINT_MAX) },
	[OD_ITEM_PAGES] = { "pages", BETWEEN(sizeof(struct od_pages), UINT_MAX) },
	[OD_ITEM_WAITS] = { "waits", EXACTLY(0) },
	[OD_ITEM_FRAME] = { "frame", BETWEEN(sizeof(__u64), UINT_MAX) },
	[OD_ITEM_MEMORY] = { "memory", EXACTLY(sizeof(struct od_memory)) },
	[OD_ITEM_DISCARDED] = { "discarded", EXACTLY(0) },
	[OD_ITEM_FILTERED] = { "filtered", EXACTLY(0) },
	[OD_ITEM_CREDENTIALS] = { "credentials", EXACTLY(3 * sizeof(__u32)) },
	[OD_ITEM_STRETCH] = { "stretch", EXACTLY(sizeof(struct od_stretch)) },
	[OD_ITEM_WRITTEN] = { "written", ARRAY_OF(char) },
	[OD_ITEM_RESTORES] = { "restores", EXACTLY(0) },
};

static const __u16 last_numbers[] = {
	[OD_EVENT_SYSCALL] = USHRT_MAX,
	[OD_EVENT_SIGNAL] = NSIG - 1,
	[OD_EVENT_OWN] = OD_OWN_RESUME,
	[OD_EVENT_INSN] = OD_INSN_RDTSCP,
};

static const char *file_fault(const struct od_log *log, __u32 id)
{
	return od_log_has_file(log, id) ? NULL : "names a file that is not stored";
}

static const char *order_fault(const struct od_order *order)
{
	__u64 class = order->resource >> 56;

	if (class < OD_RESOURCE_SPACE || class > OD_RESOURCE_SCHEDULE)
		return "names an unknown class of resource";
	return order->serial ? NULL : "has serial 0";
}

static const char *range_fault(const struct od_log *log, const struct od_range *range, __s64 length)
{
	__u64 size;

	if (!range->file || file_fault(log, range->file))
		return "names a file that is not stored";
	size = log->files[range->file].size;
	if (length > 0 && (range->offset > size || (__u64)length > size - range->offset))
		return "reaches past the end of its file";
	return NULL;
}

static const char *pages_fault(const struct od_item *item)
{
	const struct od_pages *pages = od_item_data(item);
	__u32 contents = item->size - sizeof(*pages);

	if (contents % PAGE_SIZE || contents / PAGE_SIZE != (item->slot ? pages->count : 0))
		return "does not hold the pages that it counts";
	return NULL;
}

/* What is wrong with the contents of an item whose size fits its shape, or NULL. */
static const char *item_fault(const struct od_log *log, const struct od_event *event,
			      const struct od_item *item)
{
	const void *data = od_item_data(item);
	const struct od_descriptor *descriptor = data;
	const struct od_child *child = data;

	switch (item->type) {
	case OD_ITEM_ORDER:
		return order_fault(data);
	case OD_ITEM_RANGE:
		return range_fault(log, data, event->result);
	case OD_ITEM_DESCRIPTOR:
		return descriptor->fd < 0 ? "is negative" : file_fault(log, descriptor->file);
	case OD_ITEM_MAPPED:
		return file_fault(log, *(const __u32 *)data);
	case OD_ITEM_CHILD:
		if (event->result <= 0 || event->result > INT_MAX)
			return "comes with no thread id";
		return child->task && child->task < OD_MAX_TASKS ? NULL : "is out of range";
	case OD_ITEM_REGISTERS:
		return item->slot || item->size == sizeof(struct od_registers) ? NULL
									       : "is too long";
	case OD_ITEM_PAGES:
		return pages_fault(item);
	default:
		return NULL;
	}
}

static int check_item(const struct od_stream *stream, const struct od_log *log,
		      const struct od_item *item, struct od_problem *problem)
{
	const char *end = (const char *)stream->event + stream->event->size, *fault;
	size_t left = end - (const char *)od_item_data(item);
	const struct shape *shape;

	if (!item->type || item->type >= sizeof(shapes) / sizeof(*shapes))
		return od_bad_event(stream, problem, "unknown item type %u", item->type);
	shape = &shapes[item->type];
	if (item->size > left)
		return od_bad_event(stream, problem, "%s item: need %u bytes, %zu remain",
				    shape->name, item->size, left);
	if (item->size < shape->least || item->size > shape->most || item->size & (shape->unit - 1))
		return od_bad_event(stream, problem, "%s item cannot have %u bytes", shape->name,
				    item->size);
	fault = item_fault(log, stream->event, item);
	return fault ? od_bad_event(stream, problem, "%s item %s", shape->name, fault) : 0;
}

int od_check_event(const struct od_stream *stream, const struct od_log *log,
		   struct od_problem *problem)
{
	const struct od_event *event = stream->event;

	if (event->kind < OD_EVENT_SYSCALL || event->kind > OD_EVENT_INSN)
		return od_bad_event(stream, problem, "unknown kind %u", event->kind);
	if (event->number > last_numbers[event->kind] ||
	    (!event->number && event->kind != OD_EVENT_SYSCALL))
		return od_bad_event(stream, problem, "unknown number %u", event->number);
	if (event->arg_count > OD_MAX_ARGS ||
	    sizeof(*event) + event->arg_count * sizeof(__u64) > event->size)
		return od_bad_event(stream, problem, "%u arguments do not fit", event->arg_count);

	/* Sizes are multiples of eight, so the header of each item lies within the event. */
	od_for_each_item(item, event) {
		int error = check_item(stream, log, item, problem);

		if (error)
			return error;
	}
	return 0;
}
