PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install
# On Linux, pip's torch brings 4 GB of libraries that only an NVIDIA card uses. CPU_TORCH=no takes it all the same.
CPU_TORCH ?= $(shell [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null && echo yes)
CPU_BUILD := 2.13.0+cpu

.PHONY: install demo test lint docs

install: .venv/installed

# Taken from pip's own indexes if one has it, and otherwise by uv, which knows where PyTorch keeps it.
.venv/created:
	$(PYTHON) -m venv .venv
ifeq ($(CPU_TORCH),yes)
	$(PIP) "torch==$(CPU_BUILD)" torchvision \
		|| { $(PIP) "uv>=0.8" && $(BIN)/uv pip install --python $(BIN)/python --torch-backend cpu torch torchvision; } \
		|| echo "torch's CPU build could not be had, so pip will take its usual one."
endif
	touch $@

.venv/runnable: pyproject.toml | .venv/created
	$(PIP) --editable .
	$(BIN)/python -m compileall -q fac  # pip does this for every package but an editable one
	touch $@

.venv/installed: .venv/runnable
	$(PIP) --editable ".[dev]"
	touch $@

demo: .venv/runnable
	$(BIN)/fac demo

# The tests' arrays are small, so more threads would only get in each other's way. A test of threads asks for its own.
test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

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
