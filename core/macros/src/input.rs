//! The syntax of `kernels!`.

use proc_macro2::{Span, TokenTree};
use syn::ext::IdentExt as _;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Ident, Lit, LitStr, Result, Token, Visibility, token};

pub(crate) struct Input {
    /// The path of the `tripod` crate.
    pub(crate) tripod: TokenTree,
    pub(crate) modules: Vec<ModuleInput>,
}

/// `mod name = ["a.wgsl", "b.wgsl"] { alias T = f32; override N = 4; };`
pub(crate) struct ModuleInput {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) name: Ident,
    pub(crate) files: Vec<LitStr>,
    pub(crate) aliases: Vec<(String, String)>,
    pub(crate) overrides: Vec<(String, f64)>,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let tripod = input.parse()?;
        input.parse::<Token![;]>()?;
        let modules = Punctuated::<ModuleInput, Token![;]>::parse_terminated(input)?;
        Ok(Self {
            tripod,
            modules: modules.into_iter().collect(),
        })
    }
}

impl Parse for ModuleInput {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        input.parse::<Token![mod]>()?;
        let name = input.parse()?;
        input.parse::<Token![=]>()?;
        let files = if input.peek(token::Bracket) {
            let list;
            syn::bracketed!(list in input);
            Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?
                .into_iter()
                .collect()
        } else {
            vec![input.parse()?]
        };
        let (aliases, overrides) = Default::default();
        let mut module = Self {
            attributes,
            visibility,
            name,
            files,
            aliases,
            overrides,
        };
        if input.peek(token::Brace) {
            let settings;
            syn::braced!(settings in input);
            while !settings.is_empty() {
                module.parse_setting(&settings)?;
            }
        }
        Ok(module)
    }
}

impl ModuleInput {
    /// Where to report a fault in the WGSL.
    pub(crate) fn span(&self) -> Span {
        self.files.last().map_or(self.name.span(), LitStr::span)
    }

    fn parse_setting(&mut self, input: ParseStream<'_>) -> Result<()> {
        let keyword = input.call(Ident::parse_any)?;
        if keyword != "alias" && keyword != "override" {
            return Err(Error::new(keyword.span(), "expected `alias` or `override`"));
        }
        let name = input.call(Ident::parse_any)?.unraw().to_string();
        input.parse::<Token![=]>()?;
        if keyword == "alias" {
            let mut ty = proc_macro2::TokenStream::new();
            while !input.is_empty() && !input.peek(Token![;]) {
                ty.extend([input.parse::<TokenTree>()?]);
            }
            self.aliases.push((name, ty.to_string()));
        } else {
            self.overrides.push((name, number(input)?));
        }
        if !input.is_empty() {
            input.parse::<Token![;]>()?;
        }
        Ok(())
    }
}

fn number(input: ParseStream<'_>) -> Result<f64> {
    match input.parse()? {
        Lit::Int(value) => value.base10_parse(),
        Lit::Float(value) => value.base10_parse(),
        Lit::Bool(value) => Ok(value.value.into()),
        other => Err(Error::new(
            other.span(),
            "expected a number, `true` or `false`",
        )),
    }
}
