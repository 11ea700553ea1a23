//! What a device promises about memory, order and errors.

mod downloads;
mod failures;
mod indirect;
mod limits;
mod memory;
mod profiles;
pub(crate) mod proxy;
mod refusals;
mod streams;
mod transfers;

use tripod::{Device, ViewMut};

use crate::case::Group;
use crate::check::Check;
use crate::rig::Rig;

tripod::kernels!(mod kernels = "kernels/contract.wgsl");

/// Adds cases under the names of their functions.
macro_rules! named {
    ($group:ident.$add:ident: $($case:ident),+ $(,)?) => {
        $($group.$add(stringify!($case), $case);)+
    };
}
use named;

pub(crate) fn add(group: &mut Group) {
    memory::add(group);
    transfers::add(group);
    streams::add(group);
    indirect::add(group);
    downloads::add(group);
    refusals::add(group);
    limits::add(group);
    failures::add(group);
    profiles::add(group);
}

/// Launches `stir` once for each of `values`.
fn stir<'a>(
    rig: &Rig,
    state: impl Into<ViewMut<'a, u32>>,
    values: impl IntoIterator<Item = u32>,
) -> Check {
    let mut state = state.into();
    let len = state.len();
    values
        .into_iter()
        .try_for_each(|value| rig.over(kernels::stir(&mut state, value), len))
}

/// The value of a word that starts as `first`, after those launches.
fn stirred(first: u32, values: impl IntoIterator<Item = u32>) -> u32 {
    values.into_iter().fold(first, |state, value| {
        state.wrapping_mul(31).wrapping_add(value)
    })
}

/// A rig on another device of the same backend, whose pool starts empty.
fn fresh(rig: &Rig) -> Check<Rig> {
    rig.on(&Device::new(rig.device.backend().clone()))
}
