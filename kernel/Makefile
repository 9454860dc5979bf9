# SPDX-License-Identifier: MIT
#
# The engine: the recorder, the replayer and the stepper. Run from the repository's root.
# It links with no library, so a stray call to libc fails the build.

CC ?= gcc
ENGINE_CFLAGS := -std=gnu11 -O2 -g -Wall -Wextra -Werror -I. -MMD -MP -ffreestanding -fPIE \
	-fvisibility=hidden -mgeneral-regs-only -mcrc32 -fno-stack-protector -fcf-protection=none \
	-fno-strict-aliasing -fno-asynchronous-unwind-tables -U_FORTIFY_SOURCE -Wno-psabi
IS_CLANG := $(findstring __clang__,$(shell $(CC) -dM -E -x c /dev/null))
# Or gcc would make the loops of memcpy and memset into calls to themselves.
ENGINE_CFLAGS += $(if $(IS_CLANG),,-fno-tree-loop-distribute-patterns)
ENGINE_LDFLAGS := -nostdlib -static $(if $(IS_CLANG),,-no-pie) \
	-Wl,--no-relax,--build-id=none,-T,kernel/user/engine.ld

objects = $(patsubst %,build/engine/%.o,$(wildcard $(1)))
COMMON := $(call objects,kernel/core/*.c kernel/user/*.c kernel/user/*.S)
RECORDER := $(call objects,kernel/user/record/*.c kernel/user/record/*.S)
ALONE := $(call objects,kernel/user/replay/main/alone.c)
REPLAYER := $(filter-out $(ALONE),$(call objects,kernel/user/replay/*/*.c kernel/user/replay/*/*/*.c))
REPLAYER += $(call objects,kernel/user/translate/*.c kernel/user/translate/*.S)
STEPPER := $(call objects,kernel/user/debug/*.c)
ENGINES := $(addprefix build/libexec/overdub-,recorder replayer stepper)

.PHONY: all
all: $(ENGINES)

# A call passes through dozens of small modules, which only the linker can inline.
# The compiler calls those of string.c by itself, so they must be there before that.
# That is for gcc: clang would need a linker of its own.
ifndef IS_CLANG
INLINED := $(filter-out %/string.c.o %.S.o,$(COMMON) $(RECORDER) $(REPLAYER) $(ALONE))
$(INLINED): OPTIMIZE := -flto -ffat-lto-objects
$(REPLAYER): OPTIMIZE += -fbuiltin -Wno-builtin-declaration-mismatch
build/libexec/overdub-recorder build/libexec/overdub-replayer: \
	LINK := $(filter-out -M%,$(ENGINE_CFLAGS)) -flto=auto
build/libexec/overdub-stepper: LINK := -fno-lto
endif

build/libexec/overdub-recorder: $(RECORDER)
build/libexec/overdub-replayer: $(REPLAYER) $(ALONE)
build/libexec/overdub-stepper: $(REPLAYER) $(STEPPER)
$(ENGINES): $(COMMON) kernel/user/engine.ld
	@mkdir -p $(@D)
	$(CC) $(LINK) $(ENGINE_LDFLAGS) -o $@ $(filter %.o,$^)

build/engine/kernel/user/record/direct.c.o: build/engine/specialized.h
build/engine/specialized.h: kernel/user/record/specialize/main.c $(wildcard kernel/core/*.[ch])
	@mkdir -p $(@D)
	$(CC) -Wall -Wextra -Werror -I. -o $(@:.h=) $< kernel/core/table.c kernel/core/variants_*.c
	$(@:.h=) >$@.new
	mv $@.new $@

build/engine/%.o: % kernel/Makefile
	@mkdir -p $(@D)
	$(CC) $(ENGINE_CFLAGS) $(OPTIMIZE) -c -o $@ $<

-include $(patsubst %.o,%.d,$(COMMON) $(RECORDER) $(REPLAYER) $(ALONE) $(STEPPER))
