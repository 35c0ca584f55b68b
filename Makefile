# Each target installs what it needs (scripts/setup) and runs with those tools (scripts/env).
RUN := scripts/env
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
WASM_TARGET := wasm32-unknown-unknown
WASM_DIR := $(TARGET_DIR)/$(WASM_TARGET)
NATIVE_PACKAGES := --package toolweir $(addprefix --package toolweir-,cli ledger native)
WASM_PACKAGES := $(addprefix --package toolweir-,envoy playground worker)
# What rustc emits for this target. Naming them keeps wasm-opt from using any that a host lacks.
WASM_FEATURES := $(addprefix --enable-,bulk-memory multivalue mutable-globals \
	nontrapping-float-to-int reference-types sign-ext simd)
WASM_OPT := $(RUN) wasm-opt $(WASM_FEATURES)
# The tests and the demo take the command line unoptimised, which saves compiling it twice.
CLI_PROFILE ?= release
CLI_TARGETS ?= --package toolweir-cli
# The tests and the demo take the filter built for size, which compiles and starts sooner.
FILTER_PROFILE ?= wasm-fast
FILTER = $(WASM_DIR)/$(FILTER_PROFILE)/toolweir_envoy.wasm
# Each is a workspace of its own, so that its dependencies stay out of the default build.
SIDE_CRATES := fuzz bench/core
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/src/bin/*.rs)))
FUZZ_SECONDS ?= 600
SHELL_SCRIPTS := .ci/run $(filter-out %.txt %.capnp,$(wildcard scripts/*))

WORKER := dist/worker/toolweir.wasm dist/worker/worker.js
IMAGE := dist/toolweir-envoy.oci/index.json
PLAYGROUND := dist/playground/index.html dist/npm/package.json
WASM := dist/toolweir-envoy.wasm $(IMAGE) $(WORKER) $(PLAYGROUND)
# Linking and optimising wasm use one core, which leaves the others for another build.
SIDE_BY_SIDE := --jobs --no-print-directory IS_SET_UP=1
BINDINGS := build/worker/core.js build/playground/core.js

.PHONY: build wasm dist demo demo-worker playground quick test test-rust test-node test-install fuzz soak
.PHONY: lint lint-rust lint-rest format console types bench clean
# Two set-ups at once would trip over each other, so only `$(MAKE) $(SIDE_BY_SIDE)` runs in parallel.
ifndef IS_SET_UP
.NOTPARALLEL:
endif
.SECONDARY:
.DELETE_ON_ERROR:

build: setup-build
	@$(MAKE) $(SIDE_BY_SIDE) dist/toolweir $(WASM)

wasm: setup-build $(WASM)

dist: build
	@rm -rf dist/release dist/toolweir-*.tgz
	@scripts/dist dist/release
	@$(RUN) node npm/pack.ts dist
	@cp dist/toolweir-*.tgz dist/release

test-rust soak: CLI_PROFILE = dev
# Built together with the tests, it shares their dependencies.
test-rust: CLI_TARGETS = $(NATIVE_PACKAGES) --all-targets

demo: setup-demo
	@$(MAKE) $(SIDE_BY_SIDE) CLI_PROFILE=dev FILTER_PROFILE=wasm dist/toolweir dist/toolweir-envoy.wasm
	@$(RUN) node examples/demo/main.ts envoy

demo-worker: setup-build
	@$(MAKE) $(SIDE_BY_SIDE) CLI_PROFILE=dev dist/toolweir $(WORKER)
	@$(RUN) node examples/demo/main.ts wrangler

playground: setup-build dist/playground/index.html
	@$(RUN) vite preview web/playground

# The core's unit tests, and every scenario on the library alone. It builds no wasm, and leaves out
# the slow tests of src/authoring.
quick: setup-quick
	$(RUN) cargo build --locked --quiet --package toolweir --example fake-host
	$(RUN) cargo test --locked --quiet --package toolweir --lib --test released-api -- --skip authoring::
	$(RUN) node --test --test-reporter=dot --test-name-pattern=' on core$$' tests/scenarios.test.ts

test: export FILTER_PROFILE = wasm

# The filter compiles while the tools are fetched. Optimising wasm uses one core, so the native build
# and its tests run beside it. Nothing depends on Rust's linters, so they go on at the lowest priority
# while the Node tests wait for their servers.
test: setup-rust
	@$(MAKE) setup-test & setup=$$!; \
	$(MAKE) $(FILTER); status=$$?; \
	wait $$setup && exit $$status
	@$(MAKE) wasm lint-rest & wasm=$$!; \
	$(MAKE) test-rust; status=$$?; \
	nice -n 19 $(MAKE) lint-rust & lint=$$!; \
	wait $$wasm && [ $$status = 0 ] && $(MAKE) test-node; status=$$?; \
	wait $$lint || { echo 'make lint-rust failed: its output is above, among that of the tests' >&2; exit 1; }; \
	exit $$status

test-node:
	$(RUN) node --test --test-reporter=spec --test-concurrency=3 --test-timeout=900000 'tests/**/*.test.ts'

test-rust: dist/toolweir
	$(RUN) cargo test --locked $(NATIVE_PACKAGES) --quiet

test-install: setup-build
	$(RUN) node --test --test-reporter=spec tests/install/cargo.slow.ts

# The core has no unsafe code for a sanitizer to watch, and without one stable Rust will do.
fuzz: setup-fuzz fuzz/Cargo.lock
	$(RUN) node fuzz/seeds.ts
	for target in $(FUZZ_TARGETS); do \
		$(RUN) cargo fuzz run --sanitizer none --codegen-units 16 $$target -- -dict=fuzz/tokens.dict \
			-max_len=4096 -timeout=20 -rss_limit_mb=1024 -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

# So that the fuzzers run the versions of the crates that are shipped.
fuzz/Cargo.lock: Cargo.lock
	cp $< $@

# For a shorter run: make soak SOAK_OPTIONS="--envoy 100000 --worker 0"
soak: setup-build setup-envoy dist/toolweir dist/toolweir-envoy.wasm $(WORKER)
	@$(RUN) node --test-reporter=spec tests/soak/main.ts $(SOAK_OPTIONS)

lint: lint-rust lint-rest

lint-rust: setup-lint fuzz/Cargo.lock
	$(RUN) cargo fmt --all --check
	for crate in $(SIDE_CRATES); do $(RUN) cargo fmt --manifest-path $$crate/Cargo.toml --check || exit; done
	$(RUN) cargo deny --locked --workspace check --hide-inclusion-graph bans licenses sources
	PATH="$(CURDIR)/.tools/oldest-rust/bin:$$PATH" cargo check --locked $(NATIVE_PACKAGES)
	RUSTDOCFLAGS='--deny warnings' $(RUN) cargo doc --locked $(NATIVE_PACKAGES) --no-deps
	$(RUN) cargo clippy --locked $(NATIVE_PACKAGES) --all-targets -- --deny warnings
	$(RUN) cargo clippy --locked $(WASM_PACKAGES) --package passthrough --target $(WASM_TARGET) -- --deny warnings
	$(RUN) cargo clippy --manifest-path fuzz/Cargo.toml --target-dir $(TARGET_DIR) --no-default-features -- --deny warnings
	$(RUN) cargo clippy --locked --manifest-path bench/core/Cargo.toml --target-dir $(TARGET_DIR) -- --deny warnings

lint-rest: setup-lint $(BINDINGS)
	$(RUN) shellcheck --external-sources $(SHELL_SCRIPTS)
	$(RUN) biome ci --error-on-warnings
	$(RUN) tsc
	$(RUN) tsc --project web
	$(RUN) tsc --project web/playground
	$(RUN) tsc --project wasm/playground/package --noEmit
	$(RUN) tsc --project wasm/worker

format: setup-lint
	$(RUN) cargo fmt --all
	for crate in $(SIDE_CRATES); do $(RUN) cargo fmt --manifest-path $$crate/Cargo.toml; done
	$(RUN) biome check --write

# For a quick look at some parts: make bench BENCH_OPTIONS="envoy worker --rounds 1"
bench: setup-bench build
	@$(RUN) node bench/main.ts $(BENCH_OPTIONS)

# The built console is committed, and a test fails until it matches web/console.
console: setup-lint
	$(RUN) node web/console/build.ts

# The TypeScript types of the core's JSON are committed too, and a test fails until they match.
types: setup-rust
	WRITE_TYPES=1 $(RUN) cargo test --locked $(NATIVE_PACKAGES) --lib --quiet typescript

clean:
	rm -rf build dist fuzz/target $(TARGET_DIR)

setup-%: FORCE
	@scripts/setup $*

# Files in dist/ are replaced by renaming, so that whatever is running never sees half of one.
dist/toolweir: FORCE
	@mkdir -p dist
	$(RUN) cargo build --locked $(CLI_TARGETS) --profile $(CLI_PROFILE)
	@cp $(TARGET_DIR)/$(CLI_PROFILE:dev=debug)/toolweir $@.new && mv $@.new $@

dist/toolweir-envoy.wasm: $(FILTER) build/filter-profile
	@mkdir -p dist
	$(WASM_OPT) -Oz $< -o $@.new && mv $@.new $@

# Rewritten when the profile changes, so that dist/ never keeps the other profile's filter.
build/filter-profile: FORCE
	@mkdir -p build
	@echo $(FILTER_PROFILE) | cmp -s - $@ || echo $(FILTER_PROFILE) >$@

$(IMAGE): dist/toolweir-envoy.wasm wasm/envoy/image.ts
	$(RUN) node wasm/envoy/image.ts $< $(@D)

dist/worker/toolweir.wasm: build/worker/core.js
	@mkdir -p dist/worker
	$(WASM_OPT) -Os build/worker/core_bg.wasm -o $@.new && mv $@.new $@

dist/worker/worker.js: build/worker/core.js $(wildcard wasm/worker/*.ts) package-lock.json
	$(RUN) esbuild wasm/worker/main.ts --bundle --format=esm --target=es2024 --log-level=warning \
		'--external:cloudflare:*' '--external:*/toolweir.wasm' '--external:*/config.json' --outfile=$@

dist/playground/index.html: build/playground/toolweir.wasm package-lock.json \
		$(shell find web/playground web/shared wasm/playground/package -type f)
	$(RUN) vite build web/playground --logLevel warn

dist/npm/package.json: build/playground/toolweir.wasm $(wildcard wasm/playground/package/*)
	$(RUN) esbuild wasm/playground/package/index.ts --bundle --format=esm --target=es2022 \
		--log-level=warning --outdir=$(@D)
	$(RUN) tsc --project wasm/playground/package
	cp $< LICENSE wasm/playground/package/README.md $(@D)
	cp wasm/playground/package/manifest.json $@

build/playground/toolweir.wasm: build/playground/core.js
	$(WASM_OPT) -Os build/playground/core_bg.wasm -o $@

build/%/core.js: $(WASM_DIR)/wasm/toolweir_%.wasm
	$(RUN) wasm-bindgen --target web --omit-default-module-path --out-dir $(@D) --out-name core $<

# Cargo knows when these are stale, and leaves them untouched when they are not.
$(WASM_DIR)/wasm/toolweir_%.wasm: FORCE
	$(RUN) cargo build --locked --package toolweir-$* --target $(WASM_TARGET) --profile wasm

$(WASM_DIR)/wasm-fast/toolweir_envoy.wasm: FORCE
	$(RUN) cargo build --locked --package toolweir-envoy --target $(WASM_TARGET) --profile wasm-fast

.PHONY: FORCE
FORCE:
