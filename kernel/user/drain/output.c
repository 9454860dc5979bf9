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
#include <sys/resource.h>
#include <unistd.h>
#include <zstd.h>

#include "kernel/user/drain/room.h"
#include "kernel/user/drain/shared.h"
#include "logfmt/writer.h"

#define ZSTD_LEVEL 1 /* the fastest with entropy coding, which halves random text */
#define SEAL_SIZE 128 /* at most, with its frame */
#define BALLAST_SIZE (64 << 10)

struct batch {
	enum od_frame_type type;
	size_t size;
	char bytes[64 << 10];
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
static struct od_writer writer;
static bool writable;
static __u64 files_size;
static struct deferred_file deferred;
static struct batch file_records = { .type = OD_FRAME_FILES };
static struct batch path_records = { .type = OD_FRAME_PATHS };

void output_stop(const char *reason)
{
	publish(session->state, OD_SESSION_STOPPED);
	stopped = true;
	if (!atomic_exchange(&explained, true))
		say("recording stopped, and the program goes on: %s", reason);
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
	__u64 used = writer.size + files_size + SEAL_SIZE;

	if (used > size_limit || size > size_limit - used)
		limit_met = "the recording has reached its --max-size";
	else if (!file && writer.size + size + SEAL_SIZE > file_limit.rlim_cur)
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

static void write_frame(enum od_frame_type type, __u32 task, const void *data, size_t size)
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
	error = od_writer_frame(&writer, type, task, data, size);
	if (error) {
		writable = false;
		output_stop_on_error(error);
	}
}

static void write_batch(struct batch *batch)
{
	if (batch->size)
		write_frame(batch->type, 0, batch->bytes, batch->size);
	batch->size = 0;
}

/* Files go first, since paths name them. */
static void write_batches(void)
{
	write_batch(&file_records);
	write_batch(&path_records);
}

static void *extend_batch(struct batch *batch, size_t size)
{
	void *record;

	if (batch->size + size > sizeof(batch->bytes))
		write_batches();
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

void output_frame(enum od_frame_type type, __u32 task, const void *data, size_t size)
{
	pthread_mutex_lock(&lock);
	write_batches();
	write_frame(type, task, data, size);
	pthread_mutex_unlock(&lock);
}

void output_file(const struct od_file *file)
{
	if (!output_active())
		return;
	pthread_mutex_lock(&lock);
	memcpy(extend_batch(&file_records, sizeof(*file)), file, sizeof(*file));
	pthread_mutex_unlock(&lock);
}

void output_path(const struct od_path *record, const char *path, const char *target,
		 const struct od_path_identity *identity)
{
	size_t size = OD_ALIGN8(sizeof(*record) + record->path_size + record->target_size);
	size_t trailer = record->flags & OD_PATH_IDENTIFIED ? sizeof(*identity) : 0;
	char *at;

	if (!output_active())
		return;
	pthread_mutex_lock(&lock);
	at = extend_batch(&path_records, size + trailer);
	memcpy(at + size, identity, trailer);
	at = mempcpy(at, record, sizeof(*record));
	at = mempcpy(at, path, record->path_size);
	memcpy(at, target, record->target_size);
	pthread_mutex_unlock(&lock);
}

bool output_claim(__u64 size)
{
	bool granted;

	pthread_mutex_lock(&lock);
	granted = fits(size, true);
	if (granted)
		files_size += size;
	pthread_mutex_unlock(&lock);
	return granted;
}

void output_unclaim(__u64 size)
{
	pthread_mutex_lock(&lock);
	files_size -= size;
	pthread_mutex_unlock(&lock);
}

__u64 output_size(void)
{
	__u64 size;

	pthread_mutex_lock(&lock);
	size = writer.size + files_size;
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
	return openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int fill_directory(const struct od_facts *facts)
{
	int log, error;

	directory = open(directory_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (directory < 0 || fstat(directory, &directory_status) ||
	    mkdirat(directory, "files", 0700))
		return -errno;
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
	if (error)
		return error;

	log = create_file("log");
	if (log < 0)
		return -errno;
	error = od_writer_open(&writer, log, ZSTD_LEVEL);
	return error ?: od_writer_frame(&writer, OD_FRAME_FACTS, 0, facts, sizeof(*facts));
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
	rmdir(directory_path);
}

bool output_seal(__u32 flags, __s32 status)
{
	int error;

	if (!directory_path)
		return true;

	pthread_mutex_lock(&lock);
	write_batches();
	if (!output_active()) {
		output_stop("the recorder stalled, and the program stopped waiting for it");
		flags |= OD_SEAL_TRUNCATED;
	}
	close(ballast);
	error = od_writer_seal(&writer, flags, status, now(CLOCK_MONOTONIC));
	writable = false;
	/* A network file system may report a failed write only here. */
	if (close(writer.fd) && !error)
		error = -errno;
	pthread_mutex_unlock(&lock);

	if (error)
		say("cannot finish %s: %s", directory_path, strerror(-error));
	return !error;
}
