# Each target installs what it needs (scripts/setup) and runs with those tools (scripts/env).
RUN := scripts/env
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
WASM_TARGET := wasm32-unknown-unknown
# What rustc emits for this target. Naming them keeps wasm-opt from using any that a host lacks.
WASM_FEATURES := $(addprefix --enable-,bulk-memory multivalue mutable-globals \
	nontrapping-float-to-int reference-types sign-ext simd)
SHELL_SCRIPTS := .ci/run $(filter-out %.txt,$(wildcard scripts/*))

.PHONY: build demo test lint format bench clean
# Cargo uses every core already, and two set-ups at once would trip over each other.
.NOTPARALLEL:

build: setup-build dist/toolweir dist/toolweir-envoy.wasm

demo: setup-demo build
	@$(RUN) node examples/demo/main.ts envoy

test: setup-test lint build
	$(RUN) cargo test --locked --workspace --quiet
	$(RUN) node --test --test-reporter=spec --test-concurrency=2 --test-timeout=600000 'tests/**/*.test.ts'

lint: setup-lint
	$(RUN) cargo fmt --all --check
	$(RUN) shellcheck --external-sources $(SHELL_SCRIPTS)
	$(RUN) biome ci --error-on-warnings
	$(RUN) tsc
	$(RUN) cargo clippy --locked --workspace --all-targets -- --deny warnings

format: setup-lint
	$(RUN) cargo fmt --all
	$(RUN) biome check --write

# For a quick look: make bench BENCH_OPTIONS="--rounds 1 --seconds 1"
bench: setup-bench build
	@$(RUN) node bench/main.ts $(BENCH_OPTIONS)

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
	$(RUN) wasm-opt -O3 $(WASM_FEATURES) $< -o $@.new && mv $@.new $@

# Cargo knows when these are stale, and leaves them untouched when they are not.
$(TARGET_DIR)/release/toolweir: FORCE
	$(RUN) cargo build --locked --package toolweir-cli --release

$(TARGET_DIR)/$(WASM_TARGET)/wasm/toolweir_envoy.wasm: FORCE
	$(RUN) cargo build --locked --package toolweir-envoy --target $(WASM_TARGET) --profile wasm

FORCE:
