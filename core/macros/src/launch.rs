//! The two ways to give an entry point its arguments: a function, and the struct `Args`.

use proc_macro2::TokenStream;
use quote::quote;
use tripod_compiler::{BindingKind, Compiled};

use crate::types::{Types, identifier};

/// The code for one entry point's arguments.
pub(crate) struct Launcher {
    /// The positional function. It only fills in `Args`, so that the work is written once.
    pub(crate) function: TokenStream,
    /// `Args` and its method, for the entry point's own module.
    pub(crate) args: TokenStream,
}

pub(crate) fn launcher(compiled: &Compiled, types: &mut Types) -> Launcher {
    let interface = &compiled.interface;
    let (entry, size) = (&interface.entry, interface.workgroup_size);
    let mut doc = format!("Starts a launch of `{entry}`, whose workgroups are {size:?}.\n");
    let [mut parameters, mut initialisers, mut fields] = [const { Vec::new() }; 3];
    let [mut generics, mut bounds, mut pushes] = [const { Vec::new() }; 3];
    for (binding, layout) in interface.bindings.iter().zip(&compiled.layouts) {
        // A field's type parameter has the field's name, so that rustc's errors name the binding.
        let (label, field) = (&binding.name, identifier(&binding.name));
        let ty = |types: &mut Types, scope: TokenStream| match binding.kind {
            BindingKind::Read => {
                let element = types.buffer_element(layout, &scope);
                quote!(__tripod::View<'a, #element>)
            }
            BindingKind::ReadWrite => {
                let element = types.buffer_element(layout, &scope);
                quote!(__tripod::ViewMut<'a, #element>)
            }
            _ => types.value(layout, &scope),
        };
        let (outer, inner) = (ty(types, quote!()), ty(types, quote!(super::)));
        let (parameter_type, bound, push) = match binding.kind {
            BindingKind::Read | BindingKind::ReadWrite => (
                quote!(impl ::core::convert::Into<#outer>),
                Some(quote!(::core::convert::Into<#inner>)),
                quote!(push_buffer(#label, ::core::convert::From::<#inner>::from(self.#field.into()))),
            ),
            BindingKind::Uniform => (
                outer,
                Some(quote!(__tripod::Uniform<'a, #inner>)),
                quote!(push_uniform::<#inner>(#label, self.#field)),
            ),
            _ => (outer, None, quote!(push_values(#label, &[self.#field]))),
        };
        let field_type = bound.as_ref().map_or(inner, |_| quote!(#field));
        if let Some(bound) = bound {
            generics.push(quote!(#field));
            bounds.push(quote!(#field: #bound));
        }
        let (parameter, about) = (types.parameter(label), format!("`{}`", binding.type_name));
        doc += &format!("\n- `{label}`: {about}");
        parameters.push(quote!(#parameter: #parameter_type));
        initialisers.push(quote!(#field: #parameter));
        fields.push(quote!(#[doc = #about] pub #field: #field_type));
        pushes.push(push);
    }
    let entry = identifier(entry);
    Launcher {
        function: quote! {
            #[doc = #doc]
            #[inline]
            pub fn #entry<'a>(#(#parameters),*) -> __tripod::Call<'a> {
                #entry::Args { #(#initialisers),* }.call()
            }
        },
        args: quote! {
            /// Its arguments by name. A uniform takes its value, or a buffer that holds it.
            pub struct Args<#(#generics),*> { #(#fields),* }

            impl<#(#generics),*> self::Args<#(#generics),*> {
                /// Starts a launch.
                #[inline]
                pub fn call<'a>(self) -> __tripod::Call<'a> where #(#bounds),* {
                    #[allow(unused_mut)]
                    let mut __call = kernel().call();
                    #(__call.#pushes;)*
                    __call
                }
            }
        },
    }
}
