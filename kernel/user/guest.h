/* SPDX-License-Identifier: MIT */
/*
 * How the engine gets into a running process, and out again.
 *
 * The drain's guardian stops each thread with ptrace, and maps the engine, and an od_guest at
 * OD_GUEST_ADDRESS. It starts each thread at the engine's entry, with its od_guest_thread in %rdi.
 *
 * Once the recording has stopped, the threads undo all that the engine did, and wait. Their
 * process is then among od_freeze.leavers. The guardian unmaps the engine, and gives them their
 * registers. If it does not come, they go on by themselves, and leave the engine's memory behind.
 */
#ifndef OD_GUEST_H
#define OD_GUEST_H

#include "kernel/abi/mapping.h"
#include "logfmt/format.h"

#define OD_GUEST_ADDRESS (OD_VDSO_ADDRESS + (1ul << 30))
#define OD_GUEST_ROOM (1ul << 30)
#define OD_GUEST_STACK (32ul << 10) /* for each thread, until it has its own */
#define OD_ZONE_SIZE (1ul << 39)

/* The stubs of the replacement vDSO, which lie in this order. */
#define OD_VDSO_STUBS (OD_VDSO_ADDRESS + 1024)
#define OD_VDSO_STUB_SIZE 32
#define OD_VDSO_FUNCTIONS                                                                          \
	"clock_gettime", "gettimeofday", "time", "getcpu", "clock_getres", "getrandom"

struct od_guest_thread {
	__u32 tid;
	__u32 rseq_size, rseq_signature;
	__u64 rseq; /* 0 unless it has registered one */
	__u64 mask;
	struct od_registers regs;
};

enum od_guest_state {
	OD_GUEST_ARRIVING,
	OD_GUEST_SETTLED,
	OD_GUEST_READY, /* for the guardian */
	OD_GUEST_LEFT,
};

struct od_guest {
	__u64 seed; /* of the recording */
	__u32 state;
	__s32 socket; /* has the descriptors of the session's socket and memory, and of the engine
		       */
	__u32 thread_count, mapping_count;
	__u32 program; /* a stored file */
	__u32 needs_vdso; /* a signal handler has yet to return into the replacement */
	struct od_guest_thread *threads;
	struct od_mapping *mappings;
	void *stack; /* what exec would have built */
	__u64 stack_size;
	__u64 vdso, vdso_size; /* the kernel's, whose functions jump to the stubs */
	struct od_image image;
};

#endif
