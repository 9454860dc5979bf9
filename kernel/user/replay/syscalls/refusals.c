// SPDX-License-Identifier: MIT
/*
 * The calls that Linux would refuse, whatever the recorded program got.
 *
 * Calls are matched by meaning, so a matched one may have other arguments, or find its object in
 * another state. Files are real, and the kernel refuses for them.
 */
#include "kernel/user/replay/syscalls/refusals.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/answers.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/cursor.h"
#include "kernel/user/replay/syscalls/controls.h"
#include "kernel/user/replay/syscalls/observers.h"
#include "kernel/user/replay/world/io/socket_rules.h"
#include "kernel/user/replay/world/memory/space.h"
#include "kernel/user/replay/world/objects/objects.h"
#include "kernel/user/replay/world/rights/landlock.h"

#include <linux/eventpoll.h>

#define SOCKET_FLAGS (O_CLOEXEC | O_NONBLOCK)

static bool needs_socket(const struct od_call *call)
{
	switch (call->number) {
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_bind:
	case __NR_listen:
	case __NR_connect:
	case __NR_accept:
	case __NR_accept4:
	case __NR_shutdown:
	case __NR_getsockname:
	case __NR_getpeername:
	case __NR_getsockopt:
	case __NR_setsockopt:
		return true;
	}
	return false;
}

/* Of a descriptor from pidfd_getfd, and the like, nothing is known. */
static bool is_described(const struct od_object *object)
{
	return object->descriptor.mode & S_IFMT || object->kind != OD_OBJECT_STREAM;
}

static long refuse_object(const struct od_call *call, const struct od_object *object)
{
	__u32 mode = object->descriptor.mode, access = object->descriptor.open_flags & O_ACCMODE;
	int family = call->row->family;

	if (!is_described(object))
		return 0;
	if (needs_socket(call) && !S_ISSOCK(mode))
		return -ENOTSOCK;
	if (object->kind == OD_OBJECT_FILE || object->kind == OD_OBJECT_DIRECTORY ||
	    (family != OD_READ && family != OD_WRITE))
		return 0;
	if (od_io_offset(call) != OD_NO_OFFSET && !S_ISREG(mode) && !S_ISCHR(mode) &&
	    !S_ISBLK(mode))
		return -ESPIPE;
	if (access == (family == OD_READ ? O_WRONLY : O_RDONLY))
		return -EBADF;
	if (object->kind == OD_OBJECT_EPOLL ||
	    (object->kind == OD_OBJECT_TIMER && family == OD_WRITE))
		return -EINVAL;
	return 0;
}

static bool is_bad_time(const struct timespec *time)
{
	return time && (time->tv_sec < 0 || (__u64)time->tv_nsec >= OD_SECOND);
}

/* The sandbox has no right to raw sockets, and none of the rarer families. */
static long try_socket(const struct od_call *call)
{
	int fds[2];
	long result = od_syscall6(call->number, call->args[0], call->args[1], call->args[2],
				  (long)fds, 0, 0);

	if (result >= 0 && call->number == __NR_socketpair)
		od_sys(close, fds[1]);
	if (result >= 0)
		od_sys(close, call->number == __NR_socket ? result : fds[0]);
	return result >= 0 || result == -EPERM || result == -EACCES ||
			       (result == -EAFNOSUPPORT && call->args[0] - 1 < 45)
		       ? 0
		       : result;
}

static long refuse_futex(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	int operation = call->args[1] & FUTEX_CMD_MASK;

	if (is_bad_time(od_input(call, 3)) || call->args[0] % sizeof(__u32) ||
	    ((operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAKE_BITSET) && !call->args[5]))
		return -EINVAL;
	if (task->step || (operation != FUTEX_WAIT_REQUEUE_PI && operation != FUTEX_CMP_REQUEUE_PI))
		return 0;
	od_guess("%s, which the recording does not answer, failed", od_name_of(call));
	return -ENOSYS;
}

static bool is_fifo(const struct od_object *object)
{
	return object && S_ISFIFO(object->descriptor.mode);
}

static bool is_segment(const struct od_mapping *mapping, __u64 start)
{
	return mapping && mapping->start == start && mapping->object & OD_SYSV_OBJECT &&
	       !(mapping->object >> 63);
}

static long refuse_arguments(const struct od_task *task)
{
	const struct od_call *call = &task->call;
	const __u64 *args = call->args;
	bool bad = false;

	switch (call->number) {
	case __NR_socket:
	case __NR_socketpair:
		return task->step && !task->replaced ? 0 : try_socket(call);
	case __NR_accept4:
		bad = args[3] & ~SOCKET_FLAGS;
		break;
	case __NR_pipe2:
		bad = args[1] & ~(SOCKET_FLAGS | O_DIRECT);
		break;
	case __NR_eventfd2:
		bad = args[1] & ~(SOCKET_FLAGS | 1);
		break;
	case __NR_dup3:
		bad = args[2] & ~O_CLOEXEC;
		break;
	case __NR_epoll_create:
		bad = (int)args[0] <= 0;
		break;
	case __NR_epoll_create1:
		bad = args[0] & ~O_CLOEXEC;
		break;
	case __NR_shutdown:
		bad = args[1] > OD_SHUT_RDWR;
		break;
	case __NR_nanosleep:
		bad = is_bad_time(od_input(call, 0));
		break;
	case __NR_clock_nanosleep:
		bad = is_bad_time(od_input(call, 2));
		break;
	case __NR_futex:
		return refuse_futex(task);
	case __NR_copy_file_range:
		bad = is_fifo(task->objects[0]) || is_fifo(task->objects[1]);
		break;
	case __NR_sendfile:
		bad = is_fifo(task->objects[1]);
		break;
	case __NR_shmdt:
		bad = !task->step && !is_segment(od_maps_find(args[0]), args[0]);
		break;
	case __NR_landlock_create_ruleset:
	case __NR_landlock_add_rule:
	case __NR_landlock_restrict_self:
		return task->step ? 0 : od_refuse_landlock(task);
	case __NR_rt_sigtimedwait:
		bad = is_bad_time(od_input(call, 2)) || args[3] != sizeof(sigset_t);
		break;
	case __NR_rt_sigsuspend:
		bad = args[1] != sizeof(sigset_t);
		break;
	case __NR_semtimedop:
		bad = is_bad_time(od_input(call, 3));
		break;
	case __NR_set_robust_list:
		bad = args[1] != sizeof(struct robust_list_head);
		break;
	case __NR_read:
		bad = task->objects[0] && args[2] < sizeof(__u64) &&
		      (task->objects[0]->kind == OD_OBJECT_COUNTER ||
		       task->objects[0]->kind == OD_OBJECT_TIMER);
	}
	return bad ? -EINVAL : 0;
}

/* An error that says more than "not yet" was the outside's, and stands. */
static bool failed_for_good(const struct od_task *task)
{
	__s64 result = task->step && !task->replaced ? od_result_of(task->step) : 0;

	return result < 0 && result != -EAGAIN && result != -EINPROGRESS &&
	       !od_is_interrupted(result);
}

/* A file is matched by its path, and may have been opened for something else. */
static bool lacks_access(struct od_task *task, const struct od_object *file)
{
	__u32 flags = file->descriptor.open_flags;
	int family = task->call.row->family;

	if ((family != OD_READ && family != OD_WRITE) || needs_socket(&task->call) ||
	    (file->kind != OD_OBJECT_FILE && file->kind != OD_OBJECT_DIRECTORY))
		return false;
	if (flags & O_PATH || (flags & O_ACCMODE) == (family == OD_READ ? O_WRONLY : O_RDONLY))
		return true;
	if (task->step && od_result_of(task->step) == -EBADF)
		od_unmatch(task);
	return false;
}

long od_refusal(struct od_task *task)
{
	const struct od_call *call = &task->call;
	struct od_object *object = task->objects[0];
	long error = 0;

	if (object && object->hosted)
		return 0;
	if (object && lacks_access(task, object))
		return -EBADF;
	od_forget_seals(task);
	if (failed_for_good(task))
		return 0;
	if (!object && needs_socket(call) && (!task->step || task->replaced))
		return -EBADF;
	if (object && !od_is_event(task->step, OD_EVENT_SYSCALL, call->number))
		error = refuse_object(call, object);
	error = error ?: refuse_arguments(task) ?: od_refuse_observer(task) ?: od_refuse_sealed(task);
	if (call->row->family == OD_TRANSFER && call->number != __NR_sendfile)
		object = task->objects[1];
	return error || !object || od_world->live ? error : od_socket_refusal(task, object);
}
