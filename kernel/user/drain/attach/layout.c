// SPDX-License-Identifier: MIT
#include "kernel/user/drain/attach/layout.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "kernel/core/hash.h"
#include "kernel/user/drain/attach/link.h"
#include "kernel/user/drain/proc.h"
#include "kernel/user/drain/sites/image.h"
#include "kernel/user/drain/util.h"
#include "kernel/user/guest.h"

#define START_BRK_FIELD 47 /* of /proc/PID/stat */
#define STATE_FIELD 3

/* A line of /proc/PID/maps, and what follows it in smaps. */
struct area {
	__u64 start, end, offset, inode;
	unsigned int major, minor;
	char rights[5];
	const char *path, *flags;
};

struct known_file {
	dev_t device;
	ino_t inode;
	__s64 ctime;
	bool is_shared;
	__u32 id;
};

static bool begins(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* Their critical sections rely on the kernel to start them again. */
static bool has_restartable_sequences(int fd, size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	struct image image;
	bool has = bytes != MAP_FAILED && image_open(&image, bytes, size) &&
		   image_named_section(&image, "__rseq_cs").size;

	munmap(bytes, size);
	return has;
}

/* The stop is short, since all is known from a first look that came before it. */
static __u32 store(int link, int fd, const struct stat *status, bool is_shared)
{
	static struct known_file *known;
	static size_t count;
	struct known_file wanted = { status->st_dev, status->st_ino,
				     is_shared ? 0 : nanoseconds(status->st_ctim), is_shared, 0 };

	for_each(file, known, count) if (file->inode == wanted.inode &&
					 file->device == wanted.device &&
					 file->ctime == wanted.ctime &&
					 file->is_shared == is_shared) return file->id;
	wanted.id = link_store(link, fd, is_shared);
	return (*APPEND(known, count) = wanted).id;
}

/* Only a privileged user may follow the kernel's own link. Nothing but a regular file is opened. */
static int open_area(pid_t pid, const struct area *area, struct stat *status)
{
	char *paths[] = { text_of("/proc/%d/map_files/%llx-%llx", pid, area->start, area->end),
			  text_of("/proc/%d/root%s", pid, area->path),
			  text_of("/proc/%d/exe", pid) };
	int fd = -1;

	*status = (struct stat){ 0 };
	for_each(path, paths, ARRAY_SIZE(paths))
	{
		struct stat found;

		if (!status->st_mode && !stat(*path, &found) &&
		    (path == paths || found.st_ino == area->inode)) {
			*status = found;
			fd = S_ISREG(found.st_mode) ? open(*path, O_RDONLY | O_CLOEXEC) : -1;
		}
		free(*path);
	}
	return fd;
}

static const char *take_file(struct od_mapping *mapping, pid_t pid, const struct area *area,
			     int link)
{
	bool is_shared = area->rights[3] == 's', is_unsuited;
	struct stat status;
	int fd = open_area(pid, area, &status);

	is_unsuited = fd >= 0 && mapping->protection & PROT_EXEC &&
		      has_restartable_sequences(fd, status.st_size);
	mapping->file = fd < 0 ? 0 : store(link, fd, &status, is_shared);
	close(fd);
	if (is_unsuited)
		return text_of("%s relies on restartable sequences", area->path);
	if (status.st_mode && !S_ISREG(status.st_mode))
		return is_shared || strcmp(area->path, "/dev/zero")
			       ? text_of("it maps the device %s", area->path)
			       : NULL;
	if (!mapping->file)
		mapping->traits |= OD_MAPPING_UNSTORED;
	else if (is_shared)
		mapping->object = od_mix(status.st_dev, status.st_ino) | 1ull << 63;
	mapping->kind = !is_shared				       ? OD_MAPPING_FILE
			: strstr(area->flags, " mw") || !mapping->file ? OD_MAPPING_SHARED
								       : OD_MAPPING_VIEW;
	if (mapping->kind != OD_MAPPING_SHARED)
		mapping->object = 0;
	return NULL;
}

static const char *take_area(struct layout *layout, pid_t pid, const struct area *area, int link)
{
	const char *path = area->path;
	struct od_mapping *mapping;

	if (area->end > OD_VDSO_ADDRESS && area->start < OD_VDSO_ADDRESS + OD_ZONE_SIZE)
		return area->start == OD_VDSO_ADDRESS
			       ? "overdub's recorder is in it already"
			       : "it has memory where the recorder's belongs";
	if (begins(path, "[vvar") || begins(path, "[vsyscall]"))
		return NULL;
	if (begins(path, "anon_inode:") || begins(path, "/[aio]") || begins(path, "socket:"))
		return text_of("it shares memory with the kernel, through %s", path);

	mapping = APPEND(layout->mappings, layout->mapping_count);
	*mapping = (struct od_mapping){
		.start = area->start,
		.end = area->end,
		.offset = area->inode ? area->offset : 0,
		.protection = (area->rights[0] == 'r' ? PROT_READ : 0) |
			      (area->rights[1] == 'w' ? PROT_WRITE : 0) |
			      (area->rights[2] == 'x' ? PROT_EXEC : 0),
		.kind = area->rights[3] == 's' ? OD_MAPPING_SHARED : OD_MAPPING_ANONYMOUS,
		.traits = (strstr(area->flags, " dc") ? OD_MAPPING_NOT_FORKED : 0) |
			  (strstr(area->flags, " wf") ? OD_MAPPING_WIPED : 0),
	};
	if (mapping->kind == OD_MAPPING_SHARED)
		mapping->object =
			od_mix(makedev(area->major, area->minor), area->inode) | 1ull << 63;
	if (!strcmp(path, "[stack]")) {
		mapping->kind = OD_MAPPING_STACK;
		layout->image.stack_top = area->end;
	} else if (!strcmp(path, "[vdso]")) {
		mapping->traits |= OD_MAPPING_UNSTORED;
		layout->vdso = area->start;
	}
	if (path[0] != '/' || !strcmp(path, "/dev/zero (deleted)") || begins(path, "/SYSV") ||
	    begins(path, "/anon_hugepage"))
		return NULL;
	return take_file(mapping, pid, area, link);
}

static const char *read_mappings(struct layout *layout, pid_t pid, int link)
{
	char *text = proc_read(NULL, "%d/smaps", pid), *rest = text;
	const char *failure = NULL;
	struct area area = { 0 };

	for (char *line; !failure && (line = strsep(&rest, "\n"));) {
		int end = 0;

		if (begins(line, "VmFlags:") && area.path) {
			area.flags = line;
			failure = take_area(layout, pid, &area, link);
		} else if (*line < 'A' || *line > 'Z') {
			sscanf(line, "%llx-%llx %4s %llx %x:%x %llu %n", &area.start, &area.end,
			       area.rights, &area.offset, &area.major, &area.minor, &area.inode,
			       &end);
			area.path = line + end;
		}
	}
	free(text);
	return failure
		       ?: layout->vdso && layout->image.stack_top
			  ? NULL
			  : "it lacks the stack or the vDSO that exec gives";
}

/* A server may have written its title over these, and padded that. Returns how many there are. */
static size_t point_at(__u64 *words, const char *strings, size_t size, __u64 address)
{
	size_t count = 0;

	for (size_t at = 0; at < size; at += strlen(strings + at) + 1)
		if (strings[at])
			words[count++] = address + at;
	return count;
}

static void compose_stack(struct layout *layout, pid_t pid, const __u64 *auxv, size_t auxv_size,
			  const char *program)
{
	size_t sizes[] = { 0, 0, strlen(program) }, total = 0, room;
	char *parts[] = { proc_read(&sizes[0], "%d/cmdline", pid),
			  proc_read(&sizes[1], "%d/environ", pid), must(strdup(program)) };
	__u64 *words, *word, address;
	char *strings;

	for_each(size, sizes, ARRAY_SIZE(sizes)) total += *size + 1;
	total = roundup(total, 16);
	room = (total / 2 + 8) * sizeof(*words) + auxv_size;
	words = must(calloc(1, room + total));
	strings = (char *)words + room;
	address = layout->image.stack_top - total;

	word = words + 1;
	for (size_t i = 0, at = 0; i < ARRAY_SIZE(parts); at += sizes[i++] + 1) {
		size_t count;

		memcpy(strings + at, parts[i] ?: "", sizes[i]);
		free(parts[i]);
		if (i < 2) {
			count = point_at(word, strings + at, sizes[i], address + at);
			words[0] = i ? words[0] : count;
			word += count + 1;
			continue;
		}
		for (memcpy(word, auxv, auxv_size); word[0] != AT_NULL; word += 2)
			word[1] = word[0] == AT_EXECFN ? address + at : word[1];
	}
	layout->stack = (char *)words;
	layout->stack_size = roundup((word + 2 - words) * sizeof(*words), 16) + total;
	memmove(layout->stack + layout->stack_size - total, strings, total);
}

static __u64 heap_start(pid_t pid)
{
	char *text = proc_read(NULL, "%d/stat", pid), *at = text ? strrchr(text, ')') : NULL;
	__u64 start;

	for (int field = STATE_FIELD; at && field <= START_BRK_FIELD; field++)
		at = strchr(at + 1, ' ');
	start = at ? strtoull(at, NULL, 10) : 0;
	free(text);
	return start;
}

static const char *read_program(struct layout *layout, pid_t pid, int fd, int link)
{
	size_t auxv_size;
	__u64 *auxv = (void *)proc_read(&auxv_size, "%d/auxv", pid);
	struct rlimit stack = { 0 };
	struct stat status;
	Elf64_Ehdr header;
	char *path;

	if (!auxv || fstat(fd, &status) || pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return "its program cannot be read";
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		return "it is a 32-bit program, and only x86-64 is supported";
	layout->program = store(link, fd, &status, false);
	prlimit(pid, RLIMIT_STACK, NULL, &stack);
	layout->image.program_base = proc_auxv(pid, AT_ENTRY) - header.e_entry;
	layout->image.interpreter_base = proc_auxv(pid, AT_BASE);
	layout->image.brk = heap_start(pid);
	layout->image.stack_limit = stack.rlim_cur ?: 8 << 20;
	path = fd_path(fd);
	compose_stack(layout, pid, auxv, auxv_size, path);
	free(path);
	free(auxv);
	return layout->program ? NULL : "its program could not be stored";
}

const char *layout_read(struct layout *layout, pid_t pid, int link)
{
	char *path = text_of("/proc/%d/exe", pid);
	int program = open(path, O_RDONLY | O_CLOEXEC);
	const char *failure;

	*layout = (struct layout){ 0 };
	failure = read_mappings(layout, pid, link) ?: read_program(layout, pid, program, link);
	close(program);
	free(path);
	return failure;
}

void layout_free(struct layout *layout)
{
	free(layout->mappings);
	free(layout->stack);
	*layout = (struct layout){ 0 };
}
