# SPDX-License-Identifier: MIT
#
# The engine's sources, built again for the tests. Run from the repository's root.
#
#   overdub-replayer  counts and checks its every access to memory: see runtime.c
#   broken-replayer   the same, with the bugs of broken.c
#   core, world       unit tests, as ordinary programs under AddressSanitizer and UBSan

build/checked/overdub-replayer:

include kernel/Makefile

CHECKS := -fsanitize=kernel-address,bounds,shift-exponent,integer-divide-by-zero \
	-fsanitize-undefined-trap-on-error --param asan-instrumentation-with-call-threshold=0 \
	--param asan-stack=0 --param asan-globals=0
CHECKED := $(patsubst build/engine/%,build/checked/%,$(COMMON) $(REPLAYER) $(ALONE)) \
	build/checked/tests/checked/runtime.c.o

build/checked/broken-replayer: ENGINE_LDFLAGS += -Wl,--wrap=od_replay_random
build/checked/broken-replayer: build/checked/tests/checked/broken.c.o
build/checked/overdub-replayer build/checked/broken-replayer: $(CHECKED) kernel/user/engine.ld
	$(CC) $(ENGINE_LDFLAGS) -o $@ $(filter %.o,$^)

build/checked/tests/checked/runtime.c.o: CHECKS := -O2

build/checked/%.o: % tests/checked/Makefile
	@mkdir -p $(@D)
	$(CC) $(ENGINE_CFLAGS) -Og -g1 -Wno-error $(CHECKS) -c -o $@ $<

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
sanitized = $(patsubst build/engine/%,build/sanitized/%,$(1))
tests = $(patsubst %,build/sanitized/tests/checked/%.c.o,unit $(1))
CORE := $(call tests,core) $(call sanitized,$(call objects,kernel/core/*.c))
WORLD := $(call tests,containers world world_host) \
	$(call sanitized,$(filter-out %/start.c.o,$(COMMON) $(REPLAYER)))

build/checked/core: $(CORE)
build/checked/world: $(WORLD) tests/checked/world.ld
build/checked/core build/checked/world:
	@mkdir -p $(@D)
	$(CC) $(SANITIZERS) -no-pie -Wl,--gc-sections $(addprefix -T,$(filter %.ld,$^)) -o $@ \
		$(filter %.o,$^)

# The C library has its own of these, which the sanitizer watches.
build/sanitized/kernel/user/string.c.o: RENAMED := memcpy memmove memset memcmp strlen
build/sanitized/kernel/user/entry.S.o: RENAMED := _start

build/sanitized/%.o: % tests/checked/Makefile
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -g1 -I. -MMD -MP -mcrc32 -ffreestanding -fno-strict-aliasing -Wall \
		-ffunction-sections $(SANITIZERS) $(foreach name,$(RENAMED),-D$(name)=unused_$(name)) \
		-c -o $@ $<

-include $(patsubst %.o,%.d,$(CHECKED) $(CORE) $(WORLD)) build/checked/tests/checked/broken.c.d
