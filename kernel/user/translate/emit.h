/* SPDX-License-Identifier: MIT */
/* Between the cache, the code that it emits, and border.S. */
#ifndef OD_TRANSLATE_EMIT_H
#define OD_TRANSLATE_EMIT_H

#include "kernel/user/translate/cache.h"

#define OD_MAX_EMITTED (OD_MAX_BLOCK * 640 + 1024) /* bytes for one block */

/* From @code up to the next origin, a fault belongs to the instruction at @pc. */
struct od_origin {
	__u64 pc;
	const __u8 *code;
	__u8 spilled; /* the register that is then in od_spilled[0], or OD_NO_REGISTER */
};

struct od_emitter {
	__u8 *at;
	struct od_origin *origin; /* the next free one */
	struct od_style style;
	bool links; /* exits may be joined to other blocks */
};

extern __u64 od_spilled[2];
extern __u64 od_negated_sum; /* of the awaited general registers */
extern __u8 *od_exit_jump; /* the end of the jump by which the code left, if it can be joined */
/* By the low 16 bits of an indirect jump's target: a block's landing, or od_missed. */
extern const void *od_landings[1 << 16];

/* border.S. Both take the program's address in %rax, and find its %rax in od_spilled[0]. */
void od_leave_cache(void);
void od_missed(void); /* and its %rcx in od_spilled[1] */
void od_enter_cache(const void *code);

/* Checks that an indirect jump was for @pc, and goes on with what is emitted next. */
void od_emit_landing(struct od_emitter *emitter, __u64 pc);
/* Each leaves for @pc if the style says so. */
void od_emit_sentries(struct od_emitter *emitter, __u64 pc);
void od_emit_sum_check(struct od_emitter *emitter, __u64 pc);
void od_emit_probe(struct od_emitter *emitter, const struct od_probe *probe, __u64 pc);
void od_emit_instruction(struct od_emitter *emitter, const struct od_instruction *instruction,
			 const __u8 *bytes, __u64 pc);
/* Goes on at @pc, with no tick. */
void od_emit_exit(struct od_emitter *emitter, __u64 pc);

#endif
