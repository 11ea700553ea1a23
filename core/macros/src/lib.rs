//! The procedural half of `tripod::kernels!`. **Internal**: use the `tripod` crate.
//!
//! The generated code names Tripod only through `__tripod`, an alias of the `$crate` that the
//! wrapper passes in, and the rest of Rust only by absolute paths. WGSL names cannot start with two
//! underscores, so no kernel can shadow either.

mod constants;
mod exports;
mod input;
mod launch;
mod module;
mod structs;
mod types;

use proc_macro::TokenStream;

/// Takes `$crate;` and then the input of `tripod::kernels!`.
#[proc_macro]
pub fn kernels(tokens: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(tokens as input::Input);
    let mut earlier = exports::Siblings::new();
    let expand = |it| {
        module::expand(&input.tripod, it, &mut earlier)
            .unwrap_or_else(syn::Error::into_compile_error)
    };
    proc_macro2::TokenStream::from_iter(input.modules.iter().map(expand)).into()
}
