// SPDX-License-Identifier: MIT
#include "kernel/user/drain/warnings.h"

#include <string.h>

#include "kernel/user/drain/output.h"

#define MAX_WARNINGS 256

static void *seen;
static unsigned int count;
static bool silent;

static int by_text(const void *left, const void *right)
{
	return strcmp(left, right);
}

void warnings_add(const char *text)
{
	if (count > MAX_WARNINGS || set_find(&seen, text, by_text))
		return;
	if (count++ == MAX_WARNINGS)
		text = "further warnings were left out";
	set_add(&seen, must(strdup(text)), by_text);
	output_frame(ALL_LOGS, OD_FRAME_WARNING, 0, text, strlen(text));
	if (!silent)
		say("warning: %s", text);
}

static bool repeat(void *text)
{
	output_frame(NEXT_LOG, OD_FRAME_WARNING, 0, text, strlen(text));
	return false;
}

void warnings_carry(void)
{
	set_sweep(&seen, by_text, repeat);
}

void warnings_silence(void)
{
	silent = true;
}
