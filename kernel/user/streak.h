/* SPDX-License-Identifier: MIT */
/*
 * Tells a task and the drain when to wait for each other without sleeping.
 *
 * A program that walks a file tree asks about every name, and two wake-ups cost more than the
 * answer does. So a side whose recent waits were short spins through the next one. Where the two
 * share a processor the spin is in vain, which ends the streak for a while.
 */
#ifndef OD_STREAK_H
#define OD_STREAK_H

#include <stdbool.h>

#define OD_SHORT_WAIT 600000 /* nanoseconds, and the longest spin */
#define OD_STREAK_START 16
#define OD_STREAK_MAX (4 * OD_STREAK_START)

struct od_streak {
	int score;
};

static inline void od_streak_note(struct od_streak *streak, bool was_short)
{
	if (was_short)
		streak->score += streak->score < OD_STREAK_MAX;
	else
		streak->score -= streak->score < OD_STREAK_START ? streak->score : OD_STREAK_START;
}

static inline bool od_streak_is_on(const struct od_streak *streak)
{
	return streak->score >= OD_STREAK_START;
}

#endif
