# make images  build/BOARD/meter.elf and meter-lean.elf, for each folder of boards/ with a board.mk
#
# A board.mk sets cpu.BOARD to one of the toolchains, and target.BOARD to pyOCD's name for the chip.

BOARD_FILES := $(wildcard ../boards/*/board.mk)
BOARDS := $(notdir $(BOARD_FILES:/board.mk=))
include $(BOARD_FILES)

BARE_METAL := $(wildcard ports/baremetal/*.c)

# $(call image_rules,BOARD,PROFILE,NAME)
define image_rules
$(BUILD)/$1/$3.elf: $(call objects,$(cpu.$1),$2,$(BARE_METAL)) \
        $(patsubst ../boards/%.c,$(OBJ)/boards/%.o,$(wildcard ../boards/$1/*.c)) \
        $(OBJ)/$(cpu.$1)/deps/mbedtls/library/ctr_drbg.o \
        ports/baremetal/image.ld ../boards/$1/memory.ld
	@mkdir -p $$(@D)
	@$$(cc.$(cpu.$1)) -nostartfiles --specs=nano.specs -Wl,--gc-sections,--fatal-warnings \
	    -L../boards/$1 -Tports/baremetal/image.ld -o $$@ $$(filter %.o,$$^)
	@echo "built $$(abspath $$@)"
images/$1: $(BUILD)/$1/$3.elf
endef

define board_rules
$(OBJ)/$(cpu.$1)/deps/mbedtls/library/ctr_drbg.o: | $(FETCHED)
$(OBJ)/boards/$1/%.o: ../boards/$1/%.c Makefile | $(FETCHED)
	@mkdir -p $$(@D)
	@$$(cc.$(cpu.$1)) $$(COMMON) $$(WARNINGS) -Iports/baremetal -c $$< -o $$@
$(call image_rules,$1,full,meter)
$(call image_rules,$1,lean,meter-lean)
endef

.PHONY: images $(BOARDS:%=images/%)
images: $(BOARDS:%=images/%)
$(foreach board,$(BOARDS),$(eval $(call board_rules,$(board))))
