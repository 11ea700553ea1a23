# shellcheck shell=bash
# Sourced from the repository's root: makes a user's crate from the README.

# code_block FILE LANGUAGE TEXT: the first block in that language that holds the text.
code_block() {
    awk -v start="\`\`\`$2" -v text="$3" '
        inside && /^```/ { inside = 0; if (index(block, text)) { found = 1; exit } }
        inside { block = block $0 "\n"; next }
        index($0, start) == 1 { inside = 1; block = "" }
        END { if (found) printf "%s", block; exit !found }' "$1"
}

# readme_crate FOLDER [tensor]: the kernel's program, and the tensors' if asked. Its manifest
# still has the README's paths.
readme_crate() {
    rm -rf "$1"
    mkdir -p "$1/kernels" "$1/src/bin"
    code_block README.md wgsl saxpy >"$1/kernels/saxpy.wgsl"
    code_block README.md rust 'kernels!' >"$1/src/bin/kernel.rs"
    printf '[package]\nname = "user"\nedition = "2024"\n\n' >"$1/Cargo.toml"
    code_block README.md toml '[dependencies]' >>"$1/Cargo.toml"
    if [ "${2:-}" = tensor ]; then
        code_block README.md rust tripod_tensor >"$1/src/bin/tensor.rs"
        add_dependency "$1" "$(grep -o 'tripod-tensor = {[^}]*}' README.md)"
    fi
}

# add_dependency FOLDER LINE
add_dependency() {
    sed -i "/^\[dependencies\]/a $2" "$1/Cargo.toml"
}

# take_tripod_from FOLDER SOURCE: puts SOURCE in place of each path to a clone. In it, \1 is the
# path's rest.
take_tripod_from() {
    sed -i -E "s|path = \"\.\./tripod([^\"]*)\"|$2|" "$1/Cargo.toml"
}
