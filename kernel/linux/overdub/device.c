// SPDX-License-Identifier: GPL-2.0
/* /dev/overdub, the drain's side of a recording. uapi/linux/overdub.h describes it. */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/ptrace.h>
#include <linux/sched/task.h>
#include <linux/seccomp.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>
#include <uapi/linux/overdub.h>

#include "recording.h"

static_assert(offsetof(struct overdub_request, fds) == sizeof(struct od_request));

static int device_open(struct inode *inode, struct file *file)
{
	/* Its children could not join. */
	if (current->overdub)
		return -EBUSY;
	file->private_data = od_recording_new();
	return PTR_ERR_OR_ZERO(file->private_data) ?: nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	struct od_recording *recording = file->private_data;
	struct od_message *message;

	scoped_guard(spinlock, &recording->lock)
		recording->closed = true;
	od_stop(recording, "");
	while ((message = od_message_take(recording)))
		od_message_free(message);
	od_recording_put(recording);
	return 0;
}

static vm_fault_t device_fault(struct vm_fault *fault)
{
	struct od_recording *recording = fault->vma->vm_file->private_data;
	u64 offset = (u64)fault->pgoff << PAGE_SHIFT;
	u64 index = (offset - OD_RINGS_OFFSET) / OD_RING_SIZE;
	char *bytes = NULL;

	if (offset < OD_SHARED_SIZE) {
		bytes = (char *)recording->shared;
	} else if (index < OD_CHANNELS) {
		/* Pairs with the store in od_channel_open(), so the ring is seen zeroed. */
		bytes = smp_load_acquire(&recording->rings[array_index_nospec(index, OD_CHANNELS)]);
		offset %= OD_RING_SIZE;
	}
	if (!bytes)
		return VM_FAULT_SIGBUS;
	return vmf_insert_pfn(fault->vma, fault->address, vmalloc_to_pfn(bytes + offset));
}

static const struct vm_operations_struct device_memory = { .fault = device_fault };

/* A mapping holds the file, and so the recording and its pages. */
static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	vm_flags_set(vma, VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP | VM_DONTCOPY);
	vma->vm_ops = &device_memory;
	return 0;
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct od_recording *recording = file->private_data;

	poll_wait(file, &recording->news, table);
	guard(spinlock)(&recording->lock);
	return (recording->message_count ? EPOLLIN : 0) | (recording->tasks ? 0 : EPOLLHUP);
}

static int admit(struct od_recording *recording, pid_t tid)
{
	struct pid *pid = find_get_pid(tid);
	struct task_struct *thread __free(put_task) = get_pid_task(pid, PIDTYPE_PID);
	int error = 0;

	if (!thread)
		error = -ESRCH;
	else if (!ptrace_may_access(thread, PTRACE_MODE_ATTACH_REALCREDS))
		error = -EPERM;
	else if (cmpxchg(&recording->admitted, NULL, pid))
		error = -EBUSY;
	if (error)
		put_pid(pid);
	return error;
}

/* The thread may have gained rights since it was admitted. */
static int join(struct od_recording *recording, unsigned long version)
{
	if (version != OD_EVENTS_VERSION)
		return -EPROTO;
	if (READ_ONCE(recording->admitted) != task_pid(current) || !od_may_record(recording))
		return -EPERM;
	if (current->overdub)
		return -EBUSY;
	if (!od_recording_runs(recording) || READ_ONCE(recording->last_task))
		return -EPIPE;
	recording->confined = seccomp_mode(&current->seccomp);
	return PTR_ERR_OR_ZERO(od_task_new(recording, NULL, current));
}

/* Consumes @file. */
static int install(struct file *file)
{
	int fd;

	if (IS_ERR(file))
		return -1;
	fd = receive_fd(file, NULL, O_CLOEXEC);
	fput(file);
	return max(fd, -1);
}

/* A descriptor that cannot be given is -1, and the drain then answers that it has failed. */
static int deliver(const struct od_message *message, struct overdub_request __user *to)
{
	s32 fds[] = { -1, -1 };

	if (copy_to_user(to, &message->request, sizeof(message->request)) ||
	    copy_to_user(to->text, message->text, strlen(message->text) + 1))
		return -EFAULT;
	if (message->file) {
		fds[0] = install(get_file(message->file));
	} else if (message->root.dentry) {
		fds[0] = install(dentry_open(&message->root, O_PATH, current_cred()));
		fds[1] = install(dentry_open(&message->base, O_PATH, current_cred()));
	}
	return copy_to_user(to->fds, fds, sizeof(fds)) ? -EFAULT : 0;
}

static int receive(struct od_recording *recording, struct overdub_request __user *to)
{
	struct od_message *message = od_message_take(recording);
	int error;

	if (!message)
		return -EAGAIN;
	error = deliver(message, to);
	od_message_free(message);
	/* A task may be waiting for the answer. */
	if (error)
		od_stop(recording, "a request was lost");
	return error;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct od_recording *recording = file->private_data;

	switch (command) {
	case OVERDUB_ADMIT:
		return admit(recording, argument);
	case OVERDUB_JOIN:
		return join(recording, argument);
	case OVERDUB_RECEIVE:
		return receive(recording, (void __user *)argument);
	case OVERDUB_WAKE:
		wake_up_all(&recording->progress);
		return 0;
	}
	return -ENOTTY;
}

static const struct file_operations device_operations = {
	.open = device_open,
	.release = device_release,
	.mmap = device_mmap,
	.poll = device_poll,
	.unlocked_ioctl = device_ioctl,
};

static struct miscdevice device = {
	.name = "overdub",
	.fops = &device_operations,
	.mode = 0666,
};

int od_device_add(void)
{
	device.minor = MISC_DYNAMIC_MINOR;
	return misc_register(&device);
}

void od_device_remove(void)
{
	misc_deregister(&device);
}
