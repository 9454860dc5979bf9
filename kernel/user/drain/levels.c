// SPDX-License-Identifier: MIT
#include "kernel/user/drain/levels.h"

#include <cpuid.h>
#include <string.h>

#include "kernel/user/drain/util.h"

#define BITS(low, high) ((BIT(high) - BIT(low)) | BIT(high))
#define ALL 0xffffffffu

/* Bits that read as zero at every level. */
static const struct od_cpuid hidden[] = {
	{ 0x1, OD_ANY_SUBLEAF, .ebx = 0xff000000 }, /* APIC id */
	{ 0x1, OD_ANY_SUBLEAF, .ecx = bit_RDRND },
	{ 0x7, 0, .ebx = bit_HLE | bit_RTM | bit_RDSEED },
	{ 0x7, 0, .ebx = BIT(14) }, /* MPX */
	{ 0x7, 0, .ecx = bit_PKU | bit_OSPKE | bit_WAITPKG | bit_SHSTK | bit_RDPID },
	{ 0x7, 0, .edx = bit_UINTR | bit_TSXLDTRK | bit_IBT },
	{ 0x7, 0, .edx = BIT(22) | BIT(24) | BIT(25) }, /* AMX */
	{ 0x7, 1, .eax = BIT(21), .edx = BIT(8) }, /* AMX-FP16, AMX-COMPLEX */
	{ 0x7, 1, .edx = BIT(18) | BIT(21) }, /* CET_SSS, APX */
	{ 0xb, OD_ANY_SUBLEAF, .edx = ALL }, /* APIC id */
	{ 0xd, 1, .eax = ~(bit_XSAVEOPT | bit_XSAVEC), .ecx = ALL, .edx = ALL },
	{ 0x1d, OD_ANY_SUBLEAF, ALL, ALL, ALL, ALL }, /* AMX tiles */
	{ 0x1e, OD_ANY_SUBLEAF, ALL, ALL, ALL, ALL }, /* AMX multiplier */
	{ 0x1f, OD_ANY_SUBLEAF, .edx = ALL }, /* APIC id */
	{ 0x80000001, OD_ANY_SUBLEAF, .ecx = bit_LWP | bit_MWAITX },
	{ 0x80000001, OD_ANY_SUBLEAF,
	  .ecx = BIT(7) }, /* misaligned SSE, whose switch is not saved */
	{ 0x80000008, OD_ANY_SUBLEAF, .ebx = BIT(4) }, /* RDPRU */
	{ 0x8000001e, OD_ANY_SUBLEAF, .eax = ALL, .ebx = 0xff, .ecx = 0xff }, /* APIC, core, node */
	{ 0x80000026, OD_ANY_SUBLEAF, .edx = ALL }, /* APIC id */
};

enum word {
	EAX,
	EBX,
	ECX,
	EDX
};

/*
 * The words that announce instructions, with the bits that each level adds. Those of CPU_V1 are its
 * own, and those that give a program no instruction. A bit that is not listed is only CPU_NATIVE's,
 * so the next processor's novelties tie no recording to it. The x86-64 psABI defines the levels.
 */
static const struct offer {
	__u32 leaf, subleaf;
	enum word word;
	__u32 adds[CPU_NATIVE];
} offers[] = {
	/* clang-format off */
	{ 0x1, OD_ANY_SUBLEAF, ECX, {
		[CPU_V1] = BITS(2, 8) | BITS(14, 18) | BIT(21) | BIT(24) | BIT(31),
		[CPU_V2] = bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT,
		[CPU_V3] = bit_FMA | bit_MOVBE | bit_XSAVE | bit_OSXSAVE | bit_AVX | bit_F16C,
		[CPU_COMMON] = bit_PCLMUL | bit_AES } },
	{ 0x7, 0, EBX, {
		[CPU_V1] = BIT(1) | BITS(6, 7) | BITS(9, 10) | BIT(13) | BIT(20),
		[CPU_V3] = bit_BMI | bit_AVX2 | bit_BMI2,
		[CPU_V4] = bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL,
		[CPU_COMMON] = bit_FSGSBASE | bit_ADX | bit_AVX512IFMA | bit_CLFLUSHOPT | bit_CLWB |
			       bit_SHA } },
	{ 0x7, 0, ECX, {
		[CPU_V1] = BIT(2) | BIT(16),
		[CPU_COMMON] = bit_AVX512VBMI | bit_AVX512VBMI2 | bit_GFNI | bit_VAES | bit_VPCLMULQDQ |
			       bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ | bit_MOVDIRI |
			       bit_MOVDIR64B } },
	/* Not VP2INTERSECT, which Intel has dropped. */
	{ 0x7, 0, EDX, { [CPU_V1] = BIT(4) | BITS(9, 11) | BIT(15) | BITS(26, 31) } },
	{ 0x7, 1, EAX, { [CPU_V1] = BITS(10, 12), [CPU_COMMON] = bit_AVXVNNI | bit_AVX512BF16 } },
	{ 0x7, 1, EBX, { 0 } },
	{ 0x7, 1, ECX, { 0 } },
	{ 0x7, 1, EDX, { 0 } },
	{ 0xd, 1, EAX, { [CPU_COMMON] = bit_XSAVEOPT | bit_XSAVEC } },
	{ 0x80000001, OD_ANY_SUBLEAF, ECX, {
		[CPU_V1] = BITS(1, 4) | BIT(9) | BITS(22, 24),
		[CPU_V2] = bit_LAHF_LM,
		[CPU_V3] = bit_LZCNT,
		[CPU_COMMON] = bit_PRFCHW } },
	/* Not 3DNow!, or AMD's own bit for what SSE added to MMX. Bit 27 is rdtscp. */
	{ 0x80000001, OD_ANY_SUBLEAF, EDX, {
		[CPU_V1] = BITS(0, 21) | BITS(23, 26) | BIT(29),
		[CPU_COMMON] = BIT(27) } },
	/* Not clzero or mcommit. */
	{ 0x80000008, OD_ANY_SUBLEAF, EBX, { [CPU_V1] = ~(BIT(0) | BIT(8)) } },
	{ 0x80000021, OD_ANY_SUBLEAF, EAX, { [CPU_V1] = BITS(0, 19) } },
	/* clang-format on */
};

bool levels_find(const char *name, enum cpu_level *level)
{
	static const char *const names[] = { "x86-64",	  "x86-64-v2", "x86-64-v3",
					     "x86-64-v4", "common",    "native" };

	for (*level = CPU_V1; *level <= CPU_NATIVE; ++*level)
		if (!strcmp(name, names[*level]))
			return true;
	return false;
}

static bool is_about(const struct od_cpuid *row, __u32 leaf, __u32 subleaf)
{
	return leaf == row->leaf && (subleaf == OD_ANY_SUBLEAF || subleaf == row->subleaf);
}

void levels_hide(struct od_cpuid *row, enum cpu_level level)
{
	__u32 *words[] = { &row->eax, &row->ebx, &row->ecx, &row->edx };

	for_each(mask, hidden, ARRAY_SIZE(hidden))
	{
		if (!is_about(row, mask->leaf, mask->subleaf))
			continue;
		row->eax &= ~mask->eax;
		row->ebx &= ~mask->ebx;
		row->ecx &= ~mask->ecx;
		row->edx &= ~mask->edx;
	}
	for_each(offer, offers, ARRAY_SIZE(offers))
	{
		__u32 offered = 0;

		if (level == CPU_NATIVE || !is_about(row, offer->leaf, offer->subleaf))
			continue;
		for (enum cpu_level each = CPU_V1; each <= level; each++)
			offered |= offer->adds[each];
		*words[offer->word] &= offered;
	}
}
