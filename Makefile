# `make run PYTHON=/path/to/python` names the Python for .venv. Otherwise one is found.
BIN := .venv/bin

# The tests start many workers, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow lint setup dawn

run: setup
	$(BIN)/kconsole --preset smoke

# Dawn refuses the llvmpipe of older distributions. The tests use the one that `make dawn` has installed.
LAVAPIPE := $(CURDIR)/.venv/lavapipe

dawn: .venv/installed
	test -d "$(LAVAPIPE)/share/vulkan" || micromamba create --yes --quiet --prefix "$(LAVAPIPE)" \
		--override-channels --channel conda-forge 'mesa-lavapipe>=26'

test: MARKS := not slow
test-slow: MARKS := slow
test test-slow: export KCONSOLE_DAWN_DRIVER ?= $(shell ls "$(LAVAPIPE)"/share/vulkan/icd.d/*.json 2>/dev/null)
test test-slow: setup
	@scripts/system-packages browser
	$(BIN)/pytest -q -rfEs -n auto --maxprocesses 4 --dist worksteal -m '$(MARKS)'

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
