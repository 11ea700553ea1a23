//! Constants, and an invocation's own variables, with indexes that are known only at run time.

use crate::case::Group;
use crate::table::{Column, Table, entry_points};

tripod::kernels!(mod variables = ["kernels/table.wgsl", "kernels/table_32.wgsl", "kernels/layout/variables.wgsl"]);

/// The element at an index, modulo the length.
fn pick<const N: usize>(from: [u32; N], at: u32) -> u32 {
    from[at as usize % N]
}

fn with<const N: usize>(mut cells: [u32; N], at: u32, value: u32) -> [u32; N] {
    cells[at as usize % N] = value;
    cells
}

const PRIMES: [u32; 7] = [2, 3, 5, 7, 11, 13, 17];

const COLUMNS: &[Column<u32>] = &[
    ("constant_table", |a, b| {
        pick(PRIMES, a) * 100 + pick(PRIMES, b)
    }),
    ("constant_table_of_vectors", |a, b| {
        [[1, -2, 3], [-4, 5, -6]][a as usize % 2][b as usize % 3] as u32
    }),
    ("constant_table_of_structs", |a, _| pick([8104, 6009, 0], a)),
    ("private_array_with_initialiser", |a, b| {
        pick([3, 1, 4, 1, 5], b) + if a % 5 == b % 5 { 10 } else { 0 }
    }),
    ("private_array_starts_at_zero", |a, b| {
        if a % 2 == b % 2 {
            a + 100 * u32::from(b > 2) + 2000
        } else {
            0
        }
    }),
    ("nested_function_arrays", |a, b| {
        let row = if a % 2 == b % 2 {
            with([0; 3], b, a + 1)
        } else {
            [0; 3]
        };
        pick(with(row, 1, row[1] + 50), a)
    }),
    ("arrays_are_copied", |a, b| {
        let cells = with([a, b, 77], a, 5);
        pick([a, b, 77], b) + 100 * with(cells, b, 0)[2] + 10_000 * cells[2]
    }),
    ("bools_in_memory", |a, b| {
        let is_marked = a & 1 == 0 && (b..8).step_by(3).any(|at| at == a & 7);
        let [x, y, z] = with([1, 0, 1], a, is_marked.into());
        x + 2 * y + 4 * z
    }),
    ("vector_and_matrix_components", |a, b| {
        let ([x, y, z, w], matrix) = (
            with([1, 2, 3, 4], a, b),
            with([1, 2, 3, 4], a % 2 * 2 + b % 2, 9),
        );
        w + 8 * z + 64 * y + 512 * x + 4096 * (matrix[2] + 2 * matrix[1])
    }),
    ("function_array_as_a_stack", |a, b| {
        (b + 1..=a).fold(0, |sum: u32, n| sum.wrapping_mul(3).wrapping_add(n))
    }),
];

pub(super) fn add(group: &mut Group) {
    let (lefts, rights) = ((0..37).collect(), (0..7).collect());
    Table {
        entry_points: entry_points!(variables),
        lefts,
        rights,
    }
    .add(group, "", COLUMNS);
}
