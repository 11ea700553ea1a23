//! Rust constants with the bits of WGSL's.

use proc_macro2::TokenStream;
use quote::{ToTokens as _, quote};
use syn::ext::IdentExt as _;
use syn::{Error, Result};
use tripod_compiler::diagnostic::choices;
use tripod_compiler::{Constant, Module, Scalar};

use crate::input::ModuleInput;
use crate::types::{Scope, identifier};

/// The constants that a module has. Any but a `u32` must be asked for, since a glob import of the
/// module would otherwise take over names that a program already uses.
pub(crate) fn choose(
    input: &ModuleInput,
    module: &Module,
    has_kernels: bool,
) -> Result<Vec<Constant>> {
    let mut chosen = module.unsigned_constants();
    if has_kernels && input.constants.is_empty() {
        return Ok(chosen);
    }
    let all = module.constants();
    for ident in input.constants.iter().flatten() {
        let name = ident.unraw().to_string();
        let constant = all.iter().find(|it| it.name == name).ok_or_else(|| {
            let hint = choices(&name, all.iter().map(|it| &*it.name));
            let message =
                format!("the WGSL has no constant `{name}` that is a scalar or a vector; {hint}");
            Error::new(ident.span(), message)
        })?;
        if chosen.iter().all(|it| it.name != name) {
            chosen.push(constant.clone());
        }
    }
    let wants_all = !has_kernels || input.constants.contains(&None);
    Ok(if wants_all { all } else { chosen })
}

pub(crate) fn define(constant: &Constant) -> TokenStream {
    let Constant { name, layout, bits } = constant;
    let components = bits.iter().map(|&bits| component(layout.scalar(), bits));
    let value = match layout.elements() {
        Some(_) => quote!([#(#components),*]),
        None => quote!(#(#components)*),
    };
    let (doc, name) = (format!("The constant `{name}`."), identifier(name));
    let ty = Scope::Module.value(layout);
    quote!(#[doc = #doc] pub const #name: #ty = #value;)
}

/// Floats are given by their bits, so that no digits are printed and read again.
fn component(scalar: Option<Scalar>, bits: u64) -> TokenStream {
    let (half, word) = (bits as u16, bits as u32);
    match scalar {
        None => (bits != 0).into_token_stream(),
        Some(Scalar::F16) => quote!(__tripod::half::f16::from_bits(#half)),
        Some(Scalar::F32) => quote!(::core::primitive::f32::from_bits(#word)),
        Some(Scalar::F64) => quote!(__tripod::F64(::core::primitive::f64::from_bits(#bits))),
        Some(Scalar::I16 | Scalar::I32 | Scalar::I64) => {
            proc_macro2::Literal::i64_unsuffixed(bits as i64).into_token_stream()
        }
        Some(_) => proc_macro2::Literal::u64_unsuffixed(bits).into_token_stream(),
    }
}
