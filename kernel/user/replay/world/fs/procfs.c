// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/procfs.h"
#include "kernel/user/maps.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/base/ids.h"
#include "kernel/user/replay/base/steps.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/proc_texts.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/fs/sysfs.h"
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

/* A path in /proc, as far as it is about one process. */
struct entry {
	const char *rest; /* below the folder of the process or the thread; NULL if it is in none */
	int id;
	const struct od_process *process; /* NULL if the replay has none with @id */
	struct od_task *task; /* NULL once it has ended */
};

static const char *after_name(const char *path, const char *name)
{
	const char *rest = od_after(path, name);

	return !rest || !*rest ? rest : *rest == '/' ? rest + 1 : NULL;
}

static const char *after_number(const char *path, int *number)
{
	const char *rest = path;

	*number = od_parse(&rest);
	return rest == path ? NULL : after_name(rest, "");
}

static struct entry entry_of(const struct od_task *task, const struct od_node *node)
{
	const char *path = node->special ? od_after(od_node_path(node), "/proc/") : NULL, *below;
	struct entry entry = { .id = task->process->pid };

	if (path && (entry.rest = after_name(path, "thread-self")))
		entry.id = task->tid;
	else if (path)
		entry.rest = after_name(path, "self") ?: after_number(path, &entry.id);
	if (!entry.rest)
		return entry;
	entry.task = od_find_task(entry.id);
	entry.process = entry.task ? entry.task->process : od_find_process(entry.id);
	entry.task = entry.task ?: entry.process ? entry.process->threads : NULL;
	below = od_after(entry.rest, "task/");
	if (entry.process && below && (below = after_number(below, &entry.id))) {
		entry.rest = below;
		entry.task = od_find_task(entry.id);
		if (!entry.task || entry.task->process != entry.process)
			entry.process = NULL, entry.id = 0;
	}
	return entry;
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
	return od_file_of(text, kept);
}

const char *od_sandbox_twin(const struct od_task *task, const struct od_node *node)
{
	struct entry entry = entry_of(task, node);
	char *path = od_room(OD_PATH_MAX);

	/* The sandbox's first process is as good as any other container's. */
	if (!entry.rest || (!entry.process && entry.id == 1))
		return od_node_path(node);
	/* Its descriptors are the engine's. One that the program has is found by other means. */
	if (od_after(entry.rest, "fd/"))
		return entry.process && od_proc_link(task, node) ? "/proc/self/exe" : "/proc/0";
	od_format(path, OD_PATH_MAX, "/proc/%s/%s", entry.process ? "self" : "0", entry.rest);
	return path;
}

static bool has_proc(void)
{
	return !od_sys(access, "/proc/self", 0);
}

void od_judge_special(const struct od_task *task, const struct od_node *node, long result)
{
	struct entry entry = entry_of(task, node);
	const char *path = od_node_path(node);
	bool is_true_absence;

	if (entry.rest && !entry.process)
		is_true_absence = od_is_own_id(entry.id) || entry.id == 1;
	else
		is_true_absence =
			od_after(path, "/proc/") ? has_proc() : od_after(path, "/dev/fd/") != NULL;
	if (result == -EROFS || (result == -ENOENT && !is_true_absence))
		od_guess("%s could not be %s, since the sandbox is not the recorded machine", path,
			 result == -EROFS ? "changed" : "found");
	else if (result >= 0 && !od_after(path, "/dev/"))
		od_assume("%s, as the sandbox has it", path);
}

/* Returns 0 for an entry whose contents the sandbox's twin has. */
static int open_own(const struct od_task *task, const struct entry *entry)
{
	bool shares_memory = entry->task && entry->task->space == task->space;
	const char *rest = entry->rest;

	if (od_equal(rest, "task") || (od_equal(rest, "fd") && entry->task))
		return od_sys(open, "/", O_RDONLY);
	if (shares_memory && od_equal(rest, "cmdline"))
		return od_file_of(od_strings.arguments,
				  od_strings.environment - od_strings.arguments);
	if (shares_memory && od_equal(rest, "environ"))
		return od_file_of(od_strings.environment, od_strings.end - od_strings.environment);
	if (shares_memory && od_equal(rest, "maps"))
		return read_maps();
	return od_open_proc_text(entry->process, entry->task, rest);
}

/* Whether the replayer's own says little of the program, or of that other process. */
static bool misleads(const struct od_task *task, const struct entry *entry)
{
	static const char *const names[] = { "fdinfo/", "children", "auxv", "syscall", "timers" };

	for (__u64 i = 0; i < od_count(names); i++)
		if (od_after(entry->rest, names[i]))
			return true;
	return (!entry->task || entry->task->space != task->space) &&
	       (od_equal(entry->rest, "cmdline") || od_equal(entry->rest, "environ") ||
		od_after(entry->rest, "m") || od_after(entry->rest, "fd"));
}

/* These say only what happens to a process when it has crashed, or memory has run out. */
static bool is_idle_setting(const char *name)
{
	return od_equal(name, "coredump_filter") || od_equal(name, "oom_score_adj") ||
	       od_equal(name, "oom_adj");
}

static int open_copy(const char *path)
{
	int fd = od_sys(open, path, O_RDONLY);
	char text[32];
	long size = od_sys(read, fd, text, sizeof(text));

	od_sys(close, fd);
	od_assume("%s takes a new value, and keeps the sandbox's", path);
	return size < 0 ? 0 : od_file_of(text, size);
}

bool od_is_kept_in_proc(const struct od_node *node)
{
	return od_equal(node->name, "maps") || od_equal(node->name, "comm");
}

int od_open_special(const struct od_task *task, const struct od_node *node, int flags)
{
	struct entry entry = entry_of(task, node);
	const char *path = od_node_path(node);
	int fd = 0;

	if (od_is_in_sysfs(node))
		return od_open_sysfs(node, flags);
	if (od_equal(path, "/dev/tty")) {
		od_assume("the program has no controlling terminal");
		return -ENXIO;
	}
	if (entry.process && !(flags & (O_PATH | O_EXCL)) &&
	    (!(flags & O_ACCMODE) || od_equal(entry.rest, "comm")))
		fd = open_own(task, &entry);
	if (entry.process && flags & O_ACCMODE && is_idle_setting(entry.rest))
		fd = open_copy(od_sandbox_twin(task, node));
	if (fd)
		return fd;
	if (od_equal(path, "/proc") || (entry.process && misleads(task, &entry)))
		od_guess("%s, which in the sandbox tells of the replayer", path);
	fd = od_sys(open, od_sandbox_twin(task, node),
		    (flags & (O_ACCMODE | O_DIRECTORY | O_PATH | O_NOFOLLOW)) | O_NONBLOCK);
	od_judge_special(task, node, fd);
	return fd;
}

bool od_write_proc(const struct od_task *task, const struct od_node *node, const char *bytes,
		   __u64 size)
{
	struct entry entry = node && node->special ? entry_of(task, node) : (struct entry){ 0 };

	if (!entry.task || !entry.process || !od_equal(entry.rest, "comm"))
		return false;
	memset(entry.task->traits.name, 0, OD_NAME_SIZE);
	memcpy(entry.task->traits.name, bytes, od_min(size, OD_NAME_SIZE - 1ul));
	entry.task->traits.departed |= !task->step || task->replaced ? 1 << OD_TRAIT_NAME : 0;
	return true;
}

static const char *name_inherited(const struct od_descriptor *known)
{
	od_guess("the path of an inherited descriptor, which the recording does not hold");
	return S_ISCHR(known->mode) ? "/dev/pts/0" : "/dev/stdout";
}

static const char *name_object(const struct od_object *object, char *text)
{
	const struct od_descriptor *known = &object->descriptor;

	if (od_node_of(object))
		return od_node_path(od_node_of(object));
	if (object->kind == OD_OBJECT_FILE && object->real)
		od_sys(readlink, od_real_path(object), text, OD_PATH_MAX - 1);
	else if (S_ISFIFO(known->mode) || S_ISSOCK(known->mode))
		od_format(text, OD_PATH_MAX, "%s:[%lu]", S_ISFIFO(known->mode) ? "pipe" : "socket",
			  (long)known->inode);
	else if (S_ISCHR(known->mode) && known->rdev == OD_DEVICE_NULL)
		return "/dev/null";
	else if (known->mode & S_IFMT)
		return name_inherited(known);
	else
		od_format(text, OD_PATH_MAX, "anon_inode:[%s]",
			  object->kind == OD_OBJECT_COUNTER ? "eventfd"
			  : object->kind == OD_OBJECT_EPOLL ? "eventpoll"
			  : object->kind == OD_OBJECT_TIMER ? "timerfd"
			  : object->pid			    ? "pidfd"
							    : "signalfd");
	return text;
}

const char *od_proc_link(const struct od_task *task, const struct od_node *node)
{
	struct entry entry = entry_of(task, node);
	char *text = memset(od_room(OD_PATH_MAX), 0, OD_PATH_MAX);
	const char *number = entry.task && entry.process ? od_after(entry.rest, "fd/") : NULL;
	const struct od_object *object =
		number ? od_object_at(entry.task, od_parse(&number)) : NULL;

	if (!entry.task || !entry.process)
		return NULL;
	if (od_equal(node->name, "self") || od_equal(node->name, "thread-self")) {
		od_format(text, OD_PATH_MAX, *node->name == 's' ? "%u" : "%u/task/%u",
			  task->process->pid, task->tid);
		return text;
	}
	if (od_equal(entry.rest, "exe") && entry.process->executable)
		return od_node_path(entry.process->executable);
	if (od_equal(entry.rest, "cwd"))
		return od_node_path(entry.task->place->cwd);
	if (!object || *number)
		return NULL;
	return name_object(object, text);
}

static void add_entry(int fd, __u64 *count, int type, __u32 number)
{
	struct dirent entry = { number + 1, ++*count * sizeof(entry), sizeof(entry), type, "" };

	od_format(entry.name, sizeof(entry.name), "%u", number);
	od_sys(write, fd, &entry, sizeof(entry));
}

int od_list_proc(const struct od_task *task, const struct od_node *node)
{
	struct entry entry = entry_of(task, node);
	bool threads = entry.process && od_equal(entry.rest, "task");
	struct od_bytes records;
	__u64 count = 0;
	int fd;

	if (od_is_in_sysfs(node)) {
		od_read_sysfs(node, true, &records);
		return od_max(od_file_of(records.bytes, records.size), 0);
	}
	if (!threads && !(entry.process && entry.task && od_equal(entry.rest, "fd")))
		return 0;
	fd = od_max(od_file_of("", 0), 0);
	for_each_thread(thread, entry.process) {
		if (fd && threads)
			add_entry(fd, &count, DIRENT_DIRECTORY, thread->own_tid);
	}
	for (__u32 number = 0; fd && !threads && number < entry.task->table->size; number++)
		if (od_object_at(entry.task, number))
			add_entry(fd, &count, DIRENT_LINK, number);
	return fd;
}
