name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    env:
      CARGO_INCREMENTAL: "0"
      CARGO_TERM_COLOR: always
      # Pinned, so that a new release's lints cannot fail an unrelated change.
      RUSTUP_TOOLCHAIN: 1.96.0
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --target wasm32-unknown-unknown
      # scripts/setup gets wasm-opt from conda-forge, through the conda that the runner comes with.
      - run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - name: Cache the tools
        uses: actions/cache@v4
        with:
          path: .tools
          key: tools-ubuntu-24.04-${{ hashFiles('scripts/setup', 'scripts/*.txt') }}
      - name: Cache Rust dependencies
        uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target
          key: cargo-${{ env.RUSTUP_TOOLCHAIN }}-${{ hashFiles('Cargo.lock', 'Cargo.toml', '.cargo/config.toml') }}
          restore-keys: cargo-${{ env.RUSTUP_TOOLCHAIN }}-
      - run: .ci/run
