//! Chooses which structs a module has, and which of those come from elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use proc_macro2::{Ident, Span};
use syn::ext::IdentExt as _;
use syn::{Error, Result};
use tripod_compiler::diagnostic::choices;
use tripod_compiler::layout::Layout;
use tripod_compiler::{Compiled, Module};

use crate::input::{Import, ModuleInput, ModulePath};

/// The structs of each earlier module of the same invocation.
pub(crate) type Siblings = BTreeMap<Ident, BTreeSet<String>>;

type Structs = BTreeMap<String, Arc<Layout>>;

/// Where a shared struct is. Its name has the place of the `use` that asked for it.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) module: ModulePath,
    pub(crate) name: Ident,
}

/// The structs that have a Rust type in one module.
pub(crate) struct Exports {
    structs: Structs,
    origins: BTreeMap<String, Origin>,
}

impl Exports {
    pub(crate) fn choose(
        input: &ModuleInput,
        module: &Module,
        kernels: &[Compiled],
        earlier: &Siblings,
    ) -> Result<Self> {
        let declared = within(module.structs());
        let find = |ident: &Ident| {
            let name = ident.unraw().to_string();
            let layout = declared.get(&name).cloned().ok_or_else(|| {
                let hint = choices(&name, declared.keys().map(String::as_str));
                let message =
                    format!("the WGSL has no struct `{name}` that a buffer can hold; {hint}");
                Error::new(ident.span(), message)
            });
            layout.map(|layout| (name, layout))
        };
        let mut asked = Structs::new();
        for name in &input.structs {
            asked.extend([find(name)?]);
        }
        let (mut origins, mut globs) = (BTreeMap::new(), Vec::new());
        for import in &input.imports {
            match import {
                Import::Named { from, theirs, ours } => {
                    let (name, layout) = find(ours)?;
                    let origin = Origin {
                        module: from.clone(),
                        name: theirs.clone(),
                    };
                    if origins.insert(name.clone(), origin).is_some() {
                        return Err(Error::new(ours.span(), format!("`{name}` is shared twice")));
                    }
                    asked.insert(name, layout);
                }
                Import::Glob(from, star) => {
                    globs.push((from, *star, sibling(from, *star, earlier)?))
                }
            }
        }
        if kernels.is_empty() {
            asked.clone_from(&declared);
        }

        let bound = kernels.iter().flat_map(|it| &it.layouts);
        let mut structs = within(bound.chain(asked.values()).cloned());
        let guess = |module: &ModulePath, name: &str, span| Origin {
            module: module.clone(),
            name: Ident::new_raw(name, span),
        };
        // A shared struct's members must have the types that they have where it is from.
        for (outer, origin) in origins.clone() {
            for name in within(asked.get(&outer).cloned()).into_keys() {
                let origin = guess(&origin.module, &name, origin.name.span());
                origins.entry(name).or_insert(origin);
            }
        }
        for (from, star, offered) in globs {
            for name in structs.keys().filter(|name| offered.contains(*name)) {
                origins
                    .entry(name.clone())
                    .or_insert(guess(from, name, star));
            }
        }
        // A type for a struct that ends in a run-time array changes the launch functions.
        structs.retain(|name, layout| {
            layout.runtime_array().is_none()
                || asked.contains_key(name)
                || origins.contains_key(name)
        });
        Ok(Self { structs, origins })
    }

    pub(crate) fn names(&self) -> BTreeSet<String> {
        self.structs.keys().cloned().collect()
    }

    /// Each struct, with its origin if it is shared.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Layout, Option<&Origin>)> {
        let structs = self.structs.iter();
        structs.map(|(name, layout)| (&**layout, self.origins.get(name)))
    }

    /// Whether a binding of this type takes a `RuntimeSizedBuffer`.
    pub(crate) fn is_runtime_sized(&self, layout: &Layout) -> bool {
        matches!(layout, Layout::Struct { name, .. } if self.structs.contains_key(name))
            && layout.runtime_array().is_some()
    }
}

/// The structs that `*` can take. A macro cannot see into any other module.
fn sibling<'a>(
    path: &ModulePath,
    star: Span,
    earlier: &'a Siblings,
) -> Result<&'a BTreeSet<String>> {
    let structs = match &path.segments[..] {
        [parent, name] if parent == "super" => earlier.get(name),
        _ => None,
    };
    structs.ok_or_else(|| {
        let message = "`*` works only on an earlier module of the same `kernels!`, as in \
                       `use super::types::*;`; for any other, list the structs";
        Error::new(star, message)
    })
}

/// The structs among `layouts` and inside them.
fn within(layouts: impl IntoIterator<Item = Arc<Layout>>) -> Structs {
    let (mut waiting, mut structs) = (Vec::from_iter(layouts), Structs::new());
    while let Some(layout) = waiting.pop() {
        match &*layout {
            Layout::Array { element, .. } => waiting.push(element.clone()),
            Layout::Struct { name, members, .. } if !structs.contains_key(name) => {
                waiting.extend(members.iter().map(|it| it.layout.clone()));
                structs.insert(name.clone(), layout.clone());
            }
            _ => {}
        }
    }
    structs
}
