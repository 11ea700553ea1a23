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

env:
  CARGO_INCREMENTAL: 0
  CARGO_TERM_COLOR: always
  INSTA_UPDATE: "no"
  # The oldest that Tripod supports.
  RUSTUP_TOOLCHAIN: "1.94.0"

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --no-self-update
      - run: cargo fmt --all --check
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: cargo doc --locked --workspace --no-deps
        env:
          RUSTDOCFLAGS: -D warnings

  # Tests that need NVIDIA's tools, Open MPI or the reference data print SKIPPED. `.ci/run` has those.
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update

      - name: Install lavapipe
        if: matrix.os == 'ubuntu-24.04'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq libvulkan1
          "$CONDA/bin/conda" create -y -q -p "$RUNNER_TEMP/lavapipe" --override-channels -c conda-forge mesa-lavapipe=26.2.3
          echo "VK_ICD_FILENAMES=$RUNNER_TEMP/lavapipe/share/vulkan/icd.d/lvp_icd.x86_64.json" >>"$GITHUB_ENV"

      - run: cargo test --locked --workspace --no-fail-fast
        env:
          # Hides the runners' virtual Metal and DirectX devices, which the next step tries.
          WGPU_BACKEND: vulkan

      - name: The suite on Metal or DirectX 12
        if: runner.os != 'Linux'
        # Make this count once it has been seen to pass.
        continue-on-error: true
        timeout-minutes: 30
        run: target/debug/tripod conformance --device wgpu
