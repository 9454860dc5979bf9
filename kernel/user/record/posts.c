// SPDX-License-Identifier: MIT
#include "kernel/user/record/posts.h"

#define SPINS 200 /* last for about as long as another task takes to post a file */

static struct od_postbox *postbox(void)
{
	return (void *)od_session + OD_POSTBOX_OFFSET;
}

static struct od_post *post_at(__u64 position)
{
	return (void *)postbox()->bytes + position % OD_POSTBOX_SIZE / 8 * 8;
}

/* Takes the box, and returns room for @post and @more bytes. With NULL, the box is not taken. */
static struct od_post *begin(const struct od_post *post, const char *name, __u64 more)
{
	struct od_postbox *box = postbox();
	__u64 size = OD_ALIGN8(sizeof(*post) + post->name_size + more), head, left;
	struct od_post *room;

	for (int spins = 0; !od_swap_if(&box->is_taken, false, true); spins++) {
		if (spins == SPINS)
			return NULL;
		__builtin_ia32_pause();
	}
	head = box->head;
	left = OD_POSTBOX_SIZE - head % OD_POSTBOX_SIZE;
	left = left < size ? left : 0;
	if (head - od_load(&box->tail) + left + size > OD_POSTBOX_SIZE) {
		od_store(&box->is_taken, false);
		return NULL;
	}
	if (left) {
		post_at(head)->size = left;
		post_at(head)->name_size = 0;
		od_store(&box->head, head += left);
	}
	room = post_at(head);
	*room = *post;
	room->size = size;
	memcpy(room + 1, name, post->name_size);
	return room;
}

static void finish(struct od_task *task, struct od_post *post)
{
	struct od_channel *channel = task->ring.channel;
	struct od_postbox *box = postbox();
	bool has_contents = post->version.file;

	post->channel = od_channel_index(channel);
	post->serial = channel->posted + 1;
	post->head = task->ring.head;
	post->time = task->ring.time;
	__atomic_add_fetch(&box->head, post->size, __ATOMIC_SEQ_CST);
	od_store(&box->is_taken, false);
	if (!__atomic_load_n(&box->is_watched, __ATOMIC_SEQ_CST))
		od_tell(OD_ASK_POST, 0, "");
	if (has_contents)
		od_store(&channel->posted, channel->posted + 1);
}

static bool post_name(struct od_task *task, const struct od_post *post, const char *name,
		      struct od_posted_directory *posted)
{
	struct od_post *room = begin(post, name, 0);

	if (!room)
		return false;
	if (S_ISDIR(post->mode) && postbox()->directories < OD_POSTED_DIRECTORY)
		*posted = (struct od_posted_directory){
			OD_POSTED_DIRECTORY + postbox()->directories++,
			od_identity_of(post->version.device, post->version.inode)
		};
	finish(task, room);
	return true;
}

static struct od_post describe(const struct od_task *task, __u32 directory, const char *name,
			       const struct stat *status)
{
	return (struct od_post){
		.task = task->id,
		.directory = directory,
		.name_size = strlen(name),
		.mode = status->st_mode,
		.uid = status->st_uid,
		.gid = status->st_gid,
		.version = od_version_of(status),
	};
}

static const char *name_in(const char *path)
{
	const char *name = path + strlen(path);

	while (name > path && name[-1] != '/')
		name--;
	return name;
}

static bool is_worth_copying(const struct stat *status)
{
	struct od_stored version = od_version_of(status), stored;

	return version.size <= OD_MAX_POSTED && od_has_settled(&version) &&
	       !od_stored_any(status, &stored);
}

static bool is_plain(const struct od_task *task, const struct stat *status)
{
	if (S_ISDIR(status->st_mode))
		return status->st_dev == task->process->plain_device;
	/* The run may have written to a file through another hard link. */
	return S_ISREG(status->st_mode) && status->st_nlink == 1;
}

/*
 * A file that the task's previous call looked at is not looked at again as it is opened. Its post
 * waits for what the descriptor shows, in any case.
 */
static int look(struct od_task *task, int base, const char *path, bool opens, struct stat *status)
{
	__u64 hash = od_hash_path(base, path, strlen(path));
	struct od_looked *looked = &task->looked;
	int error;

	if (opens && looked->syncs + 1 == task->syncs && looked->path == hash &&
	    S_ISREG(looked->status.st_mode)) {
		*status = looked->status;
		return 0;
	}
	error = od_sys(newfstatat, base, path, status, AT_SYMLINK_NOFOLLOW);
	if (!error && !S_ISLNK(status->st_mode))
		*looked = (struct od_looked){ task->syncs, hash, true, *status };
	return error;
}

bool od_post_path(struct od_task *task, __u32 directory, int base, const char *path, __u32 flags,
		  struct od_posted_directory *posted)
{
	const char *name = name_in(path);
	struct stat status = { 0 };
	struct od_post post;
	int error;

	if (task->filter || !*name || od_equal(name, ".") || od_equal(name, "..") ||
	    (flags & ~OD_ASK_OPENING && directory != OD_MADE_DIRECTORY))
		return false;
	error = look(task, base, path, flags && directory != OD_MADE_DIRECTORY, &status);
	if (error && error != -ENOENT)
		return false;
	if (directory == OD_MADE_DIRECTORY)
		return !S_ISLNK(status.st_mode);
	if (!error && !is_plain(task, &status))
		return false;
	post = describe(task, directory, name, &status);
	if (!flags || !S_ISREG(status.st_mode))
		return post_name(task, &post, name, posted);
	if (!task->call.row || task->call.row->family != OD_OPEN || !is_worth_copying(&status))
		return false;
	task->opening = (struct od_opening){ post, base, path };
	return true;
}

static bool is_same(const struct stat *status, const struct od_stored *version)
{
	struct od_stored now = od_version_of(status);

	return !memcmp(&now, version, sizeof(now));
}

/* One more byte is asked for, in case the size lies. */
static __u32 post_contents(struct od_task *task, int fd, const struct od_opening *opening)
{
	struct od_stored version = opening->post.version;
	struct od_post *post = begin(&opening->post, name_in(opening->path), version.size + 1);
	struct stat after;

	if (!post)
		return 0;
	if (od_sys(pread64, fd, (char *)(post + 1) + opening->post.name_size, version.size + 1,
		   0) != (long)version.size ||
	    od_sys(fstat, fd, &after) || !is_same(&after, &version)) {
		od_store(&postbox()->is_taken, false);
		return 0;
	}
	post->version.file = version.file = od_add(&od_session->last_file, 1);
	finish(task, post);
	task->posted = version;
	return version.file;
}

__u32 od_post_opened(struct od_task *task, int fd, const struct stat *status)
{
	struct od_opening opening = task->opening;
	__u32 file;

	if (!opening.path)
		return 0;
	task->opening.path = NULL;
	file = status && is_same(status, &opening.post.version) ? post_contents(task, fd, &opening)
								: 0;
	if (!file)
		od_store_path(task->ring.channel, opening.base, opening.path, OD_ASK_OPENING, NULL);
	return file;
}
