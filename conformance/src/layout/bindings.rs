//! Bind groups, aliases and overrides.

use std::array::from_fn;

use tripod::{Kernel, ViewMut, Wgsl};

use crate::case::Group;
use crate::check::Check;
use crate::rig::Rig;

tripod::kernels! {
    mod integers = "kernels/layout/bindings.wgsl" { alias T = i32; };
    mod floats = "kernels/layout/bindings.wgsl" { alias T = f32; };
    mod defaults = "kernels/layout/overrides.wgsl" { override SHIFT = 100; };
    mod overridden = "kernels/layout/overrides.wgsl" {
        override SHIFT = -30; override WIDTH = 19; override MIRROR = true; override SCALE = 0.25;
    };
}

pub(super) fn add(group: &mut Group) {
    group.kernel("several_bind_groups", several_bind_groups);
    group.kernel("aliases", aliases);
    group.kernel("overrides", overrides);
    group.plain("overrides_at_run_time", overrides_at_run_time);
}

fn several_bind_groups(rig: &Rig) -> Check {
    let (first, second): ([i32; 9], [i32; 9]) =
        (from_fn(|n| (n * n) as i32), from_fn(|n| 3 * n as i32));
    let (offset, mut results) = (rig.input(&[1000])?, rig.output(9)?);
    rig.groups(
        integers::combine(
            &rig.input(&first)?,
            &rig.input(&second)?,
            &offset,
            [20, 40],
            -7,
            &mut results,
        ),
        1,
    )?;
    rig.expect(
        &results,
        (0..9).map(|n| (n * n - 3 * n) * -7 + 1020 + n % 2 * 20),
    )
}

/// The same file and entry point as above, which a device must not take for the same kernel.
fn aliases(rig: &Rig) -> Check {
    several_bind_groups(rig)?;
    let (first, second) = (rig.input(&[2.5; 9])?, rig.input(&[0.25; 9])?);
    let (offset, mut results) = (rig.input(&[0.125])?, rig.output(9)?);
    rig.groups(
        floats::combine(&first, &second, &offset, [1.0, 1.0], 2.0, &mut results),
        1,
    )?;
    rig.expect(&results, [5.625; 9])
}

fn overrides(rig: &Rig) -> Check {
    let (mut plain, mut changed) = (rig.output(5)?, rig.output(19)?);
    rig.groups(defaults::tabulate(&mut plain), 1)?;
    rig.groups(overridden::tabulate(&mut changed), 1)?;
    rig.expect(&plain, (110..115u8).map(f32::from))?;
    rig.expect(&changed, (8..27u8).rev().map(|n| f32::from(n) / 4.0))
}

fn overrides_at_run_time(rig: &Rig) -> Check {
    for (width, scale) in [(3u8, 2.0), (33, -0.5)] {
        let wgsl = Wgsl::from(defaults::tabulate::kernel())
            .set("WIDTH", width)
            .set("7", scale);
        let (kernel, mut results) = (Kernel::from_wgsl(wgsl)?, rig.output::<f32>(width.into())?);
        rig.stream.launch(
            kernel
                .call()
                .bind("results", ViewMut::from(&mut results))
                .groups(1),
        )?;
        rig.expect(
            &results,
            (0..width).map(|n| f32::from(n + 2 * width + 100) * scale),
        )?;
    }
    Ok(())
}
