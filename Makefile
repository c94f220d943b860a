PYTHON ?= python3
BIN := .venv/bin
STUBS := pprl/protocol/wire

.PHONY: demo test lint stubs screenshots

demo: .venv/runtime
	$(BIN)/pprl demo

test: .venv/everything
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint protos
	fresh=$$(mktemp -d) && $(MAKE) -s stubs OUT=$$fresh && diff -r -x __init__.py -x __pycache__ $$fresh/$(STUBS) $(STUBS) \
		|| { echo "The stubs are stale: run make stubs."; exit 1; }

screenshots: .venv/everything
	$(BIN)/python tests/browsing.py

OUT ?= .
stubs: .venv/everything
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -I$(STUBS)=protos/pprl/v1 \
		--python_out=$(OUT) --grpc_python_out=$(OUT) --mypy_out=quiet:$(OUT) --mypy_grpc_out=quiet:$(OUT) \
		protos/pprl/v1/linkage.proto

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/runtime: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --editable .
	touch $@

.venv/everything: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --all-extras --requirements pyproject.toml --editable .
	touch $@
