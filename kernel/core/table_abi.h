/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The parts of the kernel's interface that the table cannot include: those newer than the
 * headers of Linux 5.14, and those whose header pulls in the C library.
 *
 * Newer headers spell each number the same way, so defining it again is allowed.
 */
#ifndef OD_TABLE_ABI_H
#define OD_TABLE_ABI_H

#include <asm/unistd.h>
#include <linux/types.h>

#define __NR_uretprobe 335
#define __NR_uprobe 336
#define __NR_process_mrelease 448
#define __NR_futex_waitv 449
#define __NR_set_mempolicy_home_node 450
#define __NR_cachestat 451
#define __NR_fchmodat2 452
#define __NR_map_shadow_stack 453
#define __NR_futex_wake 454
#define __NR_futex_wait 455
#define __NR_futex_requeue 456
#define __NR_statmount 457
#define __NR_listmount 458
#define __NR_lsm_get_self_attr 459
#define __NR_lsm_set_self_attr 460
#define __NR_lsm_list_modules 461
#define __NR_mseal 462
#define __NR_setxattrat 463
#define __NR_getxattrat 464
#define __NR_listxattrat 465
#define __NR_removexattrat 466
#define __NR_open_tree_attr 467
#define __NR_file_getattr 468
#define __NR_file_setattr 469
#define __NR_listns 470
#define __NR_rseq_slice_yield 471

#define F_DUPFD_QUERY (F_LINUX_SPECIFIC_BASE + 3)
#define F_CREATED_QUERY (F_LINUX_SPECIFIC_BASE + 4)

#define PR_SET_MDWE 65
#define PR_GET_MDWE 66
#define PR_SET_MEMORY_MERGE 67
#define PR_GET_MEMORY_MERGE 68
#define PR_GET_AUXV 0x41555856
#define PR_SET_VMA 0x53564d41

#define ARCH_GET_XCOMP_SUPP 0x1021
#define ARCH_GET_XCOMP_PERM 0x1022
#define ARCH_REQ_XCOMP_PERM 0x1023
#define ARCH_SHSTK_ENABLE 0x5001
#define ARCH_SHSTK_DISABLE 0x5002
#define ARCH_SHSTK_LOCK 0x5003
#define ARCH_SHSTK_UNLOCK 0x5004
#define ARCH_SHSTK_STATUS 0x5005

#define OD_SECCOMP_NEW_LISTENER 8

#define OD_HDIO_GETGEO 0x301
#define OD_PAGEMAP_SCAN 0xc0606610
#define OD_PROCMAP_QUERY 0xc0686611
#define OD_NS_MNT_GET_NEXT 0x8010b70b
#define OD_NS_MNT_GET_PREV 0x8010b70c
#define OD_PIDFD_GET_FIRST_NAMESPACE 0xff01
#define OD_PIDFD_GET_LAST_NAMESPACE 0xff0a

#define MSG_OOB 0x1
#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000
#define SOCK_TYPE_MASK 0xf

#define SHM_LOCK 11
#define SHM_UNLOCK 12
#define SHM_STAT 13
#define SHM_INFO 14
#define SHM_STAT_ANY 15

/* Only the sizes of these matter. */
typedef __u8 od_arpreq[68];
typedef __u8 od_cachestat[40];
typedef __u8 od_cachestat_range[16];
typedef __u8 od_float_registers[512];
typedef __u8 od_geometry[16];
typedef __u8 od_ifreq[40];
typedef __u8 od_loop_info[168];
typedef __u8 od_loop_info64[232];
typedef __u8 od_ptrace_registers[216];
typedef __u8 od_sched_param[4];
typedef __u8 od_shm_info[48];
typedef __u8 od_siginfo[128];
typedef __u8 od_ustat[32];

#endif
