// SPDX-License-Identifier: GPL-2.0
/*
 * Accesses that a shadow does not allow yet.
 *
 * One that the task has the right to make only fills the shadow, and leaves no trace. Otherwise it
 * acquires the page. For the program's own code that is a sync point, and is logged. What a call
 * acquires is not: replay stores its outputs at the turn that follows it.
 */
#include <linux/overdub_crew.h>
#include <linux/pagemap.h>
#include <linux/resume_user_mode.h>
#include <linux/secretmem.h>

#include <asm/syscall.h>
#include <asm/trap_pf.h>

#include "member.h"

static struct od_page page_at(struct od_member *member, struct vm_area_struct *vma,
			      unsigned long address)
{
	if (vma->vm_flags & VM_MAYSHARE && vma->vm_file)
		return (struct od_page){ vma->vm_file->f_mapping, linear_page_index(vma, address),
					 address };
	return (struct od_page){ member->space, address >> PAGE_SHIFT, address };
}

/* A private page that cannot be written changes only by a call that halts the space. */
static bool needs_owner(const struct vm_area_struct *vma)
{
	return vma->vm_flags & (VM_WRITE | VM_SHARED);
}

bool od_is_current(struct od_member *member, const struct od_hold *hold)
{
	struct vm_area_struct *vma;
	struct od_page page;

	guard(od_mappings)(current->mm);
	vma = vma_lookup(current->mm, hold->page.address);
	if (!vma || !(vma->vm_flags & VM_WRITE))
		return false;
	page = page_at(member, vma, hold->page.address);
	return page.object == hold->page.object && page.index == hold->page.index;
}

/* Returns -EAGAIN to be called again, and -EPERM if @page must be acquired first. */
static int try_filling(struct od_member *member, unsigned long address, bool write,
		       struct od_page *page)
{
	struct od_fill fill = { .sequence = mmu_interval_read_begin(&member->shadow.notifier) };
	struct vm_area_struct *vma;
	bool owned;
	int error;

	guard(od_mappings)(current->mm);
	vma = vma_lookup(current->mm, address);
	if (!vma || !(vma->vm_flags & (write ? VM_WRITE : VM_ACCESS_FLAGS)))
		return -EFAULT;
	if (vma->vm_flags & (VM_IO | VM_PFNMAP | VM_SHADOW_STACK) || vma_is_secretmem(vma))
		return -EOPNOTSUPP;
	*page = page_at(member, vma, address);
	owned = needs_owner(vma);
	error = od_shadow_prepare(&member->shadow, vma, address, write, &fill);
	if (error)
		return error == -ENOMEM || error == -EINTR ? error : -EFAULT;
	/* Only now, since a call that slept has stood aside. */
	if (owned && !od_ledger_use(member, page, write))
		return -EPERM;
	return od_shadow_install(&member->shadow, &fill) ? 0 : -EAGAIN;
}

static int acquire_for_code(struct od_task *task, const struct od_page *page, bool write,
			    struct pt_regs *regs)
{
	struct od_crew *crew = task->crew;
	bool regains = READ_ONCE(crew->member.lost) & od_page_bit(page);
	u64 args[] = { page->address, write, regs->sp, regains };
	struct od_mark mark;
	int error = od_ledger_acquire(&crew->member, page, write, &mark);

	if (error == -ENOMEM)
		return error;
	/* Others may have seen what the code did up to here, so even a dying task logs this. */
	od_draft_start(&crew->draft, OD_EVENT_OWN, OD_OWN_ACCESS, args, ARRAY_SIZE(args));
	od_log_marked(task, &crew->draft, error ? NULL : &mark);
	crew->may_run = !error;
	od_begin_stretch(crew);
	return error;
}

static int acquire_for_call(struct od_task *task, const struct od_page *page, bool write)
{
	/* Its code needs a new turn, whatever brought it into the kernel. */
	set_notify_resume(current);
	return od_ledger_acquire(&task->crew->member, page, write, NULL);
}

/* @regs is set for the program's own access. Returns false if the real table forbids it. */
static bool reach(struct od_task *task, unsigned long address, bool write, struct pt_regs *regs)
{
	struct od_member *member = &task->crew->member;
	struct od_page page;
	int error;

	do {
		error = try_filling(member, address & PAGE_MASK, write, &page);
		if (error == -EPERM && regs)
			error = acquire_for_code(task, &page, write, regs) ?: -EAGAIN;
		else if (error == -EPERM)
			error = acquire_for_call(task, &page, write) ?: -EAGAIN;
	} while (error == -EAGAIN);
	if (!error || error == -EFAULT)
		return !error;
	if (error == -EINTR && regs)
		return true;
	if (error == -ENOMEM)
		od_stop(task->recording, "the kernel ran out of memory for page ownership");
	if (error == -EOPNOTSUPP)
		od_stop(task->recording, "threads use device memory, or other special memory");
	/* It is dying or unrecorded now, so the access may go ahead on the real table. */
	od_ledger_abandon(member);
	return true;
}

static struct od_task *current_member(void)
{
	struct od_task *task = current->overdub;

	return task->crew && od_is_member(&task->crew->member) ? task : NULL;
}

bool __overdub_crew_fault(struct pt_regs *regs, unsigned long error_code, unsigned long address)
{
	struct od_task *task = current_member();
	bool write = error_code & X86_PF_WRITE, handled;

	/* These come from bits that the shadow has copied from the real entry. */
	if (!task || error_code & X86_PF_PK || (error_code & X86_PF_PROT && !write))
		return false;
	handled = reach(task, address, write, user_mode(regs) ? regs : NULL);
	task->crew->last_seen = jiffies;
	return handled;
}

void od_touch(struct od_task *task, unsigned long start, size_t size, bool write)
{
	if (!size || !access_ok((void __user *)start, size))
		return;
	for (unsigned long at = start & PAGE_MASK; at < start + size; at += PAGE_SIZE)
		if (!od_is_member(&task->crew->member) || !reach(task, at, write, NULL))
			return;
}

void __overdub_crew_touch(unsigned long start, size_t size, bool write)
{
	struct od_task *task = current_member();

	if (task)
		od_touch(task, start, size, write);
}

void __overdub_crew_pin(unsigned long start, size_t size, bool write)
{
	/* A futex pins its page only to learn its name. */
	if (syscall_get_nr(current, current_pt_regs()) != __NR_futex)
		__overdub_crew_touch(start, size, write);
}

void __overdub_crew_sleep(void)
{
	struct od_task *task = current_member();

	if (task)
		od_ledger_sleep(&task->crew->member);
}

void __overdub_crew_wake(void)
{
	struct od_task *task = current_member();

	if (task)
		od_ledger_wake(&task->crew->member);
}
