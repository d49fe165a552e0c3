PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# The public data sets that `models` and some benchmarks read. docs/development.md describes the folder.
DATA ?= ../shared/data

.PHONY: install run test check openapi models bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[train,dev]'
	touch $@

run: install
	$(BIN)/trafolens serve $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/trafolens openapi openapi --check

openapi: install
	$(BIN)/trafolens openapi openapi

models: install
	$(BIN)/trafolens models rebuild $(DATA) $(KINDS)

# Runs every benchmarks/bench_NAME.py, or those in ONLY="NAME ...".
bench: install
	for name in $(or $(ONLY),$(patsubst benchmarks/bench_%.py,%,$(wildcard benchmarks/bench_*.py))); do \
		TRAFOLENS_PUBLIC_DATA=$(DATA) $(BIN)/python -m benchmarks.bench_$$name || exit 1; \
	done
