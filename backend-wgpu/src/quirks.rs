//! How the graphics APIs differ in ways that this crate must make up for.

use wgpu::{Backend, Features};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Quirks {
    /// DirectX 12 has subgroups, but no barrier for one.
    pub(crate) lacks_subgroup_barrier: bool,
    /// The compiler may be FXC. wgpu does not say which it took, but only DXC has subgroups.
    pub(crate) may_use_fxc: bool,
    /// On Metal, wgpu counts work that the system's watchdog killed as done.
    pub(crate) hides_killed_work: bool,
    /// naga's MSL takes a cooperative matrix only from an array of scalars.
    pub(crate) lacks_tiles_in_vectors: bool,
    /// The most invocations in a subgroup, where the API knows it. Metal's that have cooperative
    /// matrices all have 32.
    pub(crate) max_subgroup_size: Option<u32>,
    /// Imitates the worst that a compiler may do under fast math.
    #[cfg(test)]
    pub(crate) imitates_fast_math: bool,
}

impl Quirks {
    pub(crate) fn of(backend: Backend, features: Features) -> Self {
        Self {
            lacks_subgroup_barrier: !features.contains(Features::SUBGROUP_BARRIER),
            may_use_fxc: backend == Backend::Dx12 && !features.contains(Features::SUBGROUP),
            hides_killed_work: backend == Backend::Metal,
            lacks_tiles_in_vectors: backend == Backend::Metal,
            max_subgroup_size: None,
            #[cfg(test)]
            imitates_fast_math: false,
        }
    }
}
