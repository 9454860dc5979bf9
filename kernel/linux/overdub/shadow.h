/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A thread's own page table, on which it runs in place of its address space's.
 *
 * Invariant: each entry allows no more than the real table does. Entries hold no reference to
 * their pages, since an MMU notifier removes them first. Only the thread itself adds entries.
 *
 * The rest of the kernel never sees a shadow: the real table is back in CR3 before each context
 * switch. Both use the same PCID, and loading either flushes it.
 */
#ifndef OD_LINUX_SHADOW_H
#define OD_LINUX_SHADOW_H

#include <linux/mmu_notifier.h>
#include <linux/preempt.h>

struct od_shadow {
	pgd_t *root;
	spinlock_t lock; /* for the lowest entries, and held until their removal is flushed */
	int cpu; /* where it is loaded, or -1 */
	bool in_use;
	struct mmu_interval_notifier notifier;
	struct preempt_notifier switches;
};

/* These four act on the current thread. Opening starts the use of an empty shadow. */
int od_shadow_open(struct od_shadow *shadow);
/* Goes back to the real table for good. Does not sleep. */
void od_shadow_drop(struct od_shadow *shadow);
void od_shadow_close(struct od_shadow *shadow);
/* Loads it again if the kernel has borrowed CR3, as it does to patch its own text. */
void od_shadow_check(struct od_shadow *shadow);

/* A translation on its way from the real table to a shadow. */
struct od_fill {
	pte_t *slot;
	pte_t entry;
	unsigned long sequence;
};

/*
 * Faults the page in, as the access itself would. Needs mmap_lock, and @fill->sequence from
 * mmu_interval_read_begin. Returns a negative errno if the real table cannot map it.
 */
int od_shadow_prepare(struct od_shadow *shadow, struct vm_area_struct *vma, unsigned long address,
		      bool write, struct od_fill *fill);

/* Does not sleep. Returns false if the real table has changed meanwhile. */
bool od_shadow_install(struct od_shadow *shadow, const struct od_fill *fill);

/* From any task. No processor uses the range's entries once this returns. Does not sleep. */
void od_shadow_remove(struct od_shadow *shadow, unsigned long start, unsigned long end);

#endif
