name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: 1.96.0
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --target wasm32-unknown-unknown
      # scripts/setup gets wasm-opt from conda-forge, through the conda that the runner comes with.
      - run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - run: make test test-install FILTER_PROFILE=wasm-fast
      - run: make dist
      - name: Check that the tag is the version
        run: test "$(dist/toolweir --version)" = "toolweir ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/release

  # Apart from the build, so that no dependency's code runs with the right to write.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" toolweir-* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
