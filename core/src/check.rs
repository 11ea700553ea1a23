//! Validates kernels and launches, so that no backend has to.

use std::fmt::{self, Display};

use smallvec::SmallVec;
use tripod_compiler::diagnostic::choices;

use crate::allocation::{Access, Allocation, conflict};
use crate::launch::{ElementType, Payload};
use crate::raw::RawArgument;
use crate::view::Extent;
use crate::{
    Argument, Binding, BindingKind, Call, Device, Error, Interface, Launch, Limits, Result,
};

/// The alignment of a bound range. It is the largest that WebGPU lets a device ask for.
pub(crate) const BINDING_ALIGNMENT: u64 = 256;

/// Days of work for any device, and far from overflowing a count of invocations in 64 bits.
const MAX_WORKGROUPS: u128 = 1 << 48;

fn within(
    device: &str,
    what: impl Display,
    needed: u64,
    (limit, allowed): (&'static str, u64),
) -> Result<()> {
    if needed <= allowed {
        return Ok(());
    }
    Err(Error::limit_exceeded(device, what, limit, needed, allowed))
}

/// Whether a device with these limits can run a kernel at all.
pub fn kernel(device: &str, limits: &Limits, interface: &Interface) -> Result<()> {
    let Interface {
        entry,
        bindings,
        workgroup_size: size,
        ..
    } = interface;
    let of_kind = |kind| bindings.iter().filter(move |binding| binding.kind == kind);
    let max_bytes = |kind| of_kind(kind).map(|it| it.min_bytes).max().unwrap_or(0);
    let uniform_count = of_kind(BindingKind::Uniform).count() as u64;
    let storage_count = bindings.iter().filter(|it| !it.kind.is_value()).count() as u64;
    let groups = bindings
        .iter()
        .map(|binding| u64::from(binding.group) + 1)
        .max()
        .unwrap_or(0);
    let invocations = size.iter().map(|&axis| u64::from(axis)).product();
    let axis = |at: usize| {
        (
            size[at].into(),
            ("workgroup_size", limits.workgroup_size[at].into()),
        )
    };
    let needs = [
        axis(0),
        axis(1),
        axis(2),
        (
            invocations,
            ("workgroup_invocations", limits.workgroup_invocations.into()),
        ),
        (
            interface.workgroup_bytes,
            ("workgroup_bytes", limits.workgroup_bytes),
        ),
        (
            storage_count,
            ("storage_bindings", limits.storage_bindings.into()),
        ),
        (
            uniform_count,
            ("uniform_bindings", limits.uniform_bindings.into()),
        ),
        (
            storage_count + uniform_count,
            ("bindings", limits.bindings.into()),
        ),
        (
            max_bytes(BindingKind::Uniform),
            ("uniform_binding_bytes", limits.uniform_binding_bytes),
        ),
        (
            max_bytes(BindingKind::Immediate),
            ("immediate_bytes", limits.immediate_bytes),
        ),
        (groups, ("bind_groups", limits.bind_groups.into())),
    ];
    let check = |(needed, limit)| within(device, format_args!("kernel `{entry}`"), needed, limit);
    needs.into_iter().try_for_each(check)
}

/// Whether the device has every part of WGSL that a kernel uses.
pub(crate) fn capabilities(device: &Device, interface: &Interface) -> Result<()> {
    let (mut capabilities, available) = (
        device.info().capabilities,
        &device.info().cooperative_matrices,
    );
    // A backend may have copied another's capabilities, and not its shapes.
    capabilities.cooperative_matrix &= !available.is_empty();
    if let Some(&capability) = interface.requires.iter().find(|it| !capabilities.has(**it)) {
        return Err(Error::missing_capability(
            device.name(),
            &interface.entry,
            capability,
        ));
    }
    let mut needed = interface.tiles.iter();
    match needed.find(|&&shape| !available.iter().any(|it| it.serves(shape))) {
        Some(shape) => Err(Error::MissingMatrixShape {
            device: device.name().to_owned(),
            kernel: interface.entry.clone(),
            shape: shape.to_string(),
            available: available.clone(),
        }),
        None => Ok(()),
    }
}

/// The workgroups along each axis. An empty grid is all zeros.
pub(crate) fn groups(device: &Device, launch: &Launch<'_>) -> Result<[u32; 3]> {
    let Interface {
        entry,
        workgroup_size,
        ..
    } = launch.call.kernel.interface();
    if let Some(count) = launch.grid.iter().find(|count| **count < 0) {
        return Err(device.invalid("launch a kernel", format!("the grid has a size of {count}")));
    }
    if let Some(counts) = launch.counts {
        device.check_owns(counts.device, "the buffer for the grid")?;
        device.check_words("launch a kernel", counts.offset, counts.bytes)?;
        let axes = counts.bytes / 4;
        if !(1..=3).contains(&axes) {
            let problem = format!("the buffer for the grid has {axes} numbers, and not 1, 2 or 3");
            return Err(device.invalid("launch a kernel", problem));
        }
    }
    let mut groups = [0; 3];
    if launch.grid.contains(&0) {
        return Ok(groups);
    }
    for (at, axis) in ["x", "y", "z"].into_iter().enumerate() {
        let needed = match launch.in_groups {
            true => launch.grid[at] as u64,
            false => (launch.grid[at] as u64).div_ceil(workgroup_size[at].into()),
        };
        groups[at] = u32::try_from(needed).map_err(|_| {
            let problem = format!("axis {axis} of the grid of `{entry}` has {needed} workgroups, which WGSL cannot count in a u32");
            device.invalid("launch a kernel", problem)
        })?;
    }
    let total: u128 = groups.into_iter().map(u128::from).product();
    if total > MAX_WORKGROUPS {
        let problem = format!("the grid of `{entry}` has {total} workgroups; the limit is 2^48");
        return Err(device.invalid("launch a kernel", problem));
    }
    Ok(groups)
}

/// A launch's arguments in the order of the kernel's bindings, and the buffers among them.
#[derive(Default)]
pub(crate) struct Bound<'a> {
    pub(crate) arguments: SmallVec<[RawArgument<'a>; 8]>,
    pub(crate) uses: SmallVec<[(&'a Allocation, Access); 8]>,
}

impl<'a> Bound<'a> {
    /// Checks and adds every argument. If the grid is empty, buffers may be too short or empty.
    pub(crate) fn add_all(
        &mut self,
        device: &Device,
        call: &'a Call<'_>,
        runs: bool,
    ) -> Result<()> {
        let Interface {
            entry, bindings, ..
        } = call.kernel.interface();
        // The typed functions give every binding once and in order, and skip the searches.
        let in_order = call
            .arguments
            .iter()
            .map(|it| it.0)
            .eq(bindings.iter().map(|it| &*it.name));
        if !in_order {
            names(device, call)?;
        }
        let argument_for = |at: usize| match in_order {
            true => call.arguments.get(at),
            false => call
                .arguments
                .iter()
                .find(|(name, _)| *name == bindings[at].name),
        };
        for (at, binding) in bindings.iter().enumerate() {
            let site = Site {
                device,
                kernel: entry,
                binding,
            };
            let (_, Argument { payload, element }) =
                argument_for(at).ok_or_else(|| site.missing())?;
            match *payload {
                Payload::Value(ref range) => {
                    let value = site.value(&call.values[range.clone()], *element)?;
                    self.arguments.push(RawArgument::Value(value));
                }
                Payload::Uncopied(bytes) => return Err(device.host_is_full(bytes)),
                Payload::Buffer {
                    mut extent,
                    writable,
                } => {
                    if binding.kind == BindingKind::Uniform {
                        extent.bytes = extent.bytes.min(binding.min_bytes);
                    }
                    let exact_size = || Ok(call.kernel.layouts()?[at].size().into());
                    site.buffer(extent, writable, *element, runs, exact_size)?;
                    self.add_buffer(&site, extent)?;
                }
            }
        }
        Ok(())
    }

    fn add_buffer(&mut self, site: &Site<'_>, extent: Extent<'a>) -> Result<()> {
        let Some((allocation, region)) = extent.memory() else {
            return Ok(());
        };
        let access = if site.binding.kind != BindingKind::ReadWrite {
            Access::Read
        } else if extent.overwritten && extent.overwrite() == Access::Replace {
            Access::PromiseToReplace
        } else {
            Access::Write
        };
        if self
            .uses
            .iter()
            .any(|&other| conflict(other, (allocation, access)))
        {
            return Err(site.bad(
                "shares its buffer with another binding, but a buffer that a launch writes may be \
                 bound only once",
            ));
        }
        self.uses.push((allocation, access));
        self.arguments.push(match site.binding.kind {
            BindingKind::Uniform => RawArgument::Uniform(region),
            _ => RawArgument::Buffer(region),
        });
        Ok(())
    }
}

/// Whether each argument names a different binding of the kernel.
fn names(device: &Device, call: &Call<'_>) -> Result<()> {
    let Interface {
        entry, bindings, ..
    } = call.kernel.interface();
    for (at, (name, _)) in call.arguments.iter().enumerate() {
        let Some(binding) = bindings.iter().find(|binding| binding.name == *name) else {
            let hint = choices(name, bindings.iter().map(|binding| binding.name.as_str()));
            return Err(Error::UnknownBinding {
                kernel: entry.clone(),
                binding: name.to_string(),
                hint,
            });
        };
        if call.arguments[..at]
            .iter()
            .any(|(earlier, _)| earlier == name)
        {
            return Err(Site {
                device,
                kernel: entry,
                binding,
            }
            .bad("is given twice"));
        }
    }
    Ok(())
}

/// One binding of one launch.
struct Site<'a> {
    device: &'a Device,
    kernel: &'a str,
    binding: &'a Binding,
}

impl Site<'_> {
    #[cold]
    fn bad(&self, problem: impl Display) -> Error {
        Error::bad_binding(self.device.name(), self.kernel, &self.binding.name, problem)
    }

    fn missing(&self) -> Error {
        let Binding {
            name, type_name, ..
        } = self.binding.clone();
        Error::MissingBinding {
            kernel: self.kernel.to_owned(),
            binding: name,
            type_name,
        }
    }

    fn wrong_type(&self, element: ElementType) -> Error {
        self.bad(format!(
            "has type {}, but was given {}",
            self.binding.type_name, element.name
        ))
    }

    fn wrong_size(&self, bytes: u64) -> Error {
        let Binding {
            type_name,
            min_bytes,
            ..
        } = self.binding;
        let verdict = if bytes < *min_bytes { "short" } else { "long" };
        self.bad(format!(
            "is too {verdict}: {type_name} needs {min_bytes} bytes, and has {bytes}"
        ))
    }

    fn has_other_scalar(&self, element: ElementType) -> bool {
        element
            .scalar
            .zip(self.binding.scalar)
            .is_some_and(|(given, wanted)| given != wanted)
    }

    /// Structs written for wgpu are often padded to 16 bytes.
    fn is_size_of_value(&self, bytes: u64) -> bool {
        let size = self.binding.min_bytes;
        (size..=size.next_multiple_of(16)).contains(&bytes)
    }

    fn value<'v>(&self, bytes: &'v [u8], element: ElementType) -> Result<&'v [u8]> {
        let size = self.binding.min_bytes;
        if !self.binding.kind.is_value() {
            return Err(self.bad("is in storage, so it takes a buffer, not a value"));
        }
        if self.has_other_scalar(element) {
            return Err(self.wrong_type(element));
        }
        if !self.is_size_of_value(bytes.len() as u64) {
            return Err(self.wrong_size(bytes.len() as u64));
        }
        Ok(&bytes[..size as usize])
    }

    /// `exact_size` gives the least size of the binding's type, without the padding to a whole word.
    fn buffer(
        &self,
        extent: Extent<'_>,
        writable: bool,
        element: ElementType,
        runs: bool,
        exact_size: impl FnOnce() -> Result<u64>,
    ) -> Result<()> {
        let Binding {
            name,
            kind,
            min_bytes,
            element_bytes,
            ..
        } = self.binding;
        let Extent { offset, bytes, .. } = extent;
        let what = fmt::from_fn(|f| write!(f, "binding `{name}` of kernel `{}`", self.kernel));
        let buffer = fmt::from_fn(|f| write!(f, "the buffer for {what}"));
        self.device.check_owns(extent.device, buffer)?;
        match kind {
            BindingKind::Immediate => return Err(self.bad("is an immediate, so it takes a value")),
            BindingKind::ReadWrite if !writable => {
                return Err(self.bad("is read_write, so it takes `&mut` or a `ViewMut`"));
            }
            _ => {}
        }
        // This catches `[f32; 3]` for an array of `vec3f`, whose elements are 16 bytes apart.
        let lines_up = element_bytes.is_multiple_of(element.bytes)
            || element.bytes.is_multiple_of(*element_bytes)
            || (kind.is_value() && self.is_size_of_value(element.bytes));
        if self.has_other_scalar(element) || !lines_up {
            return Err(self.wrong_type(element));
        }
        if !runs {
            return Ok(());
        }
        if bytes == 0 {
            return Err(self.bad("is empty, but the grid is not"));
        }
        // Another library's array of 16-bit numbers has no padding after it.
        let is_ragged = bytes % 4 == 2 && extent.allocation.is_some_and(|it| it.is_foreign);
        if bytes < *min_bytes && !(is_ragged && !kind.is_value() && bytes >= exact_size()?) {
            return Err(self.wrong_size(bytes));
        }
        if !offset.is_multiple_of(BINDING_ALIGNMENT) {
            let problem =
                format!("starts at byte {offset}, which is not a multiple of {BINDING_ALIGNMENT}");
            return Err(self.bad(problem));
        }
        if !bytes.is_multiple_of(4) && !is_ragged {
            return Err(self.bad(format!("has {bytes} bytes, which is not a multiple of 4")));
        }
        let limit = self.device.info().limits.storage_binding_bytes;
        if bytes <= limit {
            return Ok(());
        }
        let limit = ("storage_binding_bytes", limit);
        within(self.device.name(), what, bytes, limit)
    }
}
