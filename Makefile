# Every target does its own set-up, given Python 3.11 or later and Rust.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
export VIRTUAL_ENV := $(abspath $(VENV))

export PIP_QUIET := 1
PIP := $(BIN)/python -m pip install
EXTRAS := dask,heif,parquet,plot,raw
RUST_SOURCES := Cargo.toml Cargo.lock $(shell find rust/core rust/bindings -name '*.rs' -o -name Cargo.toml)

.PHONY: help install demo test lint test-rust test-python test-minimum test-deep test-wheel test-arm fuzz bench clean
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

install: $(VENV)/built ## Build knnrs into .venv, with the Python sources editable

demo: $(VENV)/group-demo $(VENV)/built ## Run the commands on sample pictures, and write demo/index.html
	$(BIN)/python examples/demo.py demo

test: lint test-rust test-python ## Run the linters, the type checks and the Rust and Python tests

lint: $(VENV)/testable
	$(BIN)/python -m ruff check
	$(BIN)/python -m ruff format --check
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	for platform in linux darwin win32; do \
		$(BIN)/python -m mypy --platform $$platform --cache-dir .mypy_cache/$$platform || exit; \
	done
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --allowlist tests/stubtest-allowlist.txt knnrs._core

test-rust:
	cargo test --locked --profile quick -p knnrs-core

test-python: $(VENV)/testable
	$(BIN)/python -m pytest -m "not deep" --numprocesses auto --dist loadfile

test-minimum: $(VENV)/group-minimum $(VENV)/built ## Test briefly with the lowest declared version of each dependency
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(MINIMUM)
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --only-binary :all: \
		--extra $(EXTRAS) --output-file $(MINIMUM)/lowest.txt pyproject.toml
	$(BIN)/uv pip install --quiet --python $(MINIMUM) --requirements $(MINIMUM)/lowest.txt --group test
	PYTHONPATH="$(CURDIR)/python" $(MINIMUM)/$(notdir $(BIN))/python -m pytest $(addprefix tests/,$(BROAD_TESTS))
test-minimum: MINIMUM = $(VENV)/minimum
# Between them, these use every dependency.
test-minimum: BROAD_TESTS = cli/test_cluster.py cli/test_commands.py cli/test_exit_status.py cli/test_terminal.py \
	cli/test_wildcards.py dedup/test_videos_and_raw.py estimators/test_snn.py estimators/test_transformer.py \
	evaluate/test_quadtree_experiment.py features/test_dense_sift.py images/test_decode.py images/test_raw.py \
	images/test_samples.py review/test_server.py sources/test_commands.py store/test_released_formats.py

test-deep: $(VENV)/testable ## Test with torch and the real DINOv2 model (a download of several GB)
	$(BIN)/maturin develop --release --locked --extras deep
	$(BIN)/python -m pytest -m deep

test-wheel: $(VENV)/group-demo ## Install from the sdist and from git into clean environments, and use both
	rm -rf dist
	$(BIN)/maturin sdist --out dist
	CARGO_TARGET_DIR="$(WHEEL_TARGET)" $(BIN)/python -m pip wheel --no-deps --wheel-dir dist dist/*.tar.gz
	CARGO_TARGET_DIR="$(WHEEL_TARGET)" $(BIN)/python tests/check_install.py dist/*-abi3-*.whl \
		"git+file://$(CURDIR)@$$(git rev-parse HEAD)"
test-wheel: WHEEL_TARGET = $(CURDIR)/target/wheel

test-arm: ## Run the core's tests for aarch64 under qemu (Debian: gcc-aarch64-linux-gnu, qemu-user)
	@test -d "$$(rustc --print target-libdir --target $(ARM))" || rustup target add $(ARM)
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu" \
		cargo test --locked --profile quick -p knnrs-core --target $(ARM)
test-arm: ARM = aarch64-unknown-linux-gnu

fuzz: $(VENV)/group-fuzz $(VENV)/testable ## Fuzz the readers of saved indexes, picture files and lists, each for SECONDS (60)
	@cargo fuzz --version > /dev/null 2>&1 || cargo install --locked cargo-fuzz
	mkdir -p rust/fuzz/corpus/index_file
	cp tests/fixtures/indexes-*/*.knnrs rust/fuzz/corpus/index_file
	cargo fuzz run --fuzz-dir rust/fuzz --sanitizer none --release index_file -- $(FUZZ_TIME)
	$(BIN)/python tests/fuzz_parsers.py pictures $(FUZZ_TIME)
	$(BIN)/python tests/fuzz_parsers.py lists $(FUZZ_TIME)
fuzz: FUZZ_TIME = -max_total_time=$(or $(SECONDS),60)

bench: $(VENV)/group-bench $(VENV)/built ## Run benchmarks beside their peers: CASES="name ...", or list them
	$(BIN)/python -m benchmarks $(CASES)

clean: ## Delete what the targets made
	rm -rf $(VENV) target dist demo python/knnrs/_core.*.so python/knnrs/_core*.pyd

$(VENV)/ready:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "knnrs needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv $(VENV)
	$(PIP) "pip>=25.1" "maturin>=1.14,<2"
	@touch $@

$(VENV)/built: $(VENV)/ready pyproject.toml $(RUST_SOURCES)
	$(BIN)/maturin develop --release --locked
	@touch $@

$(VENV)/testable: $(VENV)/group-test $(VENV)/built
	$(BIN)/maturin develop --release --locked --extras $(EXTRAS)
	@touch $@

.PRECIOUS: $(VENV)/group-%
$(VENV)/group-%: $(VENV)/ready pyproject.toml
	$(PIP) --group $*
	@touch $@
