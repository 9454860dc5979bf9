// SPDX-License-Identifier: MIT
#include "kernel/user/drain/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/user/drain/util.h"
#include "logfmt/format.h"

#define NAME_SIZE 48

struct entry {
	char *path;
	__s64 time;
};

/* A static program has no name service but the file. */
static const char *home(void)
{
	static const char *found;
	FILE *users = (found = found ?: getenv("HOME")) ? NULL : fopen("/etc/passwd", "re");

	for (const struct passwd *user; users && !found && (user = fgetpwent(users));)
		found = user->pw_uid == getuid() ? must(strdup(user->pw_dir)) : NULL;
	if (users)
		fclose(users);
	return found;
}

static char *under_base(const char *variable, const char *in_home, const char *rest)
{
	const char *base = getenv(variable);

	if (base && base[0] == '/')
		return text_of("%s/%s", base, rest);
	return home() ? text_of("%s/%s/%s", home(), in_home, rest) : NULL;
}

static const char *store_of(const struct options *options)
{
	return options->store ?: under_base("XDG_DATA_HOME", ".local/share", "overdub");
}

char *shelf_cache(const struct options *options)
{
	char *store = options->store ? realpath(options->store, NULL) : NULL;

	return store ? text_of("%s/.files", store)
		     : under_base("XDG_CACHE_HOME", ".cache", "overdub/files");
}

static bool make_directories(const char *path, mode_t mode)
{
	char *parent = must(strdup(path));
	bool made =
		!mkdir(path, mode) || errno == EEXIST ||
		(errno == ENOENT && strcmp(path, ".") && make_directories(dirname(parent), 0777) &&
		 (!mkdir(path, mode) || errno == EEXIST));

	free(parent);
	return made;
}

char *shelf_new_path(const struct options *options, const char *program)
{
	const char *store = store_of(options), *name = strrchr(program, '/');
	size_t size;
	char date[32];

	if (!store) {
		say("there is no home directory for the store: name a place with -o or --store");
		return NULL;
	}
	if (!make_directories(store, 0700)) {
		say("cannot create %s: %s", store, strerror(errno));
		return NULL;
	}
	name = name ? name + 1 : program;
	for (size = strnlen(name, NAME_SIZE); size && (name[size] & 0xc0) == 0x80;)
		size--;
	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime(&(time_t){ time(NULL) }));
	return text_of("%s/%.*s-%s-%d", store, (int)size, name, date, getpid());
}

/* A pack begins with its log. */
static bool is_log(int directory, const char *name, struct stat *status)
{
	int fd = fstatat(directory, name, status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status->st_mode)
			 ? -1
			 : openat(directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char magic[sizeof(OD_MAGIC)];
	bool is = read(fd, magic, sizeof(magic)) == sizeof(magic) &&
		  !memcmp(magic, OD_MAGIC, sizeof(magic));

	close(fd);
	return is;
}

static int open_folder(int directory, const char *name)
{
	return openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Returns a descriptor of the directory, or -1 if it is no recording. */
static int open_recording(const char *path, struct stat *log)
{
	int directory = open_folder(AT_FDCWD, path);
	struct stat files;

	if (directory >= 0 && is_log(directory, "log", log) &&
	    !fstatat(directory, "files", &files, AT_SYMLINK_NOFOLLOW) && S_ISDIR(files.st_mode))
		return directory;
	close(directory);
	return -1;
}

char *shelf_enclosing(const char *path)
{
	char *given = must(strdup(path)), *folder = realpath(dirname(given), NULL);
	struct stat log;

	free(given);
	for (; folder && folder[1]; folder = dirname(folder))
		if (!close(open_recording(folder, &log)))
			return folder;
	return NULL;
}

/* The disk space of a recording's files, of which each that has several names counts its share. */
static __u64 visit_files(int directory, bool removes)
{
	DIR *files = fdopendir(open_folder(directory, "files"));
	struct stat status;
	__u64 size = 0;

	for (struct dirent *entry; files && (entry = readdir(files));) {
		if (fstatat(dirfd(files), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		size += status.st_blocks * S_BLKSIZE / MAX(status.st_nlink - 1, 1);
		if (removes)
			unlinkat(dirfd(files), entry->d_name, 0);
	}
	if (files)
		closedir(files);
	return size;
}

static bool has_strangers(int directory)
{
	static const char *const own[] = { ".", "..", "log", "log.next", "files" };
	DIR *listing = fdopendir(open_folder(directory, "."));
	bool found = !listing;

	for (struct dirent *entry; !found && (entry = readdir(listing));) {
		found = true;
		for_each(name, own, ARRAY_SIZE(own)) found &= !!strcmp(entry->d_name, *name);
	}
	if (listing)
		closedir(listing);
	return found;
}

/* Returns why it stays, or NULL. */
static const char *obstacle(int directory)
{
	if (flock(directory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return "it is being recorded";
	return has_strangers(directory) ? "it holds other files besides the recording" : NULL;
}

static const char *remove_recording(int directory, const char *path)
{
	visit_files(directory, true);
	unlinkat(directory, "log.next", 0);
	return unlinkat(directory, "files", AT_REMOVEDIR) || unlinkat(directory, "log", 0) ||
			       rmdir(path)
		       ? strerror(errno)
		       : NULL;
}

/* With a slash at its end, a link would be followed. */
static const char *without_slashes(const char *name)
{
	size_t size = strlen(name);

	while (size > 1 && name[size - 1] == '/')
		size--;
	return must(strndup(name, size));
}

bool shelf_remove(const struct options *options, const char *name)
{
	struct stat status;
	const char *path = without_slashes(name), *failure;
	int directory;

	if (*name && !strchr(name, '/') && lstat(name, &status) && store_of(options))
		path = text_of("%s/%s", store_of(options), name);
	directory = open_recording(path, &status);
	if (directory >= 0)
		failure = obstacle(directory)
				  ?: remove_recording(directory, realpath(path, NULL) ?: path);
	else if (lstat(path, &status))
		failure = strerror(errno);
	else if (!is_log(AT_FDCWD, path, &status) || shelf_enclosing(path))
		failure = "it is not a recording";
	else
		failure = unlink(path) ? strerror(errno) : NULL;
	close(directory);
	if (failure)
		say("cannot remove %s: %s", name, failure);
	return !failure;
}

static int newest_first(const void *left, const void *right)
{
	return COMPARE(((const struct entry *)right)->time, ((const struct entry *)left)->time);
}

static size_t list_store(const char *store, struct entry **entries)
{
	DIR *listing = store ? opendir(store) : NULL;
	size_t count = 0;
	struct stat log;

	for (struct dirent *found; listing && (found = readdir(listing));) {
		char *path = text_of("%s/%s", store, found->d_name);

		if (found->d_name[0] != '.' && !close(open_recording(path, &log)))
			*APPEND(*entries, count) = (struct entry){ path, nanoseconds(log.st_mtim) };
		else
			free(path);
	}
	if (listing)
		closedir(listing);
	if (count)
		qsort(*entries, count, sizeof(**entries), newest_first);
	return count;
}

bool shelf_trim(const struct options *options, const char *spared)
{
	struct entry *entries = NULL;
	size_t count = options->store_size || options->store_age
			       ? list_store(store_of(options), &entries)
			       : 0;
	bool went_well = true;
	__u64 total = 0;
	struct stat log;

	for_each(entry, entries, count)
	{
		int directory = open_recording(entry->path, &log);
		bool is_beyond = options->store_age &&
				 now(CLOCK_REALTIME) - entry->time > options->store_age;

		total += directory < 0 ? 0
				       : log.st_blocks * S_BLKSIZE + visit_files(directory, false);
		is_beyond |= options->store_size && total > options->store_size;
		if (directory >= 0 && is_beyond && strcmp(entry->path, spared ?: "") &&
		    !obstacle(directory)) {
			const char *failure = remove_recording(directory, entry->path);

			say("%s %s%s%s", failure ? "cannot remove" : "removed", entry->path,
			    failure ? ": " : "", failure ?: "");
			went_well &= !failure;
		}
		close(directory);
		free(entry->path);
	}
	free(entries);
	return went_well;
}
