# A tag makes a draft release with an archive for each system. Started by hand, it only builds the archives.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      matrix:
        # Each builds for itself, because the binary writes its own completions and man page. An older
        # Linux gives a binary that runs on more of them.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2025]
    defaults:
      run:
        shell: bash
    env:
      # Windows has TLS of its own for git. Elsewhere the binary must not need the builder's OpenSSL.
      FEATURES: ${{ !startsWith(matrix.runner, 'windows') && 'vendored-openssl' || '' }}
      BINARY: target/release/skillstack${{ startsWith(matrix.runner, 'windows') && '.exe' || '' }}
      CARGO_PROFILE_RELEASE_STRIP: symbols
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --locked --release --package skillstack-cli --features "$FEATURES"
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$("$BINARY" --version)" = "skillstack ${GITHUB_REF_NAME#v}"
      - name: Check that it runs
        run: '"$BINARY" -s builtin: show use-skillstack'
      - run: scripts/archive "$BINARY" target/dist "$FEATURES"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/*
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum skillstack-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes skillstack-* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
