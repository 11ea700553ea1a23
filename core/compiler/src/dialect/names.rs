//! Which declaration each identifier means, for text that naga may not be able to read yet.

use std::collections::HashMap;
use std::ops::Range;

use super::tokens::Tokens;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Const,
    /// A struct or an alias.
    Type,
    Override,
    Let,
    /// A variable, a parameter or a function.
    Other,
}

pub(super) struct Declaration {
    pub kind: Kind,
    pub is_local: bool,
    /// The token of its name.
    pub name: usize,
    /// From its keyword up to its `;`, or to the end of a struct.
    pub tokens: Range<usize>,
    /// The tokens after its `=`, if it has one.
    pub value: Range<usize>,
}

pub(super) struct Names<'a> {
    pub tokens: &'a Tokens<'a>,
    pub declarations: Vec<Declaration>,
    /// For each token, the index of the declaration that it names.
    meanings: Vec<Option<usize>>,
}

/// The local declarations that are in scope.
#[derive(Default)]
struct Scopes<'a> {
    visible: HashMap<&'a str, Vec<usize>>,
    /// The names that each open scope has declared.
    open: Vec<Vec<&'a str>>,
    /// A name comes into scope only at the end of its declaration, and a parameter with the body.
    pending: Vec<(&'a str, usize)>,
}

impl Scopes<'_> {
    fn admit_pending(&mut self) {
        for (name, declaration) in self.pending.drain(..) {
            if let Some(scope) = self.open.last_mut() {
                scope.push(name);
                self.visible.entry(name).or_default().push(declaration);
            }
        }
    }

    fn close(&mut self) {
        for name in self.open.pop().unwrap_or_default() {
            self.visible.get_mut(name).and_then(Vec::pop);
        }
    }
}

impl<'a> Names<'a> {
    pub fn new(tokens: &'a Tokens<'a>) -> Self {
        let mut names = Self {
            tokens,
            declarations: Vec::new(),
            meanings: vec![None; tokens.len()],
        };
        let (mut scopes, mut globals, mut free) = (Scopes::default(), HashMap::new(), Vec::new());
        // The keyword of the `fn` or `for` whose scope is open before its `{`.
        let mut header = None;
        let (mut name_at, mut struct_end) = (None, 0);
        for at in 0..tokens.len() {
            let (word, is_local) = (tokens.word(at), !scopes.open.is_empty());
            let has_type = tokens.word(at + 1) == ":";
            let declared = match word {
                "const" => Some((Kind::Const, at + 1)),
                "struct" | "alias" => Some((Kind::Type, at + 1)),
                "override" => Some((Kind::Override, at + 1)),
                "let" => Some((Kind::Let, at + 1)),
                "var" => Some((Kind::Other, tokens.skip_template(at + 1))),
                "fn" => Some((Kind::Other, at + 1)),
                _ if has_type && header == Some("fn") => Some((Kind::Other, at)),
                _ => None,
            };
            if let Some((kind, name)) = declared.filter(|it| it.1 < tokens.len()) {
                let index = names.declare(kind, is_local, at, name);
                match is_local {
                    true => scopes.pending.push((tokens.word(name), index)),
                    false => _ = globals.insert(tokens.word(name), index),
                }
                name_at = Some(name);
                if word == "struct" {
                    struct_end = names.declarations[index].tokens.end;
                }
            }
            match word {
                "fn" | "for" => {
                    header = Some(word);
                    scopes.open.push(Vec::new());
                }
                "{" if header.take().is_some() => scopes.admit_pending(),
                "{" => scopes.open.push(Vec::new()),
                "}" => scopes.close(),
                ";" => scopes.admit_pending(),
                _ if name_at == Some(at) || (has_type && at < struct_end) => {}
                _ if matches!(tokens.word_before(at), "." | "@") => {}
                _ => match scopes.visible.get(word).and_then(|it| it.last()) {
                    Some(&local) => names.meanings[at] = Some(local),
                    None => free.push(at),
                },
            }
        }
        for at in free {
            names.meanings[at] = globals.get(tokens.word(at)).copied();
        }
        names
    }

    fn declare(&mut self, kind: Kind, is_local: bool, keyword: usize, name: usize) -> usize {
        // Keywords stop the search too, so that text without semicolons is not searched many times.
        const ENDS: [&str; 7] = [";", "}", "const", "let", "alias", "override", "="];
        let tokens = self.tokens;
        let (value, end) = match kind {
            Kind::Other => (name, name),
            _ if tokens.word(keyword) == "struct" => (name, tokens.closer(name + 1) + 1),
            _ => {
                let equals = tokens.find(name, &ENDS);
                match tokens.word(equals) {
                    "=" => (equals + 1, tokens.find(equals + 1, &ENDS[..6])),
                    _ => (equals, equals),
                }
            }
        };
        self.meanings[name] = Some(self.declarations.len());
        self.declarations.push(Declaration {
            kind,
            is_local,
            name,
            tokens: keyword..end,
            value: value..end,
        });
        self.declarations.len() - 1
    }

    /// The index of the declaration that a token names. WGSL's own names have none.
    pub fn meaning(&self, at: usize) -> Option<usize> {
        self.meanings.get(at).copied().flatten()
    }

    /// The number of components, if the token names a vector type, perhaps through aliases.
    pub fn vector_size(&self, at: usize) -> Option<usize> {
        let aliased = |&at: &usize| {
            let alias = self.mentioned(at..at + 1).find(|it| it.kind == Kind::Type);
            alias.map(|it| it.value.start)
        };
        // Aliases may form a cycle.
        let last = std::iter::successors(Some(at), aliased).take(64).last()?;
        match (self.meaning(last), self.tokens.word(last).as_bytes()) {
            (None, [b'v', b'e', b'c', size @ b'2'..=b'4', ..]) => Some(usize::from(size - b'0')),
            _ => None,
        }
    }

    /// The declarations that a run of tokens names.
    pub fn mentioned(&self, run: Range<usize>) -> impl Iterator<Item = &Declaration> {
        run.filter_map(|at| Some(&self.declarations[self.meaning(at)?]))
    }
}
