//! The fault of `toy:flawed`, and how it is declared.

use tripod::{DeclaredDefect, Kernel, Result, Wgsl};

pub(crate) fn defect() -> DeclaredDefect {
    DeclaredDefect::new(
        "refract_is_negated",
        "this compiler gives `refract` the wrong sign; use `toy`",
        &["arithmetic/refract.*"],
    )
}

/// The kernel as the faulty compiler reads it.
pub(crate) fn miscompile(kernel: &Kernel) -> Result<Kernel> {
    let source = kernel.source().replace("refract(", "-refract(");
    let mut wgsl = Wgsl::from(source).entry(kernel.name());
    for (name, value) in &kernel.interface().overrides {
        wgsl = wgsl.set(name, *value);
    }
    Kernel::from_wgsl(wgsl)
}
