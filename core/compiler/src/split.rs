//! Rewrites a kernel so that a grid can be launched in parts, each of which sees the whole.
//!
//! The entry point becomes a plain function, and a new one calls it with ids that are moved by a
//! uniform. This is done on the text, so that no backend needs to know.

use std::fmt::Write as _;
use std::ops::Range;

use naga::common::wgsl::TryToWgsl;
use naga::{BuiltIn, TypeInner};

use crate::depth::tokens;
use crate::{Interface, Source};

/// The name of the new entry point.
pub const ENTRY: &str = "tripod_part_of_grid";
/// The name of its uniform: the part's first workgroup and the grid's size, as two `vec4u`.
pub const BINDING: &str = "tripod_grid";

pub(crate) fn source(source: &Source, module: &naga::Module, interface: &Interface) -> Source {
    let mut text = source.text().to_owned();
    for range in entry_attributes(source.text(), &interface.entry) {
        text.replace_range(range.clone(), &" ".repeat(range.len()));
    }

    let [x, y, z] = interface.workgroup_size;
    let mut parameters = String::new();
    let entry = module
        .entry_points
        .iter()
        .filter(|entry| entry.name == interface.entry);
    let arguments: Vec<String> = entry
        .flat_map(|entry| &entry.function.arguments)
        .map(|it| argument(module, it.ty, it.binding.as_ref(), &mut parameters))
        .collect();
    let is_free = |at: &u32| {
        !interface
            .bindings
            .iter()
            .any(|it| (it.group, it.binding) == (0, *at))
    };
    let binding = (0..).find(is_free).unwrap_or(0);
    let _ = write!(
        text,
        "const tripod_size = vec3<u32>({x}, {y}, {z});
        @group(0) @binding({binding}) var<uniform> {BINDING}: array<vec4<u32>, 2>;
        @compute @workgroup_size({x}, {y}, {z}) fn {ENTRY}({parameters}) {{ {}({}); }}",
        interface.entry,
        arguments.join(", ")
    );
    let mut rewritten = Source::new("the kernel, rewritten for a large grid", &text);
    rewritten.forbids_contraction = source.forbids_contraction;
    rewritten
}

/// What to pass for one argument of the old entry point. Adds the built-ins that this needs.
fn argument(
    module: &naga::Module,
    ty: naga::Handle<naga::Type>,
    binding: Option<&naga::Binding>,
    parameters: &mut String,
) -> String {
    let naga::Type { name, inner } = &module.types[ty];
    if let (Some(name), TypeInner::Struct { members, .. }) = (name, inner) {
        let members = members
            .iter()
            .map(|it| argument(module, it.ty, it.binding.as_ref(), parameters));
        return format!("{name}({})", members.collect::<Vec<_>>().join(", "));
    }
    let built_in = binding.and_then(naga::Binding::to_built_in);
    let name = built_in.and_then(BuiltIn::try_to_wgsl).unwrap_or_default();
    let ty = if matches!(inner, TypeInner::Vector { .. }) {
        "vec3<u32>"
    } else {
        "u32"
    };
    let _ = write!(parameters, "@builtin({name}) tripod_{name}: {ty}, ");
    match built_in {
        Some(BuiltIn::WorkGroupId) => format!("tripod_{name} + {BINDING}[0].xyz"),
        Some(BuiltIn::GlobalInvocationId) => {
            format!("tripod_{name} + {BINDING}[0].xyz * tripod_size")
        }
        Some(BuiltIn::NumWorkGroups) => format!("{BINDING}[1].xyz"),
        _ => format!("tripod_{name}"),
    }
}

/// Where the attributes are that only an entry point may have, on `entry` and its parameters.
fn entry_attributes(text: &str, entry: &str) -> Vec<Range<usize>> {
    let tokens: Vec<(usize, &str)> = tokens(text).collect();
    let mut declarations = tokens.split(|(_, token)| matches!(*token, ";" | "{" | "}"));
    let declares = |part: &&[(usize, &str)]| {
        part.windows(2)
            .any(|it| (it[0].1, it[1].1) == ("fn", entry))
    };
    let header = declarations.find(declares).unwrap_or_default();

    let attributes = (0..header.len()).filter_map(|at| match header[at..] {
        [(start, "@"), (last, name @ "compute"), ..] => Some(start..last + name.len()),
        [
            (start, "@"),
            (_, "workgroup_size" | "builtin"),
            ref rest @ ..,
        ] => {
            let mut depth = 0;
            let (last, _) = rest.iter().find(|(_, token)| {
                depth += i32::from(*token == "(") - i32::from(*token == ")");
                depth == 0
            })?;
            Some(start..last + 1)
        }
        _ => None,
    });
    attributes.collect()
}
