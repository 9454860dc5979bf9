/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The operations on futexes and on System V objects. */
#include <stddef.h> /* some of the kernel's headers use size_t, and do not define it */

#include <linux/futex.h>
#include <linux/msg.h>
#include <linux/sem.h>
#include <linux/time_types.h>

/* It relies on those above. */
#include <asm/shmbuf.h>

#include "kernel/core/rows.h"

/* Operations of one @class share a key, whichever clock they use and whether private or not. */
#define FUTEX(operation, class, ...)                                                               \
	CASE_ROW(futex, operation, .variant = #operation, .family = OD_FUTEX, .implied = class,    \
		 __VA_ARGS__)

const struct od_row *od_select_futex(const __u64 *args)
{
	switch ((__u32)args[1] & FUTEX_CMD_MASK) {
		FUTEX(FUTEX_WAIT, FUTEX_WAIT, .flags = OD_BLOCKS, ARGS(ADDRESS, HEX, INT, TIMEOUT));
		FUTEX(FUTEX_WAIT_BITSET, FUTEX_WAIT, .flags = OD_BLOCKS,
		      ARGS(ADDRESS, HEX, INT, TIMEOUT, UNUSED, HEX));
		FUTEX(FUTEX_WAKE, FUTEX_WAKE, .flags = OD_RELEASES, ARGS(ADDRESS, HEX, INT));
		FUTEX(FUTEX_WAKE_BITSET, FUTEX_WAKE, .flags = OD_RELEASES,
		      ARGS(ADDRESS, HEX, INT, UNUSED, UNUSED, HEX));
		FUTEX(FUTEX_WAKE_OP, FUTEX_WAKE_OP, .flags = OD_RELEASES,
		      ARGS(ADDRESS, HEX, INT, INT, ADDRESS, HEX));
		FUTEX(FUTEX_REQUEUE, FUTEX_REQUEUE, .flags = OD_RELEASES,
		      ARGS(ADDRESS, HEX, INT, INT, ADDRESS));
		FUTEX(FUTEX_CMP_REQUEUE, FUTEX_REQUEUE, .flags = OD_RELEASES,
		      ARGS(ADDRESS, HEX, INT, INT, ADDRESS, INT));
		FUTEX(FUTEX_LOCK_PI, FUTEX_LOCK_PI, .flags = OD_BLOCKS,
		      ARGS(ADDRESS, HEX, UNUSED, TIMEOUT));
		FUTEX(FUTEX_LOCK_PI2, FUTEX_LOCK_PI, .flags = OD_BLOCKS,
		      ARGS(ADDRESS, HEX, UNUSED, TIMEOUT));
		FUTEX(FUTEX_TRYLOCK_PI, FUTEX_TRYLOCK_PI, ARGS(ADDRESS, HEX));
		FUTEX(FUTEX_UNLOCK_PI, FUTEX_UNLOCK_PI, .flags = OD_RELEASES, ARGS(ADDRESS, HEX));
		FUTEX(FUTEX_WAIT_REQUEUE_PI, FUTEX_WAIT_REQUEUE_PI, .flags = OD_BLOCKS,
		      ARGS(ADDRESS, HEX, INT, TIMEOUT, ADDRESS));
		FUTEX(FUTEX_CMP_REQUEUE_PI, FUTEX_CMP_REQUEUE_PI, .flags = OD_RELEASES,
		      ARGS(ADDRESS, HEX, INT, INT, ADDRESS, INT));
	}
	RETURN_ROW(futex, REFUSED("this operation is not described"), ARGS(ADDRESS, KEY_HEX));
}

static const char undescribed[] = "this command is not described";

#define SEMAPHORES(command, ...)                                                                   \
	CASE_ROW(semctl, command, .variant = #command, .family = OD_SYSV, __VA_ARGS__)

const struct od_row *od_select_semctl(const __u64 *args)
{
	switch ((__u32)args[2]) {
		SEMAPHORES(GETVAL, ARGS(INT, INT, KEY_INT));
		SEMAPHORES(GETPID, ARGS(INT, INT, KEY_INT));
		SEMAPHORES(GETNCNT, ARGS(INT, INT, KEY_INT));
		SEMAPHORES(GETZCNT, ARGS(INT, INT, KEY_INT));
		SEMAPHORES(SETVAL, .flags = OD_RELEASES, ARGS(INT, INT, KEY_INT, INT));
		SEMAPHORES(SETALL, .flags = OD_RELEASES, ARGS(INT, UNUSED, KEY_INT, ADDRESS));
		SEMAPHORES(IPC_RMID, .flags = OD_RELEASES, ARGS(INT, UNUSED, KEY_INT));
		SEMAPHORES(IPC_SET, ARGS(INT, UNUSED, KEY_INT, IN(struct semid64_ds)));
		SEMAPHORES(IPC_STAT, ARGS(INT, UNUSED, KEY_INT, OUT(struct semid64_ds)));
		SEMAPHORES(SEM_STAT, ARGS(INT, UNUSED, KEY_INT, OUT(struct semid64_ds)));
		SEMAPHORES(SEM_STAT_ANY, ARGS(INT, UNUSED, KEY_INT, OUT(struct semid64_ds)));
		SEMAPHORES(IPC_INFO, ARGS(INT, UNUSED, KEY_INT, OUT(struct seminfo)));
		SEMAPHORES(SEM_INFO, ARGS(INT, UNUSED, KEY_INT, OUT(struct seminfo)));
		SEMAPHORES(GETALL, ARGS(INT, UNUSED, KEY_INT, IRREGULAR(SEMAPHORES)));
	}
	RETURN_ROW(semctl, UNKNOWN(undescribed), ARGS(INT, INT, KEY_INT, LONG));
}

#define SEGMENT(command, ...)                                                                      \
	CASE_ROW(shmctl, command, .variant = #command, .family = OD_SYSV, __VA_ARGS__)

const struct od_row *od_select_shmctl(const __u64 *args)
{
	switch ((__u32)args[1]) {
		SEGMENT(IPC_RMID, ARGS(INT, KEY_INT));
		SEGMENT(SHM_LOCK, ARGS(INT, KEY_INT));
		SEGMENT(SHM_UNLOCK, ARGS(INT, KEY_INT));
		SEGMENT(IPC_SET, ARGS(INT, KEY_INT, IN(struct shmid64_ds)));
		SEGMENT(IPC_STAT, ARGS(INT, KEY_INT, OUT(struct shmid64_ds)));
		SEGMENT(SHM_STAT, ARGS(INT, KEY_INT, OUT(struct shmid64_ds)));
		SEGMENT(SHM_STAT_ANY, ARGS(INT, KEY_INT, OUT(struct shmid64_ds)));
		SEGMENT(IPC_INFO, ARGS(INT, KEY_INT, OUT(struct shminfo64)));
		SEGMENT(SHM_INFO, ARGS(INT, KEY_INT, OUT(od_shm_info)));
	}
	RETURN_ROW(shmctl, UNKNOWN(undescribed), ARGS(INT, KEY_INT, ADDRESS));
}

#define QUEUE(command, ...) CASE_ROW(msgctl, command, .variant = #command, __VA_ARGS__)

const struct od_row *od_select_msgctl(const __u64 *args)
{
	switch ((__u32)args[1]) {
		QUEUE(IPC_RMID, .family = OD_SETTING, .flags = OD_RELEASES, ARGS(INT, KEY_INT));
		QUEUE(IPC_SET, .family = OD_SETTING, ARGS(INT, KEY_INT, IN(struct msqid64_ds)));
		QUEUE(IPC_STAT, .family = OD_QUERY, ARGS(INT, KEY_INT, OUT(struct msqid64_ds)));
		QUEUE(MSG_STAT, .family = OD_QUERY, ARGS(INT, KEY_INT, OUT(struct msqid64_ds)));
		QUEUE(MSG_STAT_ANY, .family = OD_QUERY, ARGS(INT, KEY_INT, OUT(struct msqid64_ds)));
		QUEUE(IPC_INFO, .family = OD_QUERY, ARGS(INT, KEY_INT, OUT(struct msginfo)));
		QUEUE(MSG_INFO, .family = OD_QUERY, ARGS(INT, KEY_INT, OUT(struct msginfo)));
	}
	RETURN_ROW(msgctl, UNKNOWN(undescribed), ARGS(INT, KEY_INT, ADDRESS));
}
