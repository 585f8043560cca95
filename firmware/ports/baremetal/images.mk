# make images  build/BOARD/meter.elf and meter-lean.elf, for each folder of boards/ with a board.mk
#
# A board.mk sets cpu.BOARD to one of the toolchains, and target.BOARD to pyOCD's name for the chip.
# A board with a multikey/memory.ld also gets meter-multikey.elf.

BOARD_FILES := $(wildcard ../boards/*/board.mk)
BOARDS := $(notdir $(BOARD_FILES:/board.mk=))
include $(BOARD_FILES)

BARE_METAL := $(wildcard ports/baremetal/*.c)

# $(call image_rules,BOARD,PROFILE,NAME,FOLDER OF memory.ld)
define image_rules
$(OBJ)/boards/$2/$1/%.o: ../boards/$1/%.c Makefile | $(FETCHED)
	@mkdir -p $$(@D)
	@$$(cc.$(cpu.$1)) $$(COMMON) $$(WARNINGS) $(profile.$2) -Iports/baremetal -c $$< -o $$@
$(BUILD)/$1/$3.elf: $(call objects,$(cpu.$1),$2,$(BARE_METAL)) \
        $(patsubst ../boards/%.c,$(OBJ)/boards/$2/%.o,$(wildcard ../boards/$1/*.c)) \
        $(OBJ)/$(cpu.$1)/deps/mbedtls/library/ctr_drbg.o \
        ports/baremetal/image.ld $4/memory.ld
	@mkdir -p $$(@D)
	@$$(cc.$(cpu.$1)) -nostartfiles --specs=nano.specs -Wl,--gc-sections,--fatal-warnings \
	    -L$4 -Tports/baremetal/image.ld -o $$@ $$(filter %.o,$$^)
	@echo "built $$(abspath $$@)"
images/$1: $(BUILD)/$1/$3.elf
endef

define board_rules
$(OBJ)/$(cpu.$1)/deps/mbedtls/library/ctr_drbg.o: | $(FETCHED)
$(call image_rules,$1,full,meter,../boards/$1)
$(call image_rules,$1,lean,meter-lean,../boards/$1)
$(if $(wildcard ../boards/$1/multikey/memory.ld),$(call image_rules,$1,multikey,meter-multikey,../boards/$1/multikey))
endef

.PHONY: images $(BOARDS:%=images/%)
images: $(BOARDS:%=images/%)
$(foreach board,$(BOARDS),$(eval $(call board_rules,$(board))))
