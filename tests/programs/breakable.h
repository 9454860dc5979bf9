/* SPDX-License-Identifier: MIT */
/*
 * What the programs that mutants.py breaks share. It goes by names: a descriptor's ends in "_fd"
 * or "_pipe[N]", and a process id's in "_pid". The programs use relative paths and no time-outs.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static inline long must(long result)
{
	if (result < 0) {
		perror("fatal");
		_exit(1);
	}
	return result;
}
