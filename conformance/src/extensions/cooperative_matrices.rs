//! Cooperative matrices, in every shape that the device lists. The numbers are small integers, so each
//! sum is exact in any order.

use tripod::half::f16;
use tripod::ndarray::{Array2, ArrayView2};
use tripod::{Call, CooperativeMatrix, DeviceKind, Element, Kernel, Scalar, View, ViewMut, Wgsl};

use super::refused_without;
use crate::case::Group;
use crate::check::{Check, Stop, ensure, refused, same};
use crate::contract::proxy::Proxy;
use crate::indexes::is_reported;
use crate::rig::Rig;
use f16_into_f32_16::{DEPTH, INPUTS, OUTPUTS, PRODUCTS, Place, SIDE};

tripod::kernels! {
    mod f16_into_f32_16 = "kernels/extensions/cooperative_matrices.wgsl" {
        alias In = f16; alias Sum = f32; override SIZE = 16;
        alias Left = coop_mat16x16<In, A>; alias Right = coop_mat16x16<In, B>; alias Total = coop_mat16x16<Sum, C>;
    };
    mod f16_into_f16_16 = "kernels/extensions/cooperative_matrices.wgsl" {
        alias In = f16; alias Sum = f16; override SIZE = 16;
        alias Left = coop_mat16x16<In, A>; alias Right = coop_mat16x16<In, B>; alias Total = coop_mat16x16<Sum, C>;
    };
    mod f32_into_f32_16 = "kernels/extensions/cooperative_matrices.wgsl" {
        alias In = f32; alias Sum = f32; override SIZE = 16;
        alias Left = coop_mat16x16<In, A>; alias Right = coop_mat16x16<In, B>; alias Total = coop_mat16x16<Sum, C>;
    };
    mod f16_into_f32_8 = "kernels/extensions/cooperative_matrices.wgsl" {
        alias In = f16; alias Sum = f32; override SIZE = 8;
        alias Left = coop_mat8x8<In, A>; alias Right = coop_mat8x8<In, B>; alias Total = coop_mat8x8<Sum, C>;
    };
    mod f16_into_f16_8 = "kernels/extensions/cooperative_matrices.wgsl" {
        alias In = f16; alias Sum = f16; override SIZE = 8;
        alias Left = coop_mat8x8<In, A>; alias Right = coop_mat8x8<In, B>; alias Total = coop_mat8x8<Sum, C>;
    };
    mod f32_into_f32_8 = "kernels/extensions/cooperative_matrices.wgsl" {
        alias In = f32; alias Sum = f32; override SIZE = 8;
        alias Left = coop_mat8x8<In, A>; alias Right = coop_mat8x8<In, B>; alias Total = coop_mat8x8<Sum, C>;
    };
}

/// What an output holds until it is written.
const UNTOUCHED: f32 = -999.0;

pub(super) fn add(group: &mut Group) {
    group.plain("without_cooperative_matrices", |rig| {
        let kernel = Kernel::from_wgsl(
            "enable wgpu_cooperative_matrix;
             @group(0) @binding(0) var<storage, read_write> out: array<f32>;
             @compute @workgroup_size(64) fn clear() { coopStore(coop_mat8x8<f32, C>(), &out[0]); }",
        )?;
        refused_without(rig, &kernel, "cooperative_matrix")
    });
    group.plain("without_a_shape_of_cooperative_matrix", missing_shape);
    let mut add = |name: &str, case: fn(&Rig, &Shape) -> Check| {
        group.kernel(&format!("cooperative_matrices_{name}"), move |rig| {
            each_shape(rig, case)
        });
    };
    add("at_aligned_places", |rig, shape| {
        at(rig, shape, &[(0, 16), (8, 24)])
    });
    add("at_odd_places", at_odd_places);
    add("out_of_range", out_of_range);
    add("add_subtract_and_scale", arithmetic);
    add("in_arrays_of_vectors", in_vectors);
    group.plain(
        "cooperative_matrices_round_to_tf32_only_if_allowed",
        |rig| each_shape(rig, tf32),
    );
}

/// The kernels for one shape.
struct Shape {
    listed: CooperativeMatrix,
    in_storage: &'static Kernel,
    in_workgroup: &'static Kernel,
    arithmetic: &'static Kernel,
    in_vectors: &'static Kernel,
}

fn each_shape(rig: &Rig, case: fn(&Rig, &Shape) -> Check) -> Check {
    use Scalar::{F16, F32};
    let info = rig.device.info();
    if info.cooperative_matrices.is_empty() {
        return Err(Stop::Skip(
            "it lacks the capability `cooperative_matrix`".to_owned(),
        ));
    }
    ensure!(
        info.capabilities.cooperative_matrix,
        "it lists shapes, but not the capability"
    );
    for &listed in &info.cooperative_matrices {
        macro_rules! entries {
            ($module:ident) => {
                Shape {
                    listed,
                    in_storage: $module::in_storage::kernel(),
                    in_workgroup: $module::in_workgroup::kernel(),
                    arithmetic: $module::arithmetic::kernel(),
                    in_vectors: $module::in_vectors::kernel(),
                }
            };
        }
        let shape = match (listed.size, listed.input, listed.accumulator) {
            (16, F16, F32) => entries!(f16_into_f32_16),
            (16, F16, F16) => entries!(f16_into_f16_16),
            (16, F32, F32) => entries!(f32_into_f32_16),
            (8, F16, F32) => entries!(f16_into_f32_8),
            (8, F16, F16) => entries!(f16_into_f16_8),
            (8, F32, F32) => entries!(f32_into_f32_8),
            _ => return Err(Stop::Wrong(format!("no kernel can use {listed}"))),
        };
        within(listed, case(rig, &shape))?;
    }
    Ok(())
}

fn within(what: impl std::fmt::Display, check: Check) -> Check {
    check.map_err(|stop| match stop {
        Stop::Wrong(reason) => Stop::Wrong(format!("{what}: {reason}")),
        other => other,
    })
}

/// The buffers `a`, `b` and `c`.
struct Inputs([Vec<f32>; 3]);

impl Inputs {
    /// From -3 to 3, in no pattern that a transposition or a swap of rows would keep.
    fn new(len: u32) -> Self {
        let number = |at: u32| (at.wrapping_mul(at ^ 0x9e37_79b9) >> 13) % 7;
        Self([1, 2, 3].map(|seed| {
            (0..len)
                .map(|at| number(seed * len + at) as f32 - 3.0)
                .collect()
        }))
    }

    /// What the kernel leaves in `out`, unless it was rightly stopped for going out of range.
    fn run(&self, rig: &Rig, shape: &Shape, launch: Launch<'_>) -> Check<Option<Vec<f32>>> {
        match (shape.listed.input, shape.listed.accumulator) {
            (Scalar::F16, Scalar::F16) => self.run_as::<f16, f16>(rig, launch),
            (Scalar::F16, _) => self.run_as::<f16, f32>(rig, launch),
            _ => self.run_as::<f32, f32>(rig, launch),
        }
    }

    fn run_as<I: Number, S: Number>(
        &self,
        rig: &Rig,
        launch: Launch<'_>,
    ) -> Check<Option<Vec<f32>>> {
        let [a, b, c] = &self.0;
        let (a, b, c) = (
            rig.input(&I::all(a))?,
            rig.input(&I::all(b))?,
            rig.input(&S::all(c))?,
        );
        let mut out = rig.input(&S::all(&vec![UNTOUCHED; launch.outputs as usize]))?;
        let (call, view) = (launch.kernel.call(), ViewMut::from(&mut out));
        let call = match launch.place {
            Some((offset, stride)) => {
                let call = call.value("place", Place { offset, stride });
                let call = call.bind("a", View::from(&a)).bind("b", View::from(&b));
                call.bind("c", View::from(&c)).bind("out", view)
            }
            None => {
                let call = call.bind("a_vectors", View::from(&a));
                call.bind("b_vectors", View::from(&b))
                    .bind("out_vectors", view)
            }
        };
        if !launch.how.run(rig, call)? {
            return Ok(None);
        }
        Ok(Some(rig.read(&out)?.into_iter().map(Into::into).collect()))
    }

    /// What `in_storage` and `in_workgroup` give where indexes are checked.
    fn products(&self, size: u32, (offset, stride): (u32, i32)) -> Vec<f32> {
        let (stride, mut out) = (stride as u32, vec![UNTOUCHED; OUTPUTS as usize]);
        for n in 0..PRODUCTS {
            let (at, is_even, is_early) = (offset.wrapping_add(8 * n), n % 2 == 0, n < 2);
            let [a, b, c] = [(0, is_even), (1, is_early), (2, !is_even)]
                .map(|(input, by_rows)| self.matrix(input, places(size, at, stride, by_rows)));
            let to = offset.wrapping_add(stride.wrapping_mul(n * size));
            for (&at, sum) in places(size, to, stride, is_early).iter().zip(a.dot(&b) + c) {
                out.get_mut(at).into_iter().for_each(|it| *it = sum);
            }
        }
        out
    }

    fn matrix(&self, input: usize, places: Array2<usize>) -> Array2<f32> {
        places.mapv(|at| self.0[input].get(at).copied().unwrap_or(0.0))
    }
}

/// The index of each element of a matrix.
fn places(size: u32, start: u32, stride: u32, by_rows: bool) -> Array2<usize> {
    Array2::from_shape_fn([size as usize; 2], |(row, column)| {
        let (line, along) = if by_rows {
            (row, column)
        } else {
            (column, row)
        };
        let first = start.wrapping_add(stride.wrapping_mul(line as u32));
        first.wrapping_add(along as u32) as usize
    })
}

trait Number: Element + Into<f32> {
    fn all(numbers: &[f32]) -> Vec<Self>;
}

impl Number for f32 {
    fn all(numbers: &[f32]) -> Vec<Self> {
        numbers.to_vec()
    }
}

impl Number for f16 {
    fn all(numbers: &[f32]) -> Vec<Self> {
        numbers.iter().copied().map(Self::from_f32).collect()
    }
}

#[derive(Clone, Copy)]
struct Launch<'a> {
    kernel: &'a Kernel,
    /// The offset and the stride, for the kernels that take them.
    place: Option<(u32, i32)>,
    outputs: u32,
    how: How,
}

#[derive(Clone, Copy)]
enum How {
    /// This many workgroups, by the rig's route.
    Routed(u32),
    /// A kernel that is not from `kernels!`.
    Direct,
    OutOfRange,
}

impl How {
    /// Whether it ran to its end.
    fn run(self, rig: &Rig, call: Call<'_>) -> Check<bool> {
        match self {
            Self::Routed(groups) => rig.groups(call, groups)?,
            Self::Direct => rig.stream.launch(call.groups(1))?,
            Self::OutOfRange => return Ok(!is_reported(rig, call, true)?),
        }
        Ok(true)
    }
}

impl<'a> Launch<'a> {
    fn at(kernel: &'a Kernel, place: (u32, i32), how: How) -> Self {
        Self {
            kernel,
            place: Some(place),
            outputs: OUTPUTS,
            how,
        }
    }
}

fn at(rig: &Rig, shape: &Shape, places: &[(u32, i32)]) -> Check {
    let inputs = Inputs::new(INPUTS);
    for kernel in [shape.in_storage, shape.in_workgroup] {
        for &place in places {
            let got = inputs.run(rig, shape, Launch::at(kernel, place, How::Routed(1)))?;
            let check = same(
                &got.unwrap_or_default(),
                &inputs.products(shape.listed.size, place),
            );
            within(format_args!("`{}` at {place:?}", kernel.name()), check)?;
        }
    }
    Ok(())
}

fn at_odd_places(rig: &Rig, shape: &Shape) -> Check {
    let info = rig.device.info();
    if info.kind == DeviceKind::Gpu && !info.capabilities.checked_indexes {
        return Err(Stop::Skip(
            "its driver may need rows aligned to 16 bytes".to_owned(),
        ));
    }
    at(rig, shape, &[(3, 17), (8, 19), (5, 24), (2, 18)])
}

/// The guards show a store that strays, and a NaN from them a load.
fn out_of_range(rig: &Rig, shape: &Shape) -> Check {
    let (inputs, size) = (Inputs::new(INPUTS), shape.listed.size);
    // The first passes the end of the inputs by a part of its last row, and the second that of the output.
    let last_row = INPUTS - 16 * size + 16 - size / 2 - 8 * (PRODUCTS - 1);
    let places = [
        (last_row.next_multiple_of(8), 16),
        (OUTPUTS - 24, 16),
        (8u32.wrapping_neg(), 16),
        (0, 0x1000_0008),
        (OUTPUTS / 2, -16),
    ];
    for kernel in [shape.in_storage, shape.in_workgroup] {
        for place in places {
            let Some(got) = inputs.run(rig, shape, Launch::at(kernel, place, How::OutOfRange))?
            else {
                continue;
            };
            ensure!(
                !got.iter().any(|it| it.is_nan()),
                "memory beside an input was read"
            );
            if rig.device.info().capabilities.checked_indexes {
                let check = same(&got, &inputs.products(size, place));
                within(format_args!("`{}` at {place:?}", kernel.name()), check)?;
            }
        }
    }
    Ok(())
}

fn arithmetic(rig: &Rig, shape: &Shape) -> Check {
    const STEPS: u32 = 3;
    let (inputs, size) = (Inputs::new(INPUTS), shape.listed.size);
    let wanted = [(0, -1.0), (8, 1.0)].into_iter().flat_map(|(at, sign)| {
        let [a, b, c] = [0, 1, 2].map(|it| inputs.matrix(it, places(size, at, size, true)));
        let b = b + inputs.matrix(1, places(size, at + 16, size, false));
        ((a * 2.0).dot(&b) * STEPS as f32 + c) * sign
    });
    let launch = Launch {
        outputs: 2 * size * size,
        ..Launch::at(shape.arithmetic, (STEPS, 0), How::Routed(2))
    };
    same(
        &inputs.run(rig, shape, launch)?.unwrap_or_default(),
        &Vec::from_iter(wanted),
    )
}

fn in_vectors(rig: &Rig, shape: &Shape) -> Check {
    let inputs = Inputs::new(SIDE * DEPTH);
    let [a, b] = [0, 1].map(|it| {
        ArrayView2::from_shape([SIDE as usize, DEPTH as usize], &inputs.0[it])
            .expect("the sizes agree")
    });
    let product = a.dot(&b.t());
    let wanted = Vec::from_iter(product.iter().chain(product.t()).copied());
    let launch = Launch {
        kernel: shape.in_vectors,
        place: None,
        outputs: 2 * SIDE * SIDE,
        how: How::Routed(1),
    };
    same(
        &inputs.run(rig, shape, launch)?.unwrap_or_default(),
        &wanted,
    )
}

/// Near 4,096, TF32 has only multiples of 4.
fn tf32(rig: &Rig, shape: &Shape) -> Check {
    let (plain, place) = (shape.in_storage, (8, 24));
    let wgsl = Wgsl::from(format!("enable tripod_tf32; {}", plain.source()));
    let allowing = Kernel::from_wgsl(wgsl.entry(plain.name()).set("SIZE", shape.listed.size))?;
    let (mut exact, mut rounded) = (Inputs::new(INPUTS), Inputs::new(INPUTS));
    if shape.listed.input == Scalar::F32 {
        // The odd rest is nearer to one neighbour than to the other.
        for (exact, rounded) in exact.0[0].iter_mut().zip(&mut rounded.0[0]) {
            *rounded = 4112.0 + 4.0 * *exact;
            *exact = *rounded + exact.signum();
        }
    }
    let rounds = rig.device.info().capabilities.tf32 && shape.listed.size == 16;
    for (kernel, seen) in [
        (plain, &exact),
        (&allowing, if rounds { &rounded } else { &exact }),
    ] {
        let got = exact.run(rig, shape, Launch::at(kernel, place, How::Direct))?;
        same(
            &got.unwrap_or_default(),
            &seen.products(shape.listed.size, place),
        )?;
    }
    Ok(())
}

fn missing_shape(rig: &Rig) -> Check {
    let (_, rig) = Proxy::with_info(rig, |info| {
        (info.capabilities.f16, info.capabilities.subgroups) = (true, true);
        info.capabilities.cooperative_matrix = true;
        info.cooperative_matrices = vec![
            CooperativeMatrix::new(16, Scalar::F16, Scalar::F16, true),
            CooperativeMatrix::new(16, Scalar::F32, Scalar::F32, true),
            CooperativeMatrix::new(8, Scalar::F16, Scalar::F32, true),
        ];
    })?;
    let message = format!(
        "kernel `in_storage` needs cooperative matrices of 16x16 f16 into f32, but {} has only \
         16x16 f16 into f16, 16x16 f32 into f32, 8x8 f16 into f32",
        rig.device.name()
    );
    refused(
        rig.device.load(f16_into_f32_16::in_storage::kernel()),
        &message,
    )
}
