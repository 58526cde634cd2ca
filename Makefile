PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/fac demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check fac tests tools
	$(BIN)/ruff format --check fac tests tools
	$(BIN)/mypy
	$(BIN)/lint-imports
