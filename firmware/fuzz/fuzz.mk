# make fuzz       run every fuzz/fuzz_NAME.c for FUZZ_SECONDS, under ASan and UBSan (needs clang)
# make fuzz/NAME  run one of them
#
# Each starts from fuzz/seeds/NAME. Its corpus, log and findings go to $(BUILD)/fuzz/NAME.

FUZZ_SECONDS ?= 5
FUZZ_PROFILE ?= full
FUZZ_CC ?= clang
FUZZ_FLAGS ?=

FUZZERS := $(patsubst fuzz/fuzz_%.c,%,$(wildcard fuzz/fuzz_*.c))
LABHE_FUZZERS := $(filter-out multikey,$(FUZZERS))
FUZZ_SUPPORT := fuzz/harness.c $(FAKES)
FUZZ_OBJ := $(OBJ)/fuzz/$(FUZZ_PROFILE)
KEYED_OBJ := $(OBJ)/fuzz/multikey
OUR_FILES += $(filter-out $(OUR_FILES),$(wildcard fuzz/*.[ch]))

FUZZ_SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_FEEDBACK := -fsanitize=fuzzer-no-link
cc.fuzz = $(FUZZ_CC) -O2 -g -D_DEFAULT_SOURCE -Itests -DHM_LADDER_SLICE=161 $(FUZZ_SANITIZERS) \
    $(FUZZ_FEEDBACK)
# Ciphers, checksums and fakes have no paths worth finding, and tracing them takes most of the time.
$(OBJ)/fuzz/deps/%.o $(FUZZ_OBJ)/tests/%.o $(FUZZ_OBJ)/src/bytes.o: FUZZ_FEEDBACK :=
$(FUZZ_OBJ)/src/montgomery.o $(FUZZ_OBJ)/src/siv.o: FUZZ_FEEDBACK :=
$(KEYED_OBJ)/tests/%.o $(addprefix $(KEYED_OBJ)/src/,bytes.o montgomery.o siv.o journal.o record.o \
    multikey/columns.o multikey/power.o multikey/inverse.o): FUZZ_FEEDBACK :=
$(KEYED_OBJ)/src/multikey/columns.o: FUZZ_SANITIZERS :=
# These compare or count at every byte or step.
$(addprefix $(FUZZ_OBJ)/src/,journal.o record.o ladder.o): \
    FUZZ_FEEDBACK += -fno-sanitize-coverage=trace-cmp

$(eval $(call toolchain_rules,fuzz))
$(eval $(call profile_rules,fuzz,$(FUZZ_PROFILE)))
$(eval $(call profile_rules,fuzz,multikey))
$(foreach in,$(FUZZ_OBJ) $(KEYED_OBJ),$(patsubst %.c,$(in)/%.o,$(wildcard fuzz/*.c))): | $(DEPS)/unity

$(LABHE_FUZZERS:%=$(FUZZ_OBJ)/fuzz_%): $(FUZZ_OBJ)/%: $(FUZZ_OBJ)/fuzz/%.o \
        $(call objects,fuzz,$(FUZZ_PROFILE),$(FUZZ_SUPPORT)) $(OBJ)/fuzz/deps/unity/src/unity.o
	@$(call link,fuzz) -fsanitize=fuzzer

# This one has its own engine, whatever the profile.
$(FUZZ_OBJ)/fuzz_multikey: $(OBJ)/fuzz/deps/unity/src/unity.o $(call objects,fuzz,multikey, \
        $(FUZZ_SUPPORT) fuzz/fuzz_multikey.c tests/multikey/keys.c tests/multikey/parties.c)
	@$(call link,fuzz) -fsanitize=fuzzer

.PHONY: fuzz $(FUZZERS:%=fuzz/%)
fuzz: $(FUZZERS:%=fuzz/%)

$(FUZZERS:%=fuzz/%): WORK = $(BUILD)/fuzz/$*
$(FUZZERS:%=fuzz/%): fuzz/%: $(FUZZ_OBJ)/fuzz_%
	@mkdir -p $(WORK)/corpus
	@if $< -max_total_time=$(FUZZ_SECONDS) -timeout=60 -len_control=10 $(FUZZ_FLAGS) \
	        -artifact_prefix=$(WORK)/ $(WORK)/corpus $(wildcard fuzz/seeds/$*) >$(WORK)/log 2>&1; \
	    then echo "fuzz $*: $$(grep '^Done' $(WORK)/log), $$(grep DONE $(WORK)/log | \
	        grep -o 'cov: [0-9]*')"; \
	    else grep -v '^#[0-9]' $(WORK)/log | tail -n 60; exit 1; fi
