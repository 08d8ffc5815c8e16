PYTHON ?= python3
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

.venv/installed: pyproject.toml
	@PYTHON=$(PYTHON) scripts/system-packages venv
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
