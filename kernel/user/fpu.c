// SPDX-License-Identifier: MIT
#include "kernel/user/fpu.h"

#define LEGACY 0x3
#define AVX 0x4
#define AVX512 0xe0

/* 0 on a machine without XSAVE. */
static __u64 features(void)
{
	return od_facts->xcr0 & (LEGACY | AVX | AVX512);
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
	if (features())
		__asm__ volatile("xsave64 %0" : "+m"(*fpu) : "a"(features()), "d"(0));
	else
		__asm__ volatile("fxsave64 %0" : "+m"(*fpu));
	/* These depend on when the kernel last switched tasks. */
	fpu->header.xfeatures = features();
	fpu->legacy.fop = fpu->legacy.rip = fpu->legacy.rdp = 0;
	note->magic1 = FP_XSTATE_MAGIC1;
	note->xfeatures = features();
	note->xstate_size = od_fpu_size();
	note->extended_size = od_fpu_size() + FP_XSTATE_MAGIC2_SIZE;
}

void od_fpu_restore(struct od_fpu *fpu)
{
	fpu->header = (struct _header){ fpu->header.xfeatures & features(), { 0 }, { 0 } };
	fpu->legacy.mxcsr &= 0xffff;
	if (features())
		__asm__ volatile("xrstor64 %0" : : "m"(*fpu), "a"(features()), "d"(0));
	else
		__asm__ volatile("fxrstor64 %0" : : "m"(*fpu));
}

void od_fpu_reset(void)
{
	static struct od_fpu initial = { .legacy = { .cwd = 0x37f, .mxcsr = 0x1f80 } };

	od_fpu_restore(&initial);
}
