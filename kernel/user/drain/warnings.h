/* SPDX-License-Identifier: MIT */
/* Reasons why a replay may not be exact. */
#ifndef OD_DRAIN_WARNINGS_H
#define OD_DRAIN_WARNINGS_H

/* Logs and shows @text, unless it has come before. */
void warnings_add(const char *text);

/* Logs them all again, in the next log. What they are about may have happened again. */
void warnings_carry(void);

/* From now on, they are only logged. */
void warnings_silence(void);

#endif
