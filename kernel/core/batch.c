// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "kernel/core/arguments.h"

#define MAX_MESSAGES 1024u

long od_split_batch(const struct od_call *call, long (*one)(__u64 number, const __u64 *args))
{
	bool sends = call->number == __NR_sendmmsg;
	bool waits_once = !sends && (call->args[3] & OD_MSG_WAITFORONE || call->args[4]);
	__u64 args[6] = { call->args[0], call->args[1], call->args[3] & ~OD_MSG_WAITFORONE };
	__u32 count = od_min((__u32)call->args[2], MAX_MESSAGES), done;

	for (done = 0; done < count; done++) {
		long result = one(sends ? __NR_sendmsg : __NR_recvmsg, args);

		if (result < 0)
			return done ?: result;
		od_poke(args[1] + offsetof(struct od_mmsghdr, size), &result, sizeof(__u32));
		args[1] += sizeof(struct od_mmsghdr);
		if (waits_once)
			args[2] |= OD_MSG_DONTWAIT;
	}
	return done;
}
