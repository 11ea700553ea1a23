//! Rewrites what no target has instructions for. Afterwards:
//!
//! - A 16-bit value is only converted, selected and passed on. Its arithmetic is done in 32 bits.
//! - Loads and stores move 32-bit words, or else one 16-bit integer of a binding or of packed memory.
//! - Subgroup operations take 32-bit integers, and so do those that count or reverse bits.

use crate::ir::Convert::{ExtendS, ExtendU, FloatToFloat, Truncate};
use crate::ir::{Address, Binary, Build, Builder, Input, Op, Program, Stmt, StmtKind, SubgroupOp};
use crate::ir::{Type, Unary, Value, WORD, expand};

/// The most words in one load or store.
const MAX_WORDS: usize = 4;

pub(super) fn run(program: &mut Program) {
    run_for(program, false);
}

/// If it `is_wide`, the result also holds in subgroups of more than 32.
pub(super) fn run_for(program: &mut Program, is_wide: bool) {
    expand(program, is_illegal, |b, kind| match kind {
        StmtKind::Let(_, Op::Unary(op, a)) if a.ty() == Type::I64 => vec![wide_bits(b, op, a)],
        StmtKind::Let(_, op) => vec![promote(b, op)],
        StmtKind::Load(vars, address) => load(b, &address, vars[0].ty, vars.len()),
        StmtKind::Store(address, values) => {
            store(b, &address, &values);
            Vec::new()
        }
        StmtKind::Subgroup(_, op, values, _) => vec![subgroup(b, op, &values, is_wide)],
        other => b.add(other),
    });
}

fn is_illegal(program: &Program, stmt: &Stmt) -> bool {
    let is_legal_access = |address: &Address, ty: Type, count: usize| {
        let size = program.memory(address.memory).size_of(ty);
        ty.width() == 32 || (ty, size, count) == (Type::I16, 2, 1)
    };
    match &stmt.kind {
        StmtKind::Let(_, Op::Unary(_, a)) => a.ty().width() == 16 || a.ty() == Type::I64,
        StmtKind::Let(_, Op::Binary(_, a, _) | Op::Fma(a, ..)) => a.ty().width() == 16,
        StmtKind::Load(vars, address) => !is_legal_access(address, vars[0].ty, vars.len()),
        StmtKind::Store(address, values) => !is_legal_access(address, values[0].ty(), values.len()),
        StmtKind::Subgroup(result, ..) => result.ty != Type::I32,
        _ => false,
    }
}

fn widen(b: &mut Builder, value: Value, is_signed: bool) -> Value {
    match value.ty() {
        Type::F16 => b.convert(FloatToFloat, Type::F32, value),
        _ => b.convert(if is_signed { ExtendS } else { ExtendU }, Type::I32, value),
    }
}

fn narrow(b: &mut Builder, value: Value) -> Value {
    match value.ty() {
        Type::F32 => b.convert(FloatToFloat, Type::F16, value),
        Type::I32 => b.convert(Truncate, Type::I16, value),
        _ => value,
    }
}

/// A 16-bit operation in 32 bits. An `f32` has over twice the digits of an `f16`, so rounding twice
/// gives the nearest result of each basic operation.
fn promote(b: &mut Builder, op: Op) -> Value {
    let is_signed = matches!(op, Op::Binary(op, ..) if op.is_signed());
    let wide = op.map(|value| widen(b, value, is_signed));
    let wide = b.op(wide);
    let result = match op {
        Op::Unary(Unary::LeadingZeros, _) => b.binary(Binary::Sub, wide, Value::int(16)),
        Op::Unary(Unary::ReverseBits, _) => b.binary(Binary::ShrU, wide, Value::int(16)),
        _ => wide,
    };
    narrow(b, result)
}

/// Counts or reverses the bits of a 64-bit integer, a word at a time.
fn wide_bits(b: &mut Builder, op: Unary, a: Value) -> Value {
    let words = b.split(a, Type::I32);
    let [low, high] = [0, 1].map(|at| b.unary(op, words[at]));
    let count = match op {
        Unary::ReverseBits => return b.join(&[high, low], Type::I64),
        Unary::LeadingZeros => {
            let is_small = b.binary(Binary::Eq, words[1], Value::int(0));
            let more = b.select(is_small, low, Value::int(0));
            b.binary(Binary::Add, high, more)
        }
        _ => b.binary(Binary::Add, high, low),
    };
    b.convert(ExtendU, Type::I64, count)
}

/// The one or two words that hold a scalar.
fn to_words(b: &mut Builder, value: Value) -> Vec<Value> {
    match value.ty().width() {
        1 => vec![b.select(value, Value::int(1), Value::int(0))],
        16 => vec![b.join(&[value], Type::I32)],
        _ => b.split(value, Type::I32),
    }
}

/// The reverse of [`to_words`].
fn from_words(b: &mut Builder, words: &[Value], ty: Type) -> Value {
    match ty.width() {
        1 => b.binary(Binary::Ne, words[0], Value::int(0)),
        16 => b.split(words[0], ty)[0],
        _ => b.join(words, ty),
    }
}

/// A vector of 16-bit scalars starts on a word, so its pairs move as whole words.
fn load(b: &mut Builder, address: &Address, ty: Type, count: usize) -> Vec<Value> {
    let size = b.size_in(address.memory, ty) as usize;
    let (whole, mut words) = (count * size / WORD as usize, Vec::new());
    while words.len() < whole {
        let types = vec![Type::I32; MAX_WORDS.min(whole - words.len())];
        words.extend(b.load(address.after(words.len() as u32 * WORD), &types));
    }
    if size >= WORD as usize {
        let scalars = words.chunks(size / WORD as usize);
        return scalars.map(|it| from_words(b, it, ty)).collect();
    }
    let mut scalars: Vec<Value> = words.iter().flat_map(|&it| b.split(it, ty)).collect();
    if scalars.len() < count {
        let last = b.load_one(&address.after(whole as u32 * WORD), Type::I16);
        scalars.push(b.bitcast(ty, last));
    }
    scalars
}

fn store(b: &mut Builder, address: &Address, values: &[Value]) {
    let words: Vec<Value> = if b.size_in(address.memory, values[0].ty()) >= WORD {
        values.iter().flat_map(|&it| to_words(b, it)).collect()
    } else {
        let (pairs, rest) = values.as_chunks::<2>();
        if let [last] = *rest {
            let bits = b.bits_of(last);
            b.store_one(&address.after(pairs.len() as u32 * WORD), bits);
        }
        pairs.iter().map(|pair| b.join(pair, Type::I32)).collect()
    };
    for (words, at) in words.chunks(MAX_WORDS).zip(0..) {
        let address = address.after(at * MAX_WORDS as u32 * WORD);
        b.push(StmtKind::Store(address, words.to_vec()));
    }
}

fn subgroup(b: &mut Builder, op: SubgroupOp, values: &[Value], is_wide: bool) -> Value {
    let (value, ty) = (values[0], values[0].ty());
    let (SubgroupOp::Reduce(combine) | SubgroupOp::Scan(combine)) = op else {
        return shuffle(b, value, &values[1..]);
    };
    match ty.width() {
        16 => {
            let wide = widen(b, value, combine.is_signed());
            let result = subgroup(b, op, &[wide], is_wide);
            narrow(b, result)
        }
        32 => {
            let bits = b.bits_of(value);
            let result = b.subgroup(op, &[bits], None);
            b.bitcast(ty, result)
        }
        _ => combine_lane_by_lane(
            b,
            combine,
            value,
            matches!(op, SubgroupOp::Scan(_)),
            is_wide,
        ),
    }
}

/// `source` is the operands after the first.
fn shuffle(b: &mut Builder, value: Value, source: &[Value]) -> Value {
    let mut words = to_words(b, value);
    for word in &mut words {
        *word = b.subgroup(SubgroupOp::Shuffle, &[&[*word], source].concat(), None);
    }
    from_words(b, &words, value.ty())
}

/// A reduction or a scan, as a loop that reads each lane in turn.
fn combine_lane_by_lane(
    b: &mut Builder,
    op: Binary,
    value: Value,
    is_scan: bool,
    is_wide: bool,
) -> Value {
    use Binary::{Add, And, LtU, Sub};
    let (ty, [zero, one]) = (value.ty(), [0, 1].map(Value::int));
    let [size, index] = [Input::SubgroupSize, Input::LocalIndex].map(|it| b.input(it));
    let last = b.binary(Sub, size, one);
    let own = b.binary(And, index, last);
    let active = (!is_wide).then(|| b.subgroup(SubgroupOp::Ballot, &[Value::bool(true)], None));
    let first = [zero, Value::Const(ty, op.identity(ty))];
    let results = b.build_loop(&first, &[ty], |b, label, params| {
        let (lane, so_far) = (params[0], params[1]);
        let goes_on = b.binary(LtU, lane, size);
        b.break_unless(goes_on, label, &[so_far]);
        let mut counts = match active {
            Some(word) => b.has_bit(word, lane),
            None => b.takes_part(lane),
        };
        if is_scan {
            let is_before = b.binary(LtU, lane, own);
            counts = b.binary(And, counts, is_before);
        }
        // A lane that does not take part must not be read.
        let source = b.select(counts, lane, own);
        let other = shuffle(b, value, &[source]);
        let combined = b.binary(op, so_far, other);
        vec![b.binary(Add, lane, one), b.select(counts, combined, so_far)]
    });
    results[0]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{after, assert_pass};

    #[test]
    fn halves() {
        assert_pass!(after("simplify", "halves[lane].z *= halves[0].x;"), run);
    }

    #[test]
    fn longs() {
        assert_pass!(
            after("simplify", "longs[lane] = countOneBits(longs[0]);"),
            run
        );
    }

    /// The builder folds constants, so expanding an operation also evaluates the expansion.
    #[test]
    fn expansions_agree_with_the_definitions() {
        let b = &mut Builder::new(Vec::new());
        let edges = [0, 1, 2, 15, 0x3c00, 0x7fff, 0x8000, 0xc100, -1];
        for (x, y) in edges.into_iter().flat_map(|x| edges.map(|y| (x, y))) {
            for &op in Binary::ALL {
                let ty = if op.is_float() { Type::F16 } else { Type::I16 };
                // Of two zeros, `fmin` and `fmax` may give either.
                if matches!(op, Binary::FMin | Binary::FMax) && (x | y) & 0x7fff == 0 {
                    continue;
                }
                let is_shift = matches!(op, Binary::Shl | Binary::ShrS | Binary::ShrU);
                let op = Op::Binary(op, ty.int(x), ty.int(if is_shift { y & 15 } else { y }));
                let (found, wanted) = (promote(b, op).bits(), op.eval(Value::bits));
                // The sign of a NaN is unspecified.
                let is_nan =
                    |it: Option<u64>| op.ty().is_float() && ty.decode(it.unwrap()).is_nan();
                assert!(found == wanted || (is_nan(found) && is_nan(wanted)), "{op}");
            }
            for op in [Unary::CountOnes, Unary::LeadingZeros, Unary::ReverseBits] {
                let (short, long) = (Type::I16.int(x), Type::I64.int((x << 40) | y));
                assert_eq!(promote(b, Op::Unary(op, short)), b.unary(op, short));
                assert_eq!(wide_bits(b, op, long), b.unary(op, long));
            }
        }
    }
}
