// SPDX-License-Identifier: MIT
#include "kernel/user/record/direct.h"
#include "kernel/core/order.h"
#include "kernel/user/files.h"
#include "kernel/user/loans.h"
#include "kernel/user/maps.h"
#include "kernel/user/record/parallel.h"

#include <linux/eventpoll.h>

#define for_each_arg(i, row) _Pragma("GCC unroll 6") for (int i = 0; i < (row)->arg_count; i++)

#define INLINE static inline __attribute__((always_inline))

#define MOST_VECTORS 16
#define MOST_FIXED 256 /* bytes of a structure or a path */
#define FIXED_ROOM (8 * MOST_FIXED) /* is enough for all of an event but its bulk data */

struct direct {
	struct od_task *task;
	__u64 args[6];
	char *end; /* of the event so far */
	__u64 room; /* for bulk data */
	const char *path;
	__u64 offset; /* at which a transfer starts */
	struct od_lock *order;
	__u64 resource;
	struct iovec *vectors; /* that it sends */
	__u64 vector_count, offered;
};

INLINE void *add_item(struct direct *call, int type, int slot, __u64 size)
{
	struct od_item *item = (void *)call->end;

	call->end += sizeof(*item) + OD_ALIGN8(size);
	if (size % 8)
		((__u64 *)call->end)[-1] = 0;
	*item = (struct od_item){ type, slot, size };
	return item + 1;
}

#define add_value(call, type, value)                                                               \
	(*(__typeof__(value) *)add_item(call, type, 0, sizeof(value)) = (value))

INLINE const struct od_fd *known_fd(const struct direct *call, int arg)
{
	static const struct od_fd unseen;
	const struct od_process *process = call->task->process;

	return call->args[arg] < od_count(process->fds) ? &process->fds[call->args[arg]] : &unseen;
}

INLINE bool take_path(struct direct *call, int arg)
{
	char *copy = call->end + sizeof(struct od_item);
	long size = od_peek_string(copy, call->args[arg], MOST_FIXED);

	if (size < 0)
		return false;
	/* What follows the item makes do as the end of the string, until the next is added. */
	__builtin_memset(copy + size, 0, 8);
	*(struct od_item *)call->end = (struct od_item){ OD_ITEM_INPUT, arg, size };
	call->end = copy + OD_ALIGN8(size);
	call->path = copy;
	return true;
}

INLINE bool take_vectors(struct direct *call, int arg, __u64 count)
{
	if (count > MOST_VECTORS ||
	    od_peek(call->vectors, call->args[arg], count * sizeof(*call->vectors)))
		return false;
	call->vector_count = count;
	for (__u64 i = 0; i < count; i++)
		call->offered += od_min(call->vectors[i].iov_len, OD_RING_SIZE);
	return call->offered < OD_RING_SIZE;
}

/* Adds the input that an argument points to. Returns false if it is not for this path. */
INLINE bool take_argument(struct direct *call, const struct od_row *row, int i)
{
	const struct od_arg *arg = &row->args[i];

	switch (arg->type) {
	case OD_ARG_FD:
	case OD_ARG_DIRFD:
		return !od_is_hidden(call->task->process, call->args[i]);
	case OD_ARG_PATH:
		return take_path(call, i);
	case OD_ARG_IN:
	case OD_ARG_IN_OUT:
		return !call->args[i] || (arg->count == OD_NO_COUNT && arg->size <= MOST_FIXED &&
					  !od_peek(add_item(call, OD_ITEM_INPUT, i, arg->size),
						   call->args[i], arg->size));
	case OD_ARG_OUT:
		return arg->count == OD_NO_COUNT && arg->size <= MOST_FIXED;
	case OD_ARG_OUT_RESULT:
		return call->args[arg->count] <= call->room / arg->size;
	case OD_ARG_SEND:
		call->vectors[0] = (struct iovec){ (void *)call->args[i], call->args[arg->count] };
		call->vector_count = 1;
		call->offered = call->args[arg->count];
		return call->offered < OD_RING_SIZE;
	case OD_ARG_SEND_IOVEC:
		return take_vectors(call, i, call->args[arg->count]);
	}
	return arg->type < OD_ARG_PATH || !call->args[i];
}

#define ITEM_SIZE(contents) (sizeof(struct od_item) + (contents))

/*
 * Another thread may reuse the buffer as soon as the bytes have arrived, so they are copied now, to
 * where the event will have them.
 */
INLINE bool keep_sent(struct direct *call)
{
	char *to = call->end + (call->order ? ITEM_SIZE(sizeof(struct od_order)) : 0) +
		   ITEM_SIZE(sizeof(struct od_sent) + OD_PREVIEW) + ITEM_SIZE(0);

	if (call->offered > call->room)
		return false;
	for (__u64 i = 0; i < call->vector_count; to += call->vectors[i++].iov_len)
		if (od_peek(to, (__u64)call->vectors[i].iov_base, call->vectors[i].iov_len))
			return false;
	call->vectors[0] = (struct iovec){ to - call->offered, call->offered };
	return true;
}

INLINE bool suits_write(struct direct *call)
{
	const struct od_fd *fd = known_fd(call, 0);

	if (fd->kind == OD_FD_FILE || fd->kind == OD_FD_OTHER)
		call->order = od_lock_of_fd(fd, &call->resource);
	else if (fd->kind != OD_FD_SOCKET)
		return false;
	return !od_parallel() || keep_sent(call);
}

INLINE bool suits_family(struct direct *call, const struct od_row *row, __u64 number)
{
	const struct od_fd *fd = known_fd(call, 0);

	switch (row->family) {
	case OD_READ:
		return (fd->kind == OD_FD_SOCKET ||
			(fd->kind == OD_FD_OTHER && !fd->lists_mappings)) &&
		       (number != __NR_recvfrom || !(call->args[3] & OD_MSG_TRUNC));
	case OD_WRITE:
		return suits_write(call);
	case OD_TRANSFER:
		return fd->kind == OD_FD_SOCKET && call->args[2] &&
		       !od_peek(&call->offset, call->args[2], sizeof(call->offset));
	case OD_OPEN:
	case OD_INSPECT:
		return !call->path || !od_after(call->path, "/proc/");
	}
	return true;
}

INLINE void add_sent(struct direct *call, __u64 moved)
{
	struct od_data data = { call->vectors, .size = call->offered, .moved = moved };
	__u64 shown = od_min(moved, (__u64)OD_PREVIEW);
	struct od_sent *sent = add_item(call, OD_ITEM_SENT, 0, sizeof(*sent) + shown);

	od_fill_sent(sent, &data);
	if (od_parallel() && moved > OD_PREVIEW && od_keeps_written(known_fd(call, 0))) {
		struct od_item *item = (void *)call->end;

		__builtin_memset((char *)(item + 1) + moved, 0, 8);
		*item = (struct od_item){ OD_ITEM_WRITTEN, 0, moved };
		call->end += sizeof(*item) + OD_ALIGN8(moved);
	}
}

INLINE void add_output(struct direct *call, const struct od_row *row, int i, int slot, long result)
{
	const struct od_arg *arg = &row->args[i];
	__u64 size = arg->size;

	if (arg->type == OD_ARG_OUT_RESULT) {
		size *= od_min(od_max(result, 0), (long)call->args[arg->count]);
		slot = OD_SLOT_DATA;
	} else if (arg->type != OD_ARG_IN_OUT && (arg->type != OD_ARG_OUT || result < 0)) {
		return;
	}
	if (size && call->args[i])
		od_peek(add_item(call, OD_ITEM_OUTPUT, slot, size), call->args[i], size);
}

INLINE void add_results(struct direct *call, const struct od_row *row, long result)
{
	struct od_descriptor descriptor;
	int slot = OD_SLOT_OTHER - 1;

	if (row->family == OD_OPEN &&
	    od_describe_opened(call->task, result, call->args[2], call->path, &descriptor))
		add_value(call, OD_ITEM_DESCRIPTOR, descriptor);
	for_each_arg(i, row)
	{
		int type = row->args[i].type;

		slot += type == OD_ARG_OUT || type == OD_ARG_IN_OUT;
		add_output(call, row, i, slot, result);
	}
	if (row->family == OD_WRITE && result >= 0)
		add_sent(call, od_min((__u64)result, call->offered));
	if (row->family == OD_TRANSFER && result > 0) {
		add_value(call, OD_ITEM_RANGE,
			  ((struct od_range){ known_fd(call, 1)->file, 0, call->offset }));
		add_value(call, OD_ITEM_SENT, ((struct od_sent){ 0, call->args[3] }));
	}
}

/* The program's fstat of what it has just opened needs no call: the engine has made one. */
INLINE bool repeats_status(const struct direct *call, const struct od_row *row, __u64 number)
{
	const struct od_task *task = call->task;
	bool by_path = number == __NR_newfstatat;

	return row->family == OD_INSPECT && task->opened.syncs + 1 == task->syncs &&
	       call->args[0] == (__u64)task->opened.fd && !od_has_company() &&
	       (!by_path || (!*call->path && call->args[3] == AT_EMPTY_PATH)) &&
	       od_now() - task->ring.time < OD_JUST_NOW &&
	       !od_poke(call->args[1 + by_path], &task->opened.status, sizeof(task->opened.status));
}

/* Likewise for its stat of a path that the engine has looked at for this very call. */
INLINE bool repeats_look(const struct direct *call, __u64 number)
{
	const struct od_looked *looked = &call->task->looked;

	return number == __NR_newfstatat && looked->is_new &&
	       !(call->args[3] & ~AT_SYMLINK_NOFOLLOW) &&
	       !od_poke(call->args[2], &looked->status, sizeof(looked->status));
}

INLINE long perform(struct direct *call, const struct od_row *row, __u64 number, const __u64 *given,
		    bool company)
{
	struct od_task *task = call->task;
	bool releases = row->flags & OD_RELEASES;
	bool claims = company && row->family == OD_OPEN && od_space.threaded;
	__u32 claim = claims ? od_claim_begin() : 0;
	long result;

	task->away_writing = company && releases;
	if (call->order)
		add_value(call, OD_ITEM_ORDER,
			  ((struct od_order){ call->resource, od_take_serial(task, call->order) }));
	if (releases && row->family != OD_TRANSFER)
		task->time = company && !call->order ? task->arrived : od_now();
	if (number == __NR_close)
		od_forget_fd(task, call->args[0], task->time);
	if (repeats_status(call, row, number))
		return 0;
	result = repeats_look(call, number) ? 0 : od_call_kernel(task, number, given);
	if (claims)
		od_claim_end(claim);
	if (call->order)
		od_unlock(call->order, task->tid);
	if (!releases)
		task->time = od_now();
	return result;
}

INLINE void commit(struct direct *call, const struct od_row *row, struct od_event *event,
		   bool company)
{
	struct od_task *task = call->task;
	__u64 time = od_max(task->time, task->ring.time);

	if (company)
		add_value(call, OD_ITEM_STRETCH,
			  od_end_stretch(task, time, row->flags & OD_RELEASES ? od_now() : time));
	event->size = call->end - (char *)event;
	event->time = time - task->ring.time;
	task->ring.time = time;
	od_ring_prefetch(&task->ring, event->size);
	task->ring.head += event->size;
	od_ring_publish(&task->ring);
	task->away_writing = false;
}

INLINE bool record(struct od_task *task, __u64 number, const struct od_row *row, bool company)
{
	struct od_event *event = (void *)(task->ring.bytes + task->ring.head % OD_RING_SIZE);
	struct iovec vectors[MOST_VECTORS];
	struct direct call = { task, .end = (char *)(od_event_args(event) + row->arg_count),
			       .room = task->ring.limit - task->ring.head - FIXED_ROOM,
			       .vectors = vectors };
	__u64 given[6];
	long result;

	od_call_args(&task->cpu.regs, given);
	for_each_arg(i, row)((__u64 *)(event + 1))[i] = call.args[i] =
		od_meaningful(row->args[i].type, given[i]);
	for_each_arg(i, row) if (!take_argument(&call, row, i)) return false;
	if (!suits_family(&call, row, number))
		return false;
	task->time = row->family == OD_TRANSFER ? od_now() : 0;
	if (row->family == OD_TRANSFER && !od_is_fresh(task, known_fd(&call, 1)))
		return false;
	task->call.row = row;
	task->call.number = number;
	if (call.path) {
		task->looked.is_new = false;
		od_note_path(task, call.args[0], call.path,
			     row->family == OD_OPEN ? OD_ASK_OPENING : 0);
	}
	result = perform(&call, row, number, given, company);
	/* A filter that the recording began under has trapped it, and will again. */
	if (result == -ENOSYS && od_is_seccomp_trap(&task->cpu.trap))
		return false;
	*event = (struct od_event){ 0, OD_EVENT_SYSCALL, row->arg_count, number, result, 0 };
	add_results(&call, row, result);
	commit(&call, row, event, company);
	task->cpu.regs.rax = task->call.result = result;
	task->wait_mask = NULL;
	if (task->inbox.full || result == OD_RESTART)
		od_deliver(task, OD_SIGNAL_AFTER, result == OD_RESTART);
	return true;
}

#define SPECIALIZE(label, number, ...)                                                             \
	INLINE bool record_##label(struct od_task *task, bool company)                             \
	{                                                                                          \
		static const struct od_row row = { __VA_ARGS__ };                                  \
                                                                                                   \
		return record(task, number, &row, company);                                        \
	}

#include "build/engine/specialized.h"

#define CALL(name)                                                                                 \
	case __NR_##name:                                                                          \
		return record_##name(task, company)

#define VARIANT(second)                                                                            \
	case second:                                                                               \
		return record_##second(task, company)

bool od_record_directly(struct od_task *task)
{
	const struct od_registers *regs = &task->cpu.regs;
	bool company = od_has_company();

	if (company &&
	    (!od_parallel() || (od_space.threaded && task->has_turn) || od_load(&od_space.ending)))
		return false;
	if (task->ring.head + FIXED_ROOM > task->ring.limit || task->process->descriptors_vary ||
	    task->meets_code != od_maps.generates_code)
		return false;
	od_scratch_reset(&task->scratch);
	switch (regs->rax) {
		CALL(read);
		CALL(recvfrom);
		CALL(write);
		CALL(writev);
		CALL(sendto);
		CALL(sendfile);
		CALL(fstat);
		CALL(newfstatat);
		CALL(lseek);
		CALL(close);
		CALL(epoll_wait);
		CALL(epoll_pwait);
		CALL(nanosleep);
		CALL(sched_yield);
	case __NR_openat:
		return !(regs->rdx & (O_ACCMODE | O_CREAT | O_TRUNC)) &&
		       record_openat(task, company);
	case __NR_epoll_ctl:
		switch ((__u32)regs->rsi) {
			VARIANT(EPOLL_CTL_ADD);
			VARIANT(EPOLL_CTL_MOD);
			VARIANT(EPOLL_CTL_DEL);
		}
		break;
	case __NR_fcntl:
		switch ((__u32)regs->rsi) {
			VARIANT(F_GETFL);
			VARIANT(F_SETFL);
		}
		break;
	case __NR_futex:
		switch (regs->rsi & FUTEX_CMD_MASK) {
			VARIANT(FUTEX_WAIT);
			VARIANT(FUTEX_WAIT_BITSET);
			VARIANT(FUTEX_WAKE);
		}
	}
	return false;
}
