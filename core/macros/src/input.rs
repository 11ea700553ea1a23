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

/// `mod name = ["a.wgsl", "b.wgsl"] { alias T = f32; override N = 4; struct S; use a::S; const C; };`
pub(crate) struct ModuleInput {
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) visibility: Visibility,
    pub(crate) name: Ident,
    pub(crate) files: Vec<LitStr>,
    pub(crate) aliases: Vec<(String, String)>,
    pub(crate) overrides: Vec<(String, f64)>,
    /// The names after `struct`.
    pub(crate) structs: Vec<Ident>,
    pub(crate) imports: Vec<Import>,
    /// The names after `const`, with `None` for a `*`.
    pub(crate) constants: Vec<Option<Ident>>,
}

/// One name in a `use`, or its `*`.
pub(crate) enum Import {
    /// `from::theirs as ours`
    Named {
        from: ModulePath,
        theirs: Ident,
        ours: Ident,
    },
    /// `from::*`, with the place of the star.
    Glob(ModulePath, Span),
}

/// The path of a Rust module.
#[derive(Clone)]
pub(crate) struct ModulePath {
    /// Whether it starts with `::`.
    pub(crate) is_absolute: bool,
    pub(crate) segments: Vec<Ident>,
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
        let (aliases, overrides, structs, imports, constants) = Default::default();
        let mut module = Self {
            attributes,
            visibility,
            name,
            files,
            aliases,
            overrides,
            structs,
            imports,
            constants,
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
        match &*keyword.to_string() {
            "alias" => {
                let (name, mut ty) = (assigned(input)?, proc_macro2::TokenStream::new());
                while !input.is_empty() && !input.peek(Token![;]) {
                    ty.extend([input.parse::<TokenTree>()?]);
                }
                self.aliases.push((name, ty.to_string()));
            }
            "override" => self.overrides.push((assigned(input)?, number(input)?)),
            "struct" => self.structs.push(input.call(Ident::parse_any)?),
            "const" => self
                .constants
                .push(match input.parse::<Option<Token![*]>>()? {
                    Some(_) => None,
                    None => Some(input.call(Ident::parse_any)?),
                }),
            "use" => {
                let from = ModulePath {
                    is_absolute: input.parse::<Option<Token![::]>>()?.is_some(),
                    segments: Vec::new(),
                };
                self.parse_use_tree(from, input)?;
            }
            _ => {
                let message = "expected `alias`, `override`, `struct`, `const` or `use`";
                return Err(Error::new(keyword.span(), message));
            }
        }
        if !input.is_empty() {
            input.parse::<Token![;]>()?;
        }
        Ok(())
    }

    fn parse_use_tree(&mut self, mut from: ModulePath, input: ParseStream<'_>) -> Result<()> {
        while input.peek(Ident::peek_any) && input.peek2(Token![::]) {
            from.segments.push(input.call(Ident::parse_any)?);
            input.parse::<Token![::]>()?;
        }
        if let Some(star) = input.parse::<Option<Token![*]>>()? {
            self.imports.push(Import::Glob(from, star.span));
        } else if input.peek(token::Brace) {
            let list;
            syn::braced!(list in input);
            while !list.is_empty() {
                self.parse_use_tree(from.clone(), &list)?;
                if !list.is_empty() {
                    list.parse::<Token![,]>()?;
                }
            }
        } else {
            let theirs: Ident = input.parse()?;
            let ours = match input.parse::<Option<Token![as]>>()? {
                Some(_) => input.parse()?,
                None => theirs.clone(),
            };
            self.imports.push(Import::Named { from, theirs, ours });
        }
        Ok(())
    }
}

/// The name in `name =`.
fn assigned(input: ParseStream<'_>) -> Result<String> {
    let name = input.call(Ident::parse_any)?.unraw().to_string();
    input.parse::<Token![=]>()?;
    Ok(name)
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
