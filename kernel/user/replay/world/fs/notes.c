// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/notes.h"
#include "kernel/user/replay/base/arena.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/hollow.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"

#define FOLDER "/dev/.overdub"

/*
 * Followed by the path, the origin, the attributes (each an od_attribute from @name_size on), and
 * the starts and ends of the written and then the known spans.
 */
struct note {
	struct od_access set;
	__u32 rdev;
	__u32 originals; /* the name of the file in FOLDER that has the known spans, or 0 */
	__u32 path_size, origin_size, attribute_count, written_count, known_count;
};

struct writer {
	int fd;
	__u32 files;
	__u64 size;
	char bytes[1 << 16];
};

static int create(const char *name)
{
	char path[64];
	int fd;

	od_format(path, sizeof(path), FOLDER "/%s", name);
	od_sys(mkdir, FOLDER, 0700);
	od_sys(chmod, FOLDER, 0700);
	fd = od_sys(open, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	od_sys(fchmod, fd, 0600);
	if (fd < 0)
		od_end(OD_END_FAILED, "the sandbox has no room for notes on files (errno %d)", -fd);
	return fd;
}

static void flush(struct writer *writer)
{
	writer->fd = writer->fd ?: create("notes");
	if (od_sys(write, writer->fd, writer->bytes, writer->size) != (long)writer->size)
		od_end(OD_END_FAILED, "the sandbox has no room for notes on files");
	writer->size = 0;
}

static void put(struct writer *writer, const void *bytes, __u64 size)
{
	for (__u64 part; size; bytes += part, size -= part) {
		if (writer->size == sizeof(writer->bytes))
			flush(writer);
		part = od_min(size, sizeof(writer->bytes) - writer->size);
		memcpy(writer->bytes + writer->size, bytes, part);
		writer->size += part;
	}
}

static __u32 count_spans(const struct od_span *set)
{
	return set ? 1 + count_spans(set->children[0]) + count_spans(set->children[1]) : 0;
}

static void put_spans(struct writer *writer, const struct od_span *set)
{
	od_for_each_span(span, set)
		put(writer, (__u64[]){ span->start, span->end }, 2 * sizeof(__u64));
}

static struct od_span *save_originals(struct writer *writer, struct od_inode *inode)
{
	struct od_span *known;
	char name[16];
	int fd;

	od_format(name, sizeof(name), "%u", ++writer->files);
	fd = create(name);
	known = od_copy_disputed(inode, fd);
	od_sys(close, fd);
	return known;
}

static void put_note(struct writer *writer, const struct od_node *node, struct od_inode *inode)
{
	const char *path = od_node_path(node),
		   *origin = inode->origin ? od_node_path(inode->origin) : "";
	struct od_span *known = (inode->altered || node->tainted) && od_is_hollow(inode)
					? save_originals(writer, inode)
					: NULL;
	struct note note = {
		inode->set,	inode->rdev, known ? writer->files : 0,	  strlen(path),
		strlen(origin), 0,	     count_spans(inode->written), count_spans(known)
	};

	for (const struct od_attribute *each = inode->attributes; each; each = each->next)
		note.attribute_count++;
	put(writer, &note, sizeof(note));
	put(writer, path, note.path_size);
	put(writer, origin, note.origin_size);
	for (const struct od_attribute *each = inode->attributes; each; each = each->next)
		put(writer, &each->name_size,
		    each->bytes - (char *)&each->name_size + each->name_size +
			    od_max(each->size, 0));
	put_spans(writer, inode->written);
	put_spans(writer, known);
}

static void put_tree(struct writer *writer, const struct od_node *node)
{
	if (!node->inode || node->special)
		return;
	if (node->inode->noted)
		put_note(writer, node, node->inode);
	for (const struct od_node *child = node->child; child; child = child->sibling)
		put_tree(writer, child);
}

void od_write_notes(void)
{
	struct writer *writer;

	if (!od_root())
		return;
	writer = od_new(struct writer);
	put_tree(writer, od_root());
	if (writer->size)
		flush(writer);
	if (writer->fd)
		od_sys(close, writer->fd);
	od_free(writer, sizeof(*writer));
}
