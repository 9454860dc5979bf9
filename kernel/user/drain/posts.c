// SPDX-License-Identifier: MIT
#include "kernel/user/drain/posts.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "kernel/user/drain/output.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/shared.h"
#include "kernel/user/drain/store.h"
#include "kernel/user/drain/tree.h"

/* A task that asks waits for the posts that have come during a nap. */
#define NAP (MILLISECOND / 5)
#define IDLE_NAPS 5

static struct node **directories; /* that were posted; NULL for one that the run made */
static __u32 directory_count;
static bool has_news; /* posts have come since the box was last left unwatched */

static const struct node *find_directory(__u32 number)
{
	if (number < OD_POSTED_DIRECTORY)
		return tree_directory(number);
	number -= OD_POSTED_DIRECTORY;
	return number < directory_count ? directories[number] : NULL;
}

static void add_directory(struct node *node)
{
	if (directory_count == OD_POSTED_DIRECTORY)
		return;
	directories = must(reallocarray(directories, directory_count + 1, sizeof(*directories)));
	directories[directory_count++] = node;
}

static struct stat status_of(const struct od_post *post)
{
	return (struct stat){
		.st_dev = post->version.device,
		.st_ino = post->version.inode,
		.st_mode = post->mode,
		.st_uid = post->uid,
		.st_gid = post->gid,
		.st_size = post->version.size,
		.st_mtim = { post->version.mtime / SECOND, post->version.mtime % SECOND },
	};
}

/* A name that has a node may be no longer as it was, so what the task saw does not replace that. */
static void note(const struct od_post *post, const char *name)
{
	const struct node *parent = find_directory(post->directory);
	struct node *node = parent ? tree_find(parent, name) : NULL;
	struct stat status = status_of(post);
	bool news = parent && !node && (node = tree_add(parent, name, &status, ""));

	if (post->version.file && tree_is_unchanged(node, S_IFREG) && !node->record.file) {
		node->record.file = post->version.file;
		node->record.size = post->version.size;
		node->record.mtime = post->version.mtime;
		news = true;
	}
	if (news)
		tree_log(node);
	if (S_ISDIR(post->mode))
		add_directory(tree_original_directory(trees[0], node, &status));
}

static bool is_sound(const struct od_post *post, const char *name)
{
	if (post->version.file ? !S_ISREG(post->mode) || post->version.size > OD_MAX_POSTED
			       : post->mode && !S_ISREG(post->mode) && !S_ISDIR(post->mode))
		return false;
	return post->channel < OD_CHANNELS && strlen(name) == post->name_size &&
	       !strchr(name, '/') && strcmp(name, ".") && strcmp(name, "..") &&
	       sizeof(*post) + post->name_size + (post->version.file ? post->version.size : 0) <=
		       post->size;
}

/* The program can write to @bytes at any time. Returns false if they are no post. */
static bool take(const char *bytes, size_t size)
{
	char name[NAME_MAX + 1] = "";
	struct od_post post;

	if (size < sizeof(post))
		return false;
	memcpy(&post, bytes, sizeof(post));
	post.size = size;
	if (post.name_size > MIN(NAME_MAX, size - sizeof(post)))
		return false;
	memcpy(name, bytes + sizeof(post), post.name_size);
	if (!*name || !is_sound(&post, name))
		return false;
	if (post.version.file &&
	    !store_posted(&post.version, bytes + sizeof(post) + post.name_size))
		return true;
	note(&post, name);
	if (post.version.file && output_active())
		rings_release(&post);
	return true;
}

bool posts_take(void)
{
	static __u64 tail;
	__u64 first = tail, head = postbox ? __atomic_load_n(&postbox->head, __ATOMIC_SEQ_CST) : 0;

	rings_note_serving(true);
	while (tail != head && output_active()) {
		const struct od_post *post = (void *)postbox->bytes + tail % OD_POSTBOX_SIZE;
		size_t size = load(post->size);

		if (head - tail > OD_POSTBOX_SIZE || !size || size % 8 ||
		    size > MIN(head - tail, OD_POSTBOX_SIZE - tail % OD_POSTBOX_SIZE) ||
		    (load(post->name_size) && !take((const char *)post, size)))
			output_stop("the program overwrote the recorder's memory");
		tail += size;
		publish(postbox->tail, tail);
	}
	rings_note_serving(false);
	has_news |= tail != first;
	return tail != first;
}

int posts_attend(struct pollfd *watched, size_t count)
{
	if (!has_news)
		return 0;
	__atomic_store_n(&postbox->is_watched, true, __ATOMIC_SEQ_CST);
	for (int idle = 0; idle < IDLE_NAPS; idle = posts_take() ? 0 : idle + 1) {
		int ready = ppoll(watched, count, &(struct timespec){ .tv_nsec = NAP }, NULL);

		if (ready)
			return ready;
	}
	__atomic_store_n(&postbox->is_watched, false, __ATOMIC_SEQ_CST);
	has_news = false;
	posts_take();
	return 0;
}
