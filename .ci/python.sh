# shellcheck shell=bash
# Sourced from the repository's root: the Python package without maturin, which would build everything again.

# build_python_package CARGO_OPTION...: puts it in the folder $python_package. Given the options of an earlier
# `cargo test --workspace`, it compiles only pyo3 and the native module, and those without optimising.
build_python_package() {
    local built package quickly=()
    for package in pyo3 pyo3-{build-config,ffi,macros,macros-backend} tripod-python; do
        quickly+=(--config "profile.dev.package.$package.opt-level=0")
    done
    # Naming a test keeps the features that tests switch on. The two that are left out would be built with other
    # settings than the tests gave them, and so would all that uses the macros.
    cargo build "$@" "${quickly[@]}" --lib --test manual --exclude tripod-macros --exclude tripod-repository
    built=$(realpath "${CARGO_TARGET_DIR:-target}/debug")
    python_package=$built/python
    rm -rf "$python_package"
    mkdir "$python_package"
    cp -R python/tripod "$python_package"
    cp "$built/lib_native.so" "$python_package/tripod/_native.abi3.so"
}
