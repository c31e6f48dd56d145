PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode
ON_POSTGRES := $(addprefix tests/,postgres store runner tui insight notify engine/test_ledger.py capture/importers)

.PHONY: demo test test-postgres soak setup lock screenshots bench bench-postgres

demo: .venv/.product
	$(BIN)/runglass demo

test: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --dist worksteal

test-postgres: setup
	$(BIN)/pytest -n auto --dist worksteal --postgres $(ON_POSTGRES)

soak: setup
	RUNGLASS_SOAK=1 $(BIN)/pytest --timeout 3600 tests/guarantees tests/runner/test_pruning.py
	RUNGLASS_SOAK=1 $(BIN)/pytest --timeout 3600 --postgres tests/postgres

setup: .venv/.tools .venv-clients/.installed .venv-proxy/.installed

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --output-file requirements.lock pyproject.toml

bench: .venv/.product
	$(BIN)/python -m bench

bench-postgres: .venv/.tools
	$(BIN)/python -m bench --postgres

screenshots: .venv/.tools
	$(BIN)/python scripts/screenshots.py

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv

.venv/.product: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --python $(BIN)/python --constraint requirements.lock --editable .
	touch $@

.venv/.tools: .venv/.product
	$(INSTALL) --python $(BIN)/python --constraint requirements.lock --editable '.[dev]'
	touch $@

# Jobs and the proxy are tested from environments that don't have runglass in them.
.venv-%/.installed: tests/%.lock | $(BIN)/uv
	$(BIN)/python -m venv --without-pip .venv-$*
	$(INSTALL) --python .venv-$*/bin/python --requirement $<
	touch $@
