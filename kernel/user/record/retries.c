// SPDX-License-Identifier: MIT
/*
 * Makes a call on the program's behalf, so that the program cannot tell if a poke came.
 *
 * A poke ends any call that waits. The call is made again: with what is left of its timeout, and
 * for what is left of its bytes.
 */
#include "kernel/core/arguments.h"
#include "kernel/user/record/rest.h"
#include "kernel/user/record/turns.h"

struct attempt {
	long number;
	__u64 args[6];
	__u64 began; /* 0 if it has no timeout */
	__u64 limit;
	struct timespec left, remainder;
};

/* The argument that holds a timeout which counts from the call's start, or -1. */
static int timeout_arg(long number, const __u64 *args)
{
	switch (number) {
	case __NR_nanosleep:
		return 0;
	case __NR_clock_nanosleep:
		return args[1] & TIMER_ABSTIME ? -1 : 2;
	case __NR_futex:
		return (args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT ? 3 : -1;
	case __NR_poll:
	case __NR_rt_sigtimedwait:
		return 2;
	case __NR_epoll_wait:
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
	case __NR_semtimedop:
		return 3;
	}
	return -1;
}

static bool counts_milliseconds(long number)
{
	return number == __NR_poll || number == __NR_epoll_wait || number == __NR_epoll_pwait;
}

/* Where a sleep that is cut short stores the time that was left, or 0. */
static __u64 remainder_of(const struct attempt *attempt, int arg)
{
	return attempt->number == __NR_nanosleep || attempt->number == __NR_clock_nanosleep
		       ? attempt->args[arg + 1]
		       : 0;
}

static void note_timeout(struct attempt *attempt, int arg)
{
	if (counts_milliseconds(attempt->number))
		attempt->limit = od_max((int)attempt->args[arg], 0) * OD_MILLISECOND;
	else if (attempt->args[arg] &&
		 !od_peek(&attempt->left, attempt->args[arg], sizeof(attempt->left)))
		attempt->limit = od_nanoseconds(&attempt->left);
	if (attempt->limit)
		attempt->began = od_now() + OD_MICROSECOND;
	if (remainder_of(attempt, arg))
		od_peek(&attempt->remainder, remainder_of(attempt, arg),
			sizeof(attempt->remainder));
}

static __u64 time_left(const struct attempt *attempt)
{
	__u64 end = attempt->began + attempt->limit;

	return end - od_min(end, od_now());
}

static void shorten_timeout(struct attempt *attempt, int arg)
{
	attempt->left = od_timespec(time_left(attempt));
	attempt->args[arg] = counts_milliseconds(attempt->number)
				     ? (time_left(attempt) + OD_MILLISECOND - 1) / OD_MILLISECOND
				     : (__u64)&attempt->left;
}

static void rest_in_call(struct od_task *task)
{
	if (od_is_summoned() && !task->has_token && !(task->has_turn && od_space.threaded))
		od_rest(task, OD_IN_CALL);
}

static bool is_poked_out(const struct od_task *task, long result)
{
	return (result == OD_RESTART || (result == -EINTR && task->inbox.poked)) &&
	       !task->inbox.full && task->call.number != __NR_close;
}

static long try(struct od_task *task, long number, const __u64 *args)
{
	task->inbox.poked = false;
	if (task->inbox.full && task->call.row->flags & OD_BLOCKS)
		od_hurry(task);
	return od_program_syscall(number, args);
}

/* A socket's own timeout would start anew with each poke. It counts from the first. */
static long await_socket(struct od_task *task, struct attempt *attempt)
{
	bool sends = task->call.row->family == OD_WRITE;
	struct pollfd ready = { attempt->args[0], sends ? POLLOUT : POLLIN, 0 };
	__u64 timeout[2] = { 0 };
	__u32 size = sizeof(timeout);
	long result;

	if (!attempt->began) {
		od_sys(getsockopt, ready.fd, OD_SOL_SOCKET, sends ? OD_SO_SNDTIMEO : OD_SO_RCVTIMEO,
		       timeout, &size);
		attempt->limit =
			od_min(timeout[0], 1ul << 32) * OD_SECOND + timeout[1] * OD_MICROSECOND;
		attempt->began = od_now();
	}
	if (!attempt->limit)
		return 0;
	attempt->left = od_timespec(time_left(attempt));
	result = try(task, __NR_ppoll, (__u64[6]){ (__u64)&ready, 1, (__u64)&attempt->left });
	return result > 0 ? 0 : result ?: -EAGAIN;
}

static __attribute__((noinline)) long retry(struct od_task *task, struct attempt *attempt, int arg,
					    long result)
{
	int family = task->call.row->family;

	while (is_poked_out(task, result)) {
		bool is_timed_socket =
			result == -EINTR &&
			(family == OD_READ || family == OD_WRITE || family == OD_ACCEPT);

		/* Their callers cope, and the task can rest once they are done. */
		if ((task->unrestartable && od_is_summoned()) || (task->midway && od_is_leaving()))
			return family == OD_FUTEX ? 0 : -EINTR;
		if (arg >= 0 && remainder_of(attempt, arg))
			od_poke(remainder_of(attempt, arg), &attempt->remainder,
				sizeof(attempt->remainder));
		rest_in_call(task);
		if (arg >= 0 && attempt->began)
			shorten_timeout(attempt, arg);
		result = (is_timed_socket ? await_socket(task, attempt) : 0)
				 ?: try(task, attempt->number, attempt->args);
	}
	return result;
}

/* Whether the call would have waited until all of its bytes had moved. */
static bool moves_all(const struct od_task *task, const struct attempt *attempt)
{
	const __u64 *args = attempt->args;
	long number = attempt->number;
	int flags = number == __NR_sendto || number == __NR_recvfrom   ? args[3]
		    : number == __NR_sendmsg || number == __NR_recvmsg ? args[2]
								       : 0;
	int type = 0, size = sizeof(type);

	if (number == __NR_getrandom)
		return true;
	if (flags & OD_MSG_WAITALL)
		od_sys(getsockopt, args[0], OD_SOL_SOCKET, OD_SO_TYPE, &type, &size);
	return (number == __NR_write || number == __NR_writev || number == __NR_sendto ||
		number == __NR_sendmsg ||
		(task->call.row->family == OD_READ && type == OD_SOCK_STREAM)) &&
	       !(flags & (OD_MSG_DONTWAIT | OD_MSG_PEEK)) &&
	       !(od_sys(fcntl, args[0], F_GETFL) & O_NONBLOCK);
}

/* The rest of the vector in which the call's first @done bytes end, or an empty one. */
static struct iovec vector_after(const struct attempt *attempt, __u64 done)
{
	const __u64 *args = attempt->args + (attempt->number != __NR_getrandom);
	struct iovec vector = { (void *)args[0], args[1] };
	struct od_msghdr message = { .vectors = &vector, .vector_count = 1 };

	if (attempt->number == __NR_writev)
		message = (struct od_msghdr){ .vectors = (void *)args[0], .vector_count = args[1] };
	else if (attempt->number == __NR_sendmsg || attempt->number == __NR_recvmsg)
		od_peek(&message, args[0], sizeof(message));
	for (__u64 i = 0; i < message.vector_count; i++, done -= vector.iov_len) {
		if (od_peek(&vector, (__u64)&message.vectors[i], sizeof(vector)))
			break;
		if (done < vector.iov_len)
			return (struct iovec){ vector.iov_base + done, vector.iov_len - done };
	}
	return (struct iovec){ 0 };
}

static long move_vector(struct od_task *task, const struct attempt *whole, struct iovec vector)
{
	struct od_msghdr message = { .vectors = &vector, .vector_count = 1 };
	struct attempt part = { .number = whole->number };
	__u64 *args = memcpy(part.args, whole->args, sizeof(part.args));

	args += part.number != __NR_getrandom;
	if (part.number == __NR_sendmsg || part.number == __NR_recvmsg) {
		args[0] = (__u64)&message;
	} else {
		args[0] = part.number == __NR_writev ? (__u64)&vector : (__u64)vector.iov_base;
		args[1] = part.number == __NR_writev ? 1 : vector.iov_len;
	}
	return retry(task, &part, -1, try(task, part.number, part.args));
}

static __attribute__((noinline)) long move_rest(struct od_task *task, struct attempt *attempt,
						long done)
{
	struct iovec vector;

	if (!moves_all(task, attempt))
		return done;
	task->midway = true;
	while (!task->inbox.full && (vector = vector_after(attempt, done)).iov_len) {
		long moved = move_vector(task, attempt, vector);

		done += od_max(moved, 0);
		if (moved <= 0 || ((__u64)moved < vector.iov_len && !task->inbox.poked))
			break;
	}
	task->midway = false;
	return done;
}

static long finish(struct od_task *task, struct attempt *attempt, int arg, long result)
{
	result = retry(task, attempt, arg, result);
	return result > 0 && task->inbox.poked ? move_rest(task, attempt, result) : result;
}

long od_call_again(struct od_task *task, long number, const __u64 *args, long result)
{
	struct attempt attempt = { .number = number };

	memcpy(attempt.args, args, sizeof(attempt.args));
	return finish(task, &attempt, -1, result);
}

long od_call_with_care(struct od_task *task, long number, const __u64 *args)
{
	int arg = od_freeze()->expected ? timeout_arg(number, args) : -1;
	struct attempt attempt = { .number = number };

	od_time_slice(task, 0);
	memcpy(attempt.args, args, sizeof(attempt.args));
	if (arg >= 0)
		note_timeout(&attempt, arg);
	return finish(task, &attempt, arg, try(task, number, args));
}
