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

  # One wheel for each system, built with the oldest Python and tested with a new one. What needs PyTorch is left to
  # `scripts/full-check`.
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install maturin ruff==0.17.8 mypy==2.5.0
      - run: ruff check && ruff format --check && mypy
        if: matrix.os == 'ubuntu-24.04'
      - run: maturin build --release --manifest-path python/Cargo.toml --out dist
      - run: test "$(cat dist/*.whl | wc -c)" -lt 15000000

      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: pip install dist/*.whl mypy==2.5.0 pytest
      - name: Test the wheel
        run: |
          command=(python -m pytest -m "not torch" --ignore python/tests/test_torch.py --ignore python/tests/test_roi_pool.py)
          [ "$RUNNER_OS" != Linux ] || command=(scripts/with-simulated-cuda "${command[@]}")
          "${command[@]}"
        env:
          WGPU_BACKEND: vulkan
      - uses: actions/upload-artifact@v5
        with:
          name: wheel-${{ matrix.os }}
          path: dist
