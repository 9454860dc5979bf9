/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Recording a system call.
 *
 * Unlike the user host, this one gives the kernel the program's own pointers. The buffers that
 * od_gather makes are filled from the program afterwards, and are only logged.
 */
#ifndef OD_LINUX_CALLS_H
#define OD_LINUX_CALLS_H

#include <linux/file.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/sizes.h>

#include "task.h"

/* calls.c */
/* Makes the call in @task->call, with the arguments in its @passed, and reads its outputs. */
void od_perform(struct od_task *task);
/* Logs the call. */
void od_finish_call(struct od_task *task);
/* Logs a call that a signal cut short, once @regs say whether it starts again. */
void od_finish_restarted(struct od_task *task, const struct pt_regs *regs);

/* Each handles the call in @task->call, up to od_finish_call. */
void od_record_refused(struct od_task *task);
void od_record_clone(struct od_task *task);
void od_record_exit(struct od_task *task);
void od_record_exec(struct od_task *task);
void od_record_open(struct od_task *task);
void od_record_connection(struct od_task *task);
void od_record_read(struct od_task *task);
void od_record_transfer(struct od_task *task);
void od_record_memory(struct od_task *task);

/* order.c */
/* Gives the call its place among those that change the same file or name. Returns it, or zeros. */
struct od_order od_order_enter(struct od_task *task);
void od_order_leave(struct od_task *task, struct od_order order);

/* descriptors.c */
/* Whether @file is a regular one, with contents that the kernel does not make up. */
bool od_is_plain_file(const struct file *file);
/* Add a DESCRIPTOR for each one that is open, or that the call's message brought. */
void od_describe_all(struct od_task *task);
void od_describe_passed(struct od_task *task);

/* store.c */
/* The id of the stored version that @file is sure to equal, or 0. */
u32 od_stored_id(struct od_task *task, struct file *file);
/* Like it, but a small file that has changed since it was stored is stored again. */
u32 od_store_again(struct od_task *task, struct file *file);
/* Whether a new mapping that can write to @file must store it. */
bool od_writer_must_store(struct od_task *task, struct file *file);
/* Stores @file, and adds the items that say that a mapping shows it. Returns false if it cannot. */
bool od_store_mapped(struct od_task *task, struct file *file, int slot, bool code);
/* Has the drain note what @path is, unless it has been asked the same before. */
void od_note_path(struct od_task *task, int base, const char *path, u32 flags);

#endif
