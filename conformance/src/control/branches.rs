//! References in Rust for `kernels/control/branches.wgsl`.

use super::{Trace, traced};
use crate::table::Column;

pub(super) const COLUMNS: &[Column<u32>] = traced![
    nested_ifs,
    merged_values,
    switches,
    nested_switches,
    short_circuits,
    early_returns
];

fn nested_ifs(a: u32, b: u32, t: &mut Trace) {
    if a & 1 == 0 {
        if b > 2 {
            t.note(if a.is_multiple_of(3) { 1 } else { 2 });
            t.note(3);
        }
        t.note(4);
    } else if b & 1 == 1 {
        t.note(5);
    } else if a > 20 {
        t.note(6);
    }
    t.note(7);
}

fn merged_values(a: u32, b: u32, t: &mut Trace) {
    t.note(match b {
        _ if a > b * 4 => (b + 9) * 16 + 2 + 300,
        3 => b * 17 + 500,
        _ => b * 17 + 300,
    });
}

fn switches(a: u32, b: u32, t: &mut Trace) {
    match a & 7 {
        0 | 3 => t.note(1),
        5 if b <= 3 => t.note(3),
        5 | 1 => {}
        _ => t.note(2),
    }
    t.note(4);
}

fn nested_switches(a: u32, b: u32, t: &mut Trace) {
    match (b, a & 3) {
        (0, _) => t.note(1),
        (2, _) | (_, 1) => return,
        (_, low) => {
            if low != 0 {
                t.note(2);
            }
            if a <= 30 {
                t.note(3);
            }
        }
    }
    t.note(4);
}

fn short_circuits(a: u32, b: u32, t: &mut Trace) {
    let noted = |t: &mut Trace, value, answer: bool| {
        t.note(value);
        answer
    };
    if (noted(t, 1, a > 9) && noted(t, 2, b > 2)) || noted(t, 3, b == 1) || noted(t, 4, a & 1 == 0)
    {
        t.note(5);
    }
    t.notes(&[6, 7, (a > 20 && b < 4).into(), 8, 9, (a <= b).into()]);
}

fn early_returns(a: u32, b: u32, t: &mut Trace) {
    if a < 3 || (b > 1 && (a & 1 == 0 || b == 4)) {
        return;
    }
    if b > 1 {
        t.note(1);
    }
    match a {
        ..=16 => t.note(3),
        17..=24 => t.note(2),
        _ => {}
    }
}
