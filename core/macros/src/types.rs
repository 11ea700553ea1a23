//! Rust types with the layout of WGSL's.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote};
use tripod_compiler::Scalar;
use tripod_compiler::layout::{Layout, Member};

/// A WGSL name in Rust, where it may be a keyword.
pub(crate) fn identifier(name: &str) -> Ident {
    Ident::new_raw(name, Span::call_site())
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

/// The structs that the bindings of one module use, by name.
pub(crate) struct Types {
    pub(crate) structs: BTreeMap<String, TokenStream>,
    /// Names of constants and variants. Rust reads a parameter with such a name as a pattern.
    patterns: BTreeSet<String>,
}

impl Types {
    pub(crate) fn new<'a>(constants: impl Iterator<Item = &'a str>) -> Self {
        let patterns = constants.chain(["None", "Some", "Ok", "Err"]);
        Self {
            structs: BTreeMap::new(),
            patterns: patterns.map(str::to_owned).collect(),
        }
    }

    /// A WGSL name as a function's parameter. No name in WGSL starts with two underscores.
    pub(crate) fn parameter(&self, name: &str) -> Ident {
        match self.patterns.contains(name) {
            true => format_ident!("__given_{name}"),
            false => identifier(name),
        }
    }

    /// The element type of a buffer for a storage binding.
    pub(crate) fn buffer_element(&mut self, layout: &Layout, scope: &TokenStream) -> TokenStream {
        match layout {
            Layout::Array {
                element, stride, ..
            } => self.padded(element, *stride, scope),
            // Rust has no such sized type, so the buffer holds its numbers, or else its bytes.
            Layout::Struct { members, .. } if layout.runtime_array().is_some() => {
                members
                    .iter()
                    .for_each(|member| drop(self.buffer_element(&member.layout, scope)));
                number(layout.scalar())
            }
            _ => self.value(layout, scope),
        }
    }

    /// The type of a value of fixed size. `scope` goes before a struct's name.
    pub(crate) fn value(&mut self, layout: &Layout, scope: &TokenStream) -> TokenStream {
        if let Layout::Struct {
            name,
            members,
            size,
        } = layout
        {
            if !self.structs.contains_key(name) {
                let definition = self.define(name, members, *size, layout.scalar());
                self.structs.insert(name.clone(), definition);
            }
            let name = identifier(name);
            return quote!(#scope #name);
        }
        let Some((element, count, stride)) = layout.elements() else {
            return number(layout.scalar());
        };
        let (element, count) = (
            self.padded(element, stride, scope),
            count.unwrap_or(0) as usize,
        );
        quote!([#element; #count])
    }

    /// The type of an array's element, padded to its stride. Only a `vec3` needs padding.
    fn padded(&mut self, element: &Layout, stride: u32, scope: &TokenStream) -> TokenStream {
        if element.size() == stride {
            return self.value(element, scope);
        }
        let count = (stride / element.scalar().map_or(1, Scalar::bytes)) as usize;
        let number = number(element.scalar());
        quote!([#number; #count])
    }

    fn define(
        &mut self,
        name: &str,
        members: &[Member],
        size: u32,
        scalar: Option<Scalar>,
    ) -> TokenStream {
        let names: Vec<Ident> = members
            .iter()
            .map(|member| identifier(&member.name))
            .collect();
        let parameters: Vec<Ident> = members.iter().map(|it| self.parameter(&it.name)).collect();
        let labels = members.iter().map(|member| &member.name);
        let types: Vec<TokenStream> = members
            .iter()
            .map(|member| self.value(&member.layout, &quote!()))
            .collect();
        let ends = members.iter().skip(1).map(|next| next.offset).chain([size]);
        let (mut fields, mut paddings) = (TokenStream::new(), TokenStream::new());
        for (at, (member, end)) in members.iter().zip(ends).enumerate() {
            let (name, ty, doc) = (&names[at], &types[at], format!("`{}`.", member.layout));
            fields.extend(quote!(#[doc = #doc] pub #name: #ty,));
            let padding_len = (end - member.offset - member.layout.size()) as usize / 2;
            if padding_len > 0 {
                let padding = format_ident!("__padding{at}");
                fields.extend(
                    quote!(#[doc(hidden)] pub #padding: [::core::primitive::u16; #padding_len],),
                );
                paddings.extend(quote!(#padding: [0; #padding_len],));
            }
        }
        let (ident, size, scalar) = (
            identifier(name),
            Literal::u32_unsuffixed(size),
            scalar_value(scalar),
        );
        let doc =
            format!("WGSL's `{name}`, with its padding. Build it with `new`, or from `Default`.");
        quote! {
            #[doc = #doc]
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct #ident { #fields }

            impl #ident {
                /// Takes the members in order.
                pub const fn new(#(#parameters: #types),*) -> Self {
                    Self { #(#names: #parameters,)* #paddings }
                }
            }

            // SAFETY: WGSL aligns each member at least as Rust does, and the rest is padding
            // fields, so `repr(C)` leaves no gap.
            const _: () = ::core::assert!(::core::mem::size_of::<#ident>() == #size);
            unsafe impl __tripod::bytemuck::Zeroable for #ident {}
            unsafe impl __tripod::bytemuck::Pod for #ident {}

            impl __tripod::Element for #ident {
                const SCALAR: ::core::option::Option<__tripod::Scalar> = #scalar;
            }

            impl ::core::default::Default for #ident {
                fn default() -> Self {
                    __tripod::bytemuck::Zeroable::zeroed()
                }
            }

            impl ::core::cmp::PartialEq for #ident {
                fn eq(&self, __other: &Self) -> ::core::primitive::bool {
                    #(self.#names == __other.#names)&&*
                }
            }

            impl ::core::fmt::Debug for #ident {
                fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    __f.debug_struct(#name)#(.field(#labels, &self.#names))*.finish()
                }
            }
        }
    }
}
