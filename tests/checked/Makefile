# SPDX-License-Identifier: MIT
#
# The replayer with every access to memory counted and checked: see runtime.c.
# Run from the repository's root.

build/checked/overdub-replayer:

include kernel/Makefile

CHECKS := -fsanitize=kernel-address,bounds,shift-exponent,integer-divide-by-zero \
	-fsanitize-undefined-trap-on-error --param asan-instrumentation-with-call-threshold=0 \
	--param asan-stack=0 --param asan-globals=0
CHECKED := $(patsubst build/engine/%,build/checked/%,$(COMMON) $(REPLAYER) $(ALONE)) \
	build/checked/tests/checked/runtime.c.o

build/checked/overdub-replayer: $(CHECKED) kernel/user/engine.ld
	$(CC) $(ENGINE_LDFLAGS) -o $@ $(filter %.o,$^)

build/checked/tests/checked/runtime.c.o: CHECKS := -O2

build/checked/%.o: % tests/checked/Makefile
	@mkdir -p $(@D)
	$(CC) $(ENGINE_CFLAGS) -Og -g1 -Wno-error $(CHECKS) -c -o $@ $<

-include $(CHECKED:.o=.d)
