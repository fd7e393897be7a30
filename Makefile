PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.core
	mkdir -p build/demo
	$(BIN)/python examples/iris_table.py build/demo/iris.csv
	$(BIN)/hullgap train build/demo/iris.csv --label species --cv -o build/demo/iris.model
	$(BIN)/hullgap predict build/demo/iris.model build/demo/iris.csv -o build/demo/predictions.csv
	$(BIN)/hullgap check build/demo/iris.csv --label species --proof build/demo/proof.json
	$(BIN)/hullgap verify build/demo/proof.json build/demo/iris.csv

# One fit first, so that the test processes do not all compile the same code.
test: $(VENV)/.test
	$(BIN)/python -c 'import hullgap; hullgap.NuSVC().fit([[k] for k in range(9000)], [k // 4500 for k in range(9000)])'
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(SUITES)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e '.[$*]'
	touch $@
