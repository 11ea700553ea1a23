//! `var<immediate>`.

use crate::case::Group;
use crate::check::Check;
use crate::rig::Rig;

tripod::kernels!(mod kernels = "kernels/extensions/immediates.wgsl");

pub(super) fn add(group: &mut Group) {
    group.kernel("each_launch_has_its_own_immediate", each_launch_has_its_own);
}

fn each_launch_has_its_own(rig: &Rig) -> Check {
    rig.require_immediate::<kernels::Settings>()?;
    let (mut sums, mut wanted) = (rig.input(&[0u32; 40])?, [0; 40]);
    for (count, weights, shift) in [(40, [1, 20, 300], -1), (17, [4000, 0, 50_000], 7)] {
        let settings = kernels::Settings::new(count, weights, shift);
        rig.over(kernels::add_weights(1 << 20, &mut sums, settings), 40)?;
        for (at, sum) in wanted[..count as usize].iter_mut().enumerate() {
            *sum += (weights[at % 3] + (1 << 20)).wrapping_add_signed(shift);
        }
    }
    rig.expect(&sums, wanted)
}
