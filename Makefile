PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-fast lint bench

install: .venv/installed

demo: install
	$(BIN)/onceql demo

test: install
	$(BIN)/pytest

# These start no server.
test-fast: install
	$(BIN)/pytest tests/fast tests/offline

bench: install
	$(BIN)/python -m bench

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
