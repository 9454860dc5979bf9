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

#define BIT(n) (1u << (n))
#define ALL 0xffffffffu

#define HYPERVISOR_LEAVES 0x40000000u
#define EXTENDED_LEAVES 0x80000000u
#define MAX_LEAVES 0x40 /* in each range */
#define MAX_SUBLEAVES 16

#define XSAVE_LEAF 0xd
#define XSAVE_COMPONENTS 0xe7 /* x87, SSE, AVX, and the three of AVX-512 */
#define XSAVE_FIRST_EXTENDED 2
#define XSAVE_LEGACY_SIZE 576 /* with the header */

/* Bits that always read as zero. */
static const struct od_cpuid hidden[] = {
	{ 0x1, OD_ANY_SUBLEAF, .ebx = 0xff000000 }, /* APIC id */
	{ 0x1, OD_ANY_SUBLEAF, .ecx = bit_RDRND },
	{ 0x7, 0, .ebx = bit_HLE | bit_RTM | bit_RDSEED },
	{ 0x7, 0, .ebx = BIT(14) }, /* MPX */
	{ 0x7, 0, .ecx = bit_PKU | bit_OSPKE | bit_WAITPKG | bit_SHSTK | bit_RDPID },
	{ 0x7, 0, .edx = bit_UINTR | bit_TSXLDTRK | bit_IBT },
	{ 0x7, 0, .edx = bit_AMX_BF16 | bit_AMX_TILE | bit_AMX_INT8 },
	{ 0x7, 1, .eax = BIT(21), .edx = BIT(8) }, /* AMX-FP16, AMX-COMPLEX */
	{ 0x7, 1, .edx = BIT(18) | BIT(21) }, /* CET_SSS, APX */
	{ 0xb, OD_ANY_SUBLEAF, .edx = ALL }, /* APIC id */
	{ XSAVE_LEAF, 0, .eax = ~XSAVE_COMPONENTS, .edx = ALL },
	{ XSAVE_LEAF, 1, .eax = ~(bit_XSAVEOPT | bit_XSAVEC), .ecx = ALL, .edx = ALL },
	{ 0x1d, OD_ANY_SUBLEAF, ALL, ALL, ALL, ALL }, /* AMX tiles */
	{ 0x1e, OD_ANY_SUBLEAF, ALL, ALL, ALL, ALL }, /* AMX multiplier */
	{ 0x1f, OD_ANY_SUBLEAF, .edx = ALL }, /* APIC id */
	{ 0x80000001, OD_ANY_SUBLEAF, .ecx = bit_LWP | bit_MWAITX },
	{ 0x80000008, OD_ANY_SUBLEAF, .ebx = BIT(4) }, /* RDPRU */
	{ 0x8000001e, OD_ANY_SUBLEAF, .eax = ALL, .ebx = 0xff, .ecx = 0xff }, /* APIC, core, node */
	{ 0x80000026, OD_ANY_SUBLEAF, .edx = ALL }, /* APIC id */
};

static struct od_cpuid ask(__u32 leaf, __u32 subleaf)
{
	struct od_cpuid row = { .leaf = leaf, .subleaf = subleaf };

	__cpuid_count(leaf, subleaf == OD_ANY_SUBLEAF ? 0 : subleaf, row.eax, row.ebx, row.ecx,
		      row.edx);
	return row;
}

/* Asking for cpuid to be allowed changes nothing, and fails if it could not be trapped. */
static bool can_hide(const struct od_facts *facts)
{
	return facts->recorder != OD_RECORDER_KERNEL || !syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
}

/* A row of zeros is left out, since that is what a missing one answers. */
static void add(struct od_facts *facts, struct od_cpuid row)
{
	size_t count = can_hide(facts) ? ARRAY_SIZE(hidden) : 0;

	for (const struct od_cpuid *mask = hidden; mask < hidden + count; mask++) {
		if (mask->leaf != row.leaf ||
		    (mask->subleaf != OD_ANY_SUBLEAF && mask->subleaf != row.subleaf))
			continue;
		row.eax &= ~mask->eax;
		row.ebx &= ~mask->ebx;
		row.ecx &= ~mask->ecx;
		row.edx &= ~mask->edx;
	}
	if ((row.eax | row.ebx | row.ecx | row.edx) && facts->cpuid_count < OD_MAX_CPUID)
		facts->cpuid[facts->cpuid_count++] = row;
}

/* The sizes of the save area must agree with the components that are left. */
static void add_xsave(struct od_facts *facts)
{
	struct od_cpuid standard = ask(XSAVE_LEAF, 0), compact = ask(XSAVE_LEAF, 1);

	standard.eax = facts->xcr0;
	standard.ebx = compact.ebx = XSAVE_LEGACY_SIZE;
	for (__u32 component = XSAVE_FIRST_EXTENDED; facts->xcr0 >> component; component++) {
		struct od_cpuid row = ask(XSAVE_LEAF, component);

		if (!(facts->xcr0 & BIT(component)))
			continue;
		standard.ebx = MAX(standard.ebx, row.ebx + row.eax);
		compact.ebx += row.eax;
		add(facts, row);
	}
	standard.ecx = standard.ebx;
	add(facts, standard);
	add(facts, compact);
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

static void add_subleaves(struct od_facts *facts, __u32 leaf)
{
	__u32 first_eax = 0;

	for (__u32 subleaf = 0; subleaf < MAX_SUBLEAVES; subleaf++) {
		struct od_cpuid row = ask(leaf, subleaf);

		if (!subleaf)
			first_eax = row.eax;
		add(facts, row);
		if (is_last_subleaf(&row, first_eax))
			break;
	}
}

static void add_range(struct od_facts *facts, __u32 first)
{
	__u32 last = MIN(MAX(ask(first, 0).eax, first), first + MAX_LEAVES - 1);

	for (__u32 leaf = first; leaf <= last; leaf++) {
		if (leaf == XSAVE_LEAF && can_hide(facts))
			add_xsave(facts);
		else if (has_subleaves(leaf))
			add_subleaves(facts, leaf);
		else
			add(facts, ask(leaf, OD_ANY_SUBLEAF));
	}
}

void facts_describe_processor(struct od_facts *facts)
{
	const __u32 under_hypervisor = BIT(31);
	__u32 features = ask(1, 0).ecx, xcr0 = 0;

	if (features & bit_OSXSAVE)
		__asm__ volatile("xgetbv" : "=a"(xcr0) : "c"(0) : "edx");
	facts->xcr0 = xcr0 & XSAVE_COMPONENTS;

	add_range(facts, 0);
	add_range(facts, EXTENDED_LEAVES);
	if (features & under_hypervisor)
		add_range(facts, HYPERVISOR_LEAVES);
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
