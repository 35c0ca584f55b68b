# Each target installs what it needs (scripts/setup) and runs with those tools (scripts/env).
ENV := scripts/env
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
WASM_TARGET := wasm32-unknown-unknown
# What rustc emits for this target. Naming them keeps wasm-opt from using any that a host lacks.
WASM_FEATURES := $(addprefix --enable-,bulk-memory multivalue mutable-globals \
	nontrapping-float-to-int reference-types sign-ext simd)
HOST ?= envoy

.PHONY: build demo test lint format bench clean
# Cargo uses every core already, and two set-ups at once would trip over each other.
.NOTPARALLEL:

build: setup-build dist/toolweir dist/toolweir-envoy.wasm

demo: setup-demo build
	@$(ENV) node examples/demo/main.ts $(HOST)

test: setup-test lint build
	$(ENV) cargo test --locked --workspace --quiet
	$(ENV) node --test --test-reporter=spec --test-concurrency=2 --test-timeout=600000 'tests/**/*.test.ts'

lint: setup-lint
	$(ENV) cargo fmt --all --check
	$(ENV) shellcheck --external-sources .ci/run scripts/env scripts/serve scripts/setup
	$(ENV) biome ci --error-on-warnings
	$(ENV) tsc
	$(ENV) cargo clippy --locked --workspace --all-targets -- --deny warnings

format: setup-lint
	$(ENV) cargo fmt --all
	$(ENV) biome check --write

bench: setup-bench build
	@$(ENV) node bench/main.ts $(BENCH_OPTIONS)

clean:
	rm -rf dist $(TARGET_DIR)

setup-%: FORCE
	@scripts/setup $*

# Files in dist/ are replaced by renaming, so that whatever is running never sees half of one.
dist/toolweir: $(TARGET_DIR)/release/toolweir
	@mkdir -p dist
	cp $< $@.new && mv $@.new $@

dist/toolweir-envoy.wasm: $(TARGET_DIR)/$(WASM_TARGET)/wasm/toolweir_envoy.wasm
	@mkdir -p dist
	$(ENV) wasm-opt -O3 $(WASM_FEATURES) $< -o $@.new && mv $@.new $@

# Cargo knows when these are stale, and leaves them untouched when they are not.
$(TARGET_DIR)/release/toolweir: FORCE
	$(ENV) cargo build --locked --package toolweir-cli --release

$(TARGET_DIR)/$(WASM_TARGET)/wasm/toolweir_envoy.wasm: FORCE
	$(ENV) cargo build --locked --package toolweir-envoy --target $(WASM_TARGET) --profile wasm

FORCE:
