# Needs only Python 3.11 or later. Each target makes the environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Python compiles what it imports; compiling every installed module up front takes longer than the install.
INSTALL := -m pip install --quiet --disable-pip-version-check --no-compile

.PHONY: help demo test soak bench lint format screenshots constraints

help:
	@echo 'make demo         a working tour; pass options as ARGS="--port 8080"'
	@echo 'make test         every test; or some, with ARGS="tests/platform -k serve"'
	@echo 'make bench        Rienda beside DBOS and LangGraph; see docs/performance.md'
	@echo 'make soak         10,000 effects through kills and outages; options as ARGS="--seed 2"'
	@echo 'make lint         style, types, import order and templates'
	@echo 'make format       fix what can be fixed automatically'
	@echo 'make screenshots  remake the pictures in docs/images'
	@echo 'make constraints  pin the newest versions that fit pyproject.toml'

demo: $(VENV)/.installed
	RIENDA_HOME="$${RIENDA_HOME:-.rienda}" $(BIN)/rienda demo $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal --reruns 1 $(ARGS)

bench: $(VENV)/.installed-bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

soak: $(VENV)/.installed-dev
	$(BIN)/python -m tests.soak $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/djlint templates --lint
	$(BIN)/mypy

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

screenshots: $(VENV)/.installed-dev
	CI=true PICTURES=docs/images $(BIN)/pytest --quiet tests/reviewing/test_pictures.py

constraints:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch"; \
	"$$scratch/bin/python" $(INSTALL) --editable '.[dev]'; \
	"$$scratch/bin/python" -m pip list --format freeze --exclude-editable --exclude pip --exclude setuptools \
		> "$$scratch/pins"; \
	cp "$$scratch/pins" constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Rienda needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo 'Installing Rienda into $(VENV)'
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo 'Installing Rienda and its development tools into $(VENV)'
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.installed

$(VENV)/.installed-bench: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable '.[bench]'
	@touch $@
