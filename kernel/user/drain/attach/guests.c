// SPDX-License-Identifier: MIT
#include "kernel/user/drain/attach/guests.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/user/drain/attach/vdso.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/util.h"
#include "kernel/user/guest.h"

#define GET_RSEQ_CONFIGURATION 0x420f /* Linux 5.13's */
#define MAX_SEGMENTS 8
#define MAX_THREADS 4096
#define FIXED_FLAGS 0x202

struct rseq_configuration {
	__u64 address;
	__u32 size, signature, flags, padding;
};

static __u64 entry;

static int map(struct tracee *tracee, __u64 address, __u64 size, int protection)
{
	long result =
		TRACEE_CALL(tracee, mmap, address, size, protection,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_NORESERVE, -1);

	return MIN(result, 0);
}

static int load_segment(struct tracee *tracee, int engine, const Elf64_Phdr *segment)
{
	void *bytes = must(malloc(segment->p_filesz + 1));
	int error = map(tracee, segment->p_vaddr, segment->p_memsz,
			PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : PROT_WRITE));

	if (!error && pread(engine, bytes, segment->p_filesz, segment->p_offset) !=
			      (ssize_t)segment->p_filesz)
		error = -ENOEXEC;
	error = error ?: tracee_write(tracee, segment->p_vaddr, bytes, segment->p_filesz);
	free(bytes);
	return error;
}

static int load_engine(struct tracee *tracee, int engine)
{
	Elf64_Phdr segments[MAX_SEGMENTS];
	Elf64_Ehdr header;
	int error = 0;

	if (pread(engine, &header, sizeof(header), 0) != sizeof(header) ||
	    header.e_phnum > MAX_SEGMENTS ||
	    pread(engine, segments, sizeof(segments), header.e_phoff) != sizeof(segments))
		return -ENOEXEC;
	entry = header.e_entry;
	for_each(segment, segments, header.e_phnum) if (segment->p_type == PT_LOAD) error =
		error ?: load_segment(tracee, engine, segment);
	return error;
}

static __u64 thread_address(size_t index)
{
	return OD_GUEST_ADDRESS + PAGE_SIZE + index * sizeof(struct od_guest_thread);
}

static __u64 stack_top(const struct tracee *tracee, size_t index)
{
	return roundup(thread_address(tracee->thread_count), PAGE_SIZE) +
	       (index + 1) * OD_GUEST_STACK;
}

static int write_threads(struct tracee *tracee)
{
	int error = 0;

	for_each(thread, tracee->threads, tracee->thread_count)
	{
		struct rseq_configuration rseq = { 0 };
		struct od_guest_thread arrival;

		if (ptrace(GET_RSEQ_CONFIGURATION, thread->tid, sizeof(rseq), &rseq) < 0)
			return -errno;
		thread_restart_call(thread);
		arrival = (struct od_guest_thread){ thread->tid,    rseq.size,
						    rseq.signature, rseq.address,
						    thread->mask,   thread_registers(thread) };
		error = error
				?: tracee_write(tracee, thread_address(thread - tracee->threads),
						&arrival, sizeof(arrival));
	}
	return error;
}

static int write_guest(struct tracee *tracee, const struct layout *layout)
{
	size_t size = layout->mapping_count * sizeof(*layout->mappings);
	__u64 mappings = stack_top(tracee, tracee->thread_count), stack = mappings + size;
	struct od_guest guest = {
		.seed = session->facts.seed,
		.socket = -1,
		.thread_count = tracee->thread_count,
		.mapping_count = layout->mapping_count,
		.program = layout->program,
		.threads = (void *)thread_address(0),
		.mappings = (void *)mappings,
		.stack = (void *)stack,
		.stack_size = layout->stack_size,
		.vdso = layout->vdso,
		.vdso_size = vdso_size(),
		.image = layout->image,
	};

	return map(tracee, OD_GUEST_ADDRESS, stack + layout->stack_size - OD_GUEST_ADDRESS, PROT_READ | PROT_WRITE)
		       ?: tracee_write(tracee, OD_GUEST_ADDRESS, &guest, sizeof(guest))
		       ?: tracee_write(tracee, mappings, layout->mappings, size)
		       ?: tracee_write(tracee, stack, layout->stack, layout->stack_size)
		       ?: write_threads(tracee);
}

static int send_luggage(struct tracee *tracee, const struct luggage *luggage)
{
	__u64 scratch = stack_top(tracee, 0) - OD_GUEST_STACK;
	int pair[2], process, ours;
	int error =
		TRACEE_CALL(tracee, socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, scratch)
			?: tracee_read(tracee, scratch, pair, sizeof(pair));

	if (error)
		return error;
	tracee_write(tracee, OD_GUEST_ADDRESS + offsetof(struct od_guest, socket), &pair[0],
		     sizeof(*pair));
	process = syscall(SYS_pidfd_open, tracee->pid, 0);
	ours = process < 0 ? -1 : syscall(SYS_pidfd_getfd, process, pair[1], 0);
	error = ours < 0 ? -errno : shared_send(ours, luggage->fds, ARRAY_SIZE(luggage->fds));
	close(ours);
	close(process);
	TRACEE_CALL(tracee, close, pair[1]);
	return error;
}

void guest_take_back(struct tracee *tracee, const struct layout *layout)
{
	struct od_guest guest;

	if (!tracee_read(tracee, OD_GUEST_ADDRESS, &guest, sizeof(guest)) && guest.thread_count)
		TRACEE_CALL(tracee, close, guest.socket);
	vdso_restore(tracee, layout->vdso);
	TRACEE_CALL(tracee, munmap, OD_VDSO_ADDRESS, OD_ZONE_SIZE);
}

const char *guest_bring(struct tracee *tracee, const struct layout *layout,
			const struct luggage *luggage)
{
	const char *step = "map the recorder";
	int error;

	if (tracee->thread_count > MAX_THREADS)
		return text_of("it has more than %d threads", MAX_THREADS);
	for_each(thread, tracee->threads, tracee->thread_count) if (
		thread->regs.gs_base) return "it uses the GS segment, which the recorder needs";
	tracee->gadget = layout->vdso + vdso_gadget();
	error = load_engine(tracee, luggage->fds[2]) ?: write_guest(tracee, layout);
	if (!error && (error = send_luggage(tracee, luggage)))
		step = "pass it descriptors, which in a container takes CAP_SYS_PTRACE";
	if (!error && (error = vdso_divert(tracee, layout->vdso)))
		step = "divert its vDSO";
	if (!error)
		return NULL;
	guest_take_back(tracee, layout);
	return text_of("cannot %s: %s", step, strerror(-error));
}

void guest_start(struct tracee *tracee)
{
	for (size_t i = 0; i < tracee->thread_count; i++) {
		struct od_registers regs = { .rdi = thread_address(i),
					     .rsp = stack_top(tracee, i),
					     .rip = entry,
					     .rflags = FIXED_FLAGS };

		thread_set_registers(&tracee->threads[i], &regs);
		tracee->threads[i].mask = ~0ull;
	}
}

static bool read_guest(const struct tracee *tracee, struct od_guest *guest)
{
	return !tracee_read(tracee, OD_GUEST_ADDRESS, guest, sizeof(*guest)) &&
	       guest->seed == session->facts.seed;
}

int guest_state(pid_t tid)
{
	struct od_guest guest;
	struct tracee tracee;
	bool is_there = !tracee_open(&tracee, tid, tid) && read_guest(&tracee, &guest);

	tracee_release(&tracee);
	return is_there ? (int)guest.state : -1;
}

/* Its first thread may have ended. */
static bool open_any_thread(struct tracee *tracee, pid_t pid, struct od_guest *guest)
{
	char *path = text_of("/proc/%d/task", pid);
	DIR *threads = opendir(path);
	bool found = false;

	for (struct dirent *each; threads && !found && (each = readdir(threads));) {
		found = !tracee_open(tracee, pid, atoi(each->d_name)) && read_guest(tracee, guest);
		if (!found)
			tracee_release(tracee);
	}
	if (threads)
		closedir(threads);
	free(path);
	return found;
}

static bool stop_leavers(struct tracee *tracee, const struct od_guest_thread *threads, size_t count)
{
	struct od_guest guest;
	int error = 0;

	for_each(thread, threads, count) error = error ?: tracee_seize(tracee, thread->tid);
	/* They may have tired of waiting. */
	return !tracee_await(tracee) && tracee->thread_count == count &&
	       read_guest(tracee, &guest) && guest.state == OD_GUEST_READY;
}

void guest_remove(pid_t pid)
{
	struct od_guest_thread *threads;
	struct od_guest guest;
	struct tracee tracee;
	__u64 kept;

	if (!open_any_thread(&tracee, pid, &guest))
		return;
	threads = must(calloc(guest.thread_count = MIN(guest.thread_count, OD_CHANNELS),
			      sizeof(*threads) + 1));
	if (guest.state == OD_GUEST_READY &&
	    !tracee_read(&tracee, (__u64)guest.threads, threads,
			 guest.thread_count * sizeof(*threads)) &&
	    stop_leavers(&tracee, threads, guest.thread_count)) {
		kept = guest.needs_vdso ? PAGE_SIZE : 0;
		tracee.gadget = guest.vdso + vdso_gadget();
		vdso_restore(&tracee, guest.vdso);
		TRACEE_CALL(&tracee, munmap, OD_VDSO_ADDRESS + kept, OD_ZONE_SIZE - kept);
		for (size_t i = 0; i < guest.thread_count; i++) {
			thread_set_registers(&tracee.threads[i], &threads[i].regs);
			tracee.threads[i].regs.gs_base = 0;
			tracee.threads[i].mask = threads[i].mask;
		}
	}
	tracee_release(&tracee);
	free(threads);
}
