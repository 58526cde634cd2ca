PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	$(BIN)/python -m compileall -q fac  # pip does this for every package but an editable one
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
