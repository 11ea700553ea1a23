# shellcheck shell=bash
# Sourced from the repository's root: the Python package without maturin, which would build everything again.

# build_python_package CARGO_OPTION...: puts it in the folder $python_package. With the options that `cargo test`
# had, only the native module is compiled. `--tests` is there to keep the features that tests switch on.
build_python_package() {
    cargo build "$@" --lib --tests
    local built
    built=$(realpath "${CARGO_TARGET_DIR:-target}/debug")
    python_package=$built/python
    rm -rf "$python_package"
    mkdir "$python_package"
    cp -R python/tripod "$python_package"
    cp "$built/lib_native.so" "$python_package/tripod/_native.abi3.so"
}
