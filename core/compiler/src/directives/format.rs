//! Shows a value of any type.

use std::fmt::Write as _;

use crate::Scalar;
use crate::ir::{Type, WORD};
use crate::layout::Layout;

/// A part of a message.
#[derive(Debug)]
pub(super) enum Part {
    Text(String),
    /// The next value.
    Value(Style),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// `{}`
    Decimal,
    /// `{:x}`: the bits of each number.
    Hexadecimal,
}

/// Appends the densely packed value that starts at byte `offset` of the words.
pub(super) fn value(
    out: &mut String,
    layout: &Layout,
    style: Style,
    offset: u32,
    word: &dyn Fn(usize) -> u32,
) {
    let first = (offset / WORD) as usize;
    match (layout, layout.elements()) {
        (Layout::Scalar(scalar), _) => {
            let high = if scalar.bytes() > WORD {
                word(first + 1)
            } else {
                0
            };
            let bits = u64::from(word(first)) | (u64::from(high) << 32);
            number(out, *scalar, layout.ir_type(), style, bits);
        }
        // This one only pads a narrow number to a word.
        (Layout::Struct { name, members, .. }, _) if name.is_empty() && members.len() == 1 => {
            value(out, &members[0].layout, style, offset, word);
        }
        (Layout::Struct { name, members, .. }, _) => {
            *out += name;
            for (at, member) in members.iter().enumerate() {
                let _ = write!(
                    out,
                    "{} {}: ",
                    if at == 0 { " {" } else { "," },
                    member.name
                );
                value(out, &member.layout, style, offset + member.offset, word);
            }
            *out += " }";
        }
        (_, Some((element, count, stride))) => {
            let is_array = matches!(layout, Layout::Array { .. });
            out.push(if is_array { '[' } else { '(' });
            for at in 0..count.unwrap_or(0) {
                *out += if at == 0 { "" } else { ", " };
                value(out, element, style, offset + at * stride, word);
            }
            out.push(if is_array { ']' } else { ')' });
        }
        _ => *out += if word(first) == 0 { "false" } else { "true" },
    }
}

/// A float gets the fewest digits that tell it from every other `f32`, or `f64`.
fn number(out: &mut String, scalar: Scalar, ty: Type, style: Style, bits: u64) {
    let digits = 2 * scalar.bytes() as usize;
    let _ = match scalar {
        _ if style == Style::Hexadecimal => write!(out, "0x{bits:0digits$x}"),
        Scalar::F16 | Scalar::F32 => write!(out, "{:?}", ty.decode(bits) as f32),
        Scalar::F64 => write!(out, "{:?}", ty.decode(bits)),
        Scalar::I16 | Scalar::I32 | Scalar::I64 => write!(out, "{}", ty.signed(bits)),
        Scalar::U16 | Scalar::U32 | Scalar::U64 => write!(out, "{bits}"),
    };
}
