// SPDX-License-Identifier: MIT
/*
 * Shows the engine's memory as inaccessible in /proc/PID/maps and smaps.
 *
 * Crash reporters and collectors read all that those list as readable, and a replay has other
 * memory there. The lines stay, since the addresses are taken, and so each byte keeps its offset.
 */
#include "kernel/user/patch.h"
#include "kernel/user/record/turns.h"

#define RIGHTS 3 /* "rwx" */

bool od_lists_mappings(const char *path)
{
	const char *name = path + strlen(path);

	while (name > path && name[-1] != '/')
		name--;
	return od_equal(name, "maps") || od_equal(name, "smaps");
}

static bool is_engines(__u64 address)
{
	return address - OD_ZONE_START < OD_ZONE_END - OD_ZONE_START || od_patch_owns(address) ||
	       address == (__u64)od_real_vdso;
}

static char conceal(struct od_listing *listing, char byte)
{
	bool decimal = byte >= '0' && byte <= '9';

	if (byte == '\n') {
		listing->field = OD_FIELD_START;
		listing->start = 0;
	} else if (listing->field == OD_FIELD_START && (decimal || (byte >= 'a' && byte <= 'f'))) {
		listing->start = listing->start << 4 | (decimal ? byte - '0' : byte - 'a' + 10);
	} else if (listing->field == OD_FIELD_START) {
		listing->field = byte == '-' && is_engines(listing->start)
					 ? OD_FIELD_END
					 : OD_FIELD_RIGHTS + RIGHTS;
	} else if (listing->field == OD_FIELD_END) {
		listing->field += byte == ' ';
	} else if (listing->field < OD_FIELD_RIGHTS + RIGHTS) {
		listing->field++;
		return '-';
	}
	return byte;
}

void od_read_mappings(struct od_task *task)
{
	struct od_listing *listing = &task->listing;
	struct od_call *call = &task->call;
	__u64 offset = od_io_offset(call);

	if (offset == OD_NO_OFFSET)
		offset = od_sys(lseek, call->args[0], 0, SEEK_CUR);
	/* A reader that has moved is taken to be at the start of a line. */
	if (offset != listing->offset || !offset)
		*listing = (struct od_listing){ .offset = offset };
	/* Closed ones would show as inaccessible too. */
	od_open_shared(task, 0, OD_USER_END);
	call->result = od_stage(call);
	if (call->result)
		return;
	od_perform(task);
	for (char *text = call->data.staged; listing->offset < offset + call->data.moved; text++) {
		*text = conceal(listing, *text);
		listing->offset++;
	}
	od_capture_data(&task->draft, call);
}
