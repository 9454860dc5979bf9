/* SPDX-License-Identifier: MIT */
/* Writes the inodes out for explorer/sandbox/notes.py. */
#ifndef OD_REPLAY_FS_NOTES_H
#define OD_REPLAY_FS_NOTES_H

#include "kernel/user/sys.h"

/* Leaves in the sandbox what the verdict needs of the inodes. */
void od_write_notes(void);

#endif
