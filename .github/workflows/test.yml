name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: 0

jobs:
  linux:
    name: Everything, on Debian
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      # The scripts install Debian's packages, and this is the oldest Rust that we support.
      image: rust:1.95-bookworm
      # Tests kill servers, whose processes must then be reaped, and mount a small disk.
      options: --init --privileged
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - uses: actions/cache@v4
        with:
          path: ~/.cache/skillstack-test/rnacos
          key: rnacos-${{ hashFiles('scripts/lib/nacos.sh') }}
      - run: .ci/run

  other:
    name: Without servers, on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, windows-2025]
    defaults:
      run:
        shell: bash
    steps:
      # Test cases hold links, and files whose line ends matter.
      - run: git config --global core.symlinks true && git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy && rustup default 1.95
      - run: cargo clippy --locked --workspace -- --deny warnings
      - run: cargo test --locked --workspace --no-fail-fast
