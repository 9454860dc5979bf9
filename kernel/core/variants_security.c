// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The operations on keys and on sandboxes. */
#include <linux/keyctl.h>

#include "kernel/core/rows.h"

#define KEYCTL(operation, ...) CASE_ROW(keyctl, operation, .variant = #operation, __VA_ARGS__)
#define READS(...) .family = OD_QUERY, ARGS(KEY_INT, __VA_ARGS__)

const struct od_row *od_select_keyctl(const __u64 *args)
{
	switch ((__u32)args[0]) {
		KEYCTL(KEYCTL_DESCRIBE, READS(INT, OUT_RESULT(char, 3), LONG));
		KEYCTL(KEYCTL_READ, READS(INT, OUT_RESULT(char, 3), LONG));
		KEYCTL(KEYCTL_GET_SECURITY, READS(INT, OUT_RESULT(char, 3), LONG));
		KEYCTL(KEYCTL_CAPABILITIES, READS(OUT_ARRAY(char, 2), LONG));
		KEYCTL(KEYCTL_DH_COMPUTE, READS(ADDRESS, OUT_RESULT(char, 3), LONG, ADDRESS));
	case KEYCTL_PKEY_QUERY ... KEYCTL_PKEY_SIGN:
	case KEYCTL_WATCH_KEY + 1 ... ~0u:
		RETURN_ROW(keyctl, UNKNOWN("this operation is not described"),
			   ARGS(KEY_INT, LONG, LONG, LONG, LONG));
	}
	/* The others store nothing. How many arguments they read varies. */
	RETURN_ROW(keyctl, .family = OD_SETTING, .flags = OD_BLOCKS, ARGS(KEY_INT, LONG));
}

#define GET_NOTIFICATION_SIZES 3

const struct od_row *od_select_seccomp(const __u64 *args)
{
	if ((__u32)args[0] == GET_NOTIFICATION_SIZES)
		RETURN_ROW(seccomp, .family = OD_QUERY, ARGS(KEY_INT, HEX, OUT(__u16[3])));
	if (args[1] & OD_SECCOMP_NEW_LISTENER)
		RETURN_ROW(seccomp, REFUSED("another process would answer the program's calls"),
			   ARGS(KEY_INT, HEX));
	RETURN_ROW(seccomp, .family = OD_SETTING, ARGS(KEY_INT, HEX, ADDRESS));
}

/* With a flag it gives a version, and makes no descriptor. */
const struct od_row *od_select_landlock_create_ruleset(const __u64 *args)
{
	if ((__u32)args[2])
		RETURN_ROW(landlock_create_ruleset, .family = OD_QUERY, .flags = OD_HARMLESS,
			   ARGS(ADDRESS, LONG, KEY_HEX));
	RETURN_ROW(landlock_create_ruleset, .family = OD_CREATE,
		   ARGS(IN_ARRAY(char, 1), LONG, HEX));
}
