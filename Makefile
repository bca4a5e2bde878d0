PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint

setup: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/kinopsis demo $$(test -t 0 && test -t 1 && echo --view)

test: setup
	$(BIN)/pytest --quiet --numprocesses 2

# mypy and editors find the four folders as kinopsis.* through this link.
build/types/kinopsis:
	mkdir -p build/types
	ln -sfn ../.. $@

lint: setup | build/types/kinopsis
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
