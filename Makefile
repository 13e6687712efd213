PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# A file's tests stay in one process, so that their kernels and fixtures are made once
PYTEST := -m pytest --numprocesses 2 --dist loadfile --quiet
# Idle threads would spin on the core that the other process needs
test coverage test-lowest test-newest: export OMP_WAIT_POLICY = passive
test coverage test-lowest test-newest: export OPENBLAS_THREAD_TIMEOUT = 4

.PHONY: demo test coverage test-lowest test-newest lint bench

demo: .venv/.base
	$(BIN)/steepest demo

test: .venv/.dev
	$(BIN)/python $(PYTEST)

coverage: .venv/.dev
	$(BIN)/python $(PYTEST) --cov

# The tests on exactly the lower bounds of pyproject.toml
test-lowest: .venv-lowest/.dev
	.venv-lowest/bin/python $(PYTEST)

# The tests on the newest releases for a Python: make test-newest PYTHON=python3.13
test-newest:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python -m pip install --quiet --editable ".[dev]"
	.venv-newest/bin/python $(PYTEST)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench ROWS="logistic poisson"
bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ROWS)

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/.%: .venv/.base
	$(INSTALL) ".[$*]"
	touch $@

.venv-lowest/.dev: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	grep -oE '"[a-z][^" ]*>=[0-9.]+"' $< | sed -E 's/"|\[.*\]//g; s/>=/==/' > $(@D)/bounds.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/bounds.txt --editable ".[dev]"
	touch $@
