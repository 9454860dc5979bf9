// SPDX-License-Identifier: MIT
/* The processor as recorded programs see it. */
#include <asm/prctl.h>
#include <cpuid.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/user/drain/facts.h"
#include "kernel/user/drain/util.h"

#define HYPERVISOR_LEAVES 0x40000000u
#define EXTENDED_LEAVES 0x80000000u
#define MAX_LEAVES 0x40 /* in each range */
#define MAX_SUBLEAVES 16

#define XSAVE_LEAF 0xd
#define XSAVE_COMPONENTS 0xe7 /* x87, SSE, AVX, and the three of AVX-512 */
#define XSAVE_AVX512 0xe0
#define XSAVE_LEGACY_SIZE 576 /* with the header */

/*
 * The components that glibc saves beyond SSE's, with the sizes and the offsets that Intel gives
 * them. AMD leaves no gap for MPX, so no layout needs more room than this one.
 */
static const struct od_cpuid roomiest[] = {
	{ XSAVE_LEAF, 2, .eax = 256, .ebx = 576 }, /* AVX */
	{ XSAVE_LEAF, 3, .eax = 64, .ebx = 960 }, /* MPX's bounds */
	{ XSAVE_LEAF, 5, .eax = 64, .ebx = 1088 }, /* AVX-512 */
	{ XSAVE_LEAF, 6, .eax = 512, .ebx = 1152 }, { XSAVE_LEAF, 7, .eax = 1024, .ebx = 1664 },
};

struct table {
	struct od_facts *facts;
	enum cpu_level level;
	bool hides;
	__u32 xcr0; /* the real one */
};

static struct od_cpuid ask(__u32 leaf, __u32 subleaf)
{
	struct od_cpuid row = { .leaf = leaf, .subleaf = subleaf };

	__cpuid_count(leaf, subleaf == OD_ANY_SUBLEAF ? 0 : subleaf, row.eax, row.ebx, row.ecx,
		      row.edx);
	return row;
}

/* Asking for cpuid to be allowed changes nothing, and fails if it could not be trapped. */
bool facts_can_hide(enum od_recorder recorder)
{
	return recorder != OD_RECORDER_KERNEL || !syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
}

/* A row of zeros is left out, since that is what a missing one answers. */
static void add(const struct table *table, struct od_cpuid row)
{
	struct od_facts *facts = table->facts;

	if (table->hides)
		levels_hide(&row, table->level);
	if ((row.eax | row.ebx | row.ecx | row.edx) && facts->cpuid_count < OD_MAX_CPUID)
		facts->cpuid[facts->cpuid_count++] = row;
}

/*
 * A program sizes its save areas by this leaf, but XSAVE stores what the real processor has, hidden
 * or not. So the sizes allow for those that may replay it. They add little where AVX-512 is there
 * anyway; elsewhere, only a level is worth the stack. A running program has asked already.
 */
static void add_xsave(const struct table *table)
{
	struct od_cpuid standard = { XSAVE_LEAF, 0, .eax = table->facts->xcr0 };
	struct od_cpuid compact = ask(XSAVE_LEAF, 1);
	bool leaves_room = !(table->facts->flags & OD_FACTS_ATTACHED) &&
			   (table->level < CPU_COMMON || table->xcr0 & XSAVE_AVX512);

	standard.ebx = compact.ebx = XSAVE_LEGACY_SIZE;
	for_each(widest, roomiest, ARRAY_SIZE(roomiest))
	{
		bool is_real = table->xcr0 & BIT(widest->subleaf);
		struct od_cpuid row = is_real ? ask(XSAVE_LEAF, widest->subleaf) : *widest;

		if (!is_real && !leaves_room)
			continue;
		standard.ebx = MAX(standard.ebx, row.ebx + row.eax);
		if (leaves_room)
			standard.ebx = MAX(standard.ebx, widest->ebx + widest->eax);
		compact.ebx += row.eax;
		add(table, row);
	}
	standard.ecx = standard.ebx;
	add(table, standard);
	add(table, compact);
}

static bool has_subleaves(__u32 leaf)
{
	static const __u32 leaves[] = {
		0x4,  0x7,  0xb,  XSAVE_LEAF, 0xf,  0x10, 0x12,	      0x14,	  0x17,
		0x18, 0x1b, 0x1f, 0x20,	      0x23, 0x24, 0x8000001d, 0x80000020, 0x80000026,
	};

	for (size_t i = 0; i < ARRAY_SIZE(leaves); i++)
		if (leaves[i] == leaf)
			return true;
	return false;
}

static bool is_last_subleaf(const struct od_cpuid *row, __u32 first_eax)
{
	switch (row->leaf) {
	case 0x4: /* caches, until one has no type */
	case 0x8000001d:
		return !(row->eax & 0x1f);
	case 0xb: /* levels of the topology, likewise */
	case 0x1f:
	case 0x80000026:
		return !(row->ecx & 0xff00);
	case 0x7: /* the first gives the number of the last */
	case 0x14:
	case 0x17:
	case 0x18:
	case 0x20:
	case 0x24:
		return row->subleaf >= first_eax;
	default:
		return false;
	}
}

static void add_subleaves(const struct table *table, __u32 leaf)
{
	__u32 first_eax = 0;

	for (__u32 subleaf = 0; subleaf < MAX_SUBLEAVES; subleaf++) {
		struct od_cpuid row = ask(leaf, subleaf);

		if (!subleaf)
			first_eax = row.eax;
		add(table, row);
		if (is_last_subleaf(&row, first_eax))
			break;
	}
}

static void add_range(const struct table *table, __u32 first)
{
	__u32 last = MIN(MAX(ask(first, 0).eax, first), first + MAX_LEAVES - 1);

	for (__u32 leaf = first; leaf <= last; leaf++) {
		if (leaf == XSAVE_LEAF && table->hides)
			add_xsave(table);
		else if (has_subleaves(leaf))
			add_subleaves(table, leaf);
		else
			add(table, ask(leaf, OD_ANY_SUBLEAF));
	}
}

void facts_describe_processor(struct od_facts *facts, enum cpu_level level)
{
	const __u32 under_hypervisor = BIT(31);
	struct table table = { facts, level, .hides = facts_can_hide(facts->recorder) };
	__u32 features = ask(1, 0).ecx;

	if (features & bit_OSXSAVE)
		__asm__ volatile("xgetbv" : "=a"(table.xcr0) : "c"(0) : "edx");
	facts->xcr0 = table.xcr0 & XSAVE_COMPONENTS;

	add_range(&table, 0);
	add_range(&table, EXTENDED_LEAVES);
	if (features & under_hypervisor)
		add_range(&table, HYPERVISOR_LEAVES);
}

bool facts_offer_hidden_features(const struct od_facts *facts)
{
	const struct od_cpuid *end = facts->cpuid + facts->cpuid_count;

	for (const struct od_cpuid *row = facts->cpuid; row < end; row++)
		if ((row->leaf == 0x1 && row->ecx & bit_RDRND) ||
		    (row->leaf == 0x7 && !row->subleaf &&
		     (row->ebx & bit_RDSEED || row->ecx & bit_RDPID)))
			return true;
	return false;
}
