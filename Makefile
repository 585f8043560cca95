# Each target installs what it lacks, and says so. PYTHON=... chooses the interpreter.
.PHONY: setup demo renode examples test lint bench firmware flash fuzz clean host-tools
.NOTPARALLEL:

BIN := .venv/bin
JOBS := $(shell nproc 2>/dev/null || echo 2)
NATIVE := CMakeLists.txt $(shell find core/native cloud/native -type f)
FIRMWARE := $(MAKE) --no-print-directory -s -j$(JOBS) -C firmware
# seal-python has no wheel for Linux on Arm.
LATTICE := $(if $(filter x86_64,$(shell uname -m)),.venv/installed-lattice)
BUILD_TOOLS := build-essential bzip2 ca-certificates curl dpkg-dev xz-utils

setup: host-tools firmware $(LATTICE)
	@scripts/need-renode
	@echo "Ready: $(BIN)/hushmeter"

# All that needs neither the cross compiler nor Renode, which are a gigabyte each.
host-tools: .venv/installed
	@scripts/need-packages $(BUILD_TOOLS) mosquitto
	@$(FIRMWARE) host

demo: host-tools
	@$(BIN)/hushmeter demo

renode: setup
	@$(BIN)/hushmeter demo --board $(or $(BOARD),nrf52840)

examples: .venv/installed-examples $(LATTICE)
	@echo "Ready: see examples/README.md"

firmware:
	@scripts/need-packages $(BUILD_TOOLS) gcc-arm-none-eabi libnewlib-arm-none-eabi
	@$(FIRMWARE) host images

# make flash BOARD=nrf52840 [PROFILE=lean|multikey] [BLOB=town/meters/house-1.hex] [ERASE=1]
flash: firmware .venv/installed-flash
	@PYOCD=$(BIN)/pyocd scripts/flash "$(BOARD)" "$(or $(PROFILE),full)" "$(BLOB)" "$(ERASE)"

# FUZZ_SECONDS=600 for a long run of each harness.
fuzz:
	@scripts/need-packages $(BUILD_TOOLS) clang libclang-rt-dev
	@$(FIRMWARE) fuzz

# One worker more than cores, since many tests wait for a broker, a server or the emulator.
test: setup examples lint fuzz
	@scripts/need-packages git valgrind zsh fish
	@$(FIRMWARE) test
	@scripts/build-zephyr
	$(BIN)/pytest -n $$(($(JOBS) + 1)) --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev .venv/installed-examples
	@scripts/need-packages cppcheck
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(filter %.c %.h,$(NATIVE))
	cppcheck --quiet --error-exitcode=1 --enable=warning,style,performance,portability \
		--inline-suppr --library=python core/native cloud/native
	@$(FIRMWARE) lint CLANG_FORMAT=$(abspath $(BIN))/clang-format

# A missed target fails the run, but stops no other part.
bench: setup examples .venv/installed-bench
	@status=0; for part in bench bench.importing bench.scale bench.multikey bench.lattice \
		bench.firmware bench.images bench.examples.risk_scores bench.examples.association \
		bench.examples.faces bench.examples.hidden_keys; do \
		$(BIN)/python -m $$part || status=1; done; exit $$status

clean:
	rm -rf build dist .venv .deps

.venv/installed: pyproject.toml $(NATIVE)
	@scripts/need-packages build-essential libgmp-dev
	@scripts/make-venv .venv
	@echo "Installing hushmeter and its Python dependencies into .venv"
	@$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-%: .venv/installed
	@echo "Installing the $* tools into .venv"
	@$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
