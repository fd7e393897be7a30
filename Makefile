PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint bench

demo: $(VENV)/.core
	mkdir -p build/demo
	$(BIN)/python examples/wine_table.py build/demo/wine.csv
	$(BIN)/hullgap train build/demo/wine.csv --label cultivar --cv -o build/demo/wine.model
	$(BIN)/hullgap predict build/demo/wine.model build/demo/wine.csv -o build/demo/predictions.csv
	$(BIN)/hullgap check build/demo/wine.csv --label cultivar --proof build/demo/proof.json
	$(BIN)/hullgap verify build/demo/proof.json build/demo/wine.csv

test: $(VENV)/.test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/.lint $(VENV)/.test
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

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e '.[$*]'
	touch $@
