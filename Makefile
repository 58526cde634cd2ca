PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint docs

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	$(BIN)/python -m compileall -q fac  # pip does this for every package but an editable one
	touch $@

demo: install
	$(BIN)/fac demo

# Idle threads must sleep: while they spin, two workers on two cores are slower than one.
test: install
	OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest --numprocesses 2 --dist worksteal

# Node.js only checks the pages' code. Using fac needs none.
node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

lint: install node_modules
	$(BIN)/ruff check fac tests tools
	$(BIN)/ruff format --check fac tests tools
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx biome ci
	npx tsc
	cmp fac/pages/vendor/preact.module.js node_modules/preact/dist/preact.module.js
	cmp fac/pages/vendor/hooks.module.js node_modules/preact/hooks/dist/hooks.module.js

docs: install
	$(BIN)/python tools/make_reference.py
