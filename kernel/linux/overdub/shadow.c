// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/smp.h>

#include <asm/tlbflush.h>

#include "crew.h"
#include "shadow.h"

/* All four levels have the same shape, so each is handled as a table of pte_t. */
#define LEVEL_BITS 9
#define TOP_SHIFT (PAGE_SHIFT + 3 * LEVEL_BITS)

const char *od_crew_obstacle(void)
{
	if (boot_cpu_has(X86_FEATURE_PTI))
		return "page table isolation is on; boot with pti=off";
	if (pgtable_l5_enabled())
		return "5-level paging is on; boot with no5lvl";
	if (boot_cpu_has(X86_FEATURE_XENPV))
		return "this is a paravirtual Xen guest";
	return NULL;
}

static pte_t *slot_in(pte_t *table, unsigned long address, int shift)
{
	return &table[(address >> shift) % PTRS_PER_PTE];
}

static pte_t *table_below(pte_t *slot)
{
	pteval_t entry = native_pte_val(ptep_get(slot));

	return entry ? __va(entry & PTE_PFN_MASK) : NULL;
}

static pte_t *make_slot(struct od_shadow *shadow, unsigned long address)
{
	pte_t *table = (pte_t *)shadow->root;

	for (int shift = TOP_SHIFT; shift > PAGE_SHIFT; shift -= LEVEL_BITS) {
		pte_t *slot = slot_in(table, address, shift);

		table = table_below(slot);
		if (table)
			continue;
		table = (pte_t *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
		if (!table)
			return NULL;
		native_set_pte(slot, native_make_pte(__pa(table) | _PAGE_TABLE));
	}
	return slot_in(table, address, PAGE_SHIFT);
}

static void free_table(pte_t *table, int shift, int count)
{
	for (int i = 0; shift > PAGE_SHIFT && i < count; i++)
		if (table_below(&table[i]))
			free_table(table_below(&table[i]), shift - LEVEL_BITS, PTRS_PER_PTE);
	free_page((unsigned long)table);
}

/* Returns true if there was an entry to clear. */
static bool clear_range(pte_t *table, int shift, unsigned long start, unsigned long end)
{
	bool cleared = false;

	for (unsigned long next; start < end; start = next) {
		pte_t *slot = slot_in(table, start, shift);

		next = min(ALIGN(start + 1, 1ul << shift), end);
		if (!native_pte_val(ptep_get(slot)))
			continue;
		if (shift > PAGE_SHIFT) {
			cleared |= clear_range(table_below(slot), shift - LEVEL_BITS, start, next);
		} else {
			native_set_pte(slot, native_make_pte(0));
			cleared = true;
		}
	}
	return cleared;
}

static void flush_here(void *unused)
{
	flush_tlb_local();
}

static void remove_locked(struct od_shadow *shadow, unsigned long start, unsigned long end)
{
	int cpu;

	lockdep_assert_held(&shadow->lock);
	if (!clear_range((pte_t *)shadow->root, TOP_SHIFT, start, min(end, TASK_SIZE_MAX)))
		return;
	/* Pairs with the write to CR3 in switch_in: it sees no entry, or this sees its cpu. */
	smp_mb();
	cpu = READ_ONCE(shadow->cpu);
	if (cpu >= 0)
		smp_call_function_single(cpu, flush_here, NULL, true);
}

void od_shadow_remove(struct od_shadow *shadow, unsigned long start, unsigned long end)
{
	guard(spinlock)(&shadow->lock);
	remove_locked(shadow, start, end);
}

static bool invalidate(struct mmu_interval_notifier *notifier,
		       const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct od_shadow *shadow = container_of(notifier, struct od_shadow, notifier);

	guard(spinlock)(&shadow->lock);
	mmu_interval_set_seq(notifier, sequence);
	remove_locked(shadow, range->start, range->end);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = { .invalidate = invalidate };

int od_shadow_prepare(struct od_shadow *shadow, struct vm_area_struct *vma, unsigned long address,
		      bool write, struct od_fill *fill)
{
	struct page *page;
	long got;

	fill->slot = make_slot(shadow, address);
	if (!fill->slot)
		return -ENOMEM;
	/*
	 * This also marks the page dirty, which the processor will do only in the shadow. The
	 * remote form leaves protection keys to the entry, and force reads what only executes.
	 */
	got = get_user_pages_remote(vma->vm_mm, address, 1, write ? FOLL_WRITE : FOLL_FORCE, &page,
				    NULL);
	if (got != 1)
		return got ?: -EFAULT;
	fill->entry = pte_mkyoung(pfn_pte(page_to_pfn(page), vma->vm_page_prot));
	fill->entry = write ? pte_mkdirty(pte_mkwrite_novma(fill->entry))
			    : pte_wrprotect(fill->entry);
	put_page(page);
	return 0;
}

bool od_shadow_install(struct od_shadow *shadow, const struct od_fill *fill)
{
	guard(spinlock)(&shadow->lock);
	if (mmu_interval_read_retry(&shadow->notifier, fill->sequence))
		return false;
	native_set_pte(fill->slot, fill->entry);
	return true;
}

static void load(pgd_t *root)
{
	write_cr3(__sme_pa(root) | __sme_clr(__read_cr3() & ~CR3_ADDR_MASK));
}

static void switch_in(struct preempt_notifier *switches, int cpu)
{
	struct od_shadow *shadow = container_of(switches, struct od_shadow, switches);

	WRITE_ONCE(shadow->cpu, cpu);
	load(shadow->root);
}

static void switch_out(struct preempt_notifier *switches, struct task_struct *next)
{
	struct od_shadow *shadow = container_of(switches, struct od_shadow, switches);

	load(shadow->notifier.mm->pgd);
	WRITE_ONCE(shadow->cpu, -1);
}

static struct preempt_ops switch_ops = { .sched_in = switch_in, .sched_out = switch_out };

void od_shadow_check(struct od_shadow *shadow)
{
	guard(preempt)();
	if (shadow->in_use && read_cr3_pa() != __pa(shadow->root))
		load(shadow->root);
}

/* The first notifier of an address space is refused while any signal is pending. */
static int subscribe(struct od_shadow *shadow)
{
	bool signalled = false;
	int error;

	do {
		signalled |= test_and_clear_thread_flag(TIF_SIGPENDING);
		signalled |= test_and_clear_thread_flag(TIF_NOTIFY_SIGNAL);
		error = mmu_interval_notifier_insert(&shadow->notifier, current->mm, 0,
						     TASK_SIZE_MAX, &notifier_ops);
	} while (error == -EINTR);
	if (signalled)
		set_thread_flag(TIF_SIGPENDING);
	return error;
}

int od_shadow_open(struct od_shadow *shadow)
{
	struct ptdesc *root;
	int error;

	shadow->root = (pgd_t *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!shadow->root)
		return -ENOMEM;
	shadow->cpu = -1;
	spin_lock_init(&shadow->lock);
	error = subscribe(shadow);
	if (error) {
		free_page((unsigned long)shadow->root);
		return error;
	}

	/* The list keeps the kernel's half up to date when memory is added. */
	root = virt_to_ptdesc(shadow->root);
	root->pt_mm = current->mm;
	scoped_guard(spinlock, &pgd_lock) {
		clone_pgd_range(shadow->root + KERNEL_PGD_BOUNDARY,
				current->mm->pgd + KERNEL_PGD_BOUNDARY, KERNEL_PGD_PTRS);
		list_add(&root->pt_list, &pgd_list);
	}

	preempt_notifier_init(&shadow->switches, &switch_ops);
	guard(preempt)();
	preempt_notifier_register(&shadow->switches);
	switch_in(&shadow->switches, smp_processor_id());
	shadow->in_use = true;
	return 0;
}

void od_shadow_drop(struct od_shadow *shadow)
{
	guard(preempt)();
	if (!shadow->in_use)
		return;
	shadow->in_use = false;
	preempt_notifier_unregister(&shadow->switches);
	switch_out(&shadow->switches, NULL);
}

void od_shadow_close(struct od_shadow *shadow)
{
	od_shadow_drop(shadow);
	mmu_interval_notifier_remove(&shadow->notifier);
	scoped_guard(spinlock, &pgd_lock)
		list_del(&virt_to_ptdesc(shadow->root)->pt_list);
	free_table((pte_t *)shadow->root, TOP_SHIFT, KERNEL_PGD_BOUNDARY);
}
