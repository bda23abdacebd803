# onnxruntime and Ray have no build for a later Python yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

# On Linux, PyPI's torch brings gigabytes of CUDA libraries, which only an NVIDIA GPU can use.
# `make run TORCH=default` takes that build all the same, as on a cluster's login node.
TORCH ?= $(shell test "$$(uname -s)" = Linux && ! nvidia-smi -L >/dev/null 2>&1 && echo cpu)
CPU_TORCH := --no-deps $(shell grep '^torch==' requirements.txt)+cpu
INSTALL := $(BIN)/pip install --no-compile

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
	test -d .venv || $(PYTHON) -m venv .venv
	@$(BIN)/python -c 'import sys; sys.version_info >= (3, 14) or sys.exit("This needs Python 3.14. Delete .venv, and run make again.")'
ifeq ($(TORCH),cpu)
	@# A wheel that pip finds on disk comes first. An index that does not answer is not asked twice.
	@$(INSTALL) --no-index $(CPU_TORCH) 2>/dev/null \
		|| $(INSTALL) --index-url https://download.pytorch.org/whl/cpu --retries 0 --timeout 10 $(CPU_TORCH) \
		|| echo "The CPU build of torch could not be fetched, so the larger default build is installed."
endif
	$(INSTALL) -r requirements.txt
	$(INSTALL) --quiet --no-deps --editable .
	@# pip would compile on one core, and the libraries' own tests too. Like pip, ignore failures.
	$(BIN)/python -m compileall -qq -j 0 -x '/tests/' .venv/lib 2>/dev/null || true
	@touch $@
