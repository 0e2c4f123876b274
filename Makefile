PYTHON ?= python3
VENV ?= .venv
EXAMPLES = ab_test bandit change_points coin daily_job delay_network new_york two_tables stock_order flights_hierarchy gallery

.PHONY: demo examples test test-slow test-gpu lint docs bench bench-matrix bench-gpu

demo: $(VENV)/installed-examples
	$(VENV)/bin/python -m examples.flights

# Each one prints its results, and some draw a picture in plots/.
examples: $(VENV)/installed-examples
	set -e; for name in $(EXAMPLES); do $(VENV)/bin/python -m examples.$$name; done

test: $(VENV)/installed-test
	$(VENV)/bin/python -m pytest -q -n auto -m "not slow"

# The rest: sweeps over every model, long samplers and clusters.
test-slow: $(VENV)/installed-test
	$(VENV)/bin/python -m pytest -q -n auto -m slow

# These two use the Python that is there, and install nothing.
test-gpu:
	$(PYTHON) -c "import jax; jax.devices('gpu')"
	$(PYTHON) -m pytest -q tests/test_devices.py

bench-gpu:
	$(PYTHON) -m benchmarks.gpu

lint: $(VENV)/installed-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

docs: $(VENV)/installed-docs
	$(VENV)/bin/mkdocs build

bench: $(VENV)/installed-benchmarks
	$(VENV)/bin/python -m benchmarks

bench-matrix: $(VENV)/installed-benchmarks
	$(VENV)/bin/python -m benchmarks.matrix
	$(VENV)/bin/python -m benchmarks.matrix.memory

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

# One marker for each extra of pyproject.toml.
$(VENV)/installed-%: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable '.[$*]'
	touch $@
