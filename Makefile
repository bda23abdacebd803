PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint lock

run: .venv/.installed
	@# A source archive has no git repository, and DVC has to be told.
	@$(BIN)/dvc config --local core.no_scm $$(test -e .git && echo false || echo true)
	$(BIN)/dvc repro
	@$(BIN)/pet summary

test: .venv/.installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Pins what is installed, after an upgrade inside .venv.
lock:
	{ head -n 1 requirements.txt; $(BIN)/pip freeze --exclude-editable | sed 's/+.*//' \
		| grep -vE '^(nvidia-|cuda-|triton)'; } > requirements.new
	mv requirements.new requirements.txt

.venv/.installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Needs Python 3.11 or newer, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@
