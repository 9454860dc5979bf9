/* SPDX-License-Identifier: MIT */
/*
 * Invariants, checked in every build.
 *
 * An assertion is for what only a bug in the replayer can make false. What the program or the
 * recording can cause gets an errno, a guess or od_end.
 */
#ifndef OD_REPLAY_BASE_ASSERT_H
#define OD_REPLAY_BASE_ASSERT_H

#define OD_QUOTED(text) #text
#define OD_PLACE(line) __FILE__ ":" OD_QUOTED(line)

#define od_assert(condition)                                                                       \
	(__builtin_expect(!(condition), 0)                                                         \
		 ? od_internal_error(OD_PLACE(__LINE__) ": " #condition " does not hold")          \
		 : (void)0)

/* Ends the replay with no verdict. It runs no other task, and trusts no state. */
void od_internal_error(const char *what) __attribute__((noreturn, cold));

#endif
