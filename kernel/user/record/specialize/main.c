// SPDX-License-Identifier: MIT
/* Prints the rows that direct.c has a short path for, as constants. The build runs it. */
#include <asm/unistd.h>
#include <linux/eventpoll.h>
#include <linux/fcntl.h>
#include <linux/futex.h>
#include <stdio.h>

#include "kernel/core/table.h"

#define CALL(name)                                                                                 \
	{                                                                                          \
#name, __NR_##name, 0                                                              \
	}
/* For a call whose second argument selects its row. */
#define VARIANT(name, second)                                                                      \
	{                                                                                          \
#second, __NR_##name, second                                                       \
	}

static const struct {
	const char *label;
	__u64 number, second;
} calls[] = {
	CALL(read),
	CALL(recvfrom),
	CALL(write),
	CALL(writev),
	CALL(sendto),
	CALL(sendfile),
	CALL(openat), /* to read */
	CALL(fstat),
	CALL(newfstatat),
	CALL(lseek),
	VARIANT(fcntl, F_GETFL),
	VARIANT(fcntl, F_SETFL),
	CALL(close),
	CALL(epoll_wait),
	CALL(epoll_pwait),
	VARIANT(epoll_ctl, EPOLL_CTL_ADD),
	VARIANT(epoll_ctl, EPOLL_CTL_MOD),
	VARIANT(epoll_ctl, EPOLL_CTL_DEL),
	VARIANT(futex, FUTEX_WAIT),
	VARIANT(futex, FUTEX_WAIT_BITSET),
	VARIANT(futex, FUTEX_WAKE),
	CALL(nanosleep),
	CALL(sched_yield),
};

int main(void)
{
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
		const struct od_row *row =
			od_row_of(calls[i].number, (__u64[6]){ 0, calls[i].second });

		printf("SPECIALIZE(%s, %llu, .name = \"%s\", .family = %d, .flags = %d, "
		       ".arg_count = %d, .args = {",
		       calls[i].label, calls[i].number, row->name, row->family, row->flags,
		       row->arg_count);
		for (const struct od_arg *arg = row->args; arg < row->args + 6; arg++)
			printf(" { %d, %d, %d, %u },", arg->type, arg->count, arg->size,
			       arg->key_mask);
		puts(" })");
	}
	return 0;
}
