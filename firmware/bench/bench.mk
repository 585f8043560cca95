# Images that count the library's instructions in Renode; bench/emulator.py builds and runs them.
# $(BUILD)/bench/CORE/PROFILE.elf links the same object files as the boards' images.

OUR_FILES += $(wildcard bench/*.[ch])

# Further profiles for Cortex-M4: without the kernel, and with flags that other builds may bring.
profile.portable := $(profile.full) -DHM_PORTABLE_LADDER=1
BENCH_LEVELS := O0 Os O2
$(foreach level,$(BENCH_LEVELS), \
    $(eval profile.$(level)-bare := $(profile.full) -$(level) -fomit-frame-pointer) \
    $(eval profile.$(level)-framed := $(profile.full) -$(level) -fno-omit-frame-pointer -ffixed-r9))
BENCH_FLAG_PROFILES := $(BENCH_LEVELS:%=%-bare) $(BENCH_LEVELS:%=%-framed)
$(foreach name,portable $(BENCH_FLAG_PROFILES),$(eval $(call profile_rules,cortex-m4,$(name))))

# $(call bench_rules,CORE,NAME,PROFILE): the arithmetic is built as NAME says, the rest as PROFILE.
BENCH_ARITHMETIC := src/montgomery.o src/umaal.o
define bench_rules
$(BUILD)/bench/$1/$2.elf: bench/bench.ld bench/start.S $(BENCH_ARITHMETIC:%=$(OBJ)/$1/$2/%) \
        $(filter-out $(BENCH_ARITHMETIC:%=$(OBJ)/$1/$3/%),$(call objects,$1,$3,bench/bench.c \
            bench/$(if $(call engine,$3),multikey,labhe).c))
	@mkdir -p $$(@D)
	@$$(cc.$1) -Wl,--gc-sections -nostartfiles --specs=nano.specs -o $$@ -T $$^
endef

$(foreach core,cortex-m4 cortex-m0plus,$(foreach profile,full lean, \
    $(eval $(call bench_rules,$(core),$(profile),$(profile)))))
$(eval $(call bench_rules,cortex-m4,multikey,multikey))
$(foreach name,portable $(BENCH_FLAG_PROFILES),$(eval $(call bench_rules,cortex-m4,$(name),full)))
$(foreach name,portable $(BENCH_FLAG_PROFILES),$(BENCH_ARITHMETIC:%=$(OBJ)/cortex-m4/$(name)/%)): \
    bench/bench.mk
