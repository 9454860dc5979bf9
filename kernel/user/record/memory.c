// SPDX-License-Identifier: MIT
/* Calls that change the address space. */
#include "kernel/core/hash.h"
#include "kernel/user/files.h"
#include "kernel/user/maps.h"
#include "kernel/user/patch.h"
#include "kernel/user/record/parallel.h"
#include "kernel/user/record/writes.h"

#include <linux/shm.h>

static void add_shared(struct od_task *task, struct od_mapping mapping, __u64 object)
{
	od_open_shared(task, 0, OD_USER_END);
	mapping.kind = OD_MAPPING_SHARED;
	mapping.object = object | 1ul << 63;
	od_maps_add(mapping);
	od_share(task, mapping.object);
}

static void add_anonymous(struct od_task *task, struct od_mapping mapping, bool shared)
{
	if (shared)
		add_shared(task, mapping, od_random(&task->random));
	else
		od_maps_add(mapping);
}

static bool store(struct od_task *task, const struct stat *status, bool code,
		  struct od_stored *stored)
{
	int fd = task->call.args[4];

	if (!od_logging(task))
		return false;
	if ((!code && od_stored_find(status, OD_STORED_SETTLED, stored)) ||
	    od_store_file(task->ring.channel, fd, OD_ASK_MAPPED | (code ? OD_ASK_CODE : 0),
			  stored)) {
		od_draft_mapped(&task->draft, 0, stored, code);
		return true;
	}
	od_warn_unstored();
	return false;
}

static struct od_view *view_of(const struct od_fd *fd)
{
	return &od_common()->views[fd->identity / 2 % od_count(od_common()->views)];
}

bool od_is_mapped(const struct od_fd *fd)
{
	return fd->kind == OD_FD_FILE && view_of(fd)->identity;
}

void od_check_viewers(const struct od_fd *fd)
{
	struct od_view *view = view_of(fd);

	if (view->identity != fd->identity || !view->viewer ||
	    view->viewer == (__u32)od_space.resource)
		return;
	view->viewer = 0;
	od_warn("replay may not be exact: a process changed a file that another has mapped "
		"read-only");
}

/* A snapshot must read a shared file anew, and it may have no name by then. */
static void name_file(struct od_mapping *mapping, __u32 file, int shared_fd)
{
	if (file && shared_fd >= 0 && od_freeze()->expected)
		od_send((struct od_request){ .ask = OD_ASK_HOLD, .value = file }, "", 0, &shared_fd,
			1);
	mapping->file = file;
	mapping->traits = file ? 0 : OD_MAPPING_UNSTORED;
}

static void add_file(struct od_task *task, struct od_mapping mapping, bool shared)
{
	int fd = task->call.args[4];
	/* A guest relies on the processor's traps, and so has no sites to put back. */
	bool code = !shared && mapping.protection & PROT_EXEC && !od_guest;
	bool writable, is_first = false, is_stored;
	struct od_stored stored;
	struct stat status;

	od_sys(fstat, fd, &status);
	if (!S_ISREG(status.st_mode)) {
		od_warn_of_device(status.st_rdev);
		return add_anonymous(task, mapping, shared);
	}
	writable = shared && (od_sys(fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDWR;
	if (shared) {
		struct od_view *view = view_of(od_fd(task, fd));

		is_first = view->identity != od_fd(task, fd)->identity || view->viewer;
		*view = (struct od_view){ od_fd(task, fd)->identity,
					  writable ? 0 : od_space.resource };
	}
	if (writable) {
		struct od_stored version = od_version_of(&status);

		is_stored = od_writer_stores(od_session, &version, is_first)
				    ? store(task, &status, false, &stored)
				    : od_stored_any(&status, &stored);
		name_file(&mapping, is_stored ? stored.file : 0, fd);
		return add_shared(task, mapping, od_mix(status.st_dev, status.st_ino));
	}
	mapping.kind = shared ? OD_MAPPING_VIEW : OD_MAPPING_FILE;
	is_stored = store(task, &status, code, &stored);
	name_file(&mapping, is_stored ? stored.file : 0, shared ? fd : -1);
	od_maps_add(mapping);
	if (is_stored && code)
		od_patch_instructions(mapping.start, mapping.end - mapping.start, mapping.offset,
				      od_stored_sites(&stored), stored.site_count);
}

static void follow_mmap(struct od_task *task)
{
	const struct od_call *call = &task->call;
	bool shared = (call->args[3] & MAP_TYPE) != MAP_PRIVATE;
	struct od_mapping mapping = { call->result, od_page_up(call->result + call->args[1]),
				      .offset = call->args[3] & MAP_ANONYMOUS ? 0 : call->args[5],
				      .protection = call->args[2] };

	if (call->args[3] & MAP_ANONYMOUS)
		add_anonymous(task, mapping, shared);
	else
		add_file(task, mapping, shared);
}

static void follow_shmat(struct od_task *task)
{
	const struct od_call *call = &task->call;
	struct shmid64_ds segment = { 0 };
	struct od_mapping mapping = { .start = call->result };

	od_sys(shmctl, call->args[0], IPC_STAT, &segment);
	mapping.end = od_page_up(mapping.start + segment.shm_segsz);
	mapping.protection = call->args[2] & SHM_RDONLY ? PROT_READ : OD_READ_WRITE;
	add_shared(task, mapping, od_mix(call->args[0], 0));
}

/*
 * munmap waits for every processor that the process has run on. Its event is ordered before all
 * that others do meanwhile, so they may reuse the addresses.
 */
static bool unmap_in_parallel(struct od_task *task)
{
	const struct od_call *call = &task->call;
	__u64 start = call->args[0], size = call->args[1];

	if (call->number != __NR_munmap || !od_space.threaded || start % OD_PAGE || !size ||
	    size > OD_USER_END - od_min(start, OD_USER_END) || od_maps_shared(start, size))
		return false;
	od_maps_remove(start, od_page_up(start + size));
	task->time = od_parallel() ? od_now() : 0;
	task->away_writing = true;
	od_leave_for(task, od_is_brief);
	task->call.result = od_syscall(call->number, call->args);
	return true;
}

static void follow_advice(const struct od_call *call)
{
	__u64 start = call->args[0], end = od_page_up(start + call->args[1]);
	int advice = call->args[2];

	if (advice == MADV_DONTFORK || advice == MADV_DOFORK)
		od_maps_mark(start, end, OD_MAPPING_NOT_FORKED, advice == MADV_DONTFORK);
	else if (advice == MADV_WIPEONFORK || advice == MADV_KEEPONFORK)
		od_maps_mark(start, end, OD_MAPPING_WIPED, advice == MADV_WIPEONFORK);
}

/* A program that the kernel started has the kernel's own break. */
static __u64 move_real_break(__u64 wanted)
{
	__u64 old = od_page_up(od_maps.brk), new;

	od_patch_evict(old, od_max(old, od_page_up(wanted)));
	od_maps.brk = od_sys(brk, wanted);
	new = od_page_up(od_maps.brk);
	od_maps_remove(new, old);
	od_maps_add((struct od_mapping){ old, new, .protection = OD_READ_WRITE });
	return od_maps.brk;
}

static void free_at_once(struct od_task *task)
{
	struct od_call *call = &task->call;
	__u64 stop =
		od_maps_first_of(call->args[0], call->args[0] + call->args[1], OD_NOT_ANONYMOUS);

	od_begin_freeing(call, stop);
	od_perform(task);
	od_end_freeing(call, stop);
}

void od_record_memory(struct od_task *task)
{
	struct od_call *call = &task->call;
	__u64 start = call->args[0], end = start + call->args[1];

	if (call->number == __NR_brk) {
		__u64 top = od_page_up(od_maps.brk);

		call->result = od_guest ? move_real_break(start)
					: od_maps_brk(od_maps_brk_is_blocked(start) ? 0 : start);
		if (od_maps.brk > top)
			od_track_range(task, top, od_maps.brk);
		return;
	}
	if (call->number != __NR_shmat && call->number != __NR_shmdt && !od_maps_anywhere(call)) {
		od_patch_evict(start, end);
		od_open_shared(task, start, end);
	}
	if (call->number == __NR_mremap && call->args[3] & MREMAP_FIXED)
		od_patch_evict(call->args[4], call->args[4] + call->args[2]);
	if (unmap_in_parallel(task))
		return;
	/* These can take long, and other processes do not notice them. */
	if (call->number != __NR_shmdt && call->number != __NR_shmat && task->has_token &&
	    !od_maps_shared(start, call->args[1]))
		od_leave_group(task);
	if (od_frees_lazily(call))
		free_at_once(task);
	else
		od_perform(task);
	/* A holder may have freed these addresses. The event is timed later, so it follows. */
	od_hold_engine(task);
	if (call->number == __NR_mmap && !od_failed(call->result))
		follow_mmap(task);
	else if (call->number == __NR_shmat && !od_failed(call->result))
		follow_shmat(task);
	else if (call->number == __NR_madvise && !call->result)
		follow_advice(call);
	else
		od_maps_follow(call);
	if ((call->number == __NR_mmap || call->number == __NR_mremap) && !od_failed(call->result))
		od_track_range(task, call->result,
			       call->result + call->args[call->number == __NR_mmap ? 1 : 2]);
}
