//! Turns the debug output in naga's messages into words: handles, Rust structs and names of variants.

use naga::common::wgsl::TryToWgsl;
use naga::{Scalar, TypeInner, VectorSize};

use super::builtins::Builtin;
use crate::depth::tokens;

/// Names that keep their capitals. WGSL's specification has the last two.
const PROPER: [&str; 7] = [
    "WGSL",
    "WebGPU",
    "LHS",
    "RHS",
    "NaN",
    "AbstractInt",
    "AbstractFloat",
];

/// A handle after one of these adds nothing.
const NOUNS: [&str; 9] = [
    "type",
    "expression",
    "variable",
    "pointer",
    "operand",
    "argument",
    "value",
    "index",
    "override",
];

/// How messages start that are mostly debug output, and what they mean.
const WHOLE: [(&str, &str); 4] = [
    (
        "Incompatible operands",
        "an operation does not take operands of these types",
    ),
    (
        "Invalid access into",
        "a value that has no parts is indexed",
    ),
    (
        "Invalid sub-access into",
        "a value that has no parts is indexed",
    ),
    (
        "Abstract types may only",
        "a plain number does not convert to the type that is needed here",
    ),
];

/// `message` is about `text`, whose own names are left as they are.
pub(super) fn scrub(text: &str, message: &str) -> String {
    if let Some(name) = unevaluated(message) {
        return format!("naga cannot evaluate {name} in this constant or override");
    }
    if let Some((_, meaning)) = WHOLE.iter().find(|it| message.starts_with(it.0)) {
        return (*meaning).to_owned();
    }
    let mut message = spell_types(message).replace(super::lets::SUFFIX, "");
    // These two are in quotes, which are otherwise the user's own text.
    for (start, end, words) in [
        (
            "components of expression `",
            "` to type",
            "components to type",
        ),
        ("{anonymous override [", "]}", "an override"),
        (
            "__atomic_compare_exchange_result<",
            ">",
            "__atomic_compare_exchange_result",
        ),
    ] {
        while let Some((before, rest)) = message.split_once(start)
            && let Some((_, after)) = rest.split_once(end)
        {
            message = [before, words, after].concat();
        }
    }
    let mut out = String::new();
    push_words(&mut out, text, &message);
    out
}

fn unevaluated(message: &str) -> Option<String> {
    let what = message.strip_prefix("Not implemented as constant expression: ")?;
    let variant = what.split(' ').next()?;
    let (first, rest) = variant.split_at_checked(1)?;
    let names = [first.to_lowercase() + rest, variant.to_lowercase()];
    let name = names.iter().find(|it| Builtin::named(it).is_some());
    Some(name.map_or("the call".to_owned(), |it| format!("`{it}`")))
}

fn spell_types(message: &str) -> String {
    use VectorSize::{Bi, Quad, Tri};
    let mut message = message.to_owned();
    if !message.contains("Scalar {") {
        return message;
    }
    let floats = [
        Scalar::F16,
        Scalar::F32,
        Scalar::F64,
        Scalar::ABSTRACT_FLOAT,
    ];
    let signed = [Scalar::I16, Scalar::I32, Scalar::I64, Scalar::ABSTRACT_INT];
    let others = [Scalar::U16, Scalar::U32, Scalar::U64, Scalar::BOOL];
    for scalar in [floats, signed, others].concat() {
        let name = scalar.to_wgsl_for_diagnostics();
        let mut spell = |ty: TypeInner, name: String| {
            message = message.replace(&format!("{ty:?}"), &format!("`{name}`"));
        };
        for size in [Bi, Tri, Quad] {
            let count = size as u8;
            spell(
                TypeInner::Vector { size, scalar },
                format!("vec{count}<{name}>"),
            );
            for rows in [Bi, Tri, Quad] {
                let ty = TypeInner::Matrix {
                    columns: size,
                    rows,
                    scalar,
                };
                spell(ty, format!("mat{count}x{}<{name}>", rows as u8));
            }
        }
        spell(TypeInner::Scalar(scalar), name.clone());
        message = message.replace(&format!("{scalar:?}"), &format!("`{name}`"));
    }
    message
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn push_words(out: &mut String, text: &str, mut rest: &str) {
    while let Some(first) = rest.chars().next() {
        let follows_word = out.ends_with(is_word);
        let length = match first {
            '`' | '"' | '\'' if !follows_word => rest[1..].find(first).map_or(1, |it| it + 2),
            '[' => (rest[1..].find(|c: char| !c.is_ascii_digit()))
                .filter(|&digits| digits > 0 && rest[1 + digits..].starts_with(']'))
                .map_or(1, |digits| digits + 2),
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let piece;
        (piece, rest) = rest.split_at(length);
        match first {
            '[' if length > 1 && follows_word => out.extend([" ", &piece[1..length - 1]]),
            '[' if length > 1 && NOUNS.iter().any(|it| out.trim_end().ends_with(it)) => {
                out.truncate(out.trim_end().len());
            }
            '[' if length > 1 => *out += "a value",
            'A'..='Z' => rest = push_name(out, text, piece, rest),
            _ => *out += piece,
        }
    }
}

/// Pushes a capitalised word and any fields that it has. Gives what follows them.
fn push_name<'a>(out: &mut String, text: &str, name: &str, rest: &'a str) -> &'a str {
    let size = ["Bi", "Tri", "Quad"].iter().position(|it| *it == name);
    if let Some((_, after)) = rest
        .strip_prefix(' ')
        .and_then(|it| bracketed(it, '{', '}'))
        && rest.contains(": ")
    {
        push_in_lower_case(out, name);
        return after;
    }
    if let Some((fields, after)) = bracketed(rest, '(', ')').filter(|it| it.0 != "s") {
        // Only the flags themselves are in capitals throughout.
        if name == "Some"
            || fields.starts_with(char::is_uppercase) && fields == fields.to_uppercase()
        {
            push_words(out, text, fields);
        } else {
            push_in_lower_case(out, name);
            *out += " of ";
            push_words(out, text, fields.trim_end_matches(", _"));
        }
        return after;
    }
    match size {
        // A later sentence keeps its capital, and so does a link.
        _ if PROPER.contains(&name) || out.ends_with(". ") || out.ends_with('/') => *out += name,
        _ if !out.is_empty() && tokens(text).any(|it| it.1 == name) => *out += name,
        Some(at) => *out += &(at + 2).to_string(),
        None => push_in_lower_case(out, name),
    }
    rest
}

/// What is inside the brackets that `text` starts with, and what follows them.
fn bracketed(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let (inside, mut depth) = (text.strip_prefix(open)?, 1);
    let end = inside.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}

fn push_in_lower_case(out: &mut String, name: &str) {
    let known = match name {
        "WorkGroup" => "workgroup",
        "Sint" => "signed",
        "Uint" => "unsigned",
        "D1" => "1d",
        "D2" => "2d",
        "D3" => "3d",
        _ => "",
    };
    if !known.is_empty() {
        return *out += known;
    }
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            out.push(' ');
        }
        out.extend((if c == '_' { ' ' } else { c }).to_lowercase());
        previous = c;
    }
}
