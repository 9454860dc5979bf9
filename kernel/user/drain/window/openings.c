// SPDX-License-Identifier: MIT
#include "kernel/user/drain/window/openings.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/walk.h"

#define STANDARD_COUNT 3
#define MEMORY_DEVICES 1 /* such as /dev/null, which tell nothing about who opened them */

static struct stat standard[STANDARD_COUNT];
static int first_slot;

void openings_note_standard(pid_t pid)
{
	for (int fd = 0; fd < STANDARD_COUNT; fd++) {
		char *path = text_of("/proc/%d/fd/%d", pid, fd);

		if (stat(path, &standard[fd]))
			standard[fd].st_mode = 0;
		free(path);
	}
}

static bool is_standard(const struct description *description, int fd)
{
	return standard[fd].st_mode && description->status.st_dev == standard[fd].st_dev &&
	       description->status.st_ino == standard[fd].st_ino &&
	       (description->flags & O_ACCMODE) != (fd ? O_RDONLY : O_WRONLY);
}

/* Which of the three it stands for, or -1. A replay shows and compares those apart. */
static int standard_of(const struct descriptor *descriptor)
{
	const struct description *description = descriptor->description;

	if (descriptor->fd.fd < STANDARD_COUNT && is_standard(description, descriptor->fd.fd))
		return descriptor->fd.fd;
	if (S_ISCHR(description->status.st_mode) &&
	    major(description->status.st_rdev) == MEMORY_DEVICES)
		return -1;
	return is_standard(description, 1)   ? 1
	       : is_standard(description, 2) ? 2
	       : is_standard(description, 0) ? 0
					     : -1;
}

int openings_slot(const struct description *description)
{
	return first_slot + STANDARD_COUNT + description->number;
}

static void add_descriptor(struct script *script, const struct description *description, int fd)
{
	const struct stat *status = &description->status;
	struct od_descriptor descriptor = {
		.fd = fd,
		.open_flags = description->flags,
		.mode = status->st_mode,
		.file = description->flags & (O_ACCMODE | O_PATH) ? 0 : description->file,
		.rdev = status->st_rdev,
		.device = status->st_dev,
		.inode = status->st_ino,
	};

	if (description->is_synthetic)
		descriptor.flags = OD_DESCRIPTOR_SYNTHETIC;
	else if (S_ISSOCK(status->st_mode) && description->type != SOCK_STREAM)
		descriptor.flags = OD_DESCRIPTOR_DATAGRAM;
	script_item(script, OD_ITEM_DESCRIPTOR, 0, &descriptor, sizeof(descriptor));
}

static void make_file(struct script *script, const struct description *file, int slot)
{
	if (file->kind == NAMED) {
		walk_note(file->root, file->path, 0, file->flags & O_ACCMODE);
		SCRIPT_CALL(script, openat, slot, AT_FDCWD, GIVEN, file->flags, 0);
		script_item(script, OD_ITEM_INPUT, 1, file->path, strlen(file->path));
		add_descriptor(script, file, slot);
	} else {
		SCRIPT_CALL(script, memfd_create, slot, GIVEN, 0);
		script_item(script, OD_ITEM_INPUT, 0, "nameless", strlen("nameless"));
		SCRIPT_CALL(script, ftruncate, 0, slot, file->status.st_size);
	}
	if (file->position && S_ISREG(file->status.st_mode))
		SCRIPT_CALL(script, lseek, file->position, slot, file->position, SEEK_SET);
}

static void make_socket(struct script *script, const struct description *socket, int slot)
{
	const struct address *local = &socket->local, *peer = &socket->peer;
	int flags = socket->flags & O_NONBLOCK;

	if (socket->kind == ACCEPTED) {
		SCRIPT_CALL(script, accept4, slot, openings_slot(socket->other), 0, 0, flags);
		script_item(script, OD_ITEM_PEER, 0, &peer->bytes, peer->size);
		return;
	}
	SCRIPT_CALL(script, socket, slot, socket->domain, socket->type | flags, socket->protocol);
	if (peer->size) {
		SCRIPT_CALL(script, connect, 0, slot, GIVEN, peer->size);
		script_item(script, OD_ITEM_INPUT, 1, &peer->bytes, peer->size);
	} else if (local->size) {
		SCRIPT_CALL(script, bind, 0, slot, GIVEN, local->size);
		script_item(script, OD_ITEM_INPUT, 1, &local->bytes, local->size);
	}
	if (local->size)
		script_item(script, OD_ITEM_LOCAL, 0, &local->bytes, local->size);
	if (socket->kind == LISTENER)
		SCRIPT_CALL(script, listen, 0, slot, SOMAXCONN);
}

static void make_pipe(struct script *script, const struct description *end)
{
	const struct description *both[] = { end, end->other };
	int slots[] = { openings_slot(end), openings_slot(end->other) };

	SCRIPT_CALL(script, pipe2, 0, GIVEN, 0);
	script_item(script, OD_ITEM_OUTPUT, OD_SLOT_OTHER, slots, sizeof(slots));
	for (int i = 0; i < 2; i++)
		if (both[i]->flags & O_NONBLOCK)
			SCRIPT_CALL(script, fcntl, 0, slots[i], F_SETFL, O_NONBLOCK);
}

static void make(struct script *script, const struct description *description)
{
	int slot = openings_slot(description), flags = description->flags & O_NONBLOCK;

	switch (description->kind) {
	case NAMED:
	case NAMELESS:
		return make_file(script, description, slot);
	case LISTENER:
	case SOCKET:
	case ACCEPTED:
		return make_socket(script, description, slot);
	case PIPE:
		return description->other ? make_pipe(script, description) : (void)0;
	case COUNTER:
		if (proc_number(description->details, "eventfd-semaphore:", 10, 0))
			flags |= EFD_SEMAPHORE;
		return SCRIPT_CALL(
			script, eventfd2, slot,
			MIN(proc_number(description->details, "eventfd-count:", 16, 0), INT32_MAX),
			flags);
	case TIMER:
		return SCRIPT_CALL(script, timerfd_create, slot, CLOCK_MONOTONIC, flags);
	case EPOLL:
		return SCRIPT_CALL(script, epoll_create1, slot, 0);
	default:
		return add_descriptor(script, description, slot);
	}
}

void openings_make(struct script *first)
{
	const struct description *standards[STANDARD_COUNT] = { 0 };
	bool *is_used = must(calloc(description_count + 1, sizeof(*is_used)));

	first_slot = STANDARD_COUNT;
	for_each(process, processes, process_count)
	{
		for_each(descriptor, process->descriptors, process->descriptor_count)
		{
			first_slot = MAX(first_slot, descriptor->fd.fd + 1);
			if (standard_of(descriptor) >= 0)
				standards[standard_of(descriptor)] = descriptor->description;
			else
				is_used[descriptor->description->number] = true;
		}
		for_each(backing, process->backings, process->mapping_count) if (*backing)
			is_used[(*backing)->number] = true;
	}
	for (int fd = 0; fd < STANDARD_COUNT; fd++)
		if (standards[fd])
			add_descriptor(first, standards[fd], fd);
	for (enum description_kind kind = 0; kind < KINDS; kind++)
		for_each(description, descriptions,
			 description_count) if ((*description)->kind == kind &&
						(is_used[(*description)->number] ||
						 kind == LISTENER || kind == PIPE))
			make(first, *description);
	for (int fd = 0; fd < STANDARD_COUNT; fd++)
		if (standards[fd])
			SCRIPT_CALL(first, dup3, first_slot + fd, fd, first_slot + fd, 0);
	free(is_used);
}

static int by_number(const void *left, const void *right)
{
	return COMPARE(((const struct descriptor *)left)->fd.fd,
		       ((const struct descriptor *)right)->fd.fd);
}

/* The list names each file by the descriptor that it had when it was added. */
static void add_watches(struct script *script, const struct process *process, int epoll,
			const char *list)
{
	for (const char *line = list; (line = strstr(line, "\ntfd:")); line++) {
		struct descriptor watched;
		unsigned long long data;
		unsigned int events;
		char text[128];

		snprintf(text, sizeof(text), "%.*s", (int)strcspn(line + 1, "\n"), line + 1);
		if (sscanf(text, "tfd: %d events: %x data: %llx", &watched.fd.fd, &events, &data) !=
			    3 ||
		    !bsearch(&watched, process->descriptors, process->descriptor_count,
			     sizeof(watched), by_number))
			continue;
		SCRIPT_CALL(script, epoll_ctl, 0, epoll, EPOLL_CTL_ADD, watched.fd.fd, GIVEN);
		script_item(script, OD_ITEM_INPUT, 3,
			    &(struct epoll_event){ events, { .u64 = data } },
			    sizeof(struct epoll_event));
	}
}

void openings_arrange(struct script *script, const struct process *process)
{
	SCRIPT_CALL(script, close_range, 0, 0, first_slot - 1, 0);
	for_each(descriptor, process->descriptors, process->descriptor_count)
	{
		int slot = standard_of(descriptor) < 0 ? openings_slot(descriptor->description)
						       : first_slot + standard_of(descriptor);

		SCRIPT_CALL(script, dup3, descriptor->fd.fd, slot, descriptor->fd.fd,
			    descriptor->fd.close_on_exec ? O_CLOEXEC : 0);
	}
	SCRIPT_CALL(script, close_range, 0, first_slot, INT32_MAX, 0);
	for_each(descriptor, process->descriptors, process->descriptor_count)
	{
		struct description *description = descriptor->description;

		if (description->kind == EPOLL && !description->is_watched)
			add_watches(script, process, descriptor->fd.fd, description->details);
		description->is_watched = true;
	}
}
