// SPDX-License-Identifier: MIT
#include "logfmt/pack.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "logfmt/checksum.h"

int od_pack_find_log(int fd, __u64 size, __u64 *log_size, struct od_problem *problem)
{
	struct od_loader loader = { .fd = fd, .problem = problem };
	struct od_pack_trailer trailer = {};
	char magic[sizeof(OD_MAGIC)] = {};
	int error = size < sizeof(magic) ? 0 : od_load_bytes(&loader, magic, sizeof(magic), 0);

	if (!error && size >= sizeof(trailer))
		error = od_load_bytes(&loader, &trailer, sizeof(trailer), size - sizeof(trailer));
	if (error)
		return error;
	if (memcmp(trailer.magic, OD_PACK_MAGIC, sizeof(trailer.magic))) {
		if (memcmp(magic, OD_MAGIC, sizeof(magic)))
			return -ENOEXEC;
		return od_damage(problem, "it lacks the end of a pack: it was cut short, or it is "
					  "only the log of a recording");
	}
	if (trailer.checksum != od_trailer_checksum(&trailer))
		return od_damage(problem, "the pack's trailer fails its checksum");
	if (trailer.size != size || trailer.log_size > size - sizeof(trailer))
		return od_damage(problem, "it has %llu bytes, and was packed with %llu", size,
				 trailer.size);
	*log_size = trailer.log_size;
	return 0;
}

static int load_header(struct od_contents *contents, struct od_walk *walk)
{
	struct od_loader *loader = &contents->loader;
	__u64 left = contents->end - walk->offset;
	int error = left < sizeof(walk->frame) ? 0 : od_walk_load(loader, walk);

	if (error)
		return error;
	if (left < sizeof(walk->frame) || left - sizeof(walk->frame) < walk->frame.stored_size)
		return od_bad_frame(loader, walk->offset, "it runs into the pack's trailer");
	if (walk->frame.type != OD_FRAME_CONTENTS || !walk->frame.raw_size)
		return od_bad_frame(loader, walk->offset, "it holds no part of a stored file");
	return 0;
}

int od_contents_open(struct od_contents *contents, const struct od_log *log, __u64 size,
		     struct od_problem *problem)
{
	contents->loader = (struct od_loader){ .fd = log->fd, .problem = problem };
	contents->walk.offset = log->size;
	contents->end = size - sizeof(struct od_pack_trailer);
	if (log->whole_size != log->size)
		return od_damage(problem, "the last frame of its log is cut short");

	for (struct od_walk walk = contents->walk; walk.offset < contents->end; od_walk_on(&walk)) {
		int error = load_header(contents, &walk);

		if (error)
			return error;
		contents->total += walk.frame.raw_size;
	}
	return 0;
}

void od_contents_close(struct od_contents *contents)
{
	od_loader_free(&contents->loader);
	free(contents->chunk.data);
}

int od_contents_next(struct od_contents *contents)
{
	struct od_piece piece;
	int error;

	if (contents->walk.offset == contents->end)
		return 0;
	error = load_header(contents, &contents->walk);
	if (error)
		return error;
	piece = od_walk_piece(&contents->walk);
	od_walk_on(&contents->walk);
	contents->chunk.size = 0;
	return od_load_body(&contents->loader, &piece, &contents->chunk) ?: 1;
}
