// SPDX-License-Identifier: MIT
/* A treap, whose priorities are hashes of the starts. */
#include "kernel/user/replay/base/spans.h"
#include "kernel/core/hash.h"
#include "kernel/user/replay/base/arena.h"

static __u64 priority(const struct od_span *span)
{
	return od_mix(od_mix(0, span->start), 0);
}

static void insert(struct od_span **link, struct od_span *span)
{
	struct od_span *top = *link, *child;
	int side;

	if (!top) {
		*link = span;
		return;
	}
	side = span->start > top->start;
	insert(&top->children[side], span);
	child = top->children[side];
	if (priority(child) <= priority(top))
		return;
	top->children[side] = child->children[!side];
	child->children[!side] = top;
	*link = child;
}

struct od_span *od_span_after(const struct od_span *set, __u64 offset)
{
	const struct od_span *found = NULL;

	for (; set; set = set->children[set->end <= offset])
		if (set->end > offset)
			found = set;
	return (struct od_span *)found;
}

const struct od_span *od_span_at(const struct od_span *set, __u64 offset, __u64 *end)
{
	const struct od_span *span = od_span_after(set, offset);

	if (!span)
		return NULL;
	*end = od_min(*end, span->start <= offset ? span->end : span->start);
	return span->start <= offset ? span : NULL;
}

void od_span_add(struct od_span **set, struct od_span span)
{
	for (__u64 at = span.start, end; at < span.end; at = end) {
		struct od_span *before, *part;

		end = span.end;
		if (od_span_at(*set, at, &end))
			continue;
		before = at ? od_span_after(*set, at - 1) : NULL;
		if (before && before->end == at && before->step == span.step) {
			before->end = end;
			continue;
		}
		part = od_new(struct od_span);
		*part = (struct od_span){ { NULL }, at, end, span.base, span.step };
		insert(set, part);
	}
}
