# Each target installs what it needs (scripts/setup) and runs with those tools (scripts/env).
RUN := scripts/env
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
WASM_TARGET := wasm32-unknown-unknown
WASM_PACKAGES := --package toolweir-envoy
# What rustc emits for this target. Naming them keeps wasm-opt from using any that a host lacks.
WASM_FEATURES := $(addprefix --enable-,bulk-memory multivalue mutable-globals \
	nontrapping-float-to-int reference-types sign-ext simd)
WASM_OPT_LEVEL ?= -O3
# The tests and the demo take the command line unoptimised, which saves compiling it twice.
CLI_PROFILE ?= release
SHELL_SCRIPTS := .ci/run $(filter-out %.txt,$(wildcard scripts/*))

.PHONY: build demo test lint format console bench clean
# Cargo uses every core already, and two set-ups at once would trip over each other.
.NOTPARALLEL:

build: setup-build dist/toolweir dist/toolweir-envoy.wasm

demo test: CLI_PROFILE = dev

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
	$(RUN) tsc --project web
	$(RUN) cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(RUN) cargo clippy --locked $(WASM_PACKAGES) --target $(WASM_TARGET) -- --deny warnings

format: setup-lint
	$(RUN) cargo fmt --all
	$(RUN) biome check --write

# For a quick look: make bench BENCH_OPTIONS="--rounds 1 --seconds 1"
bench: setup-bench build
	@$(RUN) node bench/main.ts $(BENCH_OPTIONS)

# The built console is committed, and a test fails until it matches web/console.
console: setup-lint
	$(RUN) node web/console/build.ts

clean:
	rm -rf dist $(TARGET_DIR)

setup-%: FORCE
	@scripts/setup $*

# Files in dist/ are replaced by renaming, so that whatever is running never sees half of one.
dist/toolweir: FORCE
	@mkdir -p dist
	$(RUN) cargo build --locked --package toolweir-cli --profile $(CLI_PROFILE)
	@cp $(TARGET_DIR)/$(CLI_PROFILE:dev=debug)/toolweir $@.new && mv $@.new $@

dist/toolweir-envoy.wasm: $(TARGET_DIR)/$(WASM_TARGET)/wasm/toolweir_envoy.wasm
	@mkdir -p dist
	$(RUN) wasm-opt $(WASM_OPT_LEVEL) $(WASM_FEATURES) $< -o $@.new && mv $@.new $@

# Cargo knows when this is stale, and leaves it untouched when it is not.
$(TARGET_DIR)/$(WASM_TARGET)/wasm/toolweir_envoy.wasm: FORCE
	$(RUN) cargo build --locked --package toolweir-envoy --target $(WASM_TARGET) --profile wasm

FORCE:
