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

benchmark: .venv/has-benchmark
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.answers $(GEARBOX)
	$(BIN)/python -m benchmarks.ibm $(GEARBOX)

.venv/has-core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: .venv/has-core
	$(BIN)/pip install --quiet --editable '.[qiskit,$*]'
	touch $@
