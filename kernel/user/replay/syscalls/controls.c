// SPDX-License-Identifier: MIT
#include "kernel/user/replay/syscalls/controls.h"
#include "kernel/core/table_abi.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/syscalls/metadata.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/memory/mapped_files.h"
#include "kernel/user/replay/world/objects/objects.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <asm/termios.h>
#include <linux/falloc.h>
#include <linux/major.h>

#define WRITE_SEALS (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE)
#define ALL_SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | WRITE_SEALS | F_SEAL_EXEC)

static long give(struct od_call *call, const void *bytes, __u64 size)
{
	if (!od_output(call, OD_SLOT_OTHER))
		return -EFAULT;
	od_answer(call, OD_SLOT_OTHER, memcpy(od_room(size), bytes, size), size);
	return 0;
}

static bool is_memfd(const struct od_object *object)
{
	return object->kind == OD_OBJECT_FILE && object->real && !object->inode &&
	       od_sys(fcntl, object->real, F_GET_SEALS) >= 0;
}

static long seals_of(const struct od_object *memfd)
{
	return od_sys(fcntl, memfd->real, F_GET_SEALS) | memfd->seals;
}

static long add_seals(struct od_task *task, struct od_object *memfd, __u32 seals)
{
	if (!(memfd->descriptor.open_flags & O_ACCMODE))
		return -EPERM;
	if (seals & ~ALL_SEALS)
		return -EINVAL;
	if (seals_of(memfd) & F_SEAL_SEAL)
		return -EPERM;
	if (seals & ~memfd->seals & F_SEAL_WRITE && (!task->step || task->replaced) &&
	    od_is_mapped_shared(memfd->real))
		return -EBUSY;
	memfd->seals |= seals;
	return 0;
}

static __u64 size_of(const struct od_object *memfd)
{
	struct stat status = { 0 };

	od_sys(fstat, memfd->real, &status);
	return status.st_size;
}

static bool breaks_seal(const struct od_object *memfd, __u64 end, bool writes, bool cuts)
{
	return memfd->seals &
	       ((writes ? WRITE_SEALS : 0) | (end > size_of(memfd) ? F_SEAL_GROW : 0) |
		(cuts && end < size_of(memfd) ? F_SEAL_SHRINK : 0));
}

long od_refuse_sealed(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	const __u64 *args = call->args;
	const struct od_object *memfd = call->number != __NR_mmap ? task->objects[0]
					: args[3] & MAP_ANONYMOUS ? NULL
								  : od_object_at(task, args[4]);
	__u64 offset;
	bool breaks = false;

	if (!memfd || !memfd->seals)
		return 0;
	if (call->row->family == OD_WRITE && call->flow && call->data.size) {
		offset = memfd->descriptor.open_flags & O_APPEND ? size_of(memfd)
			 : od_io_offset(call) == OD_NO_OFFSET	 ? memfd->offset
								 : od_io_offset(call);
		breaks = breaks_seal(memfd, offset + call->data.size, true, false);
	} else if (call->number == __NR_ftruncate) {
		breaks = (long)args[1] >= 0 && breaks_seal(memfd, args[1], false, true);
	} else if (call->number == __NR_fallocate) {
		breaks = args[1] & FALLOC_FL_PUNCH_HOLE
				 ? breaks_seal(memfd, 0, true, false)
				 : breaks_seal(memfd, args[2] + args[3], false, false);
	} else if (call->number == __NR_mmap) {
		breaks = args[3] & MAP_SHARED && args[2] & PROT_WRITE && memfd->seals & WRITE_SEALS;
	}
	return breaks ? -EPERM : 0;
}

void od_forget_seals(struct od_task *task)
{
	int family = task->call.row->family;

	if (task->step && od_result_of(task->step) == -EPERM &&
	    (family == OD_WRITE || family == OD_MODIFY) && task->objects[0] &&
	    is_memfd(task->objects[0]) && !od_refuse_sealed(task))
		od_unmatch(task);
}

static long set_owner(struct od_task *task, struct od_object *object, struct f_owner_ex owner)
{
	if ((__u32)owner.type > F_OWNER_PGRP)
		return -EINVAL;
	if (!task->step && owner.pid && !od_find_process(owner.pid) && !od_find_task(owner.pid) &&
	    (__u32)owner.pid != task->process->pgid)
		return od_no_such_process(owner.pid);
	object->owner = owner;
	return 0;
}

/* Returns false for a command that is not kept. */
static bool use_settings(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	const void *given = od_input(call, 2);
	int number = call->args[2];

	call->result = 0;
	switch (call->args[1]) {
	case F_SETOWN:
		call->result =
			set_owner(task, object,
				  (struct f_owner_ex){ number < 0 ? F_OWNER_PGRP : F_OWNER_PID,
						       number < 0 ? -number : number });
		return true;
	case F_SETOWN_EX:
		call->result =
			given ? set_owner(task, object, *(struct f_owner_ex *)given) : -EFAULT;
		return true;
	case F_GETOWN:
		call->result =
			object->owner.type == F_OWNER_PGRP ? -object->owner.pid : object->owner.pid;
		return true;
	case F_GETOWN_EX:
		call->result = give(call, &object->owner, sizeof(object->owner));
		return true;
	case F_SETSIG:
		call->result = (__u32)number > OD_SIGNALS ? -EINVAL : 0;
		object->owner_signal = call->result ? object->owner_signal : number;
		return true;
	case F_GETSIG:
		call->result = object->owner_signal;
		return true;
	case F_SET_RW_HINT:
		call->result = !given					  ? -EFAULT
			       : *(__u64 *)given > RWH_WRITE_LIFE_EXTREME ? -EINVAL
									  : 0;
		object->write_hint = call->result ? object->write_hint : *(__u64 *)given;
		return true;
	case F_GET_RW_HINT:
		call->result = give(call, &(__u64){ object->write_hint }, sizeof(__u64));
		return true;
	}
	return false;
}

static bool replay_fcntl(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	int command = call->args[1];

	if (command == F_ADD_SEALS && is_memfd(object)) {
		call->result = add_seals(task, object, call->args[2]);
	} else if (command == F_GET_SEALS && is_memfd(object)) {
		call->result = seals_of(object);
	} else if (use_settings(task, object)) {
		/* What an inherited descriptor began with is known only to the recording. */
		if (task->step && !task->replaced && object->number <= OD_STDERR &&
		    od_is_planned(object))
			od_answer_from(task, task->step);
	} else if (task->step || od_like_step(task)) {
		return false;
	} else if (command == F_ADD_SEALS || command == F_GET_SEALS) {
		call->result =
			command == F_ADD_SEALS && !(object->descriptor.open_flags & O_ACCMODE)
				? -EPERM
				: -EINVAL;
	} else if (command == F_GETLEASE) {
		call->result = F_UNLCK;
	} else if (command == F_DUPFD_QUERY) {
		call->result = task->objects[1] ? task->objects[1] == object : -EBADF;
	} else {
		return false;
	}
	return true;
}

static bool is_terminal(const struct od_descriptor *device)
{
	__u32 major = device->rdev >> 8 & 0xfff;

	return S_ISCHR(device->mode) && (major == TTY_MAJOR || major == TTYAUX_MAJOR ||
					 major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT);
}

/* A log line asks whether to use colours, and how wide it may be. */
static bool ask_terminal(struct od_task *task)
{
	static const struct termios2 usual = {
		ICRNL | IXON,
		OPOST | ONLCR,
		B38400 | CS8 | CREAD,
		ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
		0,
		{ [VINTR] = 3,
		  [VQUIT] = 28,
		  [VERASE] = 127,
		  [VKILL] = 21,
		  [VEOF] = 4,
		  [VMIN] = 1,
		  [VSTART] = 17,
		  [VSTOP] = 19,
		  [VSUSP] = 26 },
		38400,
		38400,
	};
	struct od_call *call = &task->call;

	if (call->args[1] == TCGETS || call->args[1] == TCGETS2)
		call->result = give(call, &usual, sizeof(usual));
	else if (call->args[1] == TIOCGWINSZ)
		call->result =
			give(call, &(struct winsize){ 24, 80, 0, 0 }, sizeof(struct winsize));
	else
		return false;
	od_assume("the terminal has the usual settings and size");
	return true;
}

static bool ask_file(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	int fd = od_real_fd(object);
	struct stat status;

	if (fd < 0 || od_sys(fstat, fd, &status))
		return false;
	if (call->args[1] == FIONREAD && object->kind == OD_OBJECT_FILE) {
		call->result = give(call, &(int){ status.st_size - object->offset }, sizeof(int));
		return true;
	}
	od_assume("%s, as the sandbox's file system answers it", od_name_of(call));
	od_call_directly(task, 0);
	return true;
}

/* Returns false if only the device, or the recorded machine's network, could tell. */
static bool replay_ioctl(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	const struct od_descriptor *known = &object->descriptor;
	bool for_terminal = _IOC_TYPE(call->args[1]) == 'T' && call->args[1] != FIONREAD &&
			    call->args[1] != FIOQSIZE;

	if (known->open_flags & O_PATH) {
		call->result = -EBADF;
		return true;
	}
	if (call->args[1] == FIOASYNC) {
		call->result = od_input(call, 2) ? 0 : -EFAULT;
		return true;
	}
	if (is_terminal(known))
		return ask_terminal(task);
	if ((object->kind == OD_OBJECT_FILE || object->kind == OD_OBJECT_DIRECTORY) &&
	    !for_terminal)
		return call->row->family == OD_QUERY && ask_file(task, object);
	if (call->args[1] == FIGETBSZ) {
		call->result = give(call, &(int){ OD_PAGE }, sizeof(int));
		return true;
	}
	call->result = object->random ? -EINVAL : -ENOTTY;
	if (S_ISCHR(known->mode) || S_ISBLK(known->mode))
		return for_terminal || (known->rdev >> 8 == MEM_MAJOR && !object->random);
	return for_terminal || !(S_ISSOCK(known->mode) || object->pid);
}

bool od_replay_control(struct od_task *task)
{
	struct od_object *object = task->objects[0];
	const struct od_step *like;

	if (object && task->call.number == __NR_fcntl)
		return replay_fcntl(task, object);
	if (!object || task->call.number != __NR_ioctl || task->step)
		return false;
	like = task->call.args[1] == FIONREAD ? NULL : od_like_step(task);
	return !like && replay_ioctl(task, object);
}
