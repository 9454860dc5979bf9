// SPDX-License-Identifier: GPL-2.0
/*
 * The sysctl kernel.overdub. While it is 0, there is no device and each hook is a no-op.
 *
 * The hooks do not follow the recordings instead, or any user could make every processor stop to
 * patch the scheduler.
 */
#include <linux/cpufeature.h>
#include <linux/mutex.h>
#include <linux/overdub.h>
#include <linux/sysctl.h>

#include "crew.h"
#include "recording.h"

#define OFF (-1)

DEFINE_STATIC_KEY_FALSE(overdub_enabled);
static DEFINE_MUTEX(switch_lock);
static atomic_t recordings = ATOMIC_INIT(OFF);

bool od_switch_hold(void)
{
	return atomic_inc_unless_negative(&recordings);
}

void od_switch_release(void)
{
	atomic_dec_return_release(&recordings);
}

static int switch_on(void)
{
	int error = od_device_add();

	if (error)
		return error;
	preempt_notifier_inc();
	static_branch_enable(&overdub_enabled);
	atomic_set_release(&recordings, 0);
	return 0;
}

static int switch_off(void)
{
	if (atomic_cmpxchg(&recordings, 0, OFF))
		return -EBUSY;
	static_branch_disable(&overdub_enabled);
	preempt_notifier_dec();
	od_device_remove();
	return 0;
}

static int handle_sysctl(const struct ctl_table *table, int write, void *buffer, size_t *size,
			 loff_t *position)
{
	struct ctl_table copy = *table;
	int on, error;

	guard(mutex)(&switch_lock);
	on = static_key_enabled(&overdub_enabled);
	copy.data = &on;
	error = proc_dointvec_minmax(&copy, write, buffer, size, position);
	if (error || on == static_key_enabled(&overdub_enabled))
		return error;
	return on ? switch_on() : switch_off();
}

static struct ctl_table sysctls[] = {
	{
		.procname = "overdub",
		.maxlen = sizeof(int),
		.mode = 0644,
		.proc_handler = handle_sysctl,
		.extra1 = SYSCTL_ZERO,
		.extra2 = SYSCTL_ONE,
	},
};

static int __init overdub_init(void)
{
	/* The core's checksum is an instruction of SSE4.2. */
	const char *obstacle = boot_cpu_has(X86_FEATURE_XMM4_2) ? od_crew_obstacle()
								: "the processor lacks SSE4.2";

	if (obstacle) {
		pr_notice("overdub: cannot record: %s\n", obstacle);
		return 0;
	}
	register_sysctl_init("kernel", sysctls);
	return switch_on();
}
device_initcall(overdub_init);
