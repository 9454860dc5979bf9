# SPDX-License-Identifier: GPL-2.0

# The core is shared with user space. It declares memcpy and its like as plain functions, and
# compat/ stands in for the headers that a freestanding compiler would give it.
ccflags-y += -I$(srctree) -I$(src)/compat -D__NO_FORTIFY

obj-y += $(patsubst %.c,%.o,$(sort $(notdir $(wildcard $(src)/*.c))))

core := $(patsubst %.c,../core/%.o,$(sort $(notdir $(wildcard $(src)/../core/*.c))))
obj-y += $(core)
$(foreach object,$(core),$(eval CFLAGS_$(object) += -include $(src)/compat/prelude.h))
