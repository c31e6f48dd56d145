PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode

.PHONY: demo test soak setup lock screenshots bench

demo: .venv/.product
	$(BIN)/runglass demo

test: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --dist worksteal

soak: setup
	RUNGLASS_SOAK=1 $(BIN)/pytest --timeout 3600 tests/guarantees

setup: .venv/.tools .venv-clients/.installed .venv-proxy/.installed

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --output-file requirements.lock pyproject.toml

bench: .venv/.product
	$(BIN)/python -m bench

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
