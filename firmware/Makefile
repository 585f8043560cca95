# make host    build/host/meter, meter-lean, meter-multikey and probe, under the repository's root
# make images  build/BOARD/meter.elf, meter-lean.elf and meter-multikey.elf (needs arm-none-eabi-gcc)
# make test    the unit tests in every profile, plain and sanitized, and the constant-time check
# make lint    clang-format and cppcheck
# make format  rewrite the sources with clang-format
# make size    the library's flash and RAM on Cortex-M4 and Cortex-M0+ (needs arm-none-eabi-gcc)

BUILD ?= ../build
DEPS := ../.deps
CFLAGS ?= -O2 -g
CLANG_FORMAT ?= clang-format
CROSS ?= arm-none-eabi-

.PHONY: host test lint format size clean
.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:

host: $(addprefix $(BUILD)/host/,meter meter-lean meter-multikey probe)

LIBRARY := $(wildcard src/*.c)
# The multi-key engine has a ladder and a sealing of its own.
MULTIKEY_LIBRARY := $(filter-out src/ladder.c src/sealing.c,$(LIBRARY)) $(wildcard src/multikey/*.c)
HOST_PORT := $(wildcard ports/host/host_*.c)
HOST_METER := $(addprefix ports/host/,main.c options.c input.c application.c)
TESTS := $(wildcard tests/*.c)
FAKES := $(addprefix tests/,fixture.c fake_board.c fake_gateway.c rig.c)
MULTIKEY_TESTS := $(FAKES) $(wildcard tests/multikey/*.c)
OUR_FILES := $(shell find . ../boards -name '*.[ch]')

KECCAK := xkcp/lib/low/KeccakP-1600/plain-32bits-inplace
THIRD_PARTY := $(KECCAK)/KeccakP-1600-inplace32BI.c xkcp/lib/high/Keccak/KeccakSponge.c \
    $(addprefix mbedtls/library/,aes.c aesce.c aesni.c bignum.c bignum_core.c constant_time.c \
                                 platform_util.c)
P256 := mbedtls/3rdparty/p256-m/p256-m
MULTIKEY_THIRD_PARTY := $(THIRD_PARTY) mbedtls/library/sha256.c $(P256)/p256-m.c
DEP_INCLUDES := $(P256) mbedtls/include mbedtls/library xkcp/lib/common xkcp/lib/high/Keccak \
    xkcp/lib/low/common $(KECCAK) unity/src

COMMON := -std=c99 -ffunction-sections -fdata-sections -MD -MP -Iinclude -Iconfig \
    $(addprefix -isystem $(DEPS)/,$(DEP_INCLUDES)) \
    -DMBEDTLS_CONFIG_FILE='"hushmeter_mbedtls.h"' -DUNITY_SUPPORT_64
WARNINGS := -Wall -Wextra -Werror -Wpedantic -Wconversion -Wshadow -Wvla -Wstrict-prototypes \
    -Wmissing-prototypes

# A toolchain is a compiler and its flags. On a host, a slice is a whole encryption.
TOOLCHAINS := host plain sanitized valgrind cortex-m4 cortex-m0plus
ON_HOST = $(CC) $(CFLAGS) -D_DEFAULT_SOURCE -Iports/host
# A board's input has at most two channels, which halves the largest frame.
ON_ARM = $(CROSS)gcc -O2 -mthumb -DNO_MISALIGNED_ACCESSES -DHM_MAX_CHANNELS=2
cc.host = $(ON_HOST) -DHM_LADDER_SLICE=161
cc.plain = $(ON_HOST)
cc.sanitized = $(ON_HOST) -fsanitize=address,undefined -fno-sanitize-recover=all
cc.valgrind = $(ON_HOST) -gdwarf-4 -DHM_TEST_CONSTANT_TIME
cc.cortex-m4 = $(ON_ARM) -mcpu=cortex-m4
cc.cortex-m0plus = $(ON_ARM) -mcpu=cortex-m0plus -DHM_LADDER_SLICE=1
profile.full := -DHM_LEAN=0
profile.lean := -DHM_LEAN=1
profile.multikey := -DHM_MULTIKEY=1

OBJ := $(BUILD)/firmware
# $(call objects,TOOLCHAIN,PROFILE,SOURCES): those sources, the library, and what it stands on.
objects = $(patsubst %.c,$(OBJ)/$1/$2/%.o,$3 $($(call engine,$2)LIBRARY)) \
    $(patsubst %.c,$(OBJ)/$1/deps/%.o,$($(call engine,$2)THIRD_PARTY))
engine = $(if $(filter multikey,$1),MULTIKEY_)
link = mkdir -p $(@D) && $(cc.$1) -Wl,--gc-sections $(LDFLAGS) -o $@ $^

$(DEPS)/mbedtls $(DEPS)/xkcp $(DEPS)/unity:
	@../scripts/fetch-firmware-deps $(@F)
FETCHED := $(DEPS)/mbedtls $(DEPS)/xkcp

define toolchain_rules
$(patsubst %.c,$(OBJ)/$1/deps/%.o,$(MULTIKEY_THIRD_PARTY)): | $(FETCHED)
$(OBJ)/$1/deps/$(P256)/p256-m.o: COMMON += -DMBEDTLS_PSA_P256M_DRIVER_ENABLED
$(OBJ)/$1/deps/unity/src/unity.o: | $(DEPS)/unity
# The source is no prerequisite, since it may not be fetched yet. The .d file names it later.
$(OBJ)/$1/deps/%.o: Makefile
	@mkdir -p $$(@D)
	@$$(cc.$1) $$(COMMON) -fno-sanitize=undefined -c $(DEPS)/$$*.c -o $$@
endef

define profile_rules
$(patsubst %.c,$(OBJ)/$1/$2/%.o,$($(call engine,$2)TESTS)): | $(DEPS)/unity
$(OBJ)/$1/$2/%.o: %.c Makefile | $(FETCHED)
	@mkdir -p $$(@D)
	@$$(cc.$1) $$(COMMON) $$(WARNINGS) $(profile.$2) -c $$< -o $$@
$(OBJ)/$1/$2/unit-tests: $(call objects,$1,$2,$($(call engine,$2)TESTS) ports/host/input.c) \
        $(OBJ)/$1/deps/unity/src/unity.o
	@$$(call link,$1)
$(OBJ)/$1/$2/footprint.elf: $(call objects,$1,$2,tools/footprint.c)
	@$$(call link,$1) -nostartfiles --specs=nano.specs -Wl,--entry=footprint
endef

$(foreach toolchain,$(TOOLCHAINS),$(eval $(call toolchain_rules,$(toolchain))) \
    $(foreach profile,full lean multikey,$(eval $(call profile_rules,$(toolchain),$(profile)))))

$(BUILD)/host/meter: $(call objects,host,full,$(HOST_METER) $(HOST_PORT))
$(BUILD)/host/meter-lean: $(call objects,host,lean,$(HOST_METER) $(HOST_PORT))
$(BUILD)/host/meter-multikey: \
    $(call objects,host,multikey,$(HOST_METER) $(HOST_PORT) ports/host/multikey_commands.c)
$(BUILD)/host/probe: $(call objects,host,full,tools/probe.c $(HOST_PORT))
$(addprefix $(BUILD)/host/,meter meter-lean meter-multikey probe):
	@$(call link,host)
	@echo "built $(abspath $@)"

PROFILES := full lean multikey
SUITES := $(PROFILES:%=plain/%) $(PROFILES:%=sanitized/%)
.PHONY: $(SUITES:%=test/%) $(PROFILES:%=test/valgrind/%)
test: $(SUITES:%=test/%) $(PROFILES:%=test/valgrind/%)

# $(call report,COMMAND): all but the passes if it fails, and otherwise one line.
report = if $1 >$<.log 2>&1; then echo "firmware $*: $$(grep ' Tests ' $<.log)"; \
    else grep -v ':PASS$$' $<.log; exit 1; fi
$(SUITES:%=test/%): test/%: $(OBJ)/%/unit-tests
	@$(call report,$<)
$(PROFILES:%=test/valgrind/%): test/%: $(OBJ)/%/unit-tests
	@$(call report,valgrind --quiet --error-exitcode=1 $<)

CPPCHECK := cppcheck --quiet --error-exitcode=1 --std=c99 --inline-suppr -DMBEDTLS_HAVE_ASM \
    --enable=warning,style,performance,portability -Iinclude -Iports/host -Iports/baremetal
MULTIKEY_ONLY := src/multikey ports/host/multikey_commands.c bench/multikey.c
lint:
	$(CLANG_FORMAT) --dry-run --Werror $(OUR_FILES)
	for lean in 0 1; do $(CPPCHECK) -DHM_LEAN=$$lean $(MULTIKEY_ONLY:%=-i%) \
	    src ports tools bench ../boards || exit 1; done
	$(CPPCHECK) $(profile.multikey) $(MULTIKEY_LIBRARY) ports/host bench/multikey.c

format:
	$(CLANG_FORMAT) -i $(OUR_FILES)

size: $(foreach cpu,cortex-m4 cortex-m0plus,$(OBJ)/$(cpu)/full/footprint.elf \
        $(OBJ)/$(cpu)/lean/footprint.elf)
	@$(CROSS)size $^

clean:
	rm -rf $(OBJ) $(BUILD)/host

# Images for boards, fuzzers and benchmarks bring their own rules.
include $(wildcard ports/baremetal/*.mk fuzz/*.mk bench/*.mk)

-include $(shell find $(OBJ) -name '*.d' 2>/dev/null)
