/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The file systems whose contents the kernel makes up. Their files are read, and never stored. */
#ifndef OD_SYNTHETIC_H
#define OD_SYNTHETIC_H

#include <linux/magic.h>
#include <linux/types.h>
#include <stdbool.h>

static inline bool od_is_synthetic_system(__u32 magic)
{
	switch (magic) {
	case AAFS_MAGIC:
	case ANON_INODE_FS_MAGIC:
	case BINFMTFS_MAGIC:
	case BPF_FS_MAGIC:
	case CGROUP2_SUPER_MAGIC:
	case CGROUP_SUPER_MAGIC:
	case DEBUGFS_MAGIC:
	case DEVPTS_SUPER_MAGIC:
	case EFIVARFS_MAGIC:
	case NSFS_MAGIC:
	case PROC_SUPER_MAGIC:
	case PSTOREFS_MAGIC:
	case RDTGROUP_SUPER_MAGIC:
	case SECURITYFS_MAGIC:
	case SELINUX_MAGIC:
	case SMACK_MAGIC:
	case SYSFS_MAGIC:
	case TRACEFS_MAGIC:
	/* The kernel's headers do not export these, or only lately. */
	case 0x62656570: /* configfs */
	case 0x65735543: /* fusectl */
	case 0x19800202: /* mqueue */
	case 0x50494446: /* pidfs */
		return true;
	}
	return false;
}

#endif
