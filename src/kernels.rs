//! The macro `kernels!`.

#[cfg(doc)]
use crate::{Element, F64, Kernel, RuntimeSizedBuffer, Uniform, View, ViewMut};

/// Compiles WGSL files into a module of typed launch functions, with native code for the CPU.
///
/// ```
/// tripod::kernels! {
///     /// One file.
///     pub mod blas = "bench/saxpy.wgsl";
///     /// Files joined in order, with aliases and overrides.
///     mod integers = ["tests/kernels/scale_settings.wgsl", "tests/kernels/scale.wgsl"] {
///         alias T = i32;
///         override FACTOR = -3;
///     };
/// }
/// # fn main() {}
/// ```
///
/// Paths start at the folder of the crate's `Cargo.toml`, and editing a file rebuilds the crate.
/// For each entry point `name`, the module has:
///
/// - `fn name(...) -> Call`, with one parameter for each binding that the entry point uses, in
///   order of group and binding. A `read` binding takes `&Buffer` or a [`View`]; a `read_write`
///   one takes `&mut Buffer` or a [`ViewMut`]; a uniform takes its value.
/// - `name::Args`, which takes the same [by name](#arguments-by-name).
/// - `name::kernel()`, the [`Kernel`] itself, and `name::WORKGROUP_SIZE`.
///
/// An entry point that cannot run, such as a fragment shader or one that uses a texture, does not
/// fail the others. Calling a compute one is a compile error that gives the reason.
///
/// # Types and constants
///
/// | WGSL | Rust |
/// | --- | --- |
/// | `f32`, any integer, and atomics of them | the same number |
/// | `f16`, `f64` | [`half::f16`], [`F64`] |
/// | `vecN<T>` | `[T; N]`; but `[T; 4]` for a `vec3` that is an element or a matrix's column |
/// | `matCxR<T>` | `C` columns |
/// | `array<T, N>` | `[T; N]` |
/// | a struct | a struct of the same name, with padding, `new` and `Default` |
/// | a storage binding of `array<T>` or `array<T, N>` | a buffer of `T` |
/// | a storage binding of a struct that ends in `array<T>` | a buffer of its numbers, or of `u8` if they are mixed; with `struct Name;` in the braces, a [`RuntimeSizedBuffer`] |
/// | any other storage binding of `T` | a buffer of one `T` |
///
/// The module has the structs that its bindings use, and any other that `struct Name;` asks for. A
/// file with no entry point gives all its structs.
///
/// It has each `const` of type `u32`, so that a tile size or a flag is written only once. With `const *;`
/// in the braces, or no entry point, it has every scalar and vector, and `const NAME;` asks for one.
/// `const N = 64;` is an `i32`, and `const G = 9.8;` an `f32`. A number that is too large for those is a
/// `u32`, an `i64` or an [`F64`].
///
/// # Sharing structs
///
/// With `use` in its braces, a module takes a struct from elsewhere in place of defining its own, so
/// one buffer passes to both. The path is that of a `use` inside the new module.
///
/// ```
/// tripod::kernels! {
///     mod a = "tests/kernels/found.wgsl" { struct Found; };
///     mod b = "tests/kernels/found.wgsl" { use super::a::{Found, Particle}; };
///     mod c = "tests/kernels/found.wgsl" { use super::a::*; };
/// }
/// # fn main() {
/// let particle: a::Particle = b::Particle::new([0.0; 3], 1.0);
/// assert_ne!(particle, c::Particle::default());
/// # }
/// ```
///
/// - A named struct may be in any module or crate, and brings the structs inside it from there too.
///   It may be your own `pub` [`Element`], and `use crate::Star as Particle;` renames it.
/// - `*` takes the structs that both modules have, from an earlier module of the same invocation.
/// - It is a compile error if the size, or a member's type or offset, is not what this module's WGSL says.
///
/// # Arguments by name
///
/// A missing, repeated or misspelt name does not compile. Here a uniform takes its value or a buffer:
/// see [`Uniform`].
///
/// ```
/// # tripod::kernels!(mod blas = "bench/saxpy.wgsl");
/// # fn main() -> tripod::Result<()> {
/// # let stream = tripod::open("cpu")?.stream()?;
/// let (x, mut y) = (stream.upload(&[2.0; 8])?, stream.upload(&[1.0; 8])?);
/// stream.launch(blas::saxpy::Args { n: 8, x: &x, y: &mut y }.call().over(8))?;
/// assert_eq!(stream.download(&y)?, [2.0; 8]);
/// # Ok(())
/// # }
/// ```
///
/// Either way, a launch that aliases a buffer does not compile:
///
/// ```compile_fail,E0502
/// # tripod::kernels!(mod blas = "bench/saxpy.wgsl");
/// fn double(y: &mut tripod::Buffer<f32>) {
///     let _ = blas::saxpy(&*y, &mut *y, 1000);
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! kernels {
    ($($input:tt)*) => {
        $crate::__private::kernels! { $crate; $($input)* }
    };
}
