PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
CPP = $(wildcard src/hullgap/native/*.hpp src/hullgap/native/cpu/*.[ch]pp)
BUILT_FROM = pyproject.toml CMakeLists.txt build_support/hullgap_backend.py $(CPP)
PYTEST = $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

# The tests start many processes, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-all lint sanitize bench

demo: $(VENV)/.core
	mkdir -p build/demo
	$(BIN)/python examples/iris_table.py build/demo/iris.csv
	$(BIN)/hullgap train build/demo/iris.csv --label species --cv -o build/demo/iris.model
	$(BIN)/hullgap predict build/demo/iris.model build/demo/iris.csv -o build/demo/predictions.csv
	$(BIN)/hullgap check build/demo/iris.csv --label species --proof build/demo/proof.json
	$(BIN)/hullgap verify build/demo/proof.json build/demo/iris.csv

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

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(SUITES)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: $(BUILT_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: $(BUILT_FROM) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -e '.[$*]'
	touch $@ $(VENV)/.core
