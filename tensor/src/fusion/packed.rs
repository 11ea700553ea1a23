//! The WGSL that moves packed elements to and from the 32-bit values that an expression works on.
//! Its conversions are in `kernels/narrow.wgsl`.

use crate::DType;

/// What holds four elements.
pub(super) fn vector_type(dtype: DType) -> &'static str {
    match dtype.bytes() {
        1 => "u32",
        _ => "vec2u",
    }
}

/// The word and the shift of element `at` in a vector called `v`.
fn place(dtype: DType, at: usize) -> (&'static str, usize) {
    let word = match dtype.bytes() {
        1 => "v",
        _ => ["v.x", "v.y"][at / 2],
    };
    (word, at % dtype.per_word() * dtype.bytes() * 8)
}

/// The shift within its word of the element whose index is `at`.
fn shift(dtype: DType) -> String {
    format!("(at % {}u * {}u)", dtype.per_word(), dtype.bytes() * 8)
}

/// Defines `load_NAME(at)`, which gives one element of a binding, or a vector of four.
pub(super) fn load(name: &str, dtype: DType, is_vector: bool) -> String {
    if !is_vector {
        let bits = format!("{name}[at / {}u] >> {}", dtype.per_word(), shift(dtype));
        return format!("fn load_{name}(at: u32) -> u32 {{ return widen_{dtype}({bits}); }}");
    }
    let elements = [0, 1, 2, 3].map(|at| {
        let (word, shift) = place(dtype, at);
        format!("widen_{dtype}({word} >> {shift}u)")
    });
    let elements = elements.join(", ");
    format!("fn load_{name}(at: u32) -> vec4u {{ let v = {name}[at]; return vec4({elements}); }}")
}

/// The type of `output`'s elements, and a statement that stores `v` at `at`.
pub(super) fn store(dtype: DType, is_vector: bool) -> (&'static str, String) {
    if !is_vector {
        // Other invocations own the rest of the word, and leave these bits alone.
        let (word, shift) = (format!("&output[at / {}u]", dtype.per_word()), shift(dtype));
        let mask = (1u32 << (8 * dtype.bytes())) - 1;
        let change = format!("((atomicLoad({word}) >> {shift}) ^ narrow_{dtype}(v)) & {mask}u");
        let statement = format!("atomicXor({word}, ({change}) << {shift});");
        return ("atomic<u32>", statement);
    }
    let parts =
        [0, 1, 2, 3].map(|at| format!("(narrow_{dtype}(v[{at}]) << {}u)", place(dtype, at).1));
    let words = Vec::from_iter(parts.chunks(dtype.per_word()).map(|it| it.join(" | ")));
    let element = vector_type(dtype);
    let statement = format!("output[at] = {element}({});", words.join(", "));
    (element, statement)
}

/// The nearest value that the type has.
pub(super) fn rounded(dtype: DType, value: &str) -> String {
    format!("widen_{dtype}(narrow_{dtype}({value}))")
}
