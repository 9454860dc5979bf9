// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "kernel/core/stored.h"
#include "kernel/core/arguments.h"
#include "kernel/core/hash.h"

#define SETTLING_SECONDS 2
#define MAX_STORED_AGAIN (1ul << 20)
#define TRIES 3

/* Returns false if the slot is empty, is being changed, or has sites outside the table. */
static bool copy_entry(const struct od_session *session, __u32 slot, struct od_stored *stored)
{
	const struct od_stored *entry = &session->stored[slot % OD_STORED_SLOTS];
	__u32 file = __atomic_load_n(&entry->file, __ATOMIC_ACQUIRE);

	/* The drain may be writing, which the second look finds out. */
	*stored = *entry;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return file && __atomic_load_n(&entry->file, __ATOMIC_ACQUIRE) == file &&
	       stored->file == file &&
	       (__u64)stored->first_site + stored->site_count <= OD_MAX_SITES;
}

bool od_find_any_version(const struct od_session *session, const struct od_stored *version,
			 struct od_stored *stored)
{
	__u32 slot = od_stored_slot(version->device, version->inode);

	for (int i = 0; i < OD_STORED_PROBES; i++)
		if (copy_entry(session, slot + i, stored) && stored->device == version->device &&
		    stored->inode == version->inode)
			return true;
	return false;
}

bool od_find_version(const struct od_session *session, const struct od_stored *version, __u32 flags,
		     struct od_stored *stored)
{
	return od_find_any_version(session, version, stored) && (stored->flags & flags) == flags &&
	       stored->size == version->size && stored->mtime == version->mtime &&
	       stored->ctime == version->ctime;
}

static bool store(const struct od_session *session, const struct od_open_file *file, __u32 flags,
		  struct od_stored *stored)
{
	/* Another task's request can be replacing the entry. */
	for (int tries = 0; tries < TRIES; tries++) {
		__u32 answer = od_ask_to_store(file, flags);

		if (!answer || answer > OD_STORED_SLOTS)
			break;
		if (copy_entry(session, answer - 1, stored))
			return true;
	}
	return false;
}

bool od_store_version(const struct od_session *session, const struct od_open_file *file,
		      const struct od_stored *version, __u32 flags, struct od_stored *stored)
{
	__u32 needed = OD_STORED_SETTLED | (flags & OD_ASK_CODE ? OD_STORED_SCANNED : 0);

	return od_find_version(session, version, needed, stored) ||
	       store(session, file, flags, stored);
}

bool od_has_settled(const struct od_stored *version)
{
	return version->ctime / (__s64)OD_SECOND + SETTLING_SECONDS < od_wall_seconds();
}

__u32 od_store_opened(const struct od_session *session, const struct od_open_file *file,
		      const struct od_stored *version)
{
	struct od_stored stored;

	if (od_find_version(session, version, OD_STORED_SETTLED, &stored))
		return stored.file;
	if (version->size <= MAX_STORED_AGAIN && od_has_settled(version) &&
	    store(session, file, 0, &stored) && stored.flags & OD_STORED_SETTLED)
		return stored.file;
	return 0;
}

void od_draft_stored(struct od_draft *draft, int slot, const struct od_stored *stored,
		     const __u64 *sites)
{
	od_draft_value(draft, OD_ITEM_MAPPED, slot, (__u32)stored->file + 0);
	if (sites && stored->site_count)
		od_draft_item(draft, OD_ITEM_SITES, slot, sites,
			      stored->site_count * sizeof(*sites));
}

/*
 * Replay repeats the changes to such a file, so one version of it is enough. A large one reaches
 * the sandbox only this way, whatever else it was stored for.
 */
bool od_writer_stores(const struct od_session *session, const struct od_stored *version, bool first)
{
	struct od_stored stored;

	return !od_find_any_version(session, version, &stored) ||
	       (first && version->size > OD_LARGE_FILE);
}

void od_warn_of_device(__u32 rdev)
{
	if (rdev != OD_DEVICE_ZERO)
		od_warn("replay may not be exact: the program mapped a device");
}

void od_warn_unstored(void)
{
	od_warn("replay may not be exact: the program mapped a file that could not be stored");
}

static bool starts_with(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return !*prefix;
}

bool od_is_worth_noting(const char *path)
{
	return *path && !starts_with(path, "/proc/") && !starts_with(path, "/sys/");
}

__u64 od_hash_path(__u64 seed, const char *path, __u64 size)
{
	__u64 hash = seed, last = 0;

	for (; size >= sizeof(last); size -= sizeof(last), path += sizeof(last))
		hash = od_mix(hash, od_load64(path));
	memcpy(&last, path, size);
	return od_mix(hash, last);
}
