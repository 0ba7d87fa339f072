PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test bench

demo: $(VENV)/.base
	$(BIN)/sortal train examples/tickets.csv -o build/demo
	$(BIN)/sortal predict build/demo examples/new.txt

test: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

bench: $(VENV)/.bench
	for name in fast labels scale encoders questions climb audit serving cluster every; do $(BIN)/python benchmarks/$$name.py || exit; done

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e ".[$*]"
	touch $@
