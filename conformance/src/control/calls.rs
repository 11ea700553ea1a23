//! References in Rust for `kernels/control/calls.wgsl`.

use super::{Trace, traced};
use crate::table::Column;

pub(super) const COLUMNS: &[Column<u32>] = traced![
    composite_results,
    fresh_locals,
    order_of_evaluation,
    pointer_arguments,
    pointers_to_parts,
    private_pointers,
    private_pointers_to_parts,
    pointers_to_columns,
];

fn composite_results(a: u32, b: u32, t: &mut Trace) {
    let weight = |n| match n {
        ..8 => n,
        8..=30 => n + 100,
        _ => 0,
    };
    t.note(weight(a));
    if a > b {
        t.note(weight(b * 6));
    }
}

fn fresh_locals(a: u32, b: u32, t: &mut Trace) {
    (0..b).for_each(|i| t.note(a + i));
}

fn order_of_evaluation(a: u32, b: u32, t: &mut Trace) {
    let (bumped, x) = (if b == 0 { 0 } else { a + b }, a + b + 1);
    t.note(a + bumped * 64 + (a + b) * 4096);
    t.note(x + if x & 3 == 1 { 12 * 64 } else { 2 * 64 });
}

fn pointer_arguments(a: u32, b: u32, t: &mut Trace) {
    let mut three = [a, b * 5, 17];
    three.sort_unstable();
    t.note(three[0] * 4096 + three[1] * 64 + three[2]);
}

fn pointers_to_parts(a: u32, b: u32, t: &mut Trace) {
    let chosen = if b & 1 == 0 { 24 } else { 300 };
    t.notes(&[
        a,
        if a & 1 == 0 {
            chosen * 1024 + a
        } else {
            a * 1024 + chosen
        },
    ]);
}

fn private_pointers(a: u32, b: u32, t: &mut Trace) {
    let mut counters = [5, 6, 7];
    counters[a as usize % 3] *= 3;
    if a > 12 {
        counters[b as usize % 3] *= 3;
    }
    t.note(counters[0] * 4096 + counters[1] * 64 + counters[2]);
}

fn private_pointers_to_parts(a: u32, b: u32, t: &mut Trace) {
    let mut counters = [5, 6, 7];
    for i in (0..b).filter(|&i| i != 2) {
        let cell = &mut counters[(a + i) as usize % 3];
        *cell *= 2;
        t.note(*cell);
    }
}

fn pointers_to_columns(a: u32, b: u32, t: &mut Trace) {
    let mut m = [[1, 2], [3, 4 + a]];
    m[a as usize & 1][1] += b;
    m[b as usize & 1][0] += a;
    t.notes(&m.map(|[x, y]| x * 256 + y));
}
