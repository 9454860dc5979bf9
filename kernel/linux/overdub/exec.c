// SPDX-License-Identifier: GPL-2.0
/* exec. The kernel loads the program as always, and the event says where it put things. */
#include <linux/binfmts.h>
#include <linux/elf.h>
#include <linux/mm.h>
#include <linux/overdub.h>
#include <linux/sched/signal.h>
#include <linux/security.h>

#include "calls.h"
#include "crew.h"
#include "recording.h"

void overdub_exec_opens(int base, const char *path)
{
	od_note_path(current->overdub, base, path, OD_ASK_OPENING | OD_ASK_MAPPED);
}

void overdub_exec_begins(struct linux_binprm *bprm)
{
	struct od_task *task = current->overdub;
	size_t size = strlen(bprm->filename) + 1;
	char *name = od_scratch(size);

	task->program = name ? memcpy(name, bprm->filename, size) : "";
	/* Others learn of the exec as its descriptors close, which is next. */
	task->time = od_now();
}

static void run_unrecorded(struct od_task *task, const char *why)
{
	if (task->started)
		od_warn_unrecorded(task->program, why);
	else
		od_stop(task->recording, why);
	task->ended = true;
}

/* Unlike a tracer, the drain does not take the privileges away. It loses the task. */
void overdub_exec_has_creds(struct linux_binprm *bprm)
{
	struct od_task *task = current->overdub;
	bool privileged = !security_capable(task->recording->cred, &init_user_ns, CAP_SYS_PTRACE,
					    CAP_OPT_NOAUDIT);

	if (!od_may_record(task->recording) || (bprm->secureexec && !privileged))
		run_unrecorded(task, "the program gains privileges or cannot be read");
}

bool overdub_hides_vdso(void)
{
	return od_logging(current->overdub);
}

static u64 auxv_value(u64 type)
{
	const unsigned long *entry = current->mm->saved_auxv;

	while (entry[0] != type && entry[0] != AT_NULL)
		entry += 2;
	return entry[1];
}

/* Returns the file of the interpreter, with a reference, or NULL. */
static struct file *read_layout(struct od_image *image, u64 stack)
{
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	struct file *interpreter = NULL;

	image->interpreter_base = auxv_value(AT_BASE);
	image->brk = mm->brk;
	image->stack_limit = rlimit(RLIMIT_STACK);

	mmap_read_lock(mm);
	vma = vma_lookup(mm, stack);
	image->stack_top = vma ? vma->vm_end : stack;
	vma = vma_lookup(mm, current_pt_regs()->ip);
	if (image->interpreter_base && vma && vma->vm_file)
		interpreter = get_file(vma->vm_file);
	mmap_read_unlock(mm);
	return interpreter;
}

static void read_signals(struct od_image *image)
{
	guard(spinlock_irq)(&current->sighand->siglock);
	image->blocked_signals = current->blocked.sig[0];
	for (int i = 0; i < _NSIG; i++)
		if (current->sighand->action[i].sa.sa_handler == SIG_IGN)
			image->ignored_signals |= BIT_ULL(i);
}

/* Returns false if a part of the image cannot be logged. */
static bool add_image(struct od_task *task)
{
	u64 sp = current_pt_regs()->sp;
	struct od_image image = {};
	struct file *interpreter __free(fput) = read_layout(&image, sp);
	struct file *program __free(fput) = get_mm_exe_file(current->mm);
	void *stack = od_scratch(image.stack_top - sp);
	Elf64_Ehdr header;
	loff_t start = 0;

	if (!stack || od_peek(stack, sp, image.stack_top - sp) ||
	    kernel_read(program, &header, sizeof(header), &start) != sizeof(header))
		return false;
	image.program_base = auxv_value(AT_ENTRY) - header.e_entry;
	read_signals(&image);
	od_draft_value(&task->draft, OD_ITEM_IMAGE, 0, image);
	od_draft_item(&task->draft, OD_ITEM_STACK, 0, stack, image.stack_top - sp);
	return od_store_mapped(task, program, 0, true) &&
	       (!interpreter || od_store_mapped(task, interpreter, 1, true));
}

/* Every exec that succeeds is logged as execve. */
static void log_program(struct od_task *task)
{
	const struct od_call *call = &task->call;

	od_draft_start(&task->draft, OD_EVENT_SYSCALL, __NR_execve,
		       call->args + (call->number == __NR_execveat), 3);
	od_draft_item(&task->draft, OD_ITEM_INPUT, 0, task->program, strlen(task->program));
	if (!task->started)
		od_describe_all(task);
	if (!add_image(task) && od_logging(task))
		od_stop(task->recording, OD_PROGRAM_NOT_STORED);
	if (!od_logging(task))
		return;
	od_log(task, &task->draft, task->time);
	task->started = true;
	od_trap_instructions(true);
	od_crew_attach(task);
}

void od_record_exec(struct od_task *task)
{
	const struct od_call *call = &task->call;

	od_perform(task);
	if (!task->program) {
		if (task->started || call->result == -ERESTARTNOINTR)
			return;
		od_tell(task->recording, OD_ASK_FAILED, -call->result, "");
		task->ended = true;
		return;
	}

	/* An exec that fails this late kills the task, which has no program to log it from. */
	if (call->result)
		task->ended = true;
	else if (!user_64bit_mode(current_pt_regs()) || test_thread_flag(TIF_ADDR32))
		run_unrecorded(task, OD_OTHER_ARCHITECTURE);
	else if (od_logging(task))
		log_program(task);
	task->program = NULL;
	task->unlogged = false;
}
