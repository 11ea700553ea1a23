//! Logic, shifts and bit fields.

use super::{Decoder, Problem, Result};
use crate::machine::types::{Kind, Type};

const U32: Type = Type::U32;

impl Decoder<'_, '_> {
    pub(super) fn bitwise(&mut self, name: &str, ty: Type) -> Result {
        use Kind::{Bits, Predicate, Signed, Unsigned};
        let spare = 64 - ty.bits;
        // Shift counts are clamped to the width, not wrapped.
        let count = |by: u64| by as u32;
        match (name, ty.kind, ty.bits) {
            ("and", Bits | Predicate, _) => self.map(ty, [ty; 2], |[a, b]| a & b),
            ("or", Bits | Predicate, _) => self.map(ty, [ty; 2], |[a, b]| a | b),
            ("xor", Bits | Predicate, _) => self.map(ty, [ty; 2], |[a, b]| a ^ b),
            ("not", Bits | Predicate, _) => self.map(ty, [ty], |[a]| !a),
            ("cnot", Bits, _) => self.map(ty, [ty], |[a]| u64::from(a == 0)),
            ("shl", Bits, _) => self.map(ty, [ty, U32], move |[a, by]| a.unbounded_shl(count(by))),
            ("shr", Bits | Unsigned, _) => {
                self.map(ty, [ty, U32], move |[a, by]| a.unbounded_shr(count(by)))
            }
            ("shr", Signed, _) => self.map(ty, [ty, U32], move |[a, by]| {
                (ty.extend(a) as i64).unbounded_shr(count(by)) as u64
            }),
            ("popc", Bits, 32..) => self.map(U32, [ty], |[a]| a.count_ones().into()),
            ("clz", Bits, 32..) => {
                self.map(U32, [ty], move |[a]| (a.leading_zeros() - spare).into())
            }
            ("brev", Bits, 32..) => self.map(ty, [ty], move |[a]| a.reverse_bits() >> spare),
            ("bfind", Signed | Unsigned, 32..) => {
                let as_shift = self.take("shiftamt");
                self.map(U32, [ty], move |[a]| find_top_bit(ty, a, as_shift))
            }
            ("bfe", Signed | Unsigned, 32..) => {
                self.map(ty, [ty, U32, U32], move |[a, at, length]| {
                    extract(ty, a, at as u8, length as u8)
                })
            }
            ("bfi", Bits, 32..) => self.map(ty, [ty, ty, U32, U32], |[field, base, at, length]| {
                let at = u32::from(at as u8);
                let mask = low_bits(length as u8).unbounded_shl(at);
                (base & !mask) | (field.unbounded_shl(at) & mask)
            }),
            ("shf", Bits, 32) => self.funnel_shift(),
            ("lop3", Bits, 32) => {
                self.require(50, 4, 3)?;
                self.map(ty, [ty; 4], look_up)
            }
            ("prmt", Bits, 32) => self.map(ty, [ty; 3], permute),
            _ => self.integer(name, ty),
        }
    }

    fn funnel_shift(&mut self) -> Result {
        self.require(32, 3, 1)?;
        let direction = self.take_any(&["l", "r"]);
        let left = direction.ok_or(Problem::Missing(".l or .r"))? == "l";
        let mode = self.take_any(&["clamp", "wrap"]);
        let clamp = mode.ok_or(Problem::Missing(".clamp or .wrap"))? == "clamp";
        self.map(U32, [U32; 3], move |[low, high, by]| {
            let by = if clamp { by.min(32) } else { by & 31 };
            ((high << 32) | low) >> if left { 32 - by } else { by }
        })
    }
}

fn low_bits(count: u8) -> u64 {
    !u64::MAX.unbounded_shl(count.into())
}

fn find_top_bit(ty: Type, value: u64, as_shift: bool) -> u64 {
    let negative = value & ty.bias() != 0;
    let value = if negative { value ^ ty.mask() } else { value };
    match value.checked_ilog2() {
        None => u64::MAX,
        Some(bit) if as_shift => (ty.bits - 1 - bit).into(),
        Some(bit) => bit.into(),
    }
}

fn extract(ty: Type, value: u64, at: u8, length: u8) -> u64 {
    if ty.kind == Kind::Unsigned || length == 0 {
        return value.unbounded_shr(at.into()) & low_bits(length);
    }
    let spare = 64 - length.min(64);
    let field = (ty.extend(value) as i64).unbounded_shr(at.into());
    ((field << spare) >> spare) as u64
}

fn look_up([a, b, c, table]: [u64; 4]) -> u64 {
    let literal = |value: u64, wanted: u64| if wanted != 0 { value } else { !value };
    (0..8)
        .filter(|row| (table >> row) & 1 != 0)
        .map(|row| literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1))
        .fold(0, |all, term| all | term)
}

fn permute([low, high, selectors]: [u64; 3]) -> u64 {
    let bytes = ((high << 32) | low).to_le_bytes();
    let picked = [0, 4, 8, 12].map(|at| {
        let selector = (selectors >> at) as usize;
        let byte = bytes[selector & 7];
        let sign_only = selector & 8 != 0;
        if sign_only {
            (byte as i8 >> 7) as u8
        } else {
            byte
        }
    });
    u32::from_le_bytes(picked).into()
}
