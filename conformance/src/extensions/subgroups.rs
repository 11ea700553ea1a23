//! Subgroups, of any size and formed in any way: each kernel first writes how they were formed.

use std::collections::BTreeMap;

use tripod::{Defect, Kernel, View, ViewMut};

use super::refused_without;
use crate::case::Group;
use crate::check::{Check, ensure};
use crate::random;
use crate::rig::Rig;

tripod::kernels!(mod kernels = "kernels/extensions/subgroups.wgsl");

const INVOCATIONS: usize = kernels::combine::WORKGROUP_SIZE[0] as usize;
const COUNT: usize = 3 * INVOCATIONS;
/// The columns that describe the subgroups.
const IDS: usize = 4;

/// What one invocation sees.
struct Lane<'a> {
    id: u32,
    x: u32,
    size: u32,
    /// The values of those in its subgroup that take part, by their ids.
    peers: &'a BTreeMap<u32, u32>,
}

impl Lane<'_> {
    fn all(&self) -> impl Iterator<Item = u32> {
        self.peers.values().copied()
    }

    fn before(&self) -> impl Iterator<Item = u32> {
        self.peers.range(..self.id).map(|(_, &x)| x)
    }

    fn at(&self, id: u32) -> Option<u32> {
        self.peers.get(&id).copied()
    }
}

/// A name, and the result where WGSL states one. The order is that of the `put`s in the WGSL.
type Column = (&'static str, fn(&Lane) -> Option<u32>);

fn sum(values: impl Iterator<Item = u32>) -> Option<u32> {
    Some(values.fold(0, u32::wrapping_add))
}

fn odd_product(values: impl Iterator<Item = u32>) -> Option<u32> {
    Some(values.map(|x| x | 1).fold(1, u32::wrapping_mul))
}

fn count(values: impl Iterator<Item = u32>, holds: impl Fn(u32) -> bool) -> u32 {
    values.filter(|&x| holds(x)).count() as u32
}

const COMBINE: &[Column] = &[
    ("add", |it| sum(it.all())),
    ("mul", |it| odd_product(it.all())),
    ("and", |it| {
        it.all().map(|x| x | 0xfff0).reduce(|a, b| a & b)
    }),
    ("or", |it| {
        it.all().map(|x| x & 0xff00f).reduce(|a, b| a | b)
    }),
    ("xor", |it| it.all().reduce(|a, b| a ^ b)),
    ("min_u32", |it| it.all().min()),
    ("max_u32", |it| it.all().max()),
    ("min_i32", |it| it.all().map(|x| x >> 1).min()),
    ("max_i32", |it| it.all().map(|x| x | 0xffff_0000).max()),
    ("add_f32", |it| sum(it.all().map(|x| 70 - x % 64))),
    ("min_f32", |it| it.all().map(|x| 70 - x % 64).min()),
    ("max_f32", |it| it.all().map(|x| 70 - x % 64).min()),
    ("exclusive_add", |it| sum(it.before())),
    ("inclusive_add", |it| sum(it.before().chain([it.x]))),
    ("exclusive_mul", |it| odd_product(it.before())),
    ("inclusive_mul_f32", |it| {
        1u32.checked_shl(count(it.before().chain([it.x]), |x| x % 3 == 0))
    }),
    ("all", |it| Some(it.all().all(|x| x % 16 != 1).into())),
    ("any", |it| Some(it.all().any(|x| x % 16 == 1).into())),
    ("ballot", |it| Some(count(it.all(), |x| x % 3 == 0))),
    ("ballot_of_all", |it| {
        sum(it.peers.range(..32).map(|(id, _)| 1 << id))
    }),
    ("broadcast_first", |it| it.all().next()),
    ("elect", |it| Some(it.before().next().is_none().into())),
];

const EXCHANGE: &[Column] = &[
    ("broadcast", |it| it.at(2)),
    ("shuffle", |it| it.at(it.x % it.size)),
    ("shuffle_xor", |it| Some(it.at(it.id ^ 3)? % 999)),
    ("shuffle_up", |it| it.at(it.id.checked_sub(1)?)),
    ("shuffle_down", |it| it.at(it.id + 2)),
    ("quad_broadcast", |it| it.at(it.id | 3)),
    ("quad_swap_x", |it| it.at(it.id ^ 1)),
    ("quad_swap_y", |it| it.at(it.id ^ 2)),
    ("quad_swap_diagonal", |it| it.at(it.id ^ 3)),
    ("barrier", |it| it.at(it.id ^ 1)),
];

const DIVERGE: &[Column] = &[
    ("in_branches", |it| match it.x % 2 {
        0 => sum(it.all().filter(|x| x % 2 == 0)),
        _ => it.all().filter(|x| x % 2 == 1).reduce(|a, b| a ^ b),
    }),
    ("in_a_loop", |it| {
        let adds =
            |x: u32, iteration: u32| iteration < x % 7 && !(x >> iteration).is_multiple_of(4);
        let iterations = (0..7).filter(|&iteration| adds(it.x, iteration));
        sum(iterations.flat_map(|iteration| it.all().filter(move |&x| adds(x, iteration))))
    }),
    ("before_a_return", |it| {
        let bit = |x: u32| x.trailing_zeros().min(3);
        Some(count(it.all(), |x| bit(x) == bit(it.x)) * if bit(it.x) == 3 { 100 } else { 1 })
    }),
    ("in_nested_loops", |it| {
        sum((0..it.x % 4).map(|inner| 3 * count(it.all(), |x| inner < x % 4)))
    }),
    ("after_divergence", |it| sum(it.all())),
    ("after_a_barrier", |it| sum(it.before().chain([it.x]))),
];

/// The 64-bit operand that the WGSL makes from a value.
fn long(x: u32) -> u64 {
    u64::from(x).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn both_words(value: u64) -> Option<u32> {
    Some(value as u32 ^ (value >> 32) as u32)
}

const LONGS: &[Column] = &[
    ("add_u64", |it| {
        both_words(it.all().map(long).fold(0, u64::wrapping_add))
    }),
    ("exclusive_mul_u64", |it| {
        both_words(it.before().map(|x| long(x) | 1).fold(1, u64::wrapping_mul))
    }),
    ("xor_u64", |it| {
        both_words(it.all().map(long).reduce(|a, b| a ^ b)?)
    }),
    ("max_u64", |it| both_words(it.all().map(long).max()?)),
    ("min_i64", |it| {
        both_words(it.all().map(long).min_by_key(|&x| x as i64)?)
    }),
    ("broadcast_first_u64", |it| {
        both_words(long(it.all().next()?))
    }),
    ("shuffle_xor_u64", |it| both_words(long(it.at(it.id ^ 3)?))),
];

const SHORTS: &[Column] = &[
    ("add_u16", |it| Some(sum(it.all())? & 0xffff)),
    ("inclusive_mul_i16", |it| {
        Some(odd_product(it.before().chain([it.x]))? as i16 as u32)
    }),
    ("min_u16", |it| it.all().map(|x| x & 0xffff).min()),
    ("max_i16", |it| {
        Some(it.all().map(|x| x as i16).max()? as u32)
    }),
    (
        "shuffle_xor_i16",
        |it| Some(it.at(it.id ^ 3)? as i16 as u32),
    ),
];

const DOUBLES: &[Column] = &[
    ("add_f64", |it| {
        Some((it.all().map(u64::from).sum::<u64>() / 128) as u32)
    }),
    ("exclusive_add_f64", |it| {
        Some((it.before().map(u64::from).sum::<u64>() / 128) as u32)
    }),
    ("max_f64", |it| it.all().min()),
    ("shuffle_xor_f64", |it| it.at(it.id ^ 3)),
];

const HALVES: &[Column] = &[
    ("inclusive_add_f16", |it| {
        sum(it.before().chain([it.x]).map(|x| x % 16))
    }),
    ("min_f16", |it| it.all().map(|x| x % 16 + 1).min()),
    ("shuffle_xor_f16", |it| Some(it.at(it.id ^ 3)? % 16)),
];

/// A kernel, its columns, and which invocations take part.
type Suite = (fn() -> &'static Kernel, &'static [Column], fn(u32) -> bool);

pub(super) fn add(group: &mut Group) {
    group.plain("without_subgroups", |rig| {
        refused_without(rig, kernels::combine::kernel(), "subgroups")
    });
    let suites: [Suite; 7] = [
        (kernels::combine::kernel, COMBINE, |x| x % 5 != 0),
        (kernels::exchange::kernel, EXCHANGE, |_| true),
        (kernels::diverge::kernel, DIVERGE, |_| true),
        (kernels::longs::kernel, LONGS, |x| x % 5 != 0),
        (kernels::shorts::kernel, SHORTS, |x| x % 5 != 0),
        (kernels::doubles::kernel, DOUBLES, |x| x % 5 != 0),
        (kernels::halves::kernel, HALVES, |x| x % 5 != 0),
    ];
    for suite in suites {
        for (column, (name, _)) in suite.1.iter().enumerate() {
            group.kernel_unless(
                Some(Defect::PartialSubgroupIsNotCounted),
                &format!("subgroup_{name}"),
                move |rig| check(rig, suite, column),
            );
        }
    }
}

fn check(rig: &Rig, (kernel, columns, takes_part): Suite, column: usize) -> Check {
    // Nobody in the first workgroup sits out, since whole subgroups may take a faster way.
    let mut values = random::words(31, COUNT);
    values[..INVOCATIONS]
        .iter_mut()
        .for_each(|x| *x ^= u32::from(!takes_part(*x)));
    let (input, mut output) = (
        rig.input(&values)?,
        rig.output::<u32>((IDS + columns.len()) * COUNT)?,
    );
    let call = kernel().call().bind("values", View::from(&input));
    rig.over(call.bind("results", ViewMut::from(&mut output)), COUNT)?;
    let results = rig.read(&output)?;
    let results: Vec<&[u32]> = results.chunks(COUNT).collect();
    let (sizes, counts, subgroups, lanes) = (results[0], results[1], results[2], results[3]);

    let (size, count) = (sizes[0], counts[0]);
    ensure!(
        size.is_power_of_two() && (4..=128).contains(&size),
        "the size is {size}"
    );
    let mut members = BTreeMap::<_, BTreeMap<u32, u32>>::new();
    for at in 0..COUNT {
        let ids = [sizes[at], counts[at], subgroups[at], lanes[at]];
        let fits = ids[..2] == [size, count] && subgroups[at] < count && lanes[at] < size;
        let peers = members
            .entry((at / INVOCATIONS, subgroups[at]))
            .or_default();
        let is_unique = peers.insert(lanes[at], values[at]).is_none();
        ensure!(
            fits && is_unique,
            "invocation {at} has the size, count, subgroup and lane {ids:?}"
        );
    }
    ensure!(
        members.len() == COUNT / INVOCATIONS * count as usize,
        "some of the {count} subgroups are empty"
    );

    members
        .values_mut()
        .for_each(|peers| peers.retain(|_, x| takes_part(*x)));
    for at in (0..COUNT).filter(|&at| takes_part(values[at])) {
        let (id, x, peers) = (
            lanes[at],
            values[at],
            &members[&(at / INVOCATIONS, subgroups[at])],
        );
        let got = results[IDS + column][at];
        let wanted = columns[column].1(&Lane { id, x, size, peers }).unwrap_or(got);
        ensure!(
            got == wanted,
            "invocation {at}, lane {id} of {size}, got {got:#x}, not {wanted:#x}"
        );
    }
    Ok(())
}
