// SPDX-License-Identifier: MIT
/* The replayer's containers, each against a model that is too simple to be wrong. */
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/intern.h"
#include "kernel/user/replay/base/spans.h"
#include "tests/checked/unit.h"
#include "tests/checked/world_host.h"

#include <sanitizer/asan_interface.h>

#define PAGES 256

static struct page {
	bool mapped;
	__u32 protection, kind;
} pages[PAGES];

static __u64 first_gap(__u64 start, __u64 count)
{
	for (__u64 page = start; page < start + count; page++)
		if (page < PAGES && pages[page].mapped)
			start = page + 1;
	return start;
}

static void compare_mappings(void)
{
	__u64 size = 0, data_size = 0, count = 0, walked = 0, start = below(PAGES),
	      want = 1 + below(8);

	for (__u64 i = 0; i < PAGES; i++) {
		const struct od_mapping *mapping = od_maps_find(i * OD_PAGE + below(OD_PAGE));
		const struct page *page = &pages[i];

		EXPECT_EQUAL(!!mapping, page->mapped);
		if (!mapping)
			continue;
		EXPECT(mapping->protection == page->protection && mapping->kind == page->kind);
		size += OD_PAGE;
		data_size += od_is_data(mapping) * OD_PAGE;
		count += !i || !page[-1].mapped || page[-1].protection != page->protection ||
			 page[-1].kind != page->kind;
	}
	for_each_mapping(mapping) {
		EXPECT(od_maps_before(mapping->end) == mapping);
		walked++;
	}
	EXPECT(od_maps.count == count && walked == count);
	EXPECT(od_maps.size == size && od_maps.data_size == data_size);
	EXPECT_EQUAL(od_maps_gap(start * OD_PAGE, want * OD_PAGE),
		     first_gap(start, want) * OD_PAGE);
}

CASE(mappings_agree_with_a_table_of_pages)
{
	for (int round = 0; round < 5000; round++) {
		__u64 start = below(PAGES),
		      end = od_min(start + 1 + below(ONE_OF(2, 4, 30)), PAGES);
		struct page page = { true, ONE_OF(PROT_NONE, PROT_READ, OD_READ_WRITE),
				     ONE_OF(OD_MAPPING_ANONYMOUS, OD_MAPPING_SHARED) };
		enum {
			ADD,
			REMOVE,
			PROTECT
		} change = below(3);

		if (change == ADD)
			od_maps_add((struct od_mapping){ start * OD_PAGE, end * OD_PAGE, 0, 0,
							 page.protection, page.kind });
		else if (change == REMOVE)
			od_maps_remove(start * OD_PAGE, end * OD_PAGE);
		else
			od_maps_protect(start * OD_PAGE, end * OD_PAGE, page.protection);
		for (__u64 i = start; i < end; i++) {
			pages[i] = change == ADD ? page : pages[i];
			pages[i].mapped &= change != REMOVE;
			pages[i].protection = page.protection;
		}
		compare_mappings();
	}
}

CASE(a_shared_mapping_keeps_its_offsets)
{
	od_maps_add(
		(struct od_mapping){ OD_PAGE, 4 * OD_PAGE, 7, 0, PROT_READ, OD_MAPPING_SHARED });
	od_maps_add((struct od_mapping){ 4 * OD_PAGE, 5 * OD_PAGE, 7, 0, PROT_READ,
					 OD_MAPPING_SHARED });
	od_maps_protect(2 * OD_PAGE, 3 * OD_PAGE, PROT_NONE);
	EXPECT_EQUAL(od_maps_find(3 * OD_PAGE)->offset, 2 * OD_PAGE);
	od_maps_protect(2 * OD_PAGE, 3 * OD_PAGE, PROT_READ);
	EXPECT_EQUAL(od_maps.count, 2);
	EXPECT(od_maps_shared(0, ~0ul) && !od_maps_shared(0, OD_PAGE));
}

CASE(spans_keep_the_first_step_of_each_byte)
{
	static __u32 steps[2000];
	struct od_span *set = NULL;

	start_world();
	for (__u32 step = 1; step < 300; step++) {
		__u64 start = below(od_count(steps) - 20), end = start + below(20);

		od_span_add(&set, (struct od_span){ { NULL }, start, end, start, step });
		for (__u64 at = start; at < end; at++)
			steps[at] = steps[at] ?: step;
	}
	for (__u64 at = 0; at < od_count(steps); at++) {
		__u64 end = OD_SPAN_END;
		const struct od_span *span = od_span_at(set, at, &end);

		EXPECT_EQUAL(span ? span->step : 0, steps[at]);
	}
}

CASE(blocks_are_zeroed_and_apart)
{
	static struct od_bytes held[100];

	start_world();
	for (int round = 0; round < 20000; round++) {
		__u32 index = below(od_count(held)), size = 1 + below(ONE_OF(16, 200, 3000));
		char *bytes = held[index].bytes;

		for (__u32 i = 0; i < held[index].size; i++)
			EXPECT(bytes[i] == (char)index);
		od_free(bytes, held[index].size);
		EXPECT(!bytes || __asan_address_is_poisoned(bytes));
		bytes = od_alloc(size);
		for (__u32 i = 0; i < size; i++)
			EXPECT(!bytes[i]);
		held[index] = (struct od_bytes){ memset(bytes, index, size), size };
	}
}

CASE(equal_values_are_kept_once)
{
	start_world();
	EXPECT(od_intern("abc", 3) == od_intern("abcd", 3));
	EXPECT(od_intern("abc", 3) != od_intern("abc", 4));
}

CASE(formatted_text_is_cut_to_fit)
{
	char text[12];

	EXPECT_EQUAL(od_format(text, sizeof(text), "%d %lx %s", -12, 255l, "and more"), 11);
	EXPECT(od_equal(text, "-12 ff and "));
}
