PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/has-core
	$(BIN)/qrbm demo

test: .venv/has-test
	$(BIN)/pytest -n 2

lint: .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# QRBM_DATA is the folder of the real data, and PREVIOUS a checkout of release 0.2.0.
benchmark: export OMP_NUM_THREADS = 1
benchmark: export OPENBLAS_NUM_THREADS = 1
benchmark: export RAYON_NUM_THREADS = 1
benchmark: .venv/has-benchmark
	$(BIN)/python -m benchmarks.price $(PREVIOUS:%=--previous %)
	$(BIN)/python -m benchmarks.budgets $(PREVIOUS)
	$(BIN)/python -m benchmarks.answers
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.ibm
	$(BIN)/python -m benchmarks.running

.venv/has-core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: .venv/has-core
	$(BIN)/pip install --quiet --editable '.[qiskit,$*]'
	touch $@
