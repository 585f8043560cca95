# Each target installs what it lacks, and says so. PYTHON=... chooses the interpreter.
.PHONY: setup demo test lint bench firmware clean
.NOTPARALLEL:

BIN := .venv/bin
JOBS := $(shell nproc 2>/dev/null || echo 2)
NATIVE := CMakeLists.txt $(wildcard cloud/native/*)
FIRMWARE := $(MAKE) --no-print-directory -s -j$(JOBS) -C firmware

setup: .venv/installed firmware
	@scripts/need-packages mosquitto
	@echo "Ready: $(BIN)/hushmeter"

demo: setup
	@$(BIN)/hushmeter demo

firmware:
	@scripts/need-packages build-essential bzip2 ca-certificates curl dpkg-dev xz-utils
	@$(FIRMWARE) host

test: setup lint
	@scripts/need-packages git valgrind
	@$(FIRMWARE) test
	$(BIN)/pytest -n $(JOBS) --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	@scripts/need-packages cppcheck
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror cloud/native/*.[ch]
	cppcheck --quiet --error-exitcode=1 --enable=warning,style,performance,portability \
		--inline-suppr --library=python cloud/native
	@$(FIRMWARE) lint CLANG_FORMAT=$(abspath $(BIN))/clang-format

bench: .venv/installed
	$(BIN)/python -m bench.evaluator

clean:
	rm -rf build dist .venv .deps

.venv/installed: pyproject.toml $(NATIVE)
	@scripts/need-packages build-essential libgmp-dev
	@scripts/make-venv .venv
	@echo "Installing hushmeter and its Python dependencies into .venv"
	@$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	@echo "Installing the linters and test tools into .venv"
	@$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@
