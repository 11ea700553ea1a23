//! Rust constants with the bits of WGSL's.

use proc_macro2::TokenStream;
use quote::{ToTokens as _, quote};
use tripod_compiler::{Constant, Scalar};

use crate::types::{Scope, identifier};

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
