/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hooks for page ownership. A recorded task that shares memory runs on a shadow page table, which
 * maps only the pages that it owns. Each hook costs any other task one test.
 */
#ifndef _LINUX_OVERDUB_CREW_H
#define _LINUX_OVERDUB_CREW_H

#include <linux/overdub.h>

bool __overdub_crew_fault(struct pt_regs *regs, unsigned long error_code, unsigned long address);
void __overdub_crew_touch(unsigned long start, size_t size, bool write);
void __overdub_crew_pin(unsigned long start, size_t size, bool write);
void __overdub_crew_signal(void);
void __overdub_crew_sleep(void);
void __overdub_crew_wake(void);

/* Returns true if the fault was the shadow's, and the access can be tried again. */
static inline bool overdub_crew_fault(struct pt_regs *regs, unsigned long error_code,
				      unsigned long address)
{
	return overdub_active() && __overdub_crew_fault(regs, error_code, address);
}

/* The task is about to write this memory with page faults disabled. */
static inline void overdub_crew_fault_in(const void __user *start, size_t size)
{
	if (overdub_active())
		__overdub_crew_touch((unsigned long)start, size, true);
}

/* The task is about to reach this memory through its pages. It must not hold mmap_lock. */
static inline void overdub_crew_pin(unsigned long start, size_t size, bool write)
{
	if (overdub_active())
		__overdub_crew_pin(start, size, write);
}

/* The task is about to act on its signals, which may stop it. */
static inline void overdub_crew_signal(void)
{
	if (overdub_active())
		__overdub_crew_signal();
}

/* Others may take pages from a task while it sleeps in a call. */
static inline void overdub_crew_sleep(void)
{
	if (overdub_active())
		__overdub_crew_sleep();
}

static inline void overdub_crew_wake(void)
{
	if (overdub_active())
		__overdub_crew_wake();
}

#endif
