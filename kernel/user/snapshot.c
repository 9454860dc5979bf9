// SPDX-License-Identifier: MIT
#include "kernel/user/snapshot.h"
#include "kernel/core/events.h"
#include "kernel/core/hash.h"
#include "kernel/user/pages.h"
#include "kernel/user/resident.h"

#define MAX_RUN 16
#define MAX_SUMMED_FILE (1ul << 30) /* all of such a mapping is read, for each event */

/* Neighbouring pages that are all new, or all as they were. */
struct run {
	struct od_pages pages;
	char contents[MAX_RUN * OD_PAGE];
	bool changed;
	void (*log)(struct od_draft *draft);
};

static struct od_page_table hashes;

static __u64 hash_page(const __u64 *words)
{
	__u64 a = 1, b = 2;

	/* Adding the old state back keeps a product of zero from erasing it. */
	for (__u64 i = 0; i < OD_PAGE / 8; i += 4) {
		a += od_mix(words[i] + a, words[i + 1] + i) + (words[i] ^ words[i + 1]);
		b += od_mix(words[i + 2] + b, words[i + 3] + i) + (words[i + 2] ^ words[i + 3]);
	}
	return od_mix(a, b) | 1;
}

static void flush(struct run *run)
{
	struct od_draft draft;

	if (!run->pages.count)
		return;
	od_draft_pages(&draft, &run->pages, run->changed ? run->pages.count * OD_PAGE : 0);
	run->log(&draft);
	run->pages.count = 0;
}

static void add_page(void *context, __u64 address)
{
	struct run *run = context;
	__u64 *known = od_page_entry(&hashes, address), hash = hash_page((void *)address);
	bool changed = !known || *known != hash;

	if (changed != run->changed || address != run->pages.address + run->pages.count * OD_PAGE ||
	    (changed && run->pages.count == MAX_RUN))
		flush(run);
	if (!run->pages.count)
		run->pages.address = address;
	run->changed = changed;
	if (changed)
		memcpy(run->contents + run->pages.count * OD_PAGE, (void *)address, OD_PAGE);
	run->pages.count++;
	if (known)
		*known = hash;
}

void od_snapshot_memory(bool shared_too, bool tracked, void (*log)(struct od_draft *draft))
{
	struct run *run = od_scratch(sizeof(*run));
	struct od_census census = od_census_begin(add_page, run);

	census.tracked = tracked;
	run->pages.count = 0;
	run->log = log;
	for_each_mapping(mapping)
		if (mapping->protection & PROT_WRITE &&
		    (mapping->kind != OD_MAPPING_SHARED || shared_too))
			od_visit_written(&census, mapping);
	od_census_end(&census);
	flush(run);
}

void od_snapshot_registers(struct od_draft *draft, struct od_fpu *fpu)
{
	od_fpu_save(fpu);
	od_draft_stop(draft, &od_cpu()->regs, fpu, od_fpu_size());
}

void od_snapshot_forget(void)
{
	od_page_table_free(&hashes);
}

static void sum_page(void *context, __u64 address)
{
	static const char zeros[OD_PAGE];
	struct od_memory *memory = context;
	__u64 hash;
	char byte;

	/* A mapping may reach past the end of its file. */
	if (od_peek(&byte, address, sizeof(byte)) || !memcmp((void *)address, zeros, OD_PAGE))
		return;
	hash = od_mix(hash_page((void *)address), address);
	memory->sum += hash;
	memory->weighted += hash * (address / OD_PAGE);
}

struct od_memory od_sum_memory(void)
{
	struct od_memory memory = { 0 };
	struct od_census census = od_census_begin(sum_page, &memory);

	for_each_mapping(mapping) {
		if (!(mapping->protection & PROT_WRITE) || mapping->kind == OD_MAPPING_SHARED)
			continue;
		if (mapping->kind != OD_MAPPING_FILE)
			od_visit_written(&census, mapping);
		/* A file's code holds the engine's own jumps. */
		else if (!(mapping->protection & PROT_EXEC) &&
			 mapping->end - mapping->start <= MAX_SUMMED_FILE)
			for (__u64 at = mapping->start; at < mapping->end; at += OD_PAGE)
				sum_page(&memory, at);
	}
	od_census_end(&census);
	return memory;
}

__u64 od_find_changed_page(const struct od_memory *a, const struct od_memory *b)
{
	for_each_mapping(mapping)
		for (__u64 at = od_start_of(mapping);
		     mapping->protection & PROT_WRITE && at < mapping->end; at += OD_PAGE)
			if ((a->sum - b->sum) * (at / OD_PAGE) == a->weighted - b->weighted)
				return at;
	return 0;
}
