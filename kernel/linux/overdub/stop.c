// SPDX-License-Identifier: GPL-2.0
/*
 * Stops code that reaches no sync point while others or a signal wait. Replay cannot find that
 * place in the code again, so it skips to the state that is logged here.
 */
#include <linux/pagewalk.h>
#include <linux/sched/clock.h>
#include <linux/siphash.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include <asm/fpu/api.h>
#include <asm/fpu/xcr.h>

#include "member.h"

#define MIN_REMINDERS 5
#define BATCH 256

/* What replay restores: up to AVX-512, in the standard layout. */
#define FPU_FEATURES (XFEATURE_MASK_FPSSE | XFEATURE_MASK_YMM | XFEATURE_MASK_AVX512)
#define FPU_SIZE 2688
#define PROGRAM_FLAGS                                                                              \
	(X86_EFLAGS_CF | X86_EFLAGS_PF | X86_EFLAGS_AF | X86_EFLAGS_ZF | X86_EFLAGS_SF |           \
	 X86_EFLAGS_DF | X86_EFLAGS_OF | X86_EFLAGS_ID | X86_EFLAGS_IF | X86_EFLAGS_FIXED)

struct snapshot {
	u8 fpu[FPU_SIZE] __aligned(64);
	struct od_task *task;
	struct od_draft *draft;
	struct od_pages unchanged; /* a run that is not logged yet */
	struct {
		struct od_pages pages;
		char contents[PAGE_SIZE];
	} changed;
	unsigned long found[BATCH];
	unsigned int count;
};

bool od_stop_is_due(struct od_task *task)
{
	struct od_crew *crew = task->crew;
	u64 patience = od_longest_stretch(OD_MIN_STRETCH, crew->stop_cost);

	/*
	 * Time alone could be a slow page fault, or a virtual processor that was not running. A
	 * needless stop would blur the order of a race for a changed program.
	 */
	if (xchg(&crew->member.wanted, false) && time_after(jiffies, crew->last_seen)) {
		crew->last_seen = jiffies;
		if (++crew->reminders >= MIN_REMINDERS &&
		    od_cpu_time() - crew->last_access >= patience)
			return true;
	}
	/* Acquiring a page lets others in, but no signal. */
	return task->signal_waits && od_cpu_time() - crew->last_sync >= patience;
}

static void log_pages(struct snapshot *snapshot, const struct od_pages *pages, bool contents)
{
	if (!pages->count)
		return;
	od_draft_pages(snapshot->draft, pages, contents ? PAGE_SIZE : 0);
	od_log(snapshot->task, snapshot->draft, 0);
}

/* Notes the page's contents, and returns true if the last stop that logged it had the same. */
static bool is_unchanged(struct xarray *hashes, unsigned long address, const void *contents)
{
	static const siphash_key_t key;
	void *hash = xa_mk_value(siphash(contents, PAGE_SIZE, &key) >> 1);

	return xa_store(hashes, address >> PAGE_SHIFT, hash, GFP_KERNEL_ACCOUNT) == hash;
}

static void add_page(struct snapshot *snapshot, unsigned long address)
{
	struct od_pages *run = &snapshot->unchanged;
	char *contents = snapshot->changed.contents;

	cond_resched();
	if (copy_from_user(contents, (void __user *)address, PAGE_SIZE))
		return;
	if (!is_unchanged(&snapshot->task->crew->member.space->hashes, address, contents)) {
		snapshot->changed.pages = (struct od_pages){ address, 1 };
		log_pages(snapshot, &snapshot->changed.pages, true);
	} else if (address == run->address + run->count * PAGE_SIZE) {
		run->count++;
	} else {
		log_pages(snapshot, run, false);
		*run = (struct od_pages){ address, 1 };
	}
}

/* In its code, a member loses no hold, so only its own failure can change the list. */
static void add_held_pages(struct snapshot *snapshot, struct od_member *member)
{
	struct od_hold *hold;

	list_for_each_entry(hold, &member->holds, in_member) {
		if (hold->written && od_is_current(member, hold))
			add_page(snapshot, hold->page.address);
		if (!od_is_member(member))
			return;
	}
}

static int skip_read_only(unsigned long start, unsigned long end, struct mm_walk *walk)
{
	return !(walk->vma->vm_flags & VM_WRITE) || walk->vma->vm_flags & (VM_IO | VM_PFNMAP);
}

static int find_pages(pte_t *pte, unsigned long address, unsigned long next, struct mm_walk *walk)
{
	struct snapshot *snapshot = walk->private;

	if (pte_none(ptep_get(pte)))
		return 0;
	for (; address < next && snapshot->count < BATCH; address += PAGE_SIZE)
		snapshot->found[snapshot->count++] = address;
	return snapshot->count == BATCH;
}

static int find_huge_pages(pte_t *pte, unsigned long mask, unsigned long address,
			   unsigned long next, struct mm_walk *walk)
{
	return find_pages(pte, address, next, walk);
}

static void add_all_pages(struct snapshot *snapshot)
{
	static const struct mm_walk_ops ops = { .test_walk = skip_read_only,
						.pte_entry = find_pages,
						.hugetlb_entry = find_huge_pages,
						.walk_lock = PGWALK_RDLOCK };
	unsigned long start = 0;

	do {
		snapshot->count = 0;
		scoped_guard(od_mappings, current->mm)
			walk_page_range(current->mm, start, TASK_SIZE_MAX, &ops, snapshot);
		for (unsigned int i = 0; i < snapshot->count; i++)
			add_page(snapshot, snapshot->found[i]);
		start = snapshot->found[BATCH - 1] + PAGE_SIZE;
	} while (snapshot->count == BATCH);
}

static size_t save_fpu(struct snapshot *snapshot)
{
	bool extended = cpu_feature_enabled(X86_FEATURE_XSAVE);

	fpregs_lock_and_load();
	if (extended)
		asm volatile("xsave64 %0" : "+m"(snapshot->fpu) : "a"(FPU_FEATURES), "d"(0));
	else
		asm volatile("fxsave64 %0" : "+m"(snapshot->fpu));
	fpregs_unlock();
	return extended ? FPU_SIZE : sizeof(struct fxregs_state);
}

static void draft_registers(struct snapshot *snapshot, const struct pt_regs *regs)
{
	struct od_registers saved = {
		regs->r8,  regs->r9, regs->r10, regs->r11, regs->r12, regs->r13,
		regs->r14, regs->r15, regs->di, regs->si, regs->bp, regs->bx,
		regs->dx, regs->ax, regs->cx, regs->sp, regs->ip, regs->flags & PROGRAM_FLAGS,
	};

	od_draft_stop(snapshot->draft, &saved, snapshot->fpu, save_fpu(snapshot));
}

void od_force_stop(struct od_task *task, struct pt_regs *regs, bool last)
{
	/* A size that is a power of two gives the alignment that xsave needs. */
	struct snapshot *snapshot = kzalloc(roundup_pow_of_two(sizeof(*snapshot)), GFP_KERNEL);
	struct od_member *member = &task->crew->member;
	u64 start = local_clock();

	if (!snapshot) {
		od_stop(task->recording, "the kernel ran out of memory for a forced stop");
		return;
	}
	snapshot->task = task;
	member->lost = 0;
	snapshot->draft = &task->crew->draft;
	if (od_is_member(member))
		add_held_pages(snapshot, member);
	else
		add_all_pages(snapshot);
	log_pages(snapshot, &snapshot->unchanged, false);
	draft_registers(snapshot, regs);
	if (last)
		od_draft_item(snapshot->draft, OD_ITEM_WAITS, 0, "", 0);
	if (od_is_member(member)) {
		/* Whoever takes these pages next must come after they are restored. */
		struct od_mark mark = od_ledger_mark(member);

		od_log_marked(task, snapshot->draft, &mark);
	} else {
		od_log(task, snapshot->draft, od_now());
	}
	task->crew->stop_cost = local_clock() - start;
	kfree(snapshot);
}
