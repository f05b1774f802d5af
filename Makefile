# Each target sets up what it needs in .venv. Python 3.11 or newer is all that it takes.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

# The mismatch that this pipeline models is in the corpus, so it is shown as known.
demo: .venv/has-mxfuzz
	$(BIN)/mxfuzz run --compiler builtin --pipeline gfx950-unguarded --time 15s

# Many tests start mxfuzz. Where Python may not write bytecode, each start would compile all of it again.
test: .venv/has-dev .venv/has-iree
	$(BIN)/python -m compileall -q compiler fuzz oracles
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/has-mxfuzz: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/has-dev: .venv/has-mxfuzz
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

.venv/has-iree: .venv/has-mxfuzz
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[iree]'
	touch $@
