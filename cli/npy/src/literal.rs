//! The Python literals that a header is written in.

use std::fmt;

/// Deep enough for nested records, and shallow enough for the stack.
const MAX_DEPTH: u32 = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Text(String),
    Count(usize),
    Bool(bool),
    Tuple(Vec<Literal>),
    List(Vec<Literal>),
    /// Keys and values, in turn.
    Dict(Vec<Literal>),
}

impl Literal {
    pub fn parse(mut text: &str) -> Option<Self> {
        Self::take(&mut text, 0).filter(|_| text.trim().is_empty())
    }

    fn take(text: &mut &str, depth: u32) -> Option<Self> {
        let start = text.trim_start();
        let first = start.chars().next().filter(|_| depth < MAX_DEPTH)?;
        *text = &start[first.len_utf8()..];
        let mut items_until = |close: char| {
            let mut items = Vec::new();
            loop {
                *text = text.trim_start_matches([',', ':', ' ']);
                if let Some(rest) = text.strip_prefix(close) {
                    *text = rest;
                    return Some(items);
                }
                items.push(Self::take(text, depth + 1)?);
            }
        };
        match first {
            '(' => items_until(')').map(Self::Tuple),
            '[' => items_until(']').map(Self::List),
            '{' => items_until('}').map(Self::Dict),
            '\'' | '"' => {
                let inside;
                (inside, *text) = text.split_once(first)?;
                Some(Self::Text(inside.to_owned()))
            }
            _ => {
                let word;
                (word, *text) = start.split_at(start.find(|c: char| !c.is_alphanumeric())?);
                match word {
                    "True" | "False" => Some(Self::Bool(word == "True")),
                    // Python 2 wrote `3L`.
                    _ => word.trim_end_matches('L').parse().ok().map(Self::Count),
                }
            }
        }
    }

    /// A dictionary's value for `key`.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Dict(items) = self else {
            return None;
        };
        items.as_chunks().0.iter().find_map(|pair| match pair {
            [Self::Text(name), value] if name == key => Some(value),
            _ => None,
        })
    }

    pub fn from_shape(shape: &[usize]) -> Self {
        Self::Tuple(shape.iter().copied().map(Self::Count).collect())
    }

    pub fn to_shape(&self) -> Option<Vec<usize>> {
        let count = |axis: &Self| match axis {
            Self::Count(count) => Some(*count),
            _ => None,
        };
        match self {
            Self::Tuple(axes) => axes.iter().map(count).collect(),
            _ => None,
        }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |items: &[Self]| Vec::from_iter(items.iter().map(Self::to_string)).join(", ");
        match self {
            Self::Text(text) => write!(f, "'{text}'"),
            Self::Count(count) => write!(f, "{count}"),
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Tuple(items) if items.len() == 1 => write!(f, "({},)", items[0]),
            Self::Tuple(items) => write!(f, "({})", list(items)),
            Self::List(items) => write!(f, "[{}]", list(items)),
            Self::Dict(items) => write!(f, "{{{}}}", list(items)),
        }
    }
}
