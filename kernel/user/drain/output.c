// SPDX-License-Identifier: MIT
#include "kernel/user/drain/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

#include "kernel/user/drain/room.h"
#include "kernel/user/drain/shared.h"
#include "logfmt/writer.h"

#define ZSTD_LEVEL 1 /* the fastest with entropy coding, which halves random text */
#define SEAL_SIZE 128 /* at most, with its frame */
#define NEXT_NAME "log.next"
#define STARTUP_NAME "log.start"
#define BALLAST_SIZE (64 << 10)

struct batch {
	enum od_frame_type type;
	size_t size;
	char bytes[64 << 10];
};

struct journal {
	struct od_writer writer;
	bool is_open, takes_events;
	struct batch files, paths;
};

struct deferred_file {
	char name[NAME_MAX + 1];
	const char *bytes; /* NULL if there is none */
	size_t size;
};

static const char *directory_path;
static int directory = -1, files = -1;
static struct stat directory_status;
static int ballast = -1; /* a nameless file that keeps disk space for the seal */
static __u64 size_limit;
static struct rlimit file_limit = { RLIM_INFINITY, RLIM_INFINITY };
static const char *_Atomic limit_met; /* explains the latest refusal */
static atomic_bool stopped; /* for good, whatever the shared state says later */
static atomic_bool explained;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all that follows */
static struct journal journals[3];
static struct journal *const current = &journals[0], *const next = &journals[1],
			     *const startup = &journals[2];
static bool writable;
static __u64 files_size, growth, startup_limit = -1;
static struct deferred_file deferred;

#define for_each_journal(journal, logs)                                                            \
	for_each(journal, journals,                                                                \
		 ARRAY_SIZE(journals)) if (journal->is_open && (logs) >> (journal - journals) & 1)

void output_stop(const char *reason)
{
	publish(session->state, OD_SESSION_STOPPED);
	stopped = true;
	if (!atomic_exchange(&explained, true))
		say("recording stopped, and the program goes on: %s", reason);
}

void output_stop_quietly(void)
{
	explained = true;
	output_stop("");
}

void output_stop_at_limit(void)
{
	output_stop(limit_met);
}

void output_stop_on_error(int error)
{
	char *reason = text_of("cannot write to %s: %s", directory_path,
			       error == -ENOSPC ? "no space left on the device" : strerror(-error));

	output_stop(reason);
	free(reason);
}

static bool fits(__u64 size, bool file)
{
	__u64 used = current->writer.size + next->writer.size + startup->writer.size + files_size +
		     SEAL_SIZE;

	if (used > size_limit || size > size_limit - used)
		limit_met = "the recording has reached its --max-size";
	else if (!file && MAX(current->writer.size, next->writer.size) + size + SEAL_SIZE >
				  file_limit.rlim_cur)
		limit_met = "the log has reached the limit on a file's size (ulimit -f)";
	else if (!room_take(size, file, used + size))
		limit_met = "its disk is filling up, and the space that is left is the program's";
	else
		return true;
	return false;
}

static int write_file(const char *name, const char *bytes, size_t size)
{
	int fd = openat(files, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400), error = 0;

	if (fd < 0)
		return -errno;
	for (ssize_t written; size && !error; bytes += written, size -= written) {
		written = write(fd, bytes, size);
		if (written <= 0)
			error = written ? -errno : -EIO;
	}
	if (close(fd) && !error)
		error = -errno;
	if (error)
		unlinkat(files, name, 0);
	return error;
}

static void write_deferred(void)
{
	int error = deferred.bytes ? write_file(deferred.name, deferred.bytes, deferred.size) : 0;

	deferred.bytes = NULL;
	if (!error)
		return;
	/* Events that name the file may already be in the rings. */
	files_size -= deferred.size;
	writable = false;
	output_stop_on_error(error);
}

/* @model is NULL, or has just got the same frame. */
static void write_frame(struct journal *journal, const struct journal *model,
			enum od_frame_type type, __u32 task, const void *data, size_t size)
{
	int error;

	write_deferred();
	if (!writable)
		return;
	if (!fits(sizeof(struct od_frame) + ZSTD_compressBound(size), false)) {
		writable = false;
		output_stop_at_limit();
		return;
	}
	error = model ? od_writer_repeat(&journal->writer, &model->writer, data)
		      : od_writer_frame(&journal->writer, type, task, data, size);
	if (error) {
		writable = false;
		output_stop_on_error(error);
	}
}

static void write_batch(struct journal *journal, struct batch *batch)
{
	if (batch->size)
		write_frame(journal, NULL, batch->type, 0, batch->bytes, batch->size);
	batch->size = 0;
}

/* Files go first, since paths name them. */
static void write_batches(struct journal *journal)
{
	write_batch(journal, &journal->files);
	write_batch(journal, &journal->paths);
}

static void *extend_batch(struct journal *journal, struct batch *batch, size_t size)
{
	void *record;

	if (batch->size + size > sizeof(batch->bytes))
		write_batches(journal);
	record = batch->bytes + batch->size;
	batch->size += size;
	return memset(record, 0, size);
}

void output_defer(const char *name, const void *bytes, size_t size)
{
	pthread_mutex_lock(&lock);
	write_deferred();
	deferred = (struct deferred_file){ .bytes = bytes, .size = size };
	snprintf(deferred.name, sizeof(deferred.name), "%s", name);
	pthread_mutex_unlock(&lock);
}

void output_settle(void)
{
	pthread_mutex_lock(&lock);
	write_deferred();
	pthread_mutex_unlock(&lock);
}

void output_frame(unsigned int logs, enum od_frame_type type, __u32 task, const void *data,
		  size_t size)
{
	const struct journal *model = NULL;

	pthread_mutex_lock(&lock);
	for_each_journal(journal, logs)
	{
		__u64 before;

		if (journal == startup && journal->writer.size >= startup_limit)
			journal->takes_events = false;
		if (!journal->takes_events)
			continue;
		write_batches(journal);
		before = journal->writer.size;
		write_frame(journal, model, type, task, data, size);
		if (!model && type == OD_FRAME_EVENTS)
			growth += journal->writer.size - before;
		model = model ?: journal;
	}
	pthread_mutex_unlock(&lock);
}

void output_file(unsigned int logs, const struct od_file *file)
{
	if (!output_active())
		return;
	pthread_mutex_lock(&lock);
	for_each_journal(journal, logs)
		memcpy(extend_batch(journal, &journal->files, sizeof(*file)), file, sizeof(*file));
	pthread_mutex_unlock(&lock);
}

void output_path(unsigned int logs, const struct od_path *record, const char *path,
		 const char *target, const struct od_path_identity *identity)
{
	size_t size = OD_ALIGN8(sizeof(*record) + record->path_size + record->target_size);
	size_t trailer = record->flags & OD_PATH_IDENTIFIED ? sizeof(*identity) : 0;

	if (!output_active())
		return;
	pthread_mutex_lock(&lock);
	for_each_journal(journal, logs)
	{
		char *at = extend_batch(journal, &journal->paths, size + trailer);

		memcpy(at + size, identity, trailer);
		at = mempcpy(at, record, sizeof(*record));
		at = mempcpy(at, path, record->path_size);
		memcpy(at, target, record->target_size);
	}
	pthread_mutex_unlock(&lock);
}

bool output_claim(__u64 size)
{
	bool granted;

	pthread_mutex_lock(&lock);
	granted = fits(size, true);
	files_size += granted ? size : 0;
	growth += granted ? size : 0;
	pthread_mutex_unlock(&lock);
	return granted;
}

void output_unclaim(__u64 size)
{
	pthread_mutex_lock(&lock);
	files_size -= size;
	growth -= size;
	pthread_mutex_unlock(&lock);
}

void output_discard(const char *name, __u64 size)
{
	unlinkat(files, name, 0);
	pthread_mutex_lock(&lock);
	files_size -= MIN(size, files_size);
	pthread_mutex_unlock(&lock);
}

__u64 output_growth(void)
{
	__u64 size;

	pthread_mutex_lock(&lock);
	size = growth;
	pthread_mutex_unlock(&lock);
	return size;
}

__u64 output_size(void)
{
	__u64 size;

	pthread_mutex_lock(&lock);
	size = current->writer.size + files_size;
	pthread_mutex_unlock(&lock);
	return size;
}

bool output_active(void)
{
	if (load(session->state) != OD_SESSION_RECORDING)
		stopped = true;
	return directory_path && !stopped;
}

int output_files_directory(void)
{
	return files;
}

bool output_is_directory(const struct stat *status)
{
	return status->st_dev == directory_status.st_dev &&
	       status->st_ino == directory_status.st_ino;
}

static int create_file(const char *name)
{
	return openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int open_journal(struct journal *journal, const char *name, const struct od_facts *facts)
{
	int log = create_file(name), error;

	if (log < 0)
		return -errno;
	error = od_writer_open(&journal->writer, log, ZSTD_LEVEL)
			?: od_writer_frame(&journal->writer, OD_FRAME_FACTS, 0, facts,
					   sizeof(*facts));
	journal->is_open = !error;
	journal->takes_events = journal != next;
	journal->files.type = OD_FRAME_FILES;
	journal->paths.type = OD_FRAME_PATHS;
	journal->files.size = journal->paths.size = 0;
	return error;
}

/* Returns its descriptor. Closing the last one of a large file takes long, so the caller does. */
static int drop_journal(struct journal *journal)
{
	int fd = journal->is_open ? journal->writer.fd : -1;

	if (journal->is_open)
		od_writer_close(&journal->writer);
	journal->is_open = false;
	return fd;
}

bool output_begin(enum log log, const struct od_facts *facts)
{
	int error;

	pthread_mutex_lock(&lock);
	error = log == NEXT_LOG ? open_journal(next, NEXT_NAME, facts)
				: open_journal(startup, STARTUP_NAME, facts);
	pthread_mutex_unlock(&lock);
	if (log == STARTUP_LOG)
		unlinkat(directory, STARTUP_NAME, 0);
	if (error)
		output_stop_on_error(error);
	return !error;
}

void output_begin_window(const void *window, size_t size)
{
	pthread_mutex_lock(&lock);
	write_frame(next, NULL, OD_FRAME_WINDOW, 0, window, size);
	next->takes_events = true;
	pthread_mutex_unlock(&lock);
}

bool output_promote(void)
{
	int old;

	if (renameat(directory, NEXT_NAME, directory, "log")) {
		output_stop_on_error(-errno);
		return false;
	}
	pthread_mutex_lock(&lock);
	old = drop_journal(current);
	*current = *next;
	next->is_open = false;
	next->writer.size = 0;
	pthread_mutex_unlock(&lock);
	close(old);
	return true;
}

void output_abandon(void)
{
	int old;

	pthread_mutex_lock(&lock);
	old = drop_journal(next);
	pthread_mutex_unlock(&lock);
	unlinkat(directory, NEXT_NAME, 0);
	close(old);
}

void output_limit_startup(__u64 more)
{
	pthread_mutex_lock(&lock);
	startup_limit = MIN(startup_limit, startup->writer.size + more);
	pthread_mutex_unlock(&lock);
}

int output_finish_startup(void)
{
	int fd = -1;

	pthread_mutex_lock(&lock);
	if (startup->is_open) {
		write_batches(startup);
		od_writer_seal(&startup->writer, OD_SEAL_TRUNCATED, 0, now(CLOCK_MONOTONIC));
		fd = drop_journal(startup);
	}
	pthread_mutex_unlock(&lock);
	return fd;
}

static int fill_directory(const struct od_facts *facts)
{
	int error;

	directory = open(directory_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (directory < 0 || fstat(directory, &directory_status) ||
	    mkdirat(directory, "files", 0700))
		return -errno;
	flock(directory, LOCK_EX);
	files = openat(directory, "files", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (files < 0)
		return -errno;

	ballast = create_file("ballast");
	if (ballast < 0)
		return -errno;
	/* On 9p, a file cannot be sized once it has lost its name. */
	error = -posix_fallocate(ballast, 0, BALLAST_SIZE);
	if (unlinkat(directory, "ballast", 0))
		return -errno;
	return error || !facts ? error : open_journal(current, "log", facts);
}

bool output_create(const char *path, __u64 max_size, const struct od_facts *facts)
{
	int error;

	umask(077);
	if (mkdir(path, 0700)) {
		if (errno == EEXIST)
			say("%s already exists; choose another name for the recording", path);
		else
			say("cannot create %s: %s", path, strerror(errno));
		return false;
	}
	directory_path = path;
	size_limit = max_size;
	error = fill_directory(facts);
	if (error) {
		say("cannot write to %s: %s", path, strerror(-error));
		output_remove();
		return false;
	}
	getrlimit(RLIMIT_FSIZE, &file_limit);
	room_watch(directory, max_size != NO_SIZE_LIMIT);
	writable = true;
	return true;
}

void output_let_go(void)
{
	close(directory);
	close(files);
	close(ballast);
}

void output_remove(void)
{
	DIR *listing = fdopendir(files);

	if (listing) {
		for (struct dirent *entry; (entry = readdir(listing));)
			unlinkat(files, entry->d_name, 0);
		closedir(listing);
	}
	unlinkat(directory, "files", AT_REMOVEDIR);
	unlinkat(directory, "log", 0);
	unlinkat(directory, NEXT_NAME, 0);
	rmdir(directory_path);
}

bool output_seal(__u32 flags, __s32 status)
{
	int error;

	if (!directory_path)
		return true;

	pthread_mutex_lock(&lock);
	write_batches(current);
	if (!output_active()) {
		if (!(flags & OD_SEAL_TRUNCATED))
			output_stop("the recorder stalled, and the program stopped waiting for it");
		flags |= OD_SEAL_TRUNCATED;
	}
	close(ballast);
	error = od_writer_seal(&current->writer, flags, status, now(CLOCK_MONOTONIC));
	writable = false;
	/* A network file system may report a failed write only here. */
	if (close(current->writer.fd) && !error)
		error = -errno;
	pthread_mutex_unlock(&lock);

	if (error)
		say("cannot finish %s: %s", directory_path, strerror(-error));
	return !error;
}
