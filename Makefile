# Each target makes the virtual environment that it needs, except the gpu ones, which use $(PYTHON) as it is.
PYTHON ?= python3
BIN := .venv/bin
RESULTS := .benchmarks
# The workers share the cores, so the idle threads of torch and BLAS must not spin.
PYTEST := OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -q -n auto --maxprocesses 4

.PHONY: demo test lint docs docs-outputs test-bounds test-processors test-orders test-large test-hosts test-arm test-windows check-all test-package bench bench-runs bench-sweep bench-tiny bench-check bench-baseline gpu-check gpu-correctness gpu-speed gpu-sanitizers

demo: .venv-demo/ready
	.venv-demo/bin/fastmetrics demo

test: .venv/ready
	$(PYTEST) --dist loadfile $(ONLY)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Each build starts afresh, since Sphinx would not check the links of a page that has not changed.
docs: .venv/ready
	rm -rf build/docs
	$(BIN)/sphinx-build -q --fail-on-warning docs build/docs
	@echo "Open build/docs/index.html"

docs-outputs: .venv/ready
	FASTMETRICS_REWRITE_DOCS=1 $(BIN)/pytest -q tests/test_docs.py

# CI, and the slow checks that it leaves out.
check-all:
	bash .ci/run
	CI=1 $(MAKE) test-orders test-large test-processors test-bounds

# Numba's cache does not know about bounds checks, so this run gets an empty one.
test-bounds: .venv/ready
	cache=$$(mktemp -d) && trap 'rm -r "$$cache"' EXIT && \
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR="$$cache" $(PYTEST) -m kernels

test-processors test-orders test-large: test-%: .venv/ready
	$(PYTEST) -m $*

test-hosts: .venv/peers
	$(PYTEST) -m hosts tests/hosts

test-arm:
	PYTHON=$(PYTHON) bash .ci/check-arm

test-windows:
	PYTHON=$(PYTHON) bash .ci/check-windows

test-package:
	PYTHON=$(PYTHON) bash .ci/check-package

bench: .venv/peers | $(RESULTS)
	$(BIN)/pytest -q benchmarks -m "not gpu" --benchmark-quiet --benchmark-json $(RESULTS)/cpu.json
	$(BIN)/python -m benchmarks.report $(RESULTS)/cpu.json --write

bench-runs: .venv/ready | $(RESULTS)
	$(BIN)/pytest -q benchmarks/test_runs.py --benchmark-quiet --benchmark-json $(RESULTS)/runs.json
	$(BIN)/python -m benchmarks.report $(RESULTS)/runs.json --write

bench-sweep: .venv/ready
	$(BIN)/python -m benchmarks.sweep --write

bench-tiny: .venv/peers
	$(BIN)/pytest -q benchmarks --tiny --benchmark-disable

bench-check: .venv/ready
	$(BIN)/python -m benchmarks.check

bench-baseline: .venv/ready
	$(BIN)/python -m benchmarks.check --save

gpu-check:
	PYTHON=$(PYTHON) bash .ci/check-gpu

gpu-correctness gpu-speed gpu-sanitizers: gpu-%:
	PYTHON=$(PYTHON) bash .ci/check-gpu $*

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e ".[test,lint,docs]"
	touch $@

# Only the evaluation of fast-reid, torchreid and adeval is used, so their many dependencies are left out.
.venv/peers: .venv/ready
	$(BIN)/pip install -q -e ".[peers]"
	$(BIN)/pip install -q --no-deps fastreid==1.4.0 torchreid==0.2.5 adeval
	touch $@

$(RESULTS):
	mkdir -p $@
