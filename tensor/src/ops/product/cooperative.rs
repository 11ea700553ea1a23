//! Finds the cooperative matrices that products can use on a device, and checks that they work.

use std::fmt;

use tripod::{DeviceInfo, Kernel, Scalar, Wgsl};

use super::{Products, Rounding};
use crate::{DType, Device, Error, Result};

/// Whether products on a device use its tensor cores, or whatever else runs its cooperative matrices.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TensorCores {
    /// It has none that suit, so products use the plain kernels.
    Absent,
    /// They gave the right answer, and products use them.
    Working,
    /// They failed for this reason, so products use the plain kernels.
    Faulty(String),
}

impl fmt::Display for TensorCores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("it has no tensor cores that products can use"),
            Self::Working => {
                f.write_str("its tensor cores multiplied a tile, with the right result")
            }
            Self::Faulty(reason) => write!(
                f,
                "its tensor cores failed their check, so products use slower kernels: {reason}. \
                 Update the driver; if that does not help, please report this"
            ),
        }
    }
}

/// The factors of a cooperative product. Its sums are `f32`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Matrices {
    pub size: usize,
    pub scalar: Scalar,
}

impl Matrices {
    /// Those for operands of this type, where `f32`s may be rounded to TF32.
    fn of(info: &DeviceInfo, dtype: DType) -> Option<Self> {
        let accelerated = |scalar| {
            let mut shapes = info.cooperative_matrices.iter();
            let shape = shapes
                .find(|it| it.accelerated && [it.input, it.accumulator] == [scalar, Scalar::F32])?;
            let size = shape.size as usize;
            Some(Self { size, scalar })
        };
        let (size, scalar) = (16, Scalar::F32);
        let tf32 = info.capabilities.tf32.then_some(Self { size, scalar });
        let matrices = match dtype {
            DType::F16 => accelerated(Scalar::F16),
            // Every `bf16` is exact in TF32.
            DType::BF16 => tf32.or_else(|| accelerated(Scalar::F32)),
            _ => tf32,
        };
        matrices.filter(|it| info.capabilities.subgroups && [8, 16].contains(&it.size))
    }

    /// The elements in 16 bytes.
    pub fn run(self) -> usize {
        16 / self.scalar.bytes() as usize
    }

    /// The start of a kernel's text.
    pub fn settings(self) -> String {
        let Self { size, scalar } = self;
        let extension = match scalar {
            Scalar::F16 => "f16",
            _ => "tripod_tf32",
        };
        format!(
            "enable subgroups, wgpu_cooperative_matrix, {extension};
            const SIZE = {size}u;
            alias Left = coop_mat{size}x{size}<{scalar}, A>;
            alias Right = coop_mat{size}x{size}<{scalar}, B>;
            alias Sum = coop_mat{size}x{size}<f32, C>;\n"
        )
    }

    /// The size of a subgroup, or none if the answer was wrong.
    fn check(self, device: &Device) -> tripod::Result<Option<usize>> {
        /// `CHECKERS` in the kernel.
        const INVOCATIONS: usize = 128;
        let text = include_str!("../../../kernels/product/cooperative_check.wgsl");
        let wgsl = Wgsl::new().text("settings", &self.settings());
        let wgsl = wgsl.alias("Scalar", &self.scalar.to_string());
        let kernel = Kernel::from_wgsl(wgsl.text("product/cooperative_check.wgsl", text))?;
        // With a stream of its own, it meets no error of the tensors' work.
        let stream = device.raw().stream()?;
        let mut verdicts = device.raw().alloc::<u32>(INVOCATIONS)?;
        stream.launch(kernel.call().bind("verdicts", &mut verdicts).groups(1))?;
        let least = stream.download(&verdicts)?.into_iter().min();
        Ok(least
            .filter(|it| it.is_power_of_two())
            .map(|it| it as usize))
    }
}

/// What a device's check found.
pub(crate) struct Checked {
    pub(crate) outcome: TensorCores,
    subgroup_size: usize,
}

impl Checked {
    /// Checks each kind of matrices that products would use. A lack of memory or a lost device says
    /// nothing about them, so that is an error.
    pub(crate) fn run(device: &Device) -> Result<Self> {
        use tripod::Error::{DeviceLost, OutOfMemory};
        let (mut outcome, mut subgroup_size) = (TensorCores::Absent, 0);
        let of = |dtype| Matrices::of(device.raw().info(), dtype);
        for matrices @ Matrices { size, scalar } in
            [DType::F16, DType::BF16].into_iter().filter_map(of)
        {
            let problem = match matrices.check(device) {
                Ok(Some(found)) => {
                    (outcome, subgroup_size) = (TensorCores::Working, found);
                    continue;
                }
                Ok(None) => "was wrong".to_owned(),
                Err(error @ (OutOfMemory { .. } | DeviceLost { .. })) => {
                    return Err(Error::from(error));
                }
                Err(error) => format!("did not run ({error})"),
            };
            outcome = TensorCores::Faulty(format!(
                "a product of {size}x{size} {scalar} matrices {problem}"
            ));
            break;
        }
        Ok(Self {
            outcome,
            subgroup_size,
        })
    }
}

/// The matrices that a product of this type is to use, with the size of a subgroup.
pub(super) fn matrices_for(
    device: &Device,
    products: &Products<'_>,
) -> Result<Option<(Matrices, usize)>> {
    let dtype = products.dtype;
    let is_allowed = dtype != DType::F32 || device.tf32() && products.rounding == Rounding::Usual;
    let Some(matrices) = Matrices::of(device.raw().info(), dtype).filter(|_| is_allowed) else {
        return Ok(None);
    };
    let checked = device.checked_tensor_cores()?;
    Ok((checked.outcome == TensorCores::Working).then_some((matrices, checked.subgroup_size)))
}
