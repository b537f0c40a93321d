PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The version that the tests and benchmarks use. The package itself accepts 2.6 and later.
TORCH ?= torch==2.13.0
TESTS ?= -m "not slow"

.PHONY: demo test

demo: $(VENV)/installed
	$(BIN)/python -m spacy project run train
	$(BIN)/python examples/show_entities.py training/model-best

test: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile $(TESTS)

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "$(TORCH)"
	$(BIN)/pip install --quiet --editable . --config-settings editable_mode=compat
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[dev,parquet,ray]" --config-settings editable_mode=compat
	touch $@
