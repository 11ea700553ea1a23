//! The optional parts of WGSL that a kernel may use.

use crate::types::Scalar;

/// Each field is the device capability of the same name. The default has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are capabilities")]
pub struct Extensions {
    pub f16: bool,
    pub f64: bool,
    pub i16: bool,
    pub i64: bool,
    pub i64_atomics: bool,
    pub subgroups: bool,
}

impl Extensions {
    /// What the CPU and CUDA have.
    pub const ALL: Self = Self {
        f16: true,
        f64: true,
        i16: true,
        i64: true,
        i64_atomics: true,
        subgroups: true,
    };

    /// The scalar types that they add.
    pub(crate) fn scalars(self) -> Vec<Scalar> {
        let scalars = [
            (self.f16, Scalar::F16),
            (self.f64, Scalar::F64),
            (self.i16, Scalar::I16),
            (self.i16, Scalar::U16),
            (self.i64, Scalar::I64),
            (self.i64, Scalar::U64),
        ];
        let enabled = scalars.into_iter().filter(|(is_enabled, _)| *is_enabled);
        enabled.map(|(_, scalar)| scalar).collect()
    }

    /// The `enable` directives that they need.
    pub(crate) fn directives(self) -> String {
        let names = [
            (self.f16, "f16"),
            (self.f64, "wgpu_f64"),
            (self.i16, "wgpu_int16"),
            (self.subgroups, "subgroups"),
        ];
        let enabled = names.into_iter().filter(|(is_enabled, _)| *is_enabled);
        enabled
            .map(|(_, name)| format!("enable {name};\n"))
            .collect()
    }
}
