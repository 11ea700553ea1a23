//! Vectors and matrices, against ndarray.

use tripod::ndarray::{Array1, Array2, Axis, array, stack};

use super::accuracy::{EPSILON, rounded, within};
use crate::case::Group;
use crate::table::{Column, Table, Wanted, entry_points};

tripod::kernels!(mod geometry = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/arithmetic/geometry.wgsl"]);

/// What the WGSL makes of its operands, under the same names.
struct Operands {
    x: f64,
    y: f64,
    u: Array1<f64>,
    v: Array1<f64>,
    tall: Array2<f64>,
    wide: Array2<f64>,
}

impl Operands {
    fn new(x: f32, y: f32) -> Self {
        let (x, y) = (x.into(), y.into());
        let (u, v) = (array![x, y, 2.0], array![y + 1.0, -3.0, x]);
        let (tall, wide) = (stack![Axis(1), u, v], array![[x, 2.0, -1.0], [1.0, y, 4.0]]);
        Self {
            x,
            y,
            u,
            v,
            tall,
            wide,
        }
    }
}

macro_rules! column {
    ($name:literal, |$($operand:ident),+| $wanted:expr) => {
        ($name, |left, right| {
            let Operands { $($operand),+, .. } = Operands::new(left, right);
            $wanted
        })
    };
}

fn weigh(vector: &Array1<f64>) -> f64 {
    vector.dot(&array![1.0, 3.0, 7.0])
}

fn exactly(vector: Array1<f64>) -> Wanted {
    rounded(weigh(&vector))
}

fn length(vector: &Array1<f64>) -> f64 {
    vector.dot(vector).sqrt()
}

/// With the 4.5 units of `sqrt`, and `more` for the operations that follow it.
fn after_root(value: f64, more: f64) -> Wanted {
    within(value, (4.5 + more) * EPSILON * value)
}

const COLUMNS: &[Column<f32, Wanted>] = &[
    column!("dot", |u, v| rounded(u.dot(&v))),
    column!("cross", |u, v| {
        exactly(
            [(1, 2), (2, 0), (0, 1)]
                .iter()
                .map(|&(i, j)| u[i] * v[j] - u[j] * v[i])
                .collect(),
        )
    }),
    column!("length", |x, u| after_root(length(&u) + x.abs(), 1.0)),
    column!("distance", |u, v| after_root(length(&(u - v)), 0.0)),
    column!("normalize", |u| after_root(
        weigh(&u.abs()) / length(&u),
        5.5
    )),
    column!("reflect", |u, v| exactly(&u - 2.0 * u.dot(&v) * &v)),
    column!("vectors_with_scalars", |x, y, u, v| {
        exactly(2.0 * &u - &v * y + (x + &v) * u.select(Axis(0), &[2, 0, 1]))
    }),
    column!("functions_by_component", |y, u, v| {
        let each = |(u, v): (&f64, &f64)| u * (1.0 - y) + v * y + u.max(*v) + v % 2.0;
        exactly(u.iter().zip(&v).map(each).collect())
    }),
    column!("matrix_times_vector", |y, tall| exactly(
        tall.dot(&array![y, 5.0])
    )),
    column!("vector_times_matrix", |y, wide| exactly(
        array![y, 5.0].dot(&wide)
    )),
    column!("matrix_times_matrix", |tall, wide| exactly(
        tall.dot(&wide).dot(&array![1.0, -2.0, 5.0])
    )),
    column!("matrix_sums_and_transpose", |x, tall, wide| {
        exactly((&wide.t() * (x - 2.0) + tall).dot(&array![1.0, 11.0]))
    }),
];

pub(super) fn add(group: &mut Group) {
    let lefts = (-9i8..10).map(f32::from).collect();
    let rights = vec![-4.0, -1.0, 0.0, 3.0, 6.0];
    Table {
        entry_points: entry_points!(geometry),
        lefts,
        rights,
    }
    .add(group, "", COLUMNS);
}
