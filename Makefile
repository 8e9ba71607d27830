PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test browser-test model-test lint

demo: $(VENV)/installed
	$(BIN)/mm-attr demo

test: $(VENV)/installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

browser-test: $(VENV)/installed
	$(BIN)/pytest tests/serving/browser

model-test: $(VENV)/installed
	$(BIN)/pytest --noconftest tests/pretrained

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable ".[dev]"
	touch $@
