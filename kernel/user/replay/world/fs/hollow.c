// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/fs/hollow.h"
#include "kernel/user/replay/base/blobs.h"
#include "kernel/user/replay/base/channel.h"
#include "kernel/user/replay/world/fs/attributes.h"
#include "kernel/user/replay/world/fs/inodes.h"
#include "kernel/user/replay/world/fs/nodes.h"
#include "kernel/user/replay/world/fs/real.h"
#include "kernel/user/replay/world/objects/objects.h"

/* Some original bytes in a row. */
struct piece {
	__u64 size;
	const char *bytes; /* NULL for zeros; valid until the next piece */
	bool known;
};

bool od_is_hollow(struct od_inode *inode)
{
	return inode && od_mutated() && od_facts_of(inode)->flags & OD_FILE_HOLLOW;
}

static struct piece mapped_piece(__u32 file, __u64 offset, __u64 size)
{
	int fd = od_blob_open(file);
	long data = od_sys(lseek, fd, offset, SEEK_DATA),
	     hole = od_sys(lseek, fd, offset, SEEK_HOLE);
	struct piece piece = { size, NULL, true };

	od_sys(close, fd);
	if (data > (long)offset)
		piece.size = od_min(size, data - offset);
	if (data > (long)offset || data == -ENXIO)
		return piece;
	piece.size = hole > (long)offset ? od_min(size, hole - offset) : size;
	piece.bytes = od_blob_bytes(file, offset, &piece.size);
	return piece;
}

static struct piece held_piece(const struct od_span *span, __u64 offset, __u64 size)
{
	const struct od_step *step = od_step_at(span->step);
	const __u32 *file = od_bytes_of(step, OD_ITEM_MAPPED, 0);
	__u64 whole;

	if (file)
		return mapped_piece(*file, offset, size);
	return (struct piece){ size, od_data_of(step, &whole) + (offset - span->base), true };
}

/* If @needed, a guess will do. */
static struct piece todays_piece(struct od_inode *inode, __u64 offset, __u64 size, bool needed)
{
	static struct {
		struct od_today_bytes header;
		char bytes[OD_MAX_TODAY_READ];
	} * answer;
	const struct od_history *history = od_history_of(inode);
	__u64 end = offset + size;
	__u32 proof = od_span_at(history->written, offset, &end) || history->displaced
			      ? OD_TODAY_AS_FOUND
			      : OD_TODAY_AS_LEFT;
	struct od_today_request request = { offset, od_min(end - offset, OD_MAX_TODAY_READ),
					    needed ? OD_TODAY_OTHER : proof };
	int fd = od_ask(OD_FILE_READ, &request, sizeof(request), inode->origin);
	long got;
	struct piece piece;

	answer = answer ?: od_map_memory(sizeof(*answer));
	if (!answer)
		od_end(OD_END_FAILED, "the replayer ran out of memory");
	got = od_sys(read, fd, answer, sizeof(*answer)) - sizeof(answer->header);
	od_sys(close, fd);
	piece = (struct piece){ end - offset, NULL, got >= 0 && answer->header.likeness >= proof };
	if (got > 0)
		piece.size = got, piece.bytes = answer->bytes;
	else if (!got && answer->header.hole)
		piece.size = od_min(piece.size, answer->header.hole);
	if (needed && !piece.known)
		od_guess("bytes of %s that the recording does not hold: %s",
			 od_node_path(inode->origin),
			 answer->header.likeness
				 ? "today's file has changed, so swap in a copy from then"
				 : "this machine cannot read the file, so they were zeros");
	return piece;
}

static struct piece original_piece(struct od_inode *inode, __u64 offset, __u64 end, bool needed)
{
	const struct od_span *held = od_span_at(od_history_of(inode)->held, offset, &end);

	return held ? held_piece(held, offset, end - offset)
		    : todays_piece(inode, offset, end - offset, needed);
}

void od_complete_read(struct od_inode *inode, char *bytes, __u64 offset, __u64 size)
{
	__u64 limit;

	if (!od_is_hollow(inode) || inode->whole)
		return;
	limit = od_min(offset + size, inode->facts->size);
	for (__u64 at = offset, end; at < limit; at = end) {
		struct piece piece;

		end = limit;
		if (od_span_at(inode->written, at, &end))
			continue;
		piece = original_piece(inode, at, end, true);
		if (piece.bytes)
			memcpy(bytes + (at - offset), piece.bytes, piece.size);
		end = at + piece.size;
	}
}

/* Copies the piece at @offset to a file that has a hole there. */
static struct piece copy_piece(struct od_inode *inode, int fd, __u64 offset, __u64 end, bool needed)
{
	struct piece piece = original_piece(inode, offset, end, needed);
	long done = piece.bytes ? od_sys(pwrite64, fd, piece.bytes, piece.size, offset) : 1;

	if (done <= 0)
		od_end(OD_END_FAILED, "the sandbox has no room for %s (errno %ld)",
		       od_node_path(inode->origin), -done);
	piece.size = piece.bytes ? (__u64)done : piece.size;
	return piece;
}

static void fill_through(struct od_inode *inode, const char *path)
{
	int fd = od_sys(open, path, O_WRONLY);
	struct stat status;

	if (fd < 0 || od_sys(fstat, fd, &status))
		od_end(OD_END_FAILED, "the sandbox cannot fill in %s (errno %d)",
		       od_node_path(inode->origin), -fd);
	for (__u64 at = 0, end; at < inode->facts->size; at = end) {
		end = inode->facts->size;
		if (!od_span_at(inode->written, at, &end))
			end = at + copy_piece(inode, fd, at, end, true).size;
	}
	od_sys(utimensat, fd, NULL,
	       ((struct timespec[]){ { 0, (1l << 30) - 2 },
				     { status.st_mtime, status.st_mtime_nsec } }));
	od_sys(close, fd);
	inode->whole = true;
}

void od_fill(struct od_inode *inode)
{
	if (od_is_hollow(inode) && !inode->whole && inode->node)
		fill_through(inode, od_node_path(inode->node));
}

/* A mapping of a descriptor that was opened before the union copied the file up shows the old one.
 */
static void reopen(struct od_object *object)
{
	int access = od_sys(fcntl, object->real, F_GETFL) & O_ACCMODE;
	int fd = access == O_RDONLY ? od_sys(open, od_real_path(object), access) : -1;

	if (fd < 0)
		return;
	od_sys(dup2, fd, object->real);
	od_sys(close, fd);
}

__u32 od_original_version(struct od_inode *inode)
{
	const struct od_history *history = od_is_hollow(inode) ? od_history_of(inode) : NULL;
	__u64 end = history ? inode->facts->size : 0;

	if (!history || history->displaced || inode->written || inode->altered ||
	    od_span_at(history->written, 0, &end))
		return 0;
	return end == inode->facts->size ? history->version : 0;
}

void od_prepare_mapping(struct od_object *object, bool filled, bool writable)
{
	struct od_inode *inode = object->inode;

	if (!inode)
		return;
	inode->whole |= filled;
	if (od_is_hollow(inode) && !inode->whole && od_real_fd(object) >= 0)
		fill_through(inode, od_real_path(object));
	if (od_is_hollow(inode) && object->real)
		reopen(object);
	if (writable)
		od_note_write(od_world->running, inode, 0, OD_SPAN_END);
}

void od_complete_files(void)
{
	for_each_task(task)
		for (__u32 fd = 0; fd < task->table->size; fd++) {
			const struct od_object *object = task->table->fds[fd].object;

			if (object && (object->descriptor.open_flags & O_ACCMODE) == O_RDWR)
				od_fill(object->inode);
		}
}

struct od_span *od_copy_disputed(struct od_inode *inode, int fd)
{
	const struct od_history *history = od_history_of(inode);
	struct od_span *known = NULL;

	for (__u64 at = 0, end; at < inode->facts->size; at = end) {
		struct piece piece;

		end = inode->facts->size;
		if (!od_span_at(inode->written, at, &end) ==
		    !od_span_at(history->written, at, &end))
			continue;
		piece = copy_piece(inode, fd, at, end, false);
		end = at + piece.size;
		if (piece.known)
			od_span_add(&known, (struct od_span){ .start = at, .end = end });
	}
	return known;
}
