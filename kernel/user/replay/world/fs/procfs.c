// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/procfs.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/objects/objects.h"

#define DIRENT_DIRECTORY 4
#define DIRENT_LINK 10

struct dirent {
	__u64 inode, next;
	__u16 size;
	__u8 type;
	char name[13];
};

struct od_strings od_strings;

/* The rest of a path below a replayed process in /proc, or NULL. */
static const char *own_entry(const struct od_task *task, const struct od_node *node,
			     struct od_process **process)
{
	const char *rest = node->special ? od_after(od_node_path(node), "/proc/") : NULL;
	const char *after_self = rest ? od_after(rest, "self/") : NULL;

	*process = task->process;
	if (!rest || after_self)
		return after_self;
	*process = od_find_process(od_parse(&rest));
	return *process && *rest == '/' ? rest + 1 : NULL;
}

static int file_of(const void *bytes, __u64 size)
{
	int fd = od_sys(memfd_create, "proc", 0);

	od_sys(write, fd, bytes, size);
	return fd;
}

static __u64 parse_hex(const char *text)
{
	__u64 value = 0;

	for (; *text != '-' && *text; text++)
		value = value << 4 | (*text <= '9' ? *text - '0' : *text - 'a' + 10);
	return value;
}

static int read_maps(void)
{
	__u64 room = (od_maps.count + 256) * (OD_PATH_MAX / 4), size = 0, kept = 0;
	int fd = od_sys(open, "/proc/self/maps", O_RDONLY);
	char *text = od_room(room + 1);

	if (fd < 0)
		return fd;
	for (long got; (got = od_sys(read, fd, text + size, room - size)) > 0;)
		size += got;
	od_sys(close, fd);
	text[size] = '\0';
	for (__u64 line = 0, end = 0; line < size; line = end) {
		while (end < size && text[end++] != '\n')
			;
		if (parse_hex(text + line) - OD_ZONE_START < OD_ZONE_END - OD_ZONE_START)
			continue;
		memmove(text + kept, text + line, end - line);
		kept += end - line;
	}
	return file_of(text, kept);
}

int od_open_proc(const struct od_task *task, const struct od_node *node)
{
	struct od_process *process;
	const char *entry = own_entry(task, node, &process);
	char *path;

	if (!entry)
		return 0;
	if (od_equal(entry, "task"))
		return od_sys(open, "/", O_RDONLY);
	if (process != task->process)
		return 0;
	if (od_equal(entry, "cmdline"))
		return file_of(od_strings.arguments, od_strings.environment - od_strings.arguments);
	if (od_equal(entry, "environ"))
		return file_of(od_strings.environment, od_strings.end - od_strings.environment);
	if (od_equal(entry, "maps"))
		return read_maps();
	if (od_equal(entry, "fd"))
		return od_sys(open, "/", O_RDONLY);
	if (od_after(entry, "fd/") || od_after(entry, "root") || od_after(entry, "cwd"))
		return 0;
	od_assume("%s, as the sandbox has it", od_node_path(node));
	od_format(path = od_room(OD_PATH_MAX), OD_PATH_MAX, "/proc/self/%s", entry);
	return od_sys(open, path, O_RDONLY | O_NONBLOCK);
}

static void add_entry(int fd, __u64 *count, int type, __u32 number)
{
	struct dirent entry = { number + 1, ++*count * sizeof(entry), sizeof(entry), type, "" };

	od_format(entry.name, sizeof(entry.name), "%u", number);
	od_sys(write, fd, &entry, sizeof(entry));
}

int od_list_proc(const struct od_task *task, const struct od_node *node)
{
	struct od_process *process;
	const char *entry = own_entry(task, node, &process);
	bool threads = entry && od_equal(entry, "task");
	__u64 count = 0;
	int fd;

	if (!threads && (!entry || !od_equal(entry, "fd") || process != task->process))
		return 0;
	fd = od_max(file_of("", 0), 0);
	for_each_task(thread)
		if (fd && threads && thread->process == process)
			add_entry(fd, &count, DIRENT_DIRECTORY, thread->own_tid);
	for (__u32 number = 0; fd && !threads && number < task->table->size; number++)
		if (od_object_at(task, number))
			add_entry(fd, &count, DIRENT_LINK, number);
	return fd;
}
