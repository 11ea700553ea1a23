//! References in Rust for `kernels/control/loops.wgsl`.

use super::{Trace, traced};
use crate::table::Column;

pub(super) const COLUMNS: &[Column<u32>] = traced![
    counter_after_loop,
    break_and_continue,
    continuing_and_break_if,
    swapped_variables,
    nested_loops,
    switch_in_loop,
    return_from_nested_loops,
    variables_start_anew,
    short_fixed_loops,
    idle_invocations,
];

fn counter_after_loop(a: u32, b: u32, t: &mut Trace) {
    let end = b.max(a.div_ceil(3));
    t.notes(&[end, if end > b { (end - 1).pow(2) } else { 99 }]);
}

fn break_and_continue(a: u32, b: u32, t: &mut Trace) {
    for i in (0..b + 3).filter(|i| a >> i & 1 == 0) {
        t.note(i);
        if i == b + 1 {
            break;
        }
        if a < i * 4 {
            return t.note(50);
        }
        t.note(60);
    }
}

fn continuing_and_break_if(a: u32, b: u32, t: &mut Trace) {
    for i in 0..=b {
        if (a + i) & 3 != 0 {
            t.note(i);
        }
        if a > (i + 1) * 8 {
            t.note(70);
        }
    }
    let mut i = b + 6;
    while i <= a {
        i += 5;
    }
    t.note(i);
}

fn swapped_variables(a: u32, b: u32, t: &mut Trace) {
    let (mut numbers, mut flags, iterations) =
        ([1, b, a], [1, (a > 10).into()], ((a & 3) + b) as usize);
    numbers.rotate_left(iterations % 3);
    flags.rotate_left(iterations % 2);
    t.notes(&[
        numbers[0] * 4096 + numbers[1] * 64 + numbers[2],
        flags[0] * 2 + flags[1],
    ]);
}

fn nested_loops(a: u32, b: u32, t: &mut Trace) {
    for i in (0..b).filter(|&i| i != a & 3) {
        (i..6)
            .filter(|&j| j * 7 <= a && j != b)
            .for_each(|j| t.note(i * 8 + j));
        if a + i > 33 {
            break;
        }
    }
}

fn switch_in_loop(a: u32, b: u32, t: &mut Trace) {
    for i in 0..b {
        match (a + i * i) & 7 {
            0 => continue,
            1 => {}
            2 => return,
            3 => (0..i).for_each(|j| t.note(j)),
            _ => t.note(20),
        }
        t.note(30);
    }
    t.note(40);
}

fn return_from_nested_loops(a: u32, b: u32, t: &mut Trace) {
    let found = (2..b + 2).find_map(|i| {
        let factors = (i..9).find(|j| i * j == a).map(|j| i * 16 + j);
        factors.or((i * 9 > a + 20).then_some(1))
    });
    t.note(found.unwrap_or(b));
}

fn variables_start_anew(a: u32, b: u32, t: &mut Trace) {
    for i in 0..b {
        let cell = if i % 3 == a % 3 { 7 } else { 0 };
        t.note(if a >> i & 1 == 1 { 7 + a + cell } else { 5 });
    }
}

fn short_fixed_loops(a: u32, b: u32, t: &mut Trace) {
    let end = (0..4).find(|&i| i != b && a < i * 9).unwrap_or(4);
    (0..end).filter(|&i| i != b).for_each(|i| t.note(i));
    t.notes(&[end + 2, end]);
}

fn idle_invocations(mut n: u32, b: u32, t: &mut Trace) {
    while n > 1 {
        n = if n & 1 == 1 { 3 * n + 1 } else { n };
        n >>= n.trailing_zeros();
        t.note(n + b);
    }
}
