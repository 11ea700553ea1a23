//! Rust structs with the layout of WGSL's: defined, or imported and checked.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use tripod_compiler::Scalar;
use tripod_compiler::layout::{Layout, Member};

use crate::exports::Origin;
use crate::types::{Patterns, Scope, identifier, scalar_value};

/// The part of a WGSL struct that a Rust struct holds.
struct Header<'a> {
    name: String,
    members: &'a [Member],
    size: u32,
    /// The run-time array that follows.
    array: Option<&'a Member>,
}

impl<'a> Header<'a> {
    fn of(layout: &'a Layout) -> Self {
        let members = match layout {
            Layout::Struct { members, .. } => &members[..],
            _ => &[],
        };
        let array = members.last().filter(|_| layout.runtime_array().is_some());
        Self {
            name: layout.to_string(),
            members: &members[..members.len() - usize::from(array.is_some())],
            size: array.map_or(layout.size(), |array| array.offset),
            array,
        }
    }

    /// The alignment to pack to, if Rust would otherwise round the size up and cover part of the array.
    fn packing(&self) -> Option<u32> {
        self.array?;
        let mut alignment = 1;
        let mut waiting = Vec::from_iter(self.members.iter().map(|it| &*it.layout));
        while let Some(layout) = waiting.pop() {
            match layout {
                Layout::Struct { members, .. } => {
                    waiting.extend(members.iter().map(|it| &*it.layout))
                }
                Layout::Array { element, .. } => waiting.push(element),
                _ => alignment = layout.scalar().map_or(1, Scalar::bytes).max(alignment),
            }
        }
        (!self.size.is_multiple_of(alignment)).then(|| 1 << self.size.trailing_zeros())
    }
}

pub(crate) fn define(layout: &Layout, patterns: &Patterns<'_>) -> TokenStream {
    let header = Header::of(layout);
    let Header { name, members, .. } = &header;
    let labels = members.iter().map(|member| &member.name);
    let names: Vec<Ident> = labels.clone().map(|it| identifier(it)).collect();
    let parameters: Vec<Ident> = labels.clone().map(|it| patterns.parameter(it)).collect();
    let types = Vec::from_iter(members.iter().map(|it| Scope::Module.value(&it.layout)));
    let ends = members
        .iter()
        .skip(1)
        .map(|next| next.offset)
        .chain([header.size]);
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

    let packing = header.packing().map(Literal::u32_unsuffixed);
    // Rust takes no reference to a packed field, so a block copies it.
    let read = |owner: TokenStream| {
        Vec::from_iter(names.iter().map(|name| match packing {
            Some(_) => quote!(({ #owner.#name })),
            None => quote!(#owner.#name),
        }))
    };
    let (own, others) = (read(quote!(self)), read(quote!(__other)));
    let packing = packing.iter();
    let (ident, size) = (identifier(name), Literal::u32_unsuffixed(header.size));
    let scalar = members
        .iter()
        .map(|it| it.layout.scalar())
        .reduce(|a, b| a.filter(|_| a == b));
    let scalar = scalar_value(scalar.flatten());
    let mut doc =
        format!("WGSL's `{name}`, with its padding. Build it with `new`, or from `Default`.");
    let runtime_sized = header.array.map(|array| {
        doc += &format!(
            "\n\nA `RuntimeSizedBuffer` holds it, and then `{}: {}`.",
            array.name, array.layout
        );
        let (item, min_bytes) = (
            Scope::Module.buffer_element(&array.layout),
            layout.size() as usize,
        );
        quote! {
            impl __tripod::RuntimeSized for #ident {
                type Item = #item;
                const MIN_BYTES: ::core::primitive::usize = #min_bytes;
            }
        }
    });
    quote! {
        #[doc = #doc]
        #[repr(C #(, packed(#packing))*)]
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

        #runtime_sized

        impl ::core::default::Default for #ident {
            fn default() -> Self {
                __tripod::bytemuck::Zeroable::zeroed()
            }
        }

        impl ::core::cmp::PartialEq for #ident {
            fn eq(&self, __other: &Self) -> ::core::primitive::bool {
                true #(&& #own == #others)*
            }
        }

        impl ::core::fmt::Debug for #ident {
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __f.debug_struct(#name)#(.field(#labels, &#own))*.finish()
            }
        }
    }
}

/// Re-exports a struct, and has rustc hold it to `layout`. Errors point at the `use`.
pub(crate) fn import(layout: &Layout, origin: &Origin) -> TokenStream {
    let Header {
        name,
        members,
        array,
        ..
    } = Header::of(layout);
    let (ident, span) = (identifier(&name), origin.name.span());
    let has_type = |member: &Member, ty: TokenStream, value: TokenStream| {
        let message = format!(
            "the shared `{name}` has `{{Self}}` in `{}`, but this module's WGSL has `{}`",
            member.name, member.layout
        );
        quote_spanned! {span=>
            const _: () = {
                #[diagnostic::on_unimplemented(message = #message, label = "shared here")]
                trait __Same {}
                impl __Same for #ty {}
                fn __check(__it: #ident) -> impl __Same { #value }
            };
        }
    };
    let has_bytes = |actual: TokenStream, bytes: u32, what: String| {
        let message =
            format!("the shared `{name}` does not have {what}, as this module's WGSL does");
        let bytes = bytes as usize;
        // The place is the user's, and the edition is this crate's.
        let span = Span::call_site().located_at(span);
        quote_spanned!(span=> const _: () = ::core::assert!(#actual == #bytes, #message);)
    };
    let has_offset = |member: &Member, actual| {
        has_bytes(
            actual,
            member.offset,
            format!("`{}` at byte {}", member.name, member.offset),
        )
    };

    let (segments, theirs) = (&origin.module.segments, &origin.name);
    let root = origin.module.is_absolute.then(|| quote_spanned!(span=> ::));
    let mut code = quote!(pub use #root #(#segments::)* #theirs as #ident;);
    for member in members {
        let (field, ty) = (
            Ident::new_raw(&member.name, span),
            Scope::Module.value(&member.layout),
        );
        code.extend([
            has_type(member, ty, quote_spanned!(span=> __it.#field)),
            has_offset(member, quote!(::core::mem::offset_of!(#ident, #field))),
        ]);
    }
    let mut actual_size = quote!(::core::mem::size_of::<#ident>());
    if let Some(array) = array {
        let whole = quote_spanned!(span=> <#ident as __tripod::RuntimeSized>);
        let item = quote_spanned!(span=> <#whole::Item as __tripod::bytemuck::Zeroable>::zeroed());
        code.extend([
            has_type(array, Scope::Module.buffer_element(&array.layout), item),
            has_offset(array, actual_size),
        ]);
        actual_size = quote!(#whole::MIN_BYTES);
    }
    let size = layout.size();
    code.extend(has_bytes(
        actual_size,
        size,
        format!("a size of {size} bytes"),
    ));
    code
}
