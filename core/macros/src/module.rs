//! One `mod` of `kernels!`: a launch function and native code for each entry point.

use std::collections::BTreeSet;
use std::path::PathBuf;

use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::{Error, Result};
use tripod_compiler::{CompileError, Compiled, Interface, Module, Source, rust};

use crate::exports::{Exports, Siblings};
use crate::input::ModuleInput;
use crate::launch::{Launcher, launcher, refusal};
use crate::types::{Patterns, identifier, scalar_value};
use crate::{constants, structs};

pub(crate) fn expand(
    tripod: &TokenTree,
    input: &ModuleInput,
    earlier: &mut Siblings,
) -> Result<TokenStream> {
    // If this module fails, a later `*` from it should not be blamed too.
    earlier.insert(input.name.clone(), BTreeSet::new());
    let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let (mut source, mut paths) = (Source::default(), Vec::new());
    for file in &input.files {
        let path = root.join(file.value());
        source.push_file(&file.value(), &path).map_err(|error| {
            let hint = "paths start at the folder of the crate's Cargo.toml";
            Error::new(
                file.span(),
                format!("cannot read {}: {error}; {hint}", path.display()),
            )
        })?;
        paths.push(path.display().to_string());
    }
    input
        .aliases
        .iter()
        .for_each(|(name, ty)| source.push_alias(name, ty));

    let refuse = |error: CompileError| Error::new(input.span(), error);
    let module = Module::parse_library(source).map_err(refuse)?;
    let (mut runnable, mut refused) = (Vec::new(), Vec::new());
    for (entry, refusal) in module.entry_points_and_refusals() {
        match refusal {
            Some(reason) => refused.push((entry, reason)),
            None => runnable.push(
                module
                    .compile(Some(entry), &input.overrides)
                    .map_err(refuse)?,
            ),
        }
    }
    if runnable.is_empty() {
        let first = module.entry_points().next();
        if let Some((_, reason)) = refused.iter().find(|(entry, _)| Some(*entry) == first) {
            return Err(refuse(reason.clone()));
        }
        // A file of types has no kernel, but its overrides must still be right.
        module.compile(first, &input.overrides).map_err(refuse)?;
    }

    let constants = constants::choose(input, &module, !runnable.is_empty())?;
    let patterns = Patterns::new(constants.iter().map(|it| &*it.name));
    let exports = Exports::choose(input, &module, &runnable, earlier)?;
    earlier.insert(input.name.clone(), exports.names());
    let mut items = TokenStream::from_iter(constants.iter().map(constants::define));
    items.extend(exports.iter().map(|(layout, path)| match path {
        Some(path) => structs::import(layout, path),
        None => structs::define(layout, &patterns),
    }));
    for compiled in &runnable {
        let Launcher { function, args } = launcher(compiled, &exports, &patterns);
        items.extend([function, kernel_module(compiled, &args)?]);
    }
    // A vertex or fragment shader has never had a name in the module.
    refused.retain(|(entry, _)| module.entry_points().any(|it| it == *entry));
    items.extend(refused.iter().map(|(entry, reason)| refusal(entry, reason)));

    let ModuleInput {
        attributes,
        visibility,
        name,
        ..
    } = input;
    let (names, texts): (Vec<&str>, Vec<&str>) = module.source().files().unzip();
    let doc = format!("The kernels of `{}`.", names[..paths.len()].join("`, `"));
    Ok(quote! {
        #(#attributes)*
        #[doc = #doc]
        #[allow(dead_code, nonstandard_style, clippy::all, clippy::pedantic, clippy::restriction)]
        #visibility mod #name {
            use #tripod::__private as __tripod;

            // Tells cargo to rebuild when a file changes.
            #(const _: &[::core::primitive::u8] = ::core::include_bytes!(#paths);)*
            static __FILES: &[(&::core::primitive::str, &::core::primitive::str)] = &[#((#names, #texts)),*];

            #items
        }
    })
}

fn kernel_module(compiled: &Compiled, args: &TokenStream) -> Result<TokenStream> {
    let Interface {
        entry,
        overrides,
        bindings,
        workgroup_size,
        workgroup_bytes,
        requires,
        tiles,
        ..
    } = &compiled.interface;
    let generated = match is_optimised()
        .then(|| rust::write(&compiled.program))
        .flatten()
    {
        Some(text) => {
            let code: TokenStream = text.parse()?;
            quote!(Compiled(#code))
        }
        None => quote!(Deferred),
    };
    let bindings = bindings.iter().map(|it| {
        let tripod_compiler::Binding {
            name,
            group,
            binding,
            type_name,
            min_bytes,
            element_bytes,
            ..
        } = it;
        let (kind, scalar) = (
            format_ident!("{}", format!("{:?}", it.kind)),
            scalar_value(it.scalar),
        );
        quote! {
            __tripod::Binding::from_parts(
                #name, (#group, #binding), __tripod::BindingKind::#kind, #type_name, #scalar,
                (#min_bytes, #element_bytes),
            )
        }
    });
    let overrides = overrides.iter().map(|(key, value)| quote!((#key, #value)));
    let requires = requires
        .iter()
        .map(|it| format_ident!("{}", format!("{it:?}")));
    let tiles = tiles.iter().map(|it| {
        let (size, [input, accumulator]) = (it.size, [it.input, it.accumulator].map(scalar_value));
        quote!(__tripod::TileShape { size: #size, input: #input, accumulator: #accumulator })
    });
    let (ident, doc) = (identifier(entry), format!("The entry point `{entry}`."));
    Ok(quote! {
        #[doc = #doc]
        pub mod #ident {
            use super::__tripod::{self, native as rt};

            /// Its `@workgroup_size`.
            pub const WORKGROUP_SIZE: [u32; 3] = [#(#workgroup_size),*];

            #[allow(unused, unreachable_code)]
            static GENERATED: rt::Generated = rt::Generated::#generated;

            /// The kernel itself, to load ahead of time or to call with bindings given by name.
            pub fn kernel() -> &'static __tripod::Kernel {
                static KERNEL: ::std::sync::LazyLock<__tripod::Kernel> = ::std::sync::LazyLock::new(|| {
                    let interface = __tripod::Interface::from_parts(
                        #entry, &[#(#overrides),*], ::std::vec![#(#bindings),*], WORKGROUP_SIZE,
                        #workgroup_bytes, &[#(__tripod::Capability::#requires),*], &[#(#tiles),*],
                    );
                    __tripod::Kernel::from_parts(::std::module_path!(), super::__FILES, interface, &GENERATED)
                });
                &KERNEL
            }

            #args
        }
    })
}

/// Whether rustc, whose process this is, will make fast code for the calling crate. That takes level 2
/// or 3, and no debug assertions. No `cfg` tells the level.
///
/// Flags in an `@file` cannot be seen. The JIT is fast whatever they say.
fn is_optimised() -> bool {
    let (mut is_fast, mut is_checked) = (false, false);
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        let option = argument.trim_start_matches("-C");
        match option.split_once('=').unwrap_or((option, "on")) {
            ("-O", _) => is_fast = true,
            ("opt-level", level) => is_fast = matches!(level, "2" | "3"),
            ("debug-assertions", state) => {
                is_checked = matches!(state, "on" | "y" | "yes" | "true")
            }
            _ => {}
        }
    }
    is_fast && !is_checked
}
