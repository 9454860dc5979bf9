// SPDX-License-Identifier: MIT
#include "kernel/user/fpu.h"
#include "kernel/core/events.h"

#include <cpuid.h>

#define LEGACY 0x3
#define AVX 0x4
#define AVX512 0xe0
#define XSAVE_LEAF 0xd
#define MXCSR_BITS 0xffff
#define MXCSR_MISALIGNED 0x20000 /* AMD's */
#define HAS_MISALIGNED 0x80

/* The components after the header. Their offsets are the processor's choice. */
static const struct {
	__u32 number, size;
} components[] = { { 2, 256 }, { 5, 64 }, { 6, 512 }, { 7, 1024 } };

enum layout {
	RECORDED,
	REAL
};

/* How this processor differs from the recorded one. All zeros mean that it does not. */
static struct {
	__u64 lacks;
	bool converts;
	__u32 offsets[od_count(components)][2]; /* by layout */
	__u32 extra_mxcsr_bits;
} host;

/* 0 on a machine without XSAVE. */
static __u64 features(void)
{
	return od_facts->xcr0 & (LEGACY | AVX | AVX512);
}

static __u64 real_features(void)
{
	return features() & ~host.lacks;
}

static bool fits(__u32 offset, __u32 size)
{
	return offset >= offsetof(struct od_fpu, extended) && offset <= od_fpu_size() - size;
}

void od_fpu_adapt(void)
{
	__u32 eax, ebx, ecx, edx, xcr0 = 0;

	__cpuid(1, eax, ebx, ecx, edx);
	if (ecx & bit_OSXSAVE)
		__asm__ volatile("xgetbv" : "=a"(xcr0) : "c"(0) : "edx");
	host.lacks = ~xcr0;
	for (__u64 i = 0; i < od_count(components); i++) {
		__u32 number = components[i].number, *offsets = host.offsets[i];

		if (!(real_features() >> number & 1))
			continue;
		__cpuid_count(XSAVE_LEAF, number, eax, offsets[REAL], ecx, edx);
		offsets[RECORDED] = od_cpuid_answer(od_facts, XSAVE_LEAF, number).ebx;
		if (!fits(offsets[RECORDED], components[i].size))
			offsets[RECORDED] = offsets[REAL];
		host.converts |= offsets[RECORDED] != offsets[REAL];
	}
	if (od_cpuid_answer(od_facts, 0x80000001, 0).ecx & HAS_MISALIGNED)
		host.extra_mxcsr_bits = MXCSR_MISALIGNED;
}

/* Rearranges @fpu into the layout @to, from the other one. */
static __attribute__((noinline)) void convert(struct od_fpu *fpu, enum layout to)
{
	struct od_fpu old;

	memcpy(&old, fpu, od_fpu_size());
	memset(fpu->extended, 0, od_fpu_size() - offsetof(struct od_fpu, extended));
	for (__u64 i = 0; i < od_count(components); i++)
		if (real_features() >> components[i].number & 1)
			memcpy((char *)fpu + host.offsets[i][to],
			       (char *)&old + host.offsets[i][!to], components[i].size);
}

__u32 od_fpu_size(void)
{
	if (features() & AVX512)
		return sizeof(struct od_fpu);
	return offsetof(struct od_fpu, extended) + (features() & AVX ? 256 : 0);
}

void od_fpu_save(struct od_fpu *fpu)
{
	struct _fpx_sw_bytes *note = &fpu->legacy.sw_reserved;

	memset(fpu, 0, od_fpu_size());
	if (real_features())
		__asm__ volatile("xsave64 %0" : "+m"(*fpu) : "a"(real_features()), "d"(0));
	else
		__asm__ volatile("fxsave64 %0" : "+m"(*fpu));
	if (host.converts)
		convert(fpu, RECORDED);
	fpu->legacy.mxcsr_mask = MXCSR_BITS | host.extra_mxcsr_bits;
	/* These depend on when the kernel last switched tasks. */
	fpu->header.xfeatures = features();
	fpu->legacy.fop = fpu->legacy.rip = fpu->legacy.rdp = 0;
	note->magic1 = FP_XSTATE_MAGIC1;
	note->xfeatures = features();
	note->xstate_size = od_fpu_size();
	note->extended_size = od_fpu_size() + FP_XSTATE_MAGIC2_SIZE;
}

static void load(struct od_fpu *fpu)
{
	fpu->header = (struct _header){ fpu->header.xfeatures & real_features(), { 0 }, { 0 } };
	fpu->legacy.mxcsr &= MXCSR_BITS;
	if (real_features())
		__asm__ volatile("xrstor64 %0" : : "m"(*fpu), "a"(real_features()), "d"(0));
	else
		__asm__ volatile("fxrstor64 %0" : : "m"(*fpu));
}

static __attribute__((noinline)) void load_converted(const struct od_fpu *fpu)
{
	struct od_fpu real;

	convert(memcpy(&real, fpu, od_fpu_size()), REAL);
	load(&real);
}

void od_fpu_restore(struct od_fpu *fpu)
{
	if (host.converts)
		load_converted(fpu);
	else
		load(fpu);
}

void od_fpu_reset(void)
{
	static struct od_fpu initial = { .legacy = { .cwd = 0x37f, .mxcsr = 0x1f80 } };

	load(&initial);
}
