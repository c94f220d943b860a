PYTHON ?= python3
BIN := .venv/bin
PACKAGES := pprl owner_agent linkage_unit researcher
STUBS := pprl/agreement/wire

.PHONY: demo test test-slow lint stubs screenshots

demo: .venv/runtime
	$(BIN)/pprl demo

# The tests are many small processes side by side, which gain nothing from thread pools or from handing memory back.
test test-slow: export OPENBLAS_NUM_THREADS = 1
test test-slow: export POLARS_MAX_THREADS = 1
test test-slow: export MALLOC_MMAP_THRESHOLD_ = 1073741824
test test-slow: export MALLOC_TRIM_THRESHOLD_ = 1073741824
test test-slow: export PYTHONDONTWRITEBYTECODE =
test: .venv/everything
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder -m "not slow"

test-slow: .venv/everything
	$(BIN)/pytest -n 2 -m slow

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint protos
	fresh=$$(mktemp -d) && $(MAKE) -s stubs OUT=$$fresh && diff -r -x __init__.py -x __pycache__ $$fresh/$(STUBS) $(STUBS) \
		|| { echo "The stubs are stale: run make stubs."; exit 1; }

screenshots: .venv/everything
	$(BIN)/python -m tests.support.browsing

OUT ?= .
stubs: .venv/everything
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -I$(STUBS)=protos/pprl/v1 \
		--python_out=$(OUT) --grpc_python_out=$(OUT) --mypy_out=quiet:$(OUT) --mypy_grpc_out=quiet:$(OUT) \
		protos/pprl/v1/linkage.proto

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/runtime: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --editable ".[unit]"
	$(BIN)/python -m compileall -q $(PACKAGES)
	touch $@

.venv/everything: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --all-extras --requirements pyproject.toml --editable .
	$(BIN)/python -m compileall -q $(PACKAGES)
	touch $@
