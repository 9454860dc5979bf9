// SPDX-License-Identifier: MIT
#include "kernel/user/drain/blobs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

#include "kernel/user/drain/output.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/sites/sites.h"
#include "kernel/user/drain/warnings.h"

#define INCOMING "incoming" /* a copy's name until its hash is known, if it needs one */
#define SMALL_FILE (256 << 10)

struct blob_name {
	char text[33];
};

static void *blobs;
static __u32 sites_used;
static __u64 uncloneable; /* the latest device whose file could not be reflinked */

static int by_hash(const void *left, const void *right)
{
	const struct blob *a = left, *b = right;

	return memcmp(a->hash, b->hash, sizeof(a->hash));
}

static struct blob_name name_of(const struct blob *blob)
{
	struct blob_name name = { "" };

	for (size_t i = 0; i < sizeof(blob->hash); i++)
		for (int half = 0; half < 2; half++)
			name.text[2 * i + half] =
				"0123456789abcdef"[blob->hash[i] >> 4 * !half & 15];
	return name;
}

/* Zeros are left as a hole: programs map large files that are mostly empty. */
static int write_chunk(int fd, const char *bytes, size_t size, off_t offset)
{
	if (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1))
		return ftruncate(fd, offset + size) ? -errno : 0;

	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(fd, bytes + done, size - done, offset + done);

		if (written <= 0)
			return written ? -errno : -EIO;
		done += written;
	}
	return 0;
}

/*
 * Fills in the hash and size of @blob from at most @size bytes of @source, and writes those same
 * bytes to @copy unless it is negative. Returns -ENODATA if reading fails, or the errno of a write.
 */
static int digest(struct blob *blob, int source, __u64 size, int copy)
{
	static char chunk[256 << 10];
	static XXH3_state_t *state;

	if (!state)
		state = must(XXH3_createState());
	XXH3_128bits_reset(state);
	for (blob->size = 0; blob->size < size;) {
		ssize_t got =
			pread(source, chunk, MIN(sizeof(chunk), size - blob->size), blob->size);
		int error;

		if (got < 0)
			return -ENODATA;
		if (!got)
			break;
		XXH3_128bits_update(state, chunk, got);
		error = copy < 0 ? 0 : write_chunk(copy, chunk, got, blob->size);
		if (error)
			return error;
		blob->size += got;
	}
	XXH128_canonicalFromHash((XXH128_canonical_t *)blob->hash, XXH3_128bits_digest(state));
	return 0;
}

/* The source may change at any moment, so the hash always comes from the bytes of the copy. */
static int copy_in(struct blob *blob, int source, __u64 device, __u64 size, int copy)
{
	if (!ioctl(copy, FICLONE, source))
		return digest(blob, copy, size, -1) ?: ftruncate(copy, blob->size) ? -errno : 0;
	uncloneable = device;
	return digest(blob, source, size, copy);
}

/* Where the file system allows, a copy has no name until it is whole: a kill then leaves nothing.
 */
static int open_copy(int files, bool *named)
{
	int copy = openat(files, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0400);

	*named = copy < 0;
	return *named ? openat(files, INCOMING, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400) : copy;
}

static int name_copy(int files, int copy, bool named, const char *name)
{
	struct fd_link link = fd_link(copy);

	if (named ? renameat(files, INCOMING, files, name)
		  : linkat(link.directory, link.name, files, name, AT_SYMLINK_FOLLOW))
		return -errno;
	return 0;
}

/* The caller has claimed @size bytes; what the folder does not gain is given back. */
static int keep(struct blob *blob, int source, __u64 device, __u64 size)
{
	bool named;
	int files = output_files_directory(), copy = open_copy(files, &named);
	int error = copy < 0 ? -errno : copy_in(blob, source, device, size, copy);

	if (!error && !set_find(&blobs, blob, by_hash)) {
		error = name_copy(files, copy, named, name_of(blob).text);
		blob->kept = !error;
	}
	/* A network file system may report a failed write only here. */
	if (copy >= 0 && close(copy) && blob->kept) {
		error = -errno;
		blob->kept = false;
		unlinkat(files, name_of(blob).text, 0);
	}
	if (named && !blob->kept)
		unlinkat(files, INCOMING, 0);
	output_unclaim(blob->kept ? size - blob->size : size);
	return error;
}

/* Like keep(), but the program waits only until the file is in memory. */
static int keep_small(struct blob *blob, int source, __u64 size)
{
	static char bytes[SMALL_FILE];
	ssize_t got = 1;

	output_settle();
	for (blob->size = 0; blob->size < size && got > 0; blob->size += MAX(got, 0))
		got = pread(source, bytes + blob->size, size - blob->size, blob->size);
	XXH128_canonicalFromHash((XXH128_canonical_t *)blob->hash, XXH3_128bits(bytes, blob->size));
	blob->kept = got >= 0 && !set_find(&blobs, blob, by_hash);
	if (blob->kept)
		output_defer(name_of(blob).text, bytes, blob->size);
	output_unclaim(blob->kept ? size - blob->size : size);
	return got < 0 ? -ENODATA : 0;
}

struct blob *blobs_add(int fd, __u64 device, __u64 size)
{
	struct blob found = { 0 }, *blob;
	int error;

	if (!output_active() || !output_claim(size))
		error = digest(&found, fd, size, -1);
	else if (size <= SMALL_FILE && device == uncloneable)
		error = keep_small(&found, fd, size);
	else
		error = keep(&found, fd, device, size);
	if (error && error != -ENODATA) {
		output_stop_on_error(error);
		error = digest(&found, fd, size, -1);
	}
	if (error)
		return NULL;

	blob = set_find(&blobs, &found, by_hash);
	if (blob)
		return blob;
	if (!found.kept && output_active())
		output_stop_at_limit();
	blob = must(malloc(sizeof(*blob)));
	*blob = found;
	set_add(&blobs, blob, by_hash);
	return blob;
}

static int share_sites(struct blob *blob, int fd)
{
	struct sites sites;
	int error = sites_find(fd, &sites);

	if (error)
		return error == -ENOEXEC ? 0 : error;
	if (sites.count > OD_MAX_SITES - sites_used) {
		error = -EOVERFLOW;
	} else {
		blob->first_site = sites_used;
		blob->site_count = sites.count;
		for (size_t i = 0; i < sites.count; i++)
			session->sites[sites_used++] = sites.offsets[i];
	}
	free(sites.offsets);
	return error;
}

void blobs_scan(struct blob *blob, int fd)
{
	int copy = -1;

	if (blob->scanned)
		return;
	output_settle();
	/* Nothing can shorten the copy while it is mapped. */
	if (blob->kept)
		copy = openat(output_files_directory(), name_of(blob).text, O_RDONLY | O_CLOEXEC);
	if (share_sites(blob, copy < 0 ? fd : copy))
		warnings_add("some rdtsc and cpuid instructions could not be intercepted");
	blob->scanned = true;
	if (copy >= 0)
		close(copy);
}
