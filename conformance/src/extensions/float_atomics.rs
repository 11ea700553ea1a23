//! `atomic<f32>`.

use super::refused_without;
use crate::case::Group;
use crate::check::{Check, same};
use crate::rig::Rig;

tripod::kernels!(mod kernels = "kernels/extensions/float_atomics.wgsl");

pub(super) fn add(group: &mut Group) {
    group.plain("without_f32_atomics", |rig| {
        refused_without(rig, kernels::accumulate::kernel(), "f32_atomics")
    });
    group.kernel("f32_atomics_lose_no_update", lose_no_update);
}

/// Every sum is exact, so the order of the additions does not matter.
fn lose_no_update(rig: &Rig) -> Check {
    const COUNT: usize = 48 * 400;
    let steps = |size: f32| (0..COUNT).map(move |at| at as f32 * size);
    let (mut totals, mut tickets) = (rig.input(&[0f32; 4])?, rig.output::<f32>(COUNT)?);
    let mut cells = rig.input(&Vec::from_iter(steps(1.0)))?;
    rig.over(
        kernels::accumulate(&mut totals, &mut tickets, &mut cells),
        COUNT,
    )?;

    rig.expect(
        &totals,
        [0.5, 0.375, 0.5, -1.5].map(|mean| mean * COUNT as f32),
    )?;
    rig.expect(&cells, steps(2.0).map(|doubled| doubled + 0.25))?;
    let mut tickets = rig.read(&tickets)?;
    tickets.sort_by(f32::total_cmp);
    same(&tickets, &Vec::from_iter(steps(0.5)))
}
