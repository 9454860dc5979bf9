/* SPDX-License-Identifier: MIT */
/*
 * Lends descriptor numbers to the engine, for what it opens for a moment.
 *
 * The kernel gives out the lowest free number, and programs count on it: close(1), then open a
 * log. So a loan and another thread's claim to a number never overlap.
 */
#ifndef OD_LOANS_H
#define OD_LOANS_H

#include <linux/types.h>

/* Around the life of the engine's descriptors. Loans may nest. */
__u32 od_loan_begin(void);
void od_loan_end(__u32 loan);

/* Around a call of the program's that gets a number. */
__u32 od_claim_begin(void);
void od_claim_end(__u32 claim);

/* In a new process, which lacks the threads that had them. */
void od_forget_loans(void);

#endif
