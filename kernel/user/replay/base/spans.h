/* SPDX-License-Identifier: MIT */
/* Sets of offsets in a file, as trees of spans that do not overlap. NULL is the empty set. */
#ifndef OD_REPLAY_BASE_SPANS_H
#define OD_REPLAY_BASE_SPANS_H

#include <linux/types.h>

/* Beyond every offset. */
#define OD_SPAN_END (1ul << 63)

struct od_span {
	struct od_span *children[2];
	__u64 start, end;
	__u64 base; /* the offset of the first byte that @step has */
	__u32 step; /* the position of one that has these bytes, or 0 */
};

#define od_for_each_span(span, set)                                                                \
	for (const struct od_span *span = od_span_after(set, 0); span;                             \
	     span = od_span_after(set, span->end))

/* The first span that ends after @offset, or NULL. */
struct od_span *od_span_after(const struct od_span *set, __u64 offset);
/* The span that holds @offset, or NULL. Cuts *@end back to where that answer changes. */
const struct od_span *od_span_at(const struct od_span *set, __u64 offset, __u64 *end);
/* Adds the parts of @span that the set lacks. */
void od_span_add(struct od_span **set, struct od_span span);

#endif
