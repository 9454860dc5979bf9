// SPDX-License-Identifier: MIT
#include "kernel/user/drain/cache.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "kernel/user/drain/util.h"

#define MOST_UNUSED (1ull << 30) /* bytes */
#define HASH_LENGTH (sizeof(struct blob_name) - 1)
#define SEALED_MODE (S_IFREG | 0400)
/* A copy is given this time, so any write to it shows. */
#define SEALED_TIME ((struct timespec){ 1, 0 })

struct name {
	char text[NAME_MAX + 1];
};

struct unused {
	struct blob_name name;
	__s64 time;
	__u64 size;
};

static int store = -1;
static bool has_grown;

static bool is_own(int directory, mode_t forbidden)
{
	struct stat status;

	return !fstat(directory, &status) && status.st_uid == geteuid() &&
	       !(status.st_mode & forbidden);
}

/* Under sudo, the home may be another user's, where root must make nothing. */
static int make_directory(const char *path)
{
	int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), parent;
	char *copy;

	if (directory >= 0 || errno != ENOENT || !strcmp(path, "/"))
		return directory;
	copy = must(strdup(path));
	parent = make_directory(dirname(copy));
	if (parent >= 0 && is_own(parent, 0) && (!mkdir(path, 0700) || errno == EEXIST))
		directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	close(parent);
	free(copy);
	return directory;
}

void cache_open(const char *path)
{
	store = path && path[0] == '/' ? make_directory(path) : -1;
	if (store >= 0 && !is_own(store, 077)) {
		close(store);
		store = -1;
	}
}

bool cache_suits(const struct source *source)
{
	struct fd_link link = fd_link(source->fd);
	char start[sizeof("/usr/") - 1];
	Elf64_Ehdr header;

	if (store < 0 || source->has_holes || source->size <= OD_MAX_POSTED)
		return false;
	/* A core dump is ELF too, and private. */
	if (pread(source->fd, &header, sizeof(header), 0) == sizeof(header) &&
	    !memcmp(header.e_ident, ELFMAG, SELFMAG))
		return header.e_type == ET_EXEC || header.e_type == ET_DYN;
	return readlinkat(link.directory, link.name, start, sizeof(start)) == sizeof(start) &&
	       !memcmp(start, "/usr/", sizeof(start));
}

static struct name name_of_version(const struct od_stored *version)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%llx-%llx-%llx-%llx-%llx", version->device,
		 version->inode, version->size, version->mtime, version->ctime);
	return name;
}

static bool is_intact(const char *name, __u64 size)
{
	struct stat status;

	return !fstatat(store, name, &status, AT_SYMLINK_NOFOLLOW) &&
	       status.st_mode == SEALED_MODE && status.st_uid == geteuid() &&
	       (__u64)status.st_size == size &&
	       nanoseconds(status.st_mtim) == nanoseconds(SEALED_TIME);
}

bool cache_find(const struct od_stored *version, struct blob *blob)
{
	struct blob_name name = { "" };

	if (readlinkat(store, name_of_version(version).text, name.text, HASH_LENGTH) != HASH_LENGTH)
		return false;
	for (size_t i = 0; i < sizeof(blob->hash); i++)
		if (sscanf(name.text + 2 * i, "%2hhx", &blob->hash[i]) != 1)
			return false;
	blob->size = version->size;
	return is_intact(blobs_name(blob).text, blob->size);
}

bool cache_link(const struct blob *blob, int files)
{
	struct blob_name name = blobs_name(blob);

	return !linkat(store, name.text, files, name.text, 0);
}

void cache_add(const struct od_stored *version, const struct blob *blob, int files)
{
	struct blob_name name = blobs_name(blob);

	if (!is_intact(name.text, blob->size)) {
		unlinkat(store, name.text, 0);
		if (utimensat(files, name.text, (struct timespec[]){ SEALED_TIME, SEALED_TIME },
			      0) ||
		    linkat(files, name.text, store, name.text, 0))
			return;
	}
	has_grown |= !symlinkat(name.text, store, name_of_version(version).text);
}

/* Another build of the drain may find other sites. */
static XXH64_hash_t checksum_of(const struct sites *sites)
{
	struct stat own = { 0 };

	stat("/proc/self/exe", &own);
	return XXH3_64bits_withSeed(sites->offsets, sites->count * sizeof(*sites->offsets),
				    own.st_size + nanoseconds(own.st_mtim));
}

static struct name name_of_sites(const struct blob *blob)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%s.sites", blobs_name(blob).text);
	return name;
}

bool cache_find_sites(const struct blob *blob, struct sites *sites)
{
	int fd = store < 0 ? -1 : openat(store, name_of_sites(blob).text, O_RDONLY | O_CLOEXEC);
	size_t room = (OD_MAX_SITES + 1) * sizeof(*sites->offsets);
	ssize_t size;

	if (fd < 0)
		return false;
	sites->offsets = must(malloc(room));
	size = read(fd, sites->offsets, room);
	close(fd);
	sites->count = size / sizeof(*sites->offsets) - 1;
	if (size >= (ssize_t)sizeof(*sites->offsets) &&
	    sites->offsets[sites->count] == checksum_of(sites))
		return true;
	free(sites->offsets);
	return false;
}

/* A reader that comes in between finds the checksum wrong. */
void cache_add_sites(const struct blob *blob, const struct sites *sites)
{
	XXH64_hash_t checksum = checksum_of(sites);
	FILE *file;
	int fd;

	if (store < 0 || !is_intact(blobs_name(blob).text, blob->size))
		return;
	fd = openat(store, name_of_sites(blob).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
		    0600);
	file = fd < 0 ? NULL : must(fdopen(fd, "w"));
	if (!file)
		return;
	if (sites->count)
		fwrite(sites->offsets, sizeof(*sites->offsets), sites->count, file);
	fwrite(&checksum, sizeof(checksum), 1, file);
	fclose(file);
}

static int newest_first(const void *left, const void *right)
{
	return COMPARE(((const struct unused *)right)->time, ((const struct unused *)left)->time);
}

/* Making or removing a link sets a copy's ctime, so that tells when it was last used. */
static void remove_unused(DIR *listing)
{
	struct unused *unused = NULL;
	size_t count = 0;
	__u64 total = 0;
	struct stat status;

	for (struct dirent *entry; (entry = readdir(listing));) {
		if (strlen(entry->d_name) != HASH_LENGTH ||
		    fstatat(store, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode) || status.st_nlink > 1)
			continue;
		unused = must(reallocarray(unused, count + 1, sizeof(*unused)));
		unused[count] =
			(struct unused){ .time = nanoseconds(status.st_ctim), status.st_size };
		memcpy(unused[count++].name.text, entry->d_name, HASH_LENGTH);
	}
	if (count)
		qsort(unused, count, sizeof(*unused), newest_first);
	for (size_t i = 0; i < count; i++)
		if ((total += unused[i].size) > MOST_UNUSED)
			unlinkat(store, unused[i].name.text, 0);
	free(unused);
}

static void remove_orphans(DIR *listing)
{
	for (struct dirent *entry; (entry = readdir(listing));) {
		char *owner = must(strndup(entry->d_name, strcspn(entry->d_name, ".")));

		if (*owner && faccessat(store, owner, F_OK, 0) && errno == ENOENT)
			unlinkat(store, entry->d_name, 0);
		free(owner);
	}
}

void cache_trim(void)
{
	DIR *listing = has_grown ? fdopendir(store) : NULL;

	if (!listing)
		return;
	remove_unused(listing);
	rewinddir(listing);
	remove_orphans(listing);
	closedir(listing);
	store = -1;
}
