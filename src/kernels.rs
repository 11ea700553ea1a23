//! The macro `kernels!`.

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
/// - `name::kernel()`, the [`Kernel`] itself, and `name::WORKGROUP_SIZE`.
///
/// It also has each `const` of type `u32`, so that a tile size or a flag is written only once.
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
/// | a storage binding of a struct that ends in `array<T>` | a buffer of its numbers, or of `u8` if they are mixed |
/// | any other storage binding of `T` | a buffer of one `T` |
///
/// A launch that aliases a buffer does not compile:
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
