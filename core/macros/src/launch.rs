//! The two ways to give an entry point its arguments: a function, and the struct `Args`.

use proc_macro2::TokenStream;
use quote::quote;
use tripod_compiler::layout::Layout;
use tripod_compiler::{Binding, BindingKind, CompileError, Compiled};

use crate::exports::Exports;
use crate::types::{Patterns, Scope, identifier};

/// The code for one entry point's arguments.
pub(crate) struct Launcher {
    /// The positional function. It only fills in `Args`, so that the work is written once.
    pub(crate) function: TokenStream,
    /// `Args` and its method, for the entry point's own module.
    pub(crate) args: TokenStream,
}

/// How one binding is passed.
struct Passing {
    /// Its type in the positional function.
    parameter: TokenStream,
    field: Field,
    /// The call on `Call` that takes it from `self`.
    push: TokenStream,
}

/// The type of a field of `Args`.
enum Field {
    /// Any type with this bound.
    Generic(TokenStream),
    Exactly(TokenStream),
}

impl Passing {
    fn of(binding: &Binding, layout: &Layout, exports: &Exports) -> Self {
        let (label, field) = (&binding.name, identifier(&binding.name));
        let [outer, inner] = [Scope::Module, Scope::Entry].map(|scope| match binding.kind {
            _ if binding.kind.is_value() || exports.is_runtime_sized(layout) => scope.value(layout),
            _ => scope.buffer_element(layout),
        });
        let (view, reference, bytes) = match binding.kind {
            BindingKind::Read => (quote!(__tripod::View), quote!(&'a), quote!(bytes)),
            _ => (
                quote!(__tripod::ViewMut),
                quote!(&'a mut),
                quote!(bytes_mut),
            ),
        };
        match binding.kind {
            BindingKind::Uniform => Self {
                parameter: outer,
                field: Field::Generic(quote!(__tripod::Uniform<'a, #inner>)),
                push: quote!(push_uniform::<#inner>(#label, self.#field)),
            },
            BindingKind::Immediate => Self {
                parameter: outer,
                field: Field::Exactly(inner),
                push: quote!(push_values(#label, &[self.#field])),
            },
            _ if exports.is_runtime_sized(layout) => Self {
                parameter: quote!(#reference __tripod::RuntimeSizedBuffer<#outer>),
                field: Field::Exactly(quote!(#reference __tripod::RuntimeSizedBuffer<#inner>)),
                push: quote!(push_buffer(#label, ::core::convert::From::from(self.#field.#bytes()))),
            },
            _ => Self {
                parameter: quote!(impl ::core::convert::Into<#view<'a, #outer>>),
                field: Field::Generic(quote!(::core::convert::Into<#view<'a, #inner>>)),
                push: quote! {
                    push_buffer(#label, ::core::convert::From::<#view<'a, #inner>>::from(self.#field.into()))
                },
            },
        }
    }
}

pub(crate) fn launcher(
    compiled: &Compiled,
    exports: &Exports,
    patterns: &Patterns<'_>,
) -> Launcher {
    let Compiled {
        interface, layouts, ..
    } = compiled;
    let (entry, size) = (&interface.entry, interface.workgroup_size);
    let mut doc = format!("Starts a launch of `{entry}`, whose workgroups are {size:?}.\n");
    let [mut parameters, mut initialisers, mut fields] = [const { Vec::new() }; 3];
    let [mut generics, mut bounds, mut pushes] = [const { Vec::new() }; 3];
    // The lifetime belongs to the struct only if a field names it.
    let mut method_lifetime = quote!('a);
    if layouts.iter().any(|it| exports.is_runtime_sized(it)) {
        generics.push(std::mem::take(&mut method_lifetime));
    }
    for (binding, layout) in interface.bindings.iter().zip(layouts) {
        let Passing {
            parameter,
            field,
            push,
        } = Passing::of(binding, layout, exports);
        let (name, given) = (identifier(&binding.name), patterns.parameter(&binding.name));
        let field = match field {
            Field::Exactly(ty) => ty,
            // The type parameter has the field's name, so that rustc's errors name the binding.
            Field::Generic(bound) => {
                generics.push(quote!(#name));
                bounds.push(quote!(#name: #bound));
                quote!(#name)
            }
        };
        let about = format!("`{}`", binding.type_name);
        doc += &format!("\n- `{}`: {about}", binding.name);
        parameters.push(quote!(#given: #parameter));
        initialisers.push(quote!(#name: #given));
        fields.push(quote!(#[doc = #about] pub #name: #field));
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
                pub fn call<#method_lifetime>(self) -> __tripod::Call<'a> where #(#bounds),* {
                    #[allow(unused_mut)]
                    let mut __call = kernel().call();
                    #(__call.#pushes;)*
                    __call
                }
            }
        },
    }
}

/// The names that an entry point would have had. Each needs a trait that nothing implements, so that
/// using one is a compile error that gives `reason`.
pub(crate) fn refusal(entry: &str, reason: &CompileError) -> TokenStream {
    let message = format!("`{entry}` cannot run: {reason}");
    let (message, entry) = (
        message.replace('{', "{{").replace('}', "}}"),
        identifier(entry),
    );
    quote! {
        #[doc(hidden)]
        pub fn #entry<'a>() -> __tripod::Call<'a> where &'a (): #entry::Runs {
            <&'a () as #entry::Runs>::never()
        }

        #[doc(hidden)]
        pub mod #entry {
            #[diagnostic::on_unimplemented(message = #message, label = "used here")]
            pub trait Runs {
                type Args;
                fn never() -> !;
            }

            pub type Args = <() as Runs>::Args;

            pub fn kernel<'a>() -> &'a super::__tripod::Kernel where &'a (): Runs {
                <&'a () as Runs>::never()
            }
        }
    }
}
