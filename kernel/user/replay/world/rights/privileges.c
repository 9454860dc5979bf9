// SPDX-License-Identifier: MIT
#include "kernel/user/replay/world/rights/privileges.h"
#include "kernel/user/bpf.h"
#include "kernel/user/replay/world/rights/credentials.h"
#include "kernel/user/replay/world/rights/policy.h"

#define AF_PACKET 17
#define SOCK_RAW 3
#define NEW_NAMESPACES                                                                             \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWPID | CLONE_NEWNET)
/* RLIMIT_NICE counts down from here. */
#define NICE_ORIGIN 20

long od_require(struct od_trial *trial, int capability)
{
	if (od_is_capable(trial->as, capability))
		return 0;
	trial->lacking |= 1ul << capability;
	return trial->learns ? 0 : -EPERM;
}

int od_port_of(const struct od_call *call)
{
	const __u8 *address = od_input(call, 1);

	if (!address || call->inputs[1].size < 4 ||
	    (address[0] != OD_AF_INET && address[0] != OD_AF_INET6))
		return -1;
	return address[2] << 8 | address[3];
}

/* Once live, the host's kernel decides. */
static long try_port(struct od_trial *trial)
{
	int port = od_port_of(&trial->task->call);

	if (port <= 0 || od_world->live || od_is_capable(trial->as, CAP_NET_BIND_SERVICE) ||
	    (__u32)port >= od_first_free_port())
		return 0;
	return od_require(trial, CAP_NET_BIND_SERVICE) ? -EACCES : 0;
}

static bool is_raw(__u64 domain, __u64 type)
{
	return domain == AF_PACKET || ((type & OD_SOCK_TYPE_MASK) == SOCK_RAW &&
				       (domain == OD_AF_INET || domain == OD_AF_INET6));
}

static long try_signal(struct od_trial *trial, __u32 id, __u32 signal)
{
	const __u32 *own = trial->as->uids;

	for_each_task(target) {
		const struct od_confinement *other = target->confinement;
		const __u32 *ids =
			(trial->as == trial->task->confinement->own ? other->own : other->recorded)
				->uids;

		if (target->tid != id || target->process == trial->task->process ||
		    (signal == SIGCONT && target->process->sid == trial->task->process->sid))
			continue;
		for (int kind = OD_REAL_ID; kind <= OD_EFFECTIVE_ID; kind++)
			if (own[kind] == ids[OD_REAL_ID] || own[kind] == ids[OD_SAVED_ID])
				return 0;
		return od_require(trial, CAP_KILL);
	}
	return 0;
}

/* A task may confine itself only if it could not mislead a setuid program by that. */
static long try_confining(struct od_trial *trial)
{
	struct od_confinement *confinement = trial->task->confinement;

	if (trial->as->no_new_privs || confinement->filter || confinement->domain)
		return 0;
	return od_is_capable(trial->as, CAP_SYS_ADMIN) ? 0 : -EPERM;
}

static long try_priority(struct od_trial *trial, int nice)
{
	if (nice >= 0 ||
	    (__u64)(NICE_ORIGIN - (long)nice) <= trial->task->process->limits[RLIMIT_NICE].rlim_cur)
		return 0;
	return od_require(trial, CAP_SYS_NICE) ? -EACCES : 0;
}

static long try_device(struct od_trial *trial, __u32 mode, __u32 device)
{
	return S_ISBLK(mode) || (S_ISCHR(mode) && device) ? od_require(trial, CAP_MKNOD) : 0;
}

long od_try_privileges(struct od_trial *trial)
{
	const struct od_call *call = &trial->task->call;
	const __u64 *args = call->args;

	if (od_sets_credentials(call))
		return od_try_credentials(trial);
	switch (call->number) {
	case __NR_bind:
		return try_port(trial);
	case __NR_socket:
		return is_raw(args[0], args[1]) ? od_require(trial, CAP_NET_RAW) : 0;
	case __NR_kill:
	case __NR_tkill:
	case __NR_rt_sigqueueinfo:
		return try_signal(trial, args[0], args[1]);
	case __NR_tgkill:
	case __NR_rt_tgsigqueueinfo:
		return try_signal(trial, args[1], args[2]);
	case __NR_prctl:
		return args[0] == PR_SET_SECCOMP && args[1] == SECCOMP_MODE_FILTER && args[2] &&
				       try_confining(trial)
			       ? -EACCES
			       : 0;
	case __NR_seccomp:
		return args[0] == SECCOMP_SET_MODE_FILTER && args[2] && try_confining(trial)
			       ? -EACCES
			       : 0;
	case __NR_landlock_restrict_self:
		return try_confining(trial);
	case __NR_setpriority:
		return try_priority(trial, args[2]);
	case __NR_mknod:
		return try_device(trial, args[1], args[2]);
	case __NR_mknodat:
		return try_device(trial, args[2], args[3]);
	case __NR_chroot:
		return od_require(trial, CAP_SYS_CHROOT);
	case __NR_clone:
	case __NR_unshare:
		return args[0] & NEW_NAMESPACES && !(args[0] & CLONE_NEWUSER)
			       ? od_require(trial, CAP_SYS_ADMIN)
			       : 0;
	case __NR_mount:
	case __NR_umount2:
	case __NR_pivot_root:
	case __NR_sethostname:
	case __NR_setdomainname:
	case __NR_swapon:
	case __NR_swapoff:
		return od_require(trial, CAP_SYS_ADMIN);
	case __NR_settimeofday:
	case __NR_clock_settime:
		return od_require(trial, CAP_SYS_TIME);
	case __NR_reboot:
		return od_require(trial, CAP_SYS_BOOT);
	case __NR_acct:
		return od_require(trial, CAP_SYS_PACCT);
	case __NR_init_module:
	case __NR_finit_module:
	case __NR_delete_module:
		return od_require(trial, CAP_SYS_MODULE);
	}
	return 0;
}
