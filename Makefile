PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: up test lint bench

up: $(READY)
	$(BIN)/moorage up

test: $(READY)
	$(BIN)/python -m compileall -q src benchmarks
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)
ifeq (,$(findstring --workload,$(ARGS)))
	for each in steady scale admission spark; do $(BIN)/python -m benchmarks.$$each $(ARGS) || exit; done
endif

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
