// SPDX-License-Identifier: MIT
/* The first half of opening a log: checks its frames, and indexes those that hold events. */
#include "logfmt/log.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "logfmt/checksum.h"
#include "logfmt/frame.h"
#include "logfmt/window.h"

struct scan {
	struct od_log *log;
	struct od_loader loader;
	struct od_bytes body; /* of the current frame, unless it holds events */
	struct od_walk walk;
};

#define bad_frame(scan, ...) od_bad_frame(&(scan)->loader, (scan)->walk.offset, __VA_ARGS__)

int od_damage(struct od_problem *problem, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem->text, sizeof(problem->text), format, arguments);
	va_end(arguments);
	return -EBADMSG;
}

int od_log_reach_task(struct od_log *log, __u32 number)
{
	if (od_grow(&log->tasks, &log->task_capacity, number + 1, sizeof(*log->tasks)))
		return -ENOMEM;
	if (log->task_count <= number)
		log->task_count = number + 1;
	return 0;
}

static int append(struct od_bytes *bytes, const void *data, size_t size)
{
	if (od_grow(&bytes->data, &bytes->capacity, bytes->size + size, 1))
		return -ENOMEM;
	if (size)
		memcpy(bytes->data + bytes->size, data, size);
	bytes->size += size;
	return 0;
}

/* Puts the piece that is about to be added behind *@last, which is the task's or a part's. */
static void chain_piece(struct od_log *log, struct od_task *task, __u32 *last)
{
	__u32 added = log->piece_count,
	      *link = *last ? &log->pieces[*last].next : &task->first_piece;

	log->pieces[added].next = *link;
	*link = *last = added;
	if (!log->pieces[added].next)
		task->last_piece = added;
}

static int take_events(struct scan *scan, const struct od_frame *frame,
		       const struct od_piece *piece)
{
	struct od_log *log = scan->log;
	__u32 number = od_renumber(&log->task_numbers, frame->task);
	struct od_task *task;

	if (!number || number >= OD_MAX_TASKS)
		return bad_frame(scan, "task %u is out of range", frame->task);
	if (od_log_reach_task(log, number) ||
	    od_grow(&log->pieces, &log->piece_capacity, log->piece_count + 1, sizeof(*piece)))
		return -ENOMEM;

	task = &log->tasks[number];
	log->pieces[log->piece_count] = *piece;
	chain_piece(log, task,
		    frame->type == OD_FRAME_EVENTS ? &task->last_piece : &task->last_of_snapshot);
	log->piece_count++;
	return od_verify_body(&scan->loader, piece);
}

static int take_fixed(struct scan *scan, void *value, size_t size)
{
	if (scan->body.size != size)
		return bad_frame(scan, "need %zu bytes, it holds %zu", size, scan->body.size);
	memcpy(value, scan->body.data, size);
	return 0;
}

static int take_facts(struct scan *scan)
{
	struct od_facts *facts = &scan->log->facts;
	int error = take_fixed(scan, facts, sizeof(*facts));
	bool terminated = memchr(facts->cwd, 0, sizeof(facts->cwd));

	if (error)
		return error;
	if (facts->recorder != OD_RECORDER_USER && facts->recorder != OD_RECORDER_KERNEL)
		return bad_frame(scan, "unknown recorder %u", facts->recorder);
	if (facts->cpuid_count > OD_MAX_CPUID)
		return bad_frame(scan, "%u cpuid rows are too many", facts->cpuid_count);
	for (size_t i = 0; i < sizeof(facts->uname) / sizeof(*facts->uname); i++)
		terminated &= !!memchr(facts->uname[i], 0, sizeof(facts->uname[i]));
	return terminated ? 0 : bad_frame(scan, "a text among the facts has no end");
}

static int take_files(struct scan *scan)
{
	const struct od_file *files = (const void *)scan->body.data;
	size_t count = scan->body.size / sizeof(*files);
	struct od_log *log = scan->log;

	if (scan->body.size % sizeof(*files))
		return bad_frame(scan, "its last file record is cut short");
	for (size_t i = 0; i < count; i++) {
		size_t id = od_renumber(&log->file_numbers, files[i].id);

		if (od_log_has_file(log, id) || id > ++log->stored_count + OD_MAX_FILE_GAP)
			return bad_frame(scan, "file %zu is out of place", id);
		if (files[i].size > __LONG_MAX__)
			return bad_frame(scan, "file %u is larger than a file can be", files[i].id);
		if (od_grow(&log->files, &log->file_capacity, id + 1, sizeof(*files)))
			return -ENOMEM;
		log->files[id] = files[i];
		log->files[id].id = id;
		if (log->file_count <= id)
			log->file_count = id + 1;
	}
	return 0;
}

/* The sandbox creates these paths under its root, so none may lead out of it. */
static bool is_contained(const char *path, size_t size)
{
	return size && path[0] == '/' && !memmem(path, size, "/../", 4) &&
	       !(size >= 3 && !memcmp(path + size - 3, "/..", 3));
}

static int take_paths(struct scan *scan)
{
	const struct od_bytes *body = &scan->body;

	for (size_t at = 0; at < body->size;) {
		struct od_path *path = (void *)(body->data + at);
		const char *text = (const char *)(path + 1);
		size_t left = body->size - at;

		if (left < sizeof(*path) || left < od_path_size(path))
			return bad_frame(scan, "its last path record is cut short");
		if (!is_contained(text, path->path_size) ||
		    memchr(text, 0, path->path_size + path->target_size))
			return bad_frame(scan, "a path is not plain and absolute");
		if (path->path_size >= PATH_MAX || path->target_size >= PATH_MAX)
			return bad_frame(scan, "a path is longer than Linux allows");
		path->file = od_renumber(&scan->log->file_numbers, path->file);
		if (!od_log_has_file(scan->log, path->file))
			return bad_frame(scan, "a path names file %u, which is not stored",
					 path->file);
		at += od_path_size(path);
	}
	return append(&scan->log->paths, body->data, body->size);
}

static int take_mark(struct scan *scan)
{
	__u64 time = 0;
	int error = take_fixed(scan, &time, sizeof(time));

	if (time > scan->log->mark)
		scan->log->mark = time;
	return error;
}

static int take_warning(struct scan *scan)
{
	struct od_bytes *warnings = &scan->log->warnings;

	return append(warnings, scan->body.data, scan->body.size) ?: append(warnings, "", 1);
}

static int take_seal(struct scan *scan)
{
	struct od_log *log = scan->log;
	int error = take_fixed(scan, &log->seal, sizeof(log->seal));

	if (error)
		return error;
	if (log->seal.log_size != scan->walk.offset)
		return bad_frame(scan, "the log was sealed at %llu bytes", log->seal.log_size);
	log->sealed = true;
	return 0;
}

static int take_window(struct scan *scan)
{
	int error = scan->walk.sequence == 1 ? od_read_window(scan->log, &scan->body) : -EBADMSG;

	return error == -EBADMSG ? bad_frame(scan, "it is no window's second frame") : error;
}

static int take_startup(struct scan *scan)
{
	struct od_log *log = scan->log;
	int error = take_fixed(scan, &log->startup, sizeof(log->startup));

	log->startup = od_renumber(&log->file_numbers, log->startup);
	if (!error && !od_log_has_file(log, log->startup))
		return bad_frame(scan, "the start-up is not stored");
	return error;
}

static int (*const takers[])(struct scan *) = {
	[OD_FRAME_WINDOW] = take_window,   [OD_FRAME_STARTUP] = take_startup,
	[OD_FRAME_FACTS] = take_facts,	   [OD_FRAME_FILES] = take_files,
	[OD_FRAME_PATHS] = take_paths,	   [OD_FRAME_MARK] = take_mark,
	[OD_FRAME_WARNING] = take_warning, [OD_FRAME_SEAL] = take_seal,
};

static int take_frame(struct scan *scan, const struct od_frame *frame)
{
	struct od_piece piece = od_walk_piece(&scan->walk);

	if (frame->type == OD_FRAME_EVENTS || frame->type == OD_FRAME_SNAPSHOT)
		return take_events(scan, frame, &piece);
	scan->body.size = 0;
	return od_load_body(&scan->loader, &piece, &scan->body) ?: takers[frame->type](scan);
}

static int check_type(struct scan *scan, const struct od_frame *frame)
{
	if (frame->type < OD_FRAME_FACTS || frame->type > OD_FRAME_STARTUP ||
	    frame->type == OD_FRAME_CONTENTS)
		return bad_frame(scan, "unknown type %u", frame->type);
	if ((frame->type == OD_FRAME_FACTS) != !frame->sequence)
		return bad_frame(scan, "the first frame, and no other, must hold the facts");
	return 0;
}

/*
 * The current frame runs past the end of the log. That is a torn tail, unless the log still
 * ends with a seal: then bytes are missing from its middle.
 */
static int check_tail(struct scan *scan)
{
	char tail[sizeof(struct od_frame) + ZSTD_COMPRESSBOUND(sizeof(struct od_seal))];
	__u64 left = scan->log->size - scan->walk.offset - 1;
	size_t size = left < sizeof(tail) ? left : sizeof(tail);
	int error = od_load_bytes(&scan->loader, tail, size, scan->log->size - size);
	struct od_frame frame;

	for (size_t at = 0; !error && at + sizeof(frame) <= size; at++) {
		memcpy(&frame, tail + at, sizeof(frame));
		if (frame.type == OD_FRAME_SEAL && frame.checksum == od_frame_checksum(&frame))
			return bad_frame(scan, "bytes are missing between it and the seal");
	}
	return error;
}

static int scan_frames(struct scan *scan)
{
	const struct od_frame *frame = &scan->walk.frame;
	struct od_log *log = scan->log;

	while (log->size - scan->walk.offset >= sizeof(*frame) && !log->sealed) {
		int error = od_walk_load(&scan->loader, &scan->walk) ?: check_type(scan, frame);

		if (error)
			return error;
		if (log->size - scan->walk.offset - sizeof(*frame) < frame->stored_size)
			return check_tail(scan);
		error = take_frame(scan, frame);
		if (error)
			return error;
		od_walk_on(&scan->walk);
	}
	if (log->sealed && scan->walk.offset < log->size)
		return od_damage(scan->loader.problem, "%llu bytes follow the seal",
				 log->size - scan->walk.offset);
	return 0;
}

static int scan_header(struct scan *scan)
{
	struct od_problem *problem = scan->loader.problem;
	struct od_log_header header;
	int error;

	if (scan->log->size < sizeof(header))
		return od_damage(problem, "the log's header: need %zu bytes, %llu remain",
				 sizeof(header), scan->log->size);
	error = od_load_bytes(&scan->loader, &header, sizeof(header), 0);
	if (error)
		return error;
	if (memcmp(header.magic, OD_MAGIC, sizeof(header.magic)))
		return od_damage(problem, "the log does not begin with \"" OD_MAGIC "\"");
	if (header.checksum != od_header_checksum(&header) || !header.version)
		return od_damage(problem, "the log's header fails its checksum");
	if (header.version > OD_FORMAT_VERSION) {
		snprintf(problem->text, sizeof(problem->text),
			 "it has format version %u, and this overdub reads up to version %u",
			 header.version, OD_FORMAT_VERSION);
		return -ENOTSUP;
	}
	scan->walk.offset = sizeof(header);
	return 0;
}

int od_log_open(struct od_log *log, int fd, __u64 size, struct od_problem *problem)
{
	struct scan scan = { .log = log, .loader = { .fd = fd, .problem = problem } };
	int error;

	log->fd = fd;
	log->size = size;
	log->file_count = log->piece_count = 1;
	if (od_grow(&log->files, &log->file_capacity, 1, sizeof(*log->files)) ||
	    od_log_reach_task(log, 1))
		return -ENOMEM;

	error = scan_header(&scan) ?: scan_frames(&scan);
	od_loader_free(&scan.loader);
	free(scan.body.data);
	if (error)
		return error;
	if (!scan.walk.sequence)
		return od_damage(problem, "the log ends before its first frame");
	log->whole_size = scan.walk.offset;
	log->truncated = !log->sealed || (log->seal.flags & OD_SEAL_TRUNCATED);
	return od_log_survey(log, problem);
}

void od_log_close(struct od_log *log)
{
	free(log->task_numbers.carried);
	free(log->file_numbers.carried);
	free(log->files);
	free(log->tasks);
	free(log->pieces);
	free(log->serials);
	free(log->paths.data);
	free(log->warnings.data);
}
