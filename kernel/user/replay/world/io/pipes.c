// SPDX-License-Identifier: MIT
/* As in Linux, a pipe's room is counted in pages, and a small write may share the last one. */
#include "kernel/user/replay/world/io/pipes.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/list.h"
#include "kernel/user/replay/world/io/chunks.h"
#include "kernel/user/replay/world/io/inside.h"
#include "kernel/user/replay/world/io/readiness.h"
#include "kernel/user/replay/world/io/reads.h"
#include "kernel/user/replay/world/objects/objects.h"

#define USUAL_PAGES 16
#define MAX_UNPRIVILEGED_PAGES 256

struct od_pipe {
	struct od_chunks held; /* the last chunk in each page is charged 1 */
	struct end *ends;
	struct od_pipe **home;
	__u32 pages;
	__u32 readers, writers;
};

struct end {
	struct end *next, **link;
	struct od_object *object;
	struct od_pipe *pipe;
	bool reads, writes;
	bool expects_writer; /* it was opened with none there, and none has come since */
};

static const struct od_kind pipe_kind;

struct od_pipe *od_pipe_of(const struct od_object *object)
{
	return object && object->operations == &pipe_kind ? ((struct end *)object->state)->pipe
							  : NULL;
}

__u32 od_count_pipe_ends(const struct od_pipe *pipe, bool writers)
{
	return !pipe ? 0 : writers ? pipe->writers : pipe->readers;
}

static void wake(const struct od_pipe *pipe, bool writers, __u32 events)
{
	for (const struct end *end = pipe->ends; end; end = end->next)
		if (writers ? end->writes : end->reads)
			od_touch_for(end->object, events, end->object->diverged);
}

static bool is_full(const struct od_pipe *pipe)
{
	return pipe->held.charge >= pipe->pages;
}

static __u32 readiness(struct od_object *object)
{
	const struct end *end = object->state;
	const struct od_pipe *pipe = end->pipe;
	__u32 events = 0;

	if (end->reads)
		events |= (pipe->held.first ? OD_READABLE : 0) |
			  (pipe->writers || end->expects_writer ? 0 : POLLHUP);
	if (end->writes)
		events |= (is_full(pipe) ? 0 : OD_WRITABLE) | (pipe->readers ? 0 : POLLERR);
	return events;
}

static struct od_chunks *held(const struct od_object *object)
{
	return &od_pipe_of(object)->held;
}

static void consume(struct od_object *object, __u64 size)
{
	struct od_pipe *pipe = od_pipe_of(object);
	__u64 before = pipe->held.charge;

	od_consume_chunks(&pipe->held, size);
	if (pipe->held.charge < before &&
	    (before >= pipe->pages || od_is_call(od_world->running, OD_TRANSFER)))
		wake(pipe, true, OD_WRITABLE);
}

static long ending(struct od_object *object, __u64 got)
{
	(void)got;
	return od_pipe_of(object)->writers ? -EAGAIN : 0;
}

static void read_pipe(struct od_task *task, struct od_object *object)
{
	const struct od_pipe *pipe = od_pipe_of(object);

	if (((struct end *)object->state)->expects_writer && !pipe->held.first)
		task->call.result = 0;
	else
		od_read_bytes(task, object);
}

static bool can_write(struct od_task *task)
{
	return readiness(task->wait.object) & (POLLOUT | POLLERR);
}

long od_await_pipe_room(struct od_task *task, struct od_object *sink)
{
	const struct od_pipe *pipe = od_pipe_of(sink);
	long error = od_await(task, sink, can_write, 0, true);

	return error
		       ?: pipe->readers ? (long)((pipe->pages - pipe->held.charge) * OD_PAGE)
					: -EPIPE;
}

/* A splice from another pipe moves that one's pages, and their writes' marks. */
static __u64 splice_page(struct od_task *task, struct od_pipe *pipe, const struct od_write *data,
			 __u64 done)
{
	const struct od_pipe *source =
		task->call.number == __NR_splice ? od_pipe_of(task->objects[0]) : NULL;
	const struct od_chunk *last = source ? source->held.first : NULL;
	__u64 end = last ? last->size - last->consumed : done + OD_PAGE, size;
	struct od_chunk *chunk;

	for (; last && last->next && (end <= done || !last->charge); end += last->size)
		last = last->next;
	size = od_min(end > done ? end : data->size, data->size) - done;
	chunk = od_append_chunk(&pipe->held, task, data->bytes + done, size, 1);
	chunk->is_packet = last && last->is_packet;
	chunk->page_fill = last && done + size == end ? last->page_fill : 0;
	return size;
}

static __u64 share_last_page(struct od_task *task, struct od_pipe *pipe,
			     const struct od_write *data)
{
	struct od_chunk *last = pipe->held.first ? pipe->held.last : NULL;
	__u64 size = data->size % OD_PAGE;

	if (!size || !last || !last->page_fill || last->page_fill + size > OD_PAGE)
		return 0;
	od_append_chunk(&pipe->held, task, data->bytes, size, 0)->page_fill =
		last->page_fill + size;
	last->charge = 0;
	pipe->held.last->charge = 1;
	return size;
}

static __u64 fill_page(struct od_task *task, struct od_object *object, const char *bytes,
		       __u64 size)
{
	struct od_chunk *chunk = od_append_chunk(held(object), task, bytes, size, 1);

	chunk->is_packet = object->descriptor.open_flags & O_DIRECT;
	chunk->page_fill = chunk->is_packet ? 0 : size;
	return size;
}

static long put(struct od_task *task, struct od_object *object, const struct od_write *data,
		__u64 done)
{
	struct od_pipe *pipe = od_pipe_of(object);
	bool splices = od_is_call(task, OD_TRANSFER);
	long size = pipe->readers && !done && !splices ? share_last_page(task, pipe, data) : 0;

	if (!pipe->readers)
		return -EPIPE;
	if (!size && is_full(pipe) && !data->forced)
		size = -EAGAIN;
	else if (!size && splices)
		size = splice_page(task, pipe, data, done);
	else if (!size)
		size = fill_page(task, object, data->bytes + done,
				 od_min(data->size - done, OD_PAGE));
	if (size < 0 || done + size == data->size)
		wake(pipe, false, OD_READABLE);
	return size;
}

static long write_pipe(struct od_task *task, struct od_object *object, const struct od_write *data)
{
	return data->size ? od_write_pieces(task, object, data, put, can_write) : 0;
}

static void repeat(struct od_object *object, long error, bool writes)
{
	if (writes && error == -EAGAIN && od_is_call(od_world->running, OD_WRITE))
		wake(od_pipe_of(object), false, OD_READABLE);
}

/* Returns how many pages F_SETPIPE_SZ makes of @size, or a negative errno. */
static long pages_for(__u32 size, __u32 before)
{
	__u32 pages = 1;

	if (size > 1u << 31)
		return -EINVAL;
	while (pages * OD_PAGE < size)
		pages *= 2;
	if (pages > od_max(before, MAX_UNPRIVILEGED_PAGES) && od_world->running->process->uids[1])
		return -EPERM;
	return pages;
}

static long resize(struct od_task *task, struct od_object *object)
{
	struct od_pipe *pipe = od_pipe_of(object);
	long pages = od_follows(task, object) ? od_result_of(task->step) / (long)OD_PAGE
					      : pages_for(task->call.args[2], pipe->pages);

	if (pages < 0 || (!od_follows(task, object) && (__u64)pages < pipe->held.charge))
		return pages < 0 ? pages : -EBUSY;
	pipe->pages = pages;
	wake(pipe, true, OD_ALL_EVENTS);
	return pages * OD_PAGE;
}

static bool control(struct od_task *task, struct od_object *object)
{
	struct od_call *call = &task->call;
	int command = call->number == __NR_fcntl ? call->args[1] : 0;

	if (command == F_SETPIPE_SZ && !od_failure_stands(task, object))
		call->result = resize(task, object);
	else if (command == F_GETPIPE_SZ && !od_follows(task, object))
		call->result = od_pipe_of(object)->pages * OD_PAGE;
	else
		return false;
	return true;
}

long od_resize_pipe(struct od_object *object, __u32 size)
{
	const struct od_call *call = &od_world->running->call;
	__u32 before = object->pipe_pages ?: USUAL_PAGES;
	long pages = call->args[1] == F_SETPIPE_SZ ? pages_for(size, before) : before;

	if (!S_ISFIFO(object->descriptor.mode))
		return -EBADF;
	return pages < 0 ? pages : (long)((object->pipe_pages = pages) * OD_PAGE);
}

static void depart(struct od_object *object)
{
	for (const struct end *end = od_pipe_of(object)->ends; end; end = end->next)
		od_mark_diverged(end->object);
}

static void release(struct od_object *object)
{
	struct end *end = object->state;
	struct od_pipe *pipe = end->pipe;

	od_list_remove(end, next, link);
	pipe->readers -= end->reads;
	pipe->writers -= end->writes;
	od_free(end, sizeof(*end));
	if (!pipe->readers != !pipe->writers)
		wake(pipe, pipe->writers, OD_ALL_EVENTS);
	if (pipe->ends)
		return;
	if (pipe->home)
		*pipe->home = NULL;
	od_drop_chunks(&pipe->held);
	od_free(pipe, sizeof(*pipe));
}

static const struct od_kind pipe_kind = {
	.read = read_pipe,
	.write = write_pipe,
	.readiness = readiness,
	.release = release,
	.unread = od_count_held,
	.control = control,
	.depart = depart,
	.repeat = repeat,
	.held = held,
	.consume = consume,
	.ending = ending,
};

void od_open_pipe_end(struct od_object *object, struct od_pipe **home, bool lasts)
{
	int access = object->descriptor.open_flags & O_ACCMODE;
	struct end *end = object->state = od_new(struct end);
	struct od_pipe *pipe = *home;

	if (!pipe) {
		pipe = *home = od_new(struct od_pipe);
		pipe->pages = USUAL_PAGES;
		pipe->home = lasts ? home : NULL;
	}
	*end = (struct end){ .object = object,
			     .pipe = pipe,
			     .reads = access != O_WRONLY,
			     .writes = access != O_RDONLY,
			     .expects_writer = !pipe->writers };
	od_list_insert(&pipe->ends, end, next, link);
	od_enclose(object, &pipe_kind);
	for (struct end *each = pipe->ends; each && end->writes; each = each->next)
		each->expects_writer = false;
	pipe->readers += end->reads;
	pipe->writers += end->writes;
	if ((end->reads && pipe->readers == 1) || (end->writes && pipe->writers == 1))
		wake(pipe, false, OD_ALL_EVENTS);
}
