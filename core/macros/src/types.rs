//! How WGSL's names and types are spelt in Rust.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use tripod_compiler::Scalar;
use tripod_compiler::layout::Layout;

/// A WGSL name in Rust, where it may be a keyword.
pub(crate) fn identifier(name: &str) -> Ident {
    Ident::new_raw(name, Span::call_site())
}

/// Names of constants and variants. Rust reads a parameter with such a name as a pattern.
pub(crate) struct Patterns<'a>(BTreeSet<&'a str>);

impl<'a> Patterns<'a> {
    pub(crate) fn new(constants: impl Iterator<Item = &'a str>) -> Self {
        Self(constants.chain(["None", "Some", "Ok", "Err"]).collect())
    }

    /// A WGSL name as a function's parameter. No name in WGSL starts with two underscores.
    pub(crate) fn parameter(&self, name: &str) -> Ident {
        match self.0.contains(name) {
            true => format_ident!("__given_{name}"),
            false => identifier(name),
        }
    }
}

/// An expression of type `Option<Scalar>`.
pub(crate) fn scalar_value(scalar: Option<Scalar>) -> TokenStream {
    match scalar.map(|scalar| format_ident!("{}", format!("{scalar:?}"))) {
        Some(variant) => quote!(::core::option::Option::Some(__tripod::Scalar::#variant)),
        None => quote!(::core::option::Option::None),
    }
}

/// The Rust type of a number, or `u8` for memory that mixes several kinds.
fn number(scalar: Option<Scalar>) -> TokenStream {
    match scalar {
        None => quote!(::core::primitive::u8),
        Some(Scalar::F16) => quote!(__tripod::half::f16),
        Some(Scalar::F64) => quote!(__tripod::F64),
        Some(scalar) => {
            let name = format_ident!("{scalar}");
            quote!(::core::primitive::#name)
        }
    }
}

/// Where a type is written.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    /// The module that has the structs.
    Module,
    /// An entry point's module, inside that one.
    Entry,
}

impl Scope {
    /// The element type of a buffer for a storage binding.
    pub(crate) fn buffer_element(self, layout: &Layout) -> TokenStream {
        match layout {
            Layout::Array {
                element, stride, ..
            } => self.padded(element, *stride),
            // Rust has no such sized type, so the buffer holds its numbers, or else its bytes.
            _ if layout.runtime_array().is_some() => number(layout.scalar()),
            _ => self.value(layout),
        }
    }

    /// The type of a value of fixed size, or of the header of a struct that ends in a run-time array.
    pub(crate) fn value(self, layout: &Layout) -> TokenStream {
        match (layout, layout.elements()) {
            (Layout::Struct { name, .. }, _) => {
                let name = identifier(name);
                match self {
                    Self::Module => quote!(#name),
                    Self::Entry => quote!(super::#name),
                }
            }
            (_, Some((element, count, stride))) => {
                let (element, count) = (self.padded(element, stride), count.unwrap_or(0) as usize);
                quote!([#element; #count])
            }
            (Layout::Bool, _) => quote!(::core::primitive::bool),
            _ => number(layout.scalar()),
        }
    }

    /// The type of an array's element, padded to its stride. Only a `vec3` needs padding.
    fn padded(self, element: &Layout, stride: u32) -> TokenStream {
        if element.size() == stride {
            return self.value(element);
        }
        let count = (stride / element.scalar().map_or(1, Scalar::bytes)) as usize;
        let number = number(element.scalar());
        quote!([#number; #count])
    }
}
