//! Generated kernels that take as many parameters in one launch as the device can bind.

use std::fmt::Write as _;

use tripod::{Argument, DeviceKind, Wgsl};

use crate::fusion::Cache;
use crate::{Device, Result};

/// More would gain little, and take longer to compile.
const MAX_SLOTS: usize = 32;
/// A workgroup's elements.
pub(super) const SPAN: usize = 4096;

/// A kernel that runs one statement for each element of several tensors, each in a *slot*.
pub(super) struct MultiTensor {
    pub(super) name: &'static str,
    /// What the statements call. It keeps to bind group 0, and may have one storage binding.
    pub(super) source: &'static str,
    /// A slot's arrays of `f32`s, all of one length, each with whether it is written.
    pub(super) arrays: &'static [(&'static str, bool)],
    /// For the element `at`. Each `#` stands for the slot, after an array's name.
    pub(super) statement: &'static str,
    /// What each invocation does before, and after. They can use `group` and `lane`.
    pub(super) around: [&'static str; 2],
}

impl MultiTensor {
    /// The most slots that one launch can have.
    pub(super) fn capacity(&self, device: &Device) -> usize {
        let others = usize::from(self.around != ["", ""]);
        (device.storage_bindings().saturating_sub(others) / self.arrays.len()).clamp(1, MAX_SLOTS)
    }

    /// Takes each slot's length, which is not zero, and all their arrays in order. `uniform` and
    /// `shared` are what `source` binds, by name.
    pub(super) fn launch(
        &self,
        device: &Device,
        lengths: &[usize],
        arrays: Vec<Argument<'_>>,
        uniform: Option<(&str, &[u8])>,
        shared: Option<(&str, Argument<'_>)>,
    ) -> Result<()> {
        static KERNELS: Cache<(&str, usize, u32)> = Cache::new();
        // On a CPU one gang then reads its memory in order.
        let width = if device.raw().info().kind == DeviceKind::Cpu {
            32
        } else {
            256
        };
        let kernel = KERNELS.get(device, &(self.name, lengths.len(), width), || {
            self.wgsl(lengths.len(), width)
        })?;
        let mut starts = [0; MAX_SLOTS];
        let mut groups = 0;
        for (start, length) in starts.iter_mut().zip(lengths) {
            (*start, groups) = (groups, groups + length.div_ceil(SPAN) as u32);
        }
        let slots = (0..lengths.len()).flat_map(|slot| {
            self.arrays
                .iter()
                .map(move |(name, _)| format!("{name}_{slot}"))
        });
        let names = Vec::from_iter(slots);
        let call = kernel.call().values("starts", &starts);
        let call = names
            .iter()
            .zip(arrays)
            .fold(call, |call, (name, array)| call.bind(name, array));
        let call = uniform
            .into_iter()
            .fold(call, |call, (name, bytes)| call.values(name, bytes));
        let call = shared
            .into_iter()
            .fold(call, |call, (name, array)| call.bind(name, array));
        device.enqueue(call.groups(groups))
    }

    fn wgsl(&self, slots: usize, width: u32) -> Wgsl {
        let (mut bindings, mut cases) = (String::new(), String::new());
        for slot in (0..slots).rev() {
            for (at, (name, is_written)) in self.arrays.iter().enumerate() {
                let binding = 1 + slot * self.arrays.len() + at;
                let access = if *is_written { "read_write" } else { "read" };
                let _ = writeln!(
                    bindings,
                    "@group(1) @binding({binding}) var<storage, {access}> {name}_{slot}: array<f32>;"
                );
            }
            let (start, first) = (
                format!("starts[{}][{}]", slot / 4, slot % 4),
                self.arrays[0].0,
            );
            let statement = self.statement.replace('#', &format!("_{slot}"));
            let _ = write!(
                cases,
                "if group.x >= {start} {{
                    let first = (group.x - {start}) * {SPAN}u;
                    let end = min(first + {SPAN}u, arrayLength(&{first}_{slot}));
                    for (var at = first + lane; at < end; at += WIDTH) {{ {statement} }}
                }} else "
            );
        }
        let (name, [before, after]) = (self.name, self.around);
        let main = format!(
            "// The first workgroup of each slot.
            @group(1) @binding(0) var<uniform> starts: array<vec4u, {}>;
            {bindings}
            @compute @workgroup_size(WIDTH)
            fn {name}(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {{
                {before}
                {cases} {{}}
                {after}
            }}",
            MAX_SLOTS / 4
        );
        let wgsl = Wgsl::new().text(
            "shared.wgsl",
            include_str!("../../kernels/normalise/shared.wgsl"),
        );
        wgsl.text("optim", &format!("{}{main}", self.source))
            .entry(name)
            .set("WIDTH", width)
    }
}
