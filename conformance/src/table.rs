//! Compares functions of two operands with references in Rust, on every pair from two lists.
//!
//! Backends write different code for a value that is uniform across invocations and one that is not,
//! so `kernels/table.wgsl` applies the functions to uniform, mixed and varying operands.

use std::fmt::Debug;
use std::sync::Arc;

use approx::abs_diff_eq;
use half::f16;
use tripod::bytemuck::cast_slice;
use tripod::{Element, Kernel, View, ViewMut};

use crate::case::Group;
use crate::check::{Check, ensure};
use crate::guarded::POISON;
use crate::rig::Rig;

/// What a function must give.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    Bits(u64),
    /// A float, and the error that it may have.
    Near(f64, f64),
    /// The same, where an infinity or a NaN is met on the way and WGSL promises nothing.
    NonFinite(f64, f64),
    /// WGSL states no accuracy for these operands.
    Anything,
}

macro_rules! exact {
    ($($integer:ty => $unsigned:ty),+) => {$(
        impl From<$integer> for Wanted {
            fn from(value: $integer) -> Self {
                Self::Bits((value as $unsigned).into())
            }
        }
    )+};
}
exact!(i16 => u16, u16 => u16, i32 => u32, u32 => u32, i64 => u64, u64 => u64);

/// A function's name and its reference. The order is that of the `put`s in the WGSL.
pub(crate) type Column<T, R = T> = (&'static str, fn(T, T) -> R);

/// The entry points of `table.wgsl`: for uniform, mixed and varying operands.
pub(crate) type EntryPoints = [fn() -> &'static Kernel; 3];

macro_rules! entry_points {
    ($module:ident) => {
        [
            $module::uniform_operands::kernel,
            $module::mixed_operands::kernel,
            $module::varying_operands::kernel,
        ]
    };
}
pub(crate) use entry_points;

/// Results have the size of `T`. Lists of 16-bit operands have an even length.
pub(crate) struct Table<T> {
    pub(crate) entry_points: EntryPoints,
    pub(crate) lefts: Vec<T>,
    pub(crate) rights: Vec<T>,
}

impl<T: Element + Debug> Table<T> {
    /// Adds a case for each column, whose name follows `prefix`.
    pub(crate) fn add<R: Into<Wanted> + 'static>(
        self,
        group: &mut Group,
        prefix: &str,
        columns: &[Column<T, R>],
    ) {
        let (table, count) = (Arc::new(self), columns.len());
        for (at, &(name, reference)) in columns.iter().enumerate() {
            let table = table.clone();
            group.kernel(&format!("{prefix}{name}"), move |rig| {
                table.check(rig, at, count, &|a, b| reference(a, b).into())
            });
        }
    }

    fn check(
        &self,
        rig: &Rig,
        column: usize,
        columns: usize,
        reference: &dyn Fn(T, T) -> Wanted,
    ) -> Check {
        let (width, height) = (self.lefts.len(), self.rights.len());
        // Bytes suit a binding of any type.
        let lefts = rig.input::<u8>(cast_slice(&self.lefts))?;
        let rights = rig.input::<u8>(cast_slice(&self.rights))?;
        let has_non_finite = rig.device.info().capabilities.non_finite_floats;
        let grids = [[width, height], [width, height], [width * height, 1]];
        for (kernel, grid) in self.entry_points.into_iter().zip(grids) {
            let mut results = rig.output::<u8>(width * height * columns * size_of::<T>())?;
            let call = kernel()
                .call()
                .bind("lefts", View::from(&lefts))
                .bind("rights", View::from(&rights));
            rig.over(call.bind("results", ViewMut::from(&mut results)), grid)?;
            let results = rig.read(&results)?;

            let (uniformity, mut compared) = (kernel().name().replace('_', " "), 0);
            let results = results.chunks(size_of::<T>()).skip(column * width * height);
            for (at, bytes) in results.take(width * height).enumerate() {
                let bits = bits_of(bytes);
                let (a, b) = (self.lefts[at % width], self.rights[at / width]);
                let (value, error) = match reference(a, b) {
                    Wanted::Bits(wanted) => {
                        ensure!(
                            bits == wanted,
                            "{uniformity} {a:?} and {b:?} gave {bits:#x}, not {wanted:#x}"
                        );
                        compared += 1;
                        continue;
                    }
                    Wanted::Near(value, error) => (value, error),
                    Wanted::NonFinite(value, error) if has_non_finite => (value, error),
                    Wanted::NonFinite(..) | Wanted::Anything => continue,
                };
                let got = float_of(bits, bytes.len());
                ensure!(
                    is_near(bits, bytes.len(), value, error),
                    "{uniformity} {a:?} and {b:?} gave {got:?}, not {value:?} within {error:.1e}"
                );
                compared += 1;
            }
            ensure!(
                compared >= 10,
                "only {compared} pairs of operands have a stated result"
            );
        }
        Ok(())
    }
}

/// The bits of a number of up to 8 bytes.
pub(crate) fn bits_of(bytes: &[u8]) -> u64 {
    let from_the_top = bytes.iter().rev();
    from_the_top.fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// The float of `size` bytes that has these bits.
pub(crate) fn float_of(bits: u64, size: usize) -> f64 {
    match size {
        2 => f16::from_bits(bits as u16).into(),
        4 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn is_near(bits: u64, size: usize, wanted: f64, error: f64) -> bool {
    let (got, rounded) = (
        float_of(bits, size),
        match size {
            2 => f16::from_f64(wanted).into(),
            4 => (wanted as f32).into(),
            _ => wanted,
        },
    );
    match rounded {
        _ if rounded.is_nan() => got.is_nan() && bits != u64::from(POISON),
        _ if rounded.is_infinite() => got == rounded,
        _ => abs_diff_eq!(got, wanted, epsilon = error),
    }
}
