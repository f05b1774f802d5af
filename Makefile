# Each target sets up what it needs in .venv. Python 3.11 or newer is all that it takes.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

# Exit code 1 means a finding, which is what this pipeline is there to show.
demo: .venv/has-mxfuzz
	$(BIN)/mxfuzz run --compiler builtin --pipeline gfx950-unguarded --time 15s || test $$? -eq 1

test: .venv/has-dev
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

# The test of the wheel builds it offline, with the backend that is installed here.
.venv/has-dev: .venv/has-mxfuzz
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]' hatchling
	touch $@
