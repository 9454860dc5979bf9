/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The form of each event and item that a host must fill in itself. */
#ifndef OD_EVENTS_H
#define OD_EVENTS_H

#include <linux/stat.h>

#include "kernel/core/arguments.h"
#include "kernel/core/draft.h"

/* Starts a draft, and keeps a copy of its arguments in it. */
static inline void od_draft_with(struct od_draft *draft, int kind, int number, const __u64 *args,
				 int arg_count)
{
	od_draft_start(draft, kind, number, draft->keep, arg_count);
	while (draft->kept < (__u32)arg_count)
		draft->keep[draft->kept++] = *args++;
}

static inline void od_draft_first(struct od_draft *draft, __u64 tid)
{
	od_draft_with(draft, OD_EVENT_OWN, OD_OWN_START, &tid, 1);
}

/* @processor is what rdtscp put in ecx, or 0. */
static inline void od_draft_counter(struct od_draft *draft, enum od_insn insn, __u64 counter,
				    __u64 processor)
{
	od_draft_with(draft, OD_EVENT_INSN, insn, &processor, 1);
	draft->event.result = counter;
}

#define OD_SIGINFO_SIZE 128

/* @info must last until the draft is written. @call counts only for OD_SIGNAL_BEFORE. */
static inline void od_draft_signal(struct od_draft *draft, int signal, const void *info,
				   enum od_signal_place place, bool fatal, __u64 call)
{
	__u64 args[] = { place, fatal, place == OD_SIGNAL_BEFORE ? call : 0 };

	od_draft_with(draft, OD_EVENT_SIGNAL, signal, args, od_count(args));
	od_draft_item(draft, OD_ITEM_SIGINFO, 0, info, OD_SIGINFO_SIZE);
}

/* @size bytes of contents follow @pages, or none if they are as the last forced stop had them. */
static inline void od_draft_pages(struct od_draft *draft, const struct od_pages *pages, __u64 size)
{
	od_draft_start(draft, OD_EVENT_OWN, OD_OWN_PAGES, NULL, 0);
	od_draft_item(draft, OD_ITEM_PAGES, !!size, pages, sizeof(*pages) + size);
}

/* @fpu must last until the draft is written. */
static inline void od_draft_stop(struct od_draft *draft, const struct od_registers *regs,
				 const void *fpu, __u32 fpu_size)
{
	od_draft_start(draft, OD_EVENT_OWN, OD_OWN_STOP, NULL, 0);
	*(struct od_registers *)od_draft_room(draft, OD_ITEM_REGISTERS, 0, sizeof(*regs)) = *regs;
	od_draft_item(draft, OD_ITEM_REGISTERS, 1, fpu, fpu_size);
}

/* For a finished read whose bytes are those of a stored @file. */
static inline void od_capture_read_range(struct od_draft *draft, const struct od_call *call,
					 __u32 file, __u64 offset)
{
	struct od_range range = { file, od_data_checksum(&call->data), offset };

	od_draft_value(draft, OD_ITEM_RANGE, 0, range);
}

/* Likewise, for a transfer. */
static inline void od_capture_sent_range(struct od_draft *draft, const struct od_call *call,
					 __u32 file, __u64 offset)
{
	struct od_range range = { file, 0, offset };
	struct od_sent sent = { 0, call->args[od_transfer_of(call->number).size] };

	od_draft_value(draft, OD_ITEM_RANGE, 0, range);
	od_draft_value(draft, OD_ITEM_SENT, 0, sent);
}

/* Adds the word that a finished FUTEX_WAKE_OP changed, which its row cannot describe. */
void od_measure_futex(struct od_call *call);

/* The address that a finished OD_BIND, OD_CONNECT or OD_ACCEPT logs: an od_item_type, or 0. */
static inline int od_address_item(const struct od_call *call)
{
	if (call->row->family == OD_ACCEPT)
		return call->result >= 0 ? OD_ITEM_PEER : 0;
	return !call->result || call->result == -EINPROGRESS ? OD_ITEM_LOCAL : 0;
}

/* @synthetic is said of the file system. @socket_type counts only for a socket. */
static inline __u32 od_descriptor_flags(__u32 mode, bool synthetic, int socket_type)
{
	if (S_ISSOCK(mode))
		return socket_type == OD_SOCK_STREAM ? 0 : OD_DESCRIPTOR_DATAGRAM;
	return synthetic && (S_ISREG(mode) || S_ISDIR(mode)) ? OD_DESCRIPTOR_SYNTHETIC : 0;
}

/* Whether a descriptor that a call has just opened should name its stored contents. */
static inline bool od_reads_contents(const struct od_descriptor *descriptor)
{
	return S_ISREG(descriptor->mode) && !(descriptor->flags & OD_DESCRIPTOR_SYNTHETIC) &&
	       !(descriptor->open_flags & (O_ACCMODE | O_PATH));
}

/* Fills in @descriptor, but for its stored contents. Returns false if @fd is not open. */
typedef bool od_describer(int fd, struct od_descriptor *descriptor);

/* Adds an item for each of @fds that is open. */
void od_capture_descriptors(struct od_draft *draft, const int *fds, __u32 count,
			    od_describer *describe);

/* Likewise, for those that a finished call's message brought. */
static inline void od_capture_passed(struct od_draft *draft, struct od_call *call,
				     od_describer *describe)
{
	const struct od_buffer *control = od_output(call, OD_SLOT_CONTROL);
	int *fds;
	__u32 count = control ? od_passed_fds(control->copy, control->stored, &fds) : 0;

	if (count)
		od_capture_descriptors(draft, fds, count, describe);
}

/* The answer to cpuid, from the recording's table. Others may be writing to @facts. */
static inline struct od_cpuid od_cpuid_answer(const struct od_facts *facts, __u32 leaf,
					      __u32 subleaf)
{
	__u32 count =
		od_min(__atomic_load_n(&facts->cpuid_count, __ATOMIC_RELAXED), (__u32)OD_MAX_CPUID);

	for (const struct od_cpuid *row = facts->cpuid; row < facts->cpuid + count; row++)
		if (row->leaf == leaf &&
		    (row->subleaf == OD_ANY_SUBLEAF || row->subleaf == subleaf))
			return *row;
	return (struct od_cpuid){ 0 };
}

#endif
