PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
BENCHMARKS := score timing server harness engines analysis imports calibration
LOWEST := .venv/lowest
SMOKE_TESTS := tests/thinkcost/test_demo.py tests/thinkcost/test_api.py tests/harness/test_engines.py \
	tests/harness/test_batches.py tests/studydb/io/test_reader.py tests/webexp/server/test_serving.py

.PHONY: demo test test-lowest lint reference lock $(BENCHMARKS:%=bench-%)

demo: .venv/demo-ready
	$(BIN)/thinkcost demo

test: lint
	command -v chromium || command -v chromium-browser || $(BIN)/playwright install chromium
	$(BIN)/pytest --numprocesses 3 --dist loadfile

# Installs each dependency at the lowest version that pyproject.toml allows, and tries it.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	grep -oE '[][a-z0-9.-]+>=[0-9.]+' pyproject.toml | sed 's/\[.*\]//; s/>=/==/' > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --no-compile --constraint $(LOWEST)/pins.txt \
		--editable '.[local,postgres]' hypothesis ipykernel nbclient playwright pytest pyyaml
	$(LOWEST)/bin/pytest $(SMOKE_TESTS)

lint: .venv/dev-ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BENCHMARKS:%=bench-%): bench-%: .venv/dev-ready
	$(BIN)/python -m benchmarks.$* $(ARGS)

reference: .venv/dev-ready
	$(BIN)/python -m tests.support.reference > docs/reference.md

# Pins what the environment holds. A build's local tag, such as +cpu, isn't on every index.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed.")'
	$(PYTHON) -m venv .venv

.venv/demo-ready: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[local]'
	touch $@

.venv/dev-ready: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[local,postgres,dev]'
	touch $@
