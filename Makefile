PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
# The public data sets that `models` and some benchmarks read. docs/development.md describes the folder.
DATA ?= ../shared/data

# Tests start hundreds of processes, and each would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE
# Each core runs a process of tests, and the idle threads of BLAS and OpenMP would spin on the other.
test test-installation: export OMP_NUM_THREADS = 1

.PHONY: install run test test-installation check lock openapi models bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[opcua,train]'
	touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[opcua,train,test,dev]'
	touch .venv/.runtime $@

install: .venv/.tools

run: .venv/.runtime
	$(BIN)/trafolens serve $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-installation: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'installation or slow' -rP tests $(ARGS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/trafolens openapi openapi --check

# Follows pyproject.toml and keeps the versions that still fit. ARGS=--upgrade renews them all.
lock: | $(BIN)/python
	$(PIP) uv
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --all-extras --no-annotate \
		--custom-compile-command "make lock" --output-file constraints.txt pyproject.toml $(ARGS)

openapi: install
	$(BIN)/trafolens openapi openapi

models: install
	$(BIN)/trafolens models rebuild $(DATA) $(KINDS)

# Runs every benchmarks/bench_NAME.py, or those in ONLY="NAME ...".
bench: install
	for name in $(or $(ONLY),$(patsubst benchmarks/bench_%.py,%,$(wildcard benchmarks/bench_*.py))); do \
		TRAFOLENS_PUBLIC_DATA=$(DATA) $(BIN)/python -m benchmarks.bench_$$name || exit 1; \
	done
