PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint infra/constraints.txt --editable

.PHONY: install demo test lint bench pins

install: .venv/installed

demo: .venv/installed
	$(BIN)/influence demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-dev
	$(INSTALL) '.[bench]'
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Needs uv. Keeps the present versions; add ARGS=--upgrade for the newest.
pins:
	uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --extra dev --extra dask --extra pretrained --extra s3 \
		--no-header --no-annotate --output-file infra/constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "influence needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml infra/constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml infra/constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev,dask,pretrained,s3]'
	@touch $@ .venv/installed
