// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/proc_texts.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/real.h"

#define ROOM (4 * OD_PAGE)
#define TICK (10 * OD_MILLISECOND)
/* The columns of "limits". */
#define LIMIT_NAME_WIDTH 26
#define LIMIT_WIDTH 21

struct text {
	const struct od_process *process;
	const struct od_task *task;
	char *bytes;
	__u64 size;
};

static void __attribute__((format(printf, 2, 3))) add(struct text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text->size += od_vformat(text->bytes + text->size, ROOM - text->size, format, args);
	va_end(args);
}

static void add_digits(struct text *text, __u64 value, int count, int bits)
{
	while (count--)
		add(text, "%x", (int)(value >> count * bits) & ((1 << bits) - 1));
}

/* Ends *@rest at its first @separator, and moves past that. Returns NULL at the end. */
static char *cut(char **rest, char separator)
{
	char *start = *rest, *end = start;

	while (*end && *end != separator)
		end++;
	*rest = end + !!*end;
	*end = '\0';
	return *rest == start ? NULL : start;
}

static const char *name_of(const struct text *text)
{
	return (text->task ?: od_world->running)->traits.name;
}

static const char *state_of(const struct text *text)
{
	if (!text->task)
		return "Z (zombie)";
	if (text->process->notices.stopped)
		return "T (stopped)";
	return text->task == od_world->running ? "R (running)" : "S (sleeping)";
}

static __u32 id_of(const struct text *text)
{
	return text->task ? text->task->tid : text->process->pid;
}

static __u64 pending_for(const struct od_process *process, __u32 tid)
{
	const struct od_pending *lists[] = { process->pending, process->notices.promised };
	__u64 set = 0;

	for (__u64 i = 0; i < od_count(lists); i++)
		for (const struct od_pending *pending = lists[i]; pending; pending = pending->next)
			set |= pending->tid == tid ? OD_SIGNAL_BIT(pending->info.si_signo) : 0;
	return set;
}

static __u64 handled_by(const struct od_process *process)
{
	__u64 set = 0;

	for (int signal = 1; signal <= OD_SIGNALS; signal++)
		if (od_signal_effect(&process->actions, signal) == OD_HANDLES)
			set |= OD_SIGNAL_BIT(signal);
	return set;
}

/* Adds the value for @key. Returns false if the sandbox's will do. */
static bool add_status(struct text *text, const char *key)
{
	const struct od_process *process = text->process;
	const struct {
		const char *key;
		__u64 value;
	} numbers[] = {
		{ "Tgid", process->pid },    { "NStgid", process->pid },
		{ "Pid", id_of(text) },	     { "NSpid", id_of(text) },
		{ "PPid", process->ppid },   { "NSpgid", process->pgid },
		{ "NSsid", process->sid },   { "Threads", process->tasks ?: 1 },
	}, sets[] = {
		{ "SigPnd", pending_for(process, id_of(text)) },
		{ "ShdPnd", pending_for(process, 0) },
		{ "SigBlk", text->task ? text->task->handling.mask : 0 },
		{ "SigIgn", od_signals_ignored(&process->actions) },
		{ "SigCgt", handled_by(process) },
	};
	const __u32 *ids = *key == 'U' ? process->uids : process->gids;
	__u64 before = text->size;

	for (__u64 i = 0; i < od_count(numbers); i++)
		if (od_equal(key, numbers[i].key))
			add(text, "%lu", (long)numbers[i].value);
	for (__u64 i = 0; i < od_count(sets); i++)
		if (od_equal(key, sets[i].key))
			add_digits(text, sets[i].value, 16, 4);
	if (od_equal(key, "Name") || od_equal(key, "State"))
		add(text, "%s", *key == 'N' ? name_of(text) : state_of(text));
	else if (od_equal(key, "Uid") || od_equal(key, "Gid"))
		add(text, "%u\t%u\t%u\t%u", ids[0], ids[1], ids[2], ids[1]);
	else if (od_equal(key, "Umask") && text->task)
		add_digits(text, text->task->place->umask, 4, 3);
	return text->size > before;
}

static void write_status(struct text *text, char *sandbox)
{
	for (char *line; (line = cut(&sandbox, '\n'));) {
		const char *key = cut(&line, ':') ?: "";

		add(text, "%s:\t", key);
		if (!add_status(text, key))
			add(text, "%s", line + !!*line);
		add(text, "\n");
	}
}

static void write_stat(struct text *text, char *sandbox)
{
	const struct od_process *process = text->process;
	long nice = text->task ? text->task->traits.values[OD_TRAIT_NICE] : 0;
	const struct {
		int field;
		long value;
	} kept[] = {
		{ 4, process->ppid },
		{ 5, process->pgid },
		{ 6, process->sid },
		{ 14, od_max(process->usage.seen, process->usage.spent) / TICK },
		{ 15, 0 },
		{ 18, 20 + nice },
		{ 19, nice },
		{ 20, process->tasks ?: 1 },
		{ 22, od_facts->monotonic / TICK },
	};
	char state[] = { *state_of(text), '\0' };
	__u64 next = 0;
	int field = 3;

	add(text, "%u (%s) %s", id_of(text), name_of(text), state);
	cut(&sandbox, ')');
	sandbox += !!*sandbox;
	cut(&sandbox, ' ');
	for (const char *value; (value = cut(&sandbox, ' '));)
		if (++field == (next < od_count(kept) ? kept[next].field : 0))
			add(text, " %ld", kept[next++].value);
		else
			add(text, " %s", value);
}

static void add_limit(struct text *text, __u64 limit)
{
	__u64 end = od_min(text->size + LIMIT_WIDTH, ROOM - 1);

	add(text, limit == RLIM64_INFINITY ? "unlimited" : "%lu", (long)limit);
	while (text->size < end)
		add(text, " ");
}

static void write_limits(struct text *text, char *sandbox)
{
	const struct rlimit64 *limit = text->process->limits;

	add(text, "%s\n", cut(&sandbox, '\n') ?: "");
	for (char *line;
	     limit < text->process->limits + od_count(text->process->limits) &&
	     (line = cut(&sandbox, '\n')) && strlen(line) >= LIMIT_NAME_WIDTH + 2 * LIMIT_WIDTH;
	     limit++) {
		line[LIMIT_NAME_WIDTH] = '\0';
		add(text, "%s", line);
		add_limit(text, limit->rlim_cur);
		add_limit(text, limit->rlim_max);
		add(text, "%s\n", line + LIMIT_NAME_WIDTH + 2 * LIMIT_WIDTH);
	}
}

int od_open_proc_text(const struct od_process *process, const struct od_task *task,
		      const char *name)
{
	void (*write)(struct text *, char *) = od_equal(name, "status")	  ? write_status
					       : od_equal(name, "stat")	  ? write_stat
					       : od_equal(name, "limits") ? write_limits
									  : NULL;
	struct text text = { process, task, od_room(ROOM), 0 };
	char *sandbox = memset(od_room(ROOM), 0, ROOM), path[32];
	int fd;

	if (od_equal(name, "comm"))
		add(&text, "%s\n", name_of(&text));
	if (!write)
		return text.size ? od_file_of(text.bytes, text.size) : 0;
	od_format(path, sizeof(path), "/proc/self/%s", name);
	fd = od_sys(open, path, O_RDONLY);
	if (fd < 0)
		return 0;
	od_sys(read, fd, sandbox, ROOM - 1);
	od_sys(close, fd);
	write(&text, sandbox);
	od_assume("/proc/self/%s, as the sandbox has it, with the program's ids", name);
	return od_file_of(text.bytes, text.size);
}
