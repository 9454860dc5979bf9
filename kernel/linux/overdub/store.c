// SPDX-License-Identifier: GPL-2.0
/* Has the drain store files and note paths, and looks up what it has stored. */
#include <linux/fs.h>
#include <linux/fs_struct.h>
#include <linux/nospec.h>

#include "calls.h"
#include "kernel/core/hash.h"
#include "recording.h"

#define SETTLING_SECONDS 2
#define MAX_STORED_AGAIN SZ_1M

/* Fills in the fields that tell one version of a file from another. */
static bool identify(struct file *file, struct od_stored *version)
{
	struct kstat status;

	if (vfs_getattr(&file->f_path, &status, STATX_BASIC_STATS, AT_STATX_SYNC_AS_STAT))
		return false;
	*version = (struct od_stored){
		.device = new_encode_dev(status.dev),
		.inode = status.ino,
		.size = status.size,
		.mtime = timespec64_to_ns(&status.mtime),
		.ctime = timespec64_to_ns(&status.ctime),
	};
	return true;
}

/* Returns false if the slot is empty, is being changed, or has sites outside the table. */
static bool copy_entry(struct od_task *task, u32 slot, struct od_stored *stored)
{
	struct od_stored *entry = &task->recording->shared->stored[slot % OD_STORED_SLOTS];
	/* The drain clears this before it changes the rest, and sets it afterwards. */
	u32 file = smp_load_acquire(&entry->file);

	/* The drain may be writing, which the second look finds out. */
	*stored = data_race(*entry);
	/* The copy must be complete before that look. */
	smp_rmb();
	return file && READ_ONCE(entry->file) == file && stored->file == file &&
	       (u64)stored->first_site + stored->site_count <= OD_MAX_SITES;
}

static bool find_any(struct od_task *task, const struct od_stored *version,
		     struct od_stored *stored)
{
	u32 slot = od_stored_slot(version->device, version->inode);

	for (int i = 0; i < OD_STORED_PROBES; i++)
		if (copy_entry(task, slot + i, stored) && stored->device == version->device &&
		    stored->inode == version->inode)
			return true;
	return false;
}

static bool find(struct od_task *task, const struct od_stored *version, u32 flags,
		 struct od_stored *stored)
{
	return find_any(task, version, stored) && (stored->flags & flags) == flags &&
	       stored->size == version->size && stored->mtime == version->mtime &&
	       stored->ctime == version->ctime;
}

static bool store(struct od_task *task, struct file *file, u32 flags, struct od_stored *stored)
{
	/* Another task's request can be replacing the entry. */
	for (int tries = 0; tries < 3 && od_logging(task); tries++) {
		struct od_message *message = od_message_new(OD_ASK_STORE, "");
		u32 answer;

		if (message) {
			message->request.flags = flags;
			message->file = get_file(file);
		}
		if (!od_ask(task, message, &answer) || !answer)
			break;
		if (copy_entry(task, answer - 1, stored))
			return true;
	}
	return false;
}

u32 od_stored_id(struct od_task *task, struct file *file)
{
	struct od_stored version, stored;

	if (!identify(file, &version) || !find(task, &version, OD_STORED_SETTLED, &stored))
		return 0;
	return stored.file;
}

u32 od_store_again(struct od_task *task, struct file *file)
{
	struct od_stored version, stored;

	if (!identify(file, &version))
		return 0;
	if (find(task, &version, OD_STORED_SETTLED, &stored))
		return stored.file;
	if (version.size <= MAX_STORED_AGAIN &&
	    version.ctime / NSEC_PER_SEC + SETTLING_SECONDS < ktime_get_real_seconds() &&
	    store(task, file, 0, &stored) && stored.flags & OD_STORED_SETTLED)
		return stored.file;
	return 0;
}

bool od_is_stored_somehow(struct od_task *task, struct file *file)
{
	struct od_stored version, stored;

	return identify(file, &version) && find_any(task, &version, &stored);
}

bool od_store_mapped(struct od_task *task, struct file *file, int slot, bool code)
{
	u32 needed = OD_STORED_SETTLED | (code ? OD_STORED_SCANNED : 0);
	struct od_stored version, stored;
	const u64 *sites;

	if (!identify(file, &version))
		return false;
	if (!find(task, &version, needed, &stored) &&
	    !store(task, file, OD_ASK_MAPPED | (code ? OD_ASK_CODE : 0), &stored))
		return false;
	od_draft_value(&task->draft, OD_ITEM_MAPPED, slot, stored.file);
	sites = task->recording->shared->sites + array_index_nospec(stored.first_site, OD_MAX_SITES);
	if (code && stored.site_count)
		od_draft_item(&task->draft, OD_ITEM_SITES, slot, sites,
			      stored.site_count * sizeof(*sites));
	return true;
}

/* Takes a reference to the directory that @path starts from. Returns false if there is none. */
static bool get_base(int fd, const char *path, struct path *base)
{
	struct file *file __free(fput) = NULL;

	if (path[0] == '/') {
		get_fs_root(current->fs, base);
		return true;
	}
	if (fd == AT_FDCWD) {
		get_fs_pwd(current->fs, base);
		return true;
	}
	file = fget_raw(fd);
	if (!file || !d_is_dir(file->f_path.dentry))
		return false;
	*base = file->f_path;
	path_get(base);
	return true;
}

static u64 hash_request(const struct path *base, const char *path, u32 flags)
{
	const struct inode *inode = d_inode(base->dentry);
	u64 hash = od_mix(od_mix(inode->i_sb->s_dev, inode->i_ino), flags), last = 0;
	size_t size = strlen(path);

	for (; size >= sizeof(last); size -= sizeof(last), path += sizeof(last))
		hash = od_mix(hash, od_load64(path));
	memcpy(&last, path, size);
	return od_mix(hash, last);
}

void od_note_path(struct od_task *task, int fd, const char *path, u32 flags)
{
	struct od_recording *recording = task->recording;
	struct path base __free(path_put) = {};
	struct od_message *message;
	u64 hash, *known;
	u32 answer;

	if (!*path || !od_logging(task) || strstarts(path, "/proc/") || strstarts(path, "/sys/") ||
	    !get_base(fd, path, &base))
		return;
	hash = hash_request(&base, path, flags);
	known = &recording->paths[hash % ARRAY_SIZE(recording->paths)];
	if (READ_ONCE(*known) == hash)
		return;
	message = od_message_new(OD_ASK_PATH, path);
	if (message) {
		message->request.flags = flags;
		get_fs_root(current->fs, &message->root);
		swap(message->base, base);
	}
	if (od_ask(task, message, &answer))
		WRITE_ONCE(*known, hash);
}
