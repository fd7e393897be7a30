PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
TOOLS = build/tools
CPP = $(wildcard src/hullgap/native/*.hpp src/hullgap/native/cpu/*.[ch]pp)
BUILT_FROM = pyproject.toml CMakeLists.txt $(wildcard build_support/*.*) $(CPP)
PYTEST = $(BIN)/pytest -q -n auto

# The tests start many processes, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-all lint docs sanitize bench wheels test-windows test-arm

demo: $(VENV)/.core
	$(BIN)/python examples/demo.py

test: $(VENV)/.test
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.test
	$(PYTEST) -m slow

test-all: $(VENV)/.test
	$(PYTEST)

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(CPP)

sanitize: $(VENV)/.test
	PYTHON=$(BIN)/python .ci/sanitize thread
	PYTHON=$(BIN)/python .ci/sanitize address

docs: $(VENV)/.test
	rm -rf docs/api build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir build/doctrees docs build/site

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(SUITES)

wheels: $(TOOLS)/.installed
	PATH="$(CURDIR)/$(TOOLS)/bin:$$PATH" python -m tools.wheels $(PLATFORMS)

test-windows: PLATFORMS = win_amd64
test-windows: wheels
	tools/under-wine $(TESTS)

test-arm: PLATFORMS = manylinux_2_17_aarch64
test-arm: TESTS = -m "not slow" tests/native tests/matrices/test_kernel_sums.py tests/estimators/test_drop_in.py
test-arm: wheels
	tools/under-qemu $(TESTS)

$(TOOLS)/.installed: tools/requirements.txt
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet -r $<
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: $(BUILT_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: $(BUILT_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -e '.[$*]'
	touch $@ $(VENV)/.core
