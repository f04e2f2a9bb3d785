PYTHON ?= python3
BIN = .venv/bin
# Packages are installed uncompiled, which is quicker, so Python must keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint

demo: .venv/installed
	$(BIN)/nodecast demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n 2 --dist worksteal

# The tests that lean most on other packages, with each dependency at its lower bound. pandas 2.2 cannot read
# the zones of dateutil 3, and old packages warn about their own newer dependencies.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable ".[cluster,xarray]"
	$(BIN)/uv pip install --quiet --python .venv/lowest beartype hypothesis pytest pytest-xdist "python-dateutil<3"
	.venv/lowest/bin/pytest -q -o filterwarnings= -n 2 --dist worksteal -k "not browser and not demo" \
		tests/readers tests/storage tests/report tests/cli tests/analysis/test_cluster.py

lint: .venv/installed-dev
	$(BIN)/python .ci/check_files.py
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@ .venv/installed
