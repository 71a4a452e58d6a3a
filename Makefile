PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install run test test-slow lint bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev,postgres]'
	touch $@

run: $(INSTALLED)
	$(BIN)/gemrec run --out out

test: $(INSTALLED)
	$(BIN)/pytest $(ARGS)

# The long drills: kill -9 in each stage, PostgreSQL, installing from a wheel and from git.
test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/sqlfluff lint gemrec/sql

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)
