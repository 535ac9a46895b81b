# `make demo` and `make test` need only Python, make and a C compiler: each sets up .venv itself.
PYTHON ?= python3
BIN := .venv/bin
NATIVE_SOURCES := $(wildcard csrc/*.[ch] csrc/simd/* pyshm/*/*.pyx pyshm/*/*.pxd) setup.py

.PHONY: demo test oldest lint bench clean

demo: .venv/built
	$(BIN)/pyshm demo

test: lint .venv/built
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --dist=worksteal

# The demo and the main paths, on the oldest libraries that pyproject.toml admits.
oldest: .venv/with-test .venv/built
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/oldest
	$(BIN)/uv pip install --quiet --python build/oldest --resolution lowest-direct -r pyproject.toml "pytest>=8" "hypothesis>=6.100"
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 build/oldest/bin/python -m pytest -q --disable-warnings tests/cli/test_demo.py tests/model/test_compiling.py

lint: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/with-bench .venv/built
	for name in drive_by vmd vendors modal reading commands; do $(BIN)/python -m tools.bench.$$name || exit 1; done
	$(BIN)/python -m tools.bench.survey build/survey

clean:
	rm -rf .venv build pyshm/*/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@ .venv/built

.venv/built: pyproject.toml $(NATIVE_SOURCES) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@
