// SPDX-License-Identifier: MIT
#include "kernel/user/drain/posts.h"

#include <limits.h>
#include <string.h>

#include "kernel/user/drain/output.h"
#include "kernel/user/drain/rings.h"
#include "kernel/user/drain/store.h"
#include "kernel/user/drain/tree.h"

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
	const struct node *parent = tree_directory(post->directory);
	struct node *node = parent ? tree_find(parent, name) : NULL;
	struct stat status = status_of(post);
	bool news = parent && !node && (node = tree_add(parent, name, &status, ""));

	if (node && post->version.file && S_ISREG(node->record.mode) && !node->record.file &&
	    !(node->record.flags & OD_PATH_CHANGED)) {
		node->record.file = post->version.file;
		node->record.size = post->version.size;
		node->record.mtime = post->version.mtime;
		news = true;
	}
	if (news)
		tree_log(node);
}

static bool is_sound(const struct od_post *post, const char *name, size_t size)
{
	return post->name_size && post->name_size <= NAME_MAX && post->name_size <= size &&
	       size - post->name_size == (post->version.file ? post->version.size : 0) &&
	       !memchr(name, '/', post->name_size) && !memchr(name, 0, post->name_size) &&
	       strncmp(name, "..", post->name_size) && (S_ISREG(post->mode) || (!post->version.file && (!post->mode || S_ISDIR(post->mode))));
}

void posts_take(const struct od_request *request, const char *body, size_t size)
{
	const char *rest = body + sizeof(struct od_post);
	char name[NAME_MAX + 1] = "";
	struct od_post post;

	if (size < sizeof(post) || !output_active())
		return;
	memcpy(&post, body, sizeof(post));
	if (!is_sound(&post, rest, size - sizeof(post)))
		return output_stop("the program overwrote the recorder's memory");
	if (post.version.file && !store_posted(&post.version, rest + post.name_size))
		return;
	memcpy(name, rest, post.name_size);
	note(&post, name);
	if (post.version.file && output_active())
		rings_release(request->channel, request->serial, &post);
}
