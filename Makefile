# `make run PYTHON=/path/to/python` names the Python for .venv. Otherwise one is found.
BIN := .venv/bin

# The tests start many workers, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint setup

run: setup
	$(BIN)/kconsole --preset smoke

test: setup
	@scripts/system-packages browser
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed
	@scripts/system-packages vulkan

# A link to a Python that has since been removed counts as missing.
$(BIN)/python:

.venv/installed: pyproject.toml $(BIN)/python
	@scripts/make-venv "$(PYTHON)"
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
