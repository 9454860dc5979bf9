// SPDX-License-Identifier: MIT
/*
 * Logs a process's memory for a snapshot.
 *
 * A fork keeps the private pages as they are, so the program waits only for that. Shared ones must
 * be copied first. Under a seccomp filter of its own, a process may not fork, and waits throughout.
 */
#include "kernel/core/hash.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"
#include "kernel/user/record/rest.h"
#include "kernel/user/record/turns.h"
#include "kernel/user/resident.h"

#include <linux/wait.h>

#define MAX_RUN 16
#define STRIDE (16ul << 20) /* the helper gives back its pages in such parts */

struct run {
	struct od_pages pages;
	char contents[MAX_RUN * OD_PAGE];
	__u64 shift; /* from where a page is read, to where the program has it */
	bool needs_zeros;
};

/* Of anonymous shared memory. */
struct copy {
	struct copy *next;
	__u64 start, size;
	char *bytes;
};

static struct od_ring ring;
static struct copy *copies;
static int helper, helped; /* pids */

void od_bury_helper(void)
{
	if (helper && helped == (int)od_task()->process->pid)
		od_sys(wait4, helper, NULL, __WCLONE | (od_recording() ? WNOHANG : 0));
	helper = 0;
}

static void flush(struct run *run)
{
	struct od_draft draft;

	if (!run->pages.count || !od_recording())
		return;
	od_draft_pages(&draft, &run->pages, run->pages.count * OD_PAGE);
	draft.event.number = OD_OWN_FILL;
	od_ring_write(&ring, &draft, 0);
	run->pages.count = 0;
}

static bool is_zeros(const __u64 *words)
{
	for (__u64 i = 0; i < OD_PAGE / sizeof(*words); i++)
		if (words[i])
			return false;
	return true;
}

static void add_page(void *context, __u64 from)
{
	struct run *run = context;
	__u64 address = from + run->shift;

	if (!od_recording() || (!run->needs_zeros && is_zeros((void *)from)))
		return;
	if (address != run->pages.address + run->pages.count * OD_PAGE ||
	    run->pages.count == MAX_RUN)
		flush(run);
	if (!run->pages.count)
		run->pages.address = address;
	memcpy(run->contents + run->pages.count++ % MAX_RUN * OD_PAGE, (void *)from, OD_PAGE);
}

static int protection_now(const struct od_mapping *mapping)
{
	return mapping->kind == OD_MAPPING_SHARED && od_space.closed ? PROT_NONE
								     : mapping->protection;
}

static void expose(const struct od_mapping *mapping, bool readable)
{
	if (!(protection_now(mapping) & PROT_READ))
		od_sys(mprotect, mapping->start, mapping->end - mapping->start,
		       readable ? PROT_READ : protection_now(mapping));
}

static void log_private(struct od_census *census, const struct od_mapping *mapping, bool frees)
{
	struct od_mapping part = *mapping;
	bool is_data = mapping->kind == OD_MAPPING_ANONYMOUS && mapping->protection;

	/* Without a pagemap, nothing tells a page that is swapped out from one that is empty. */
	od_mincore_is_fatal |= od_freeze()->swaps && mapping->protection;
	expose(mapping, true);
	/* Reservations can span terabytes, so the parts grow. */
	for (; part.start < mapping->end; part.start = part.end) {
		__u64 stride = od_max(STRIDE, (mapping->end - mapping->start) / 1024 & -STRIDE);

		part.end = is_data ? od_min(part.start + stride, mapping->end) : mapping->end;
		if (mapping->traits & OD_MAPPING_UNSTORED)
			od_visit_range(census, part.start, part.end);
		else
			od_visit_written(census, &part);
		if (frees && is_data)
			od_sys(madvise, part.start, part.end - part.start, MADV_DONTNEED);
	}
	expose(mapping, false);
	od_mincore_is_fatal = od_obstacles & OD_OBSTACLE_MINCORE;
}

static void log_memory(bool frees)
{
	static struct run run;
	struct od_census census = od_census_begin(add_page, &run);

	/* A replay has stubs of its own. */
	od_patch_evict(0, OD_USER_END);
	run.shift = 0;
	for_each_mapping(mapping) {
		run.needs_zeros = mapping->file || mapping->kind == OD_MAPPING_STACK;
		if (mapping->kind != OD_MAPPING_SHARED &&
		    (mapping->kind != OD_MAPPING_VIEW || !mapping->file))
			log_private(&census, mapping, frees);
	}
	run.needs_zeros = false;
	for (const struct copy *copy = copies; copy; copy = copy->next) {
		run.shift = copy->start - (__u64)copy->bytes;
		od_visit_written(&census,
				 &(struct od_mapping){ .start = (__u64)copy->bytes,
						       .end = (__u64)copy->bytes + copy->size });
	}
	od_census_end(&census);
	flush(&run);
	od_ring_publish(&ring);
	od_store(&ring.channel->role, OD_ROLE_COPIED);
}

static void copy_page(void *context, __u64 address)
{
	const struct copy *copy = context;

	if (!is_zeros((void *)address))
		memcpy(copy->bytes + (address - copy->start), (void *)address, OD_PAGE);
}

/* One of the processes that have the same mapping is enough. */
static bool is_first_to_copy(const struct od_mapping *mapping, __u32 attempt)
{
	__u64 mark = od_mix(od_mix(mapping->object, mapping->offset),
			    (mapping->end - mapping->start) ^ (__u64)attempt << 48);
	__u64 *slot = &od_common()->copied[mark % od_count(od_common()->copied)];

	return __atomic_exchange_n(slot, mark, __ATOMIC_SEQ_CST) != mark;
}

static bool copy_shared(const struct od_mapping *mapping)
{
	struct copy *copy = od_scratch(sizeof(*copy));
	__u64 size = mapping->end - mapping->start;
	struct od_census census;

	*copy = (struct copy){ copies, mapping->start, size, od_map_memory(size) };
	if (!copy->bytes)
		return false;
	copies = copy;
	census = od_census_begin(copy_page, copy);
	expose(mapping, true);
	/* A read of a hole would fill it. */
	if (od_freeze()->swaps || mapping->traits & OD_MAPPING_UNSTORED)
		od_visit_range(&census, mapping->start, mapping->end);
	else
		od_visit_resident(&census, mapping->start, mapping->end);
	expose(mapping, false);
	od_census_end(&census);
	return true;
}

static void let_go(void)
{
	for (; copies; copies = copies->next)
		od_sys(munmap, copies->bytes, copies->size);
	if (ring.bytes)
		od_sys(munmap, ring.bytes, OD_RING_SIZE);
	ring = (struct od_ring){ 0 };
}

/* The helper needs all the pages, whatever the program has said about forks. */
static void hold_advice(bool holds)
{
	for_each_mapping(mapping) {
		__u64 size = mapping->end - mapping->start;

		if (mapping->traits & OD_MAPPING_NOT_FORKED)
			od_sys(madvise, mapping->start, size, holds ? MADV_DONTFORK : MADV_DOFORK);
		if (mapping->traits & OD_MAPPING_WIPED)
			od_sys(madvise, mapping->start, size,
			       holds ? MADV_WIPEONFORK : MADV_KEEPONFORK);
	}
}

/* Peers must see a descriptor close when the program closes it. */
static void __attribute__((noreturn)) help(struct od_task *task)
{
	int socket = od_session_socket();
	__u32 limit = task->ring.channel->fd_limit;

	od_block(~OD_RESERVED_SIGNALS);
	task->inbox = (struct od_inbox){ 0 };
	task->has_turn = task->has_token = false;
	ring.channel->pid = od_sys(getpid);
	od_store(&ring.channel->tid, ring.channel->pid);
	if (od_sys(close_range, socket + 1, ~0u) || od_sys(close_range, 0, socket - 1))
		for (int fd = 0; fd < (int)limit; fd++)
			if (fd != socket)
				od_sys(close, fd);
	od_sys(prctl, PR_SET_NAME, "overdub");
	od_store(&ring.channel->role, OD_ROLE_COPYING);
	log_memory(true);
	od_channel_close(ring.channel);
	for (;;)
		od_sys(exit_group, 0);
}

static bool open_ring(const struct od_task *task, __u32 attempt)
{
	struct od_channel *channel = od_channel_open();

	if (!channel)
		return false;
	channel->attempt = attempt;
	od_store(&channel->role, OD_ROLE_FORKING);
	ring = (struct od_ring){ .channel = channel, .bytes = od_map_ring(task, channel, NULL) };
	return ring.bytes;
}

static bool fork_helper(struct od_task *task)
{
	long pid;

	od_bury_helper();
	hold_advice(false);
	pid = od_sys(clone, CLONE_UNTRACED);
	if (!pid)
		help(task);
	hold_advice(true);
	helper = od_max(pid, 0);
	helped = task->process->pid;
	return pid > 0;
}

struct od_channel *od_begin_copying(struct od_task *task, __u32 attempt)
{
	bool works = open_ring(task, attempt);
	struct od_channel *channel = ring.channel;

	for_each_mapping(mapping)
		if (works && mapping->kind == OD_MAPPING_SHARED && !mapping->file &&
		    is_first_to_copy(mapping, attempt))
			works = copy_shared(mapping);
	if (works && task->filter) {
		channel->pid = task->process->pid;
		od_store(&channel->tid, task->tid);
		od_store(&channel->role, OD_ROLE_COPYING);
		return channel;
	}
	works = works && fork_helper(task);
	if (channel && !works)
		od_channel_close(channel);
	let_go();
	return works ? channel : NULL;
}

void od_finish_copying(struct od_task *task)
{
	if (!task->filter)
		return;
	log_memory(false);
	od_channel_close(ring.channel);
	let_go();
}
