//! Turns operations on tiles into ordinary accesses, shuffles and multiply-adds.

use crate::ir::Binary::{Add, And, LtU, Mul, ShrU};
use crate::ir::Convert::FloatToFloat;
use crate::ir::{Address, BLOCK, Build, Builder, Index, Input, Program, Stmt, StmtKind};
use crate::ir::{SubgroupOp, TILE_LANES, Tile, TileAccess, TileOp, TileProduct};
use crate::ir::{Type, Value, WORD, expand};

pub(super) fn run(program: &mut Program) {
    let is_tile = |_: &Program, stmt: &Stmt| matches!(stmt.kind, StmtKind::Tile(..));
    expand(program, is_tile, plainly);
}

/// Adds what a statement does without any instruction for tiles, and gives its results.
pub(super) fn plainly(b: &mut Builder, kind: StmtKind) -> Vec<Value> {
    match kind {
        StmtKind::Tile(_, TileOp::Load(access), Some(array), operands) => {
            load(b, access, &array, &operands)
        }
        StmtKind::Tile(_, TileOp::Store(access), Some(array), operands) => {
            store(b, access, &array, &operands);
            Vec::new()
        }
        StmtKind::Tile(_, TileOp::MultiplyAdd(product), _, operands) => {
            multiply_add(b, product, &operands)
        }
        other => b.add(other),
    }
}

/// `count` bits of the lane's number, from bit `first` up.
pub(super) fn lane_bits(b: &mut Builder, first: u32, count: u32) -> Value {
    let index = b.input(Input::LocalIndex);
    let shifted = b.binary(ShrU, index, Value::int(first));
    b.binary(And, shifted, Value::int((1 << count) - 1))
}

/// `start + count * step`.
pub(super) fn stepped(b: &mut Builder, start: Value, count: Value, step: Value) -> Value {
    let distance = b.binary(Mul, count, step);
    b.binary(Add, start, distance)
}

/// The numbers that one access moves: a pair, if it lies within one element.
fn run_length(access: TileAccess) -> u32 {
    if access.is_transposed {
        1
    } else {
        access.scalars.min(2)
    }
}

/// Whether each access moves a word of two `f16`, just as the lane holds it.
fn moves_words(b: &Builder, access: TileAccess, array: &Address) -> bool {
    run_length(access) == 2 && b.size_in(array.memory, access.tile.scalar) < WORD
}

/// Where the lane's runs of numbers lie, in the order that it holds them.
fn places(
    b: &mut Builder,
    access: TileAccess,
    array: &Address,
    operands: &[Value],
) -> Vec<Address> {
    let (index, stride, side) = (operands[0], operands[1], access.tile.side());
    let (run, bytes) = (
        run_length(access),
        b.size_in(array.memory, access.tile.scalar),
    );
    let (group, pair) = (lane_bits(b, 2, 3), lane_bits(b, 0, 2));
    let pair = b.binary(Mul, pair, Value::int(2));
    let (line, along) = match access.is_transposed {
        true => (pair, group),
        false => (group, pair),
    };
    let element = b.binary(ShrU, along, Value::int(access.scalars.ilog2()));
    let own = stepped(b, element, line, stride);
    let first = b.binary(Add, own, index);
    let runs = access.scalars / run;
    let part = b.binary(ShrU, along, Value::int(run.ilog2()));
    let part = b.binary(And, part, Value::int(runs - 1));

    let mut all = Vec::new();
    for block in 0..side * side {
        let (row, column) = (block % side * BLOCK, block / side * BLOCK);
        let (line, along) = match access.is_column_major {
            true => (column, row),
            false => (row, column),
        };
        for second in 0..2 / run {
            let (line, along) = match access.is_transposed {
                true => (line + second, along),
                false => (line, along + second),
            };
            let start = stepped(b, first, Value::int(line), stride);
            let element = b.binary(Add, start, Value::int(along / access.scalars));
            let mut at = array.clone();
            at.push(Index::new(element, access.scalars * bytes, access.length));
            at.push(Index::new(part, run * bytes, Some(runs)));
            all.push(at);
        }
    }
    all
}

fn load(b: &mut Builder, access: TileAccess, array: &Address, operands: &[Value]) -> Vec<Value> {
    let places = places(b, access, array, operands).into_iter();
    if moves_words(b, access, array) {
        return places.map(|at| b.load_one(&at, Type::I32)).collect();
    }
    let types = vec![access.tile.scalar; run_length(access) as usize];
    let numbers = Vec::from_iter(places.flat_map(|at| b.load(at, &types)));
    access.tile.pack(b, &numbers)
}

fn store(b: &mut Builder, access: TileAccess, array: &Address, operands: &[Value]) {
    let places = places(b, access, array, operands);
    let values = match moves_words(b, access, array) {
        true => operands[2..].to_vec(),
        false => access.tile.unpack(b, &operands[2..]),
    };
    for (run, at) in values.chunks(values.len() / places.len()).zip(places) {
        b.push(StmtKind::Store(at, run.to_vec()));
    }
}

/// The numbers in a lane's values, as `f32`.
fn widened(b: &mut Builder, tile: Tile, values: &[Value]) -> Vec<Value> {
    let numbers = tile.unpack(b, values).into_iter();
    numbers
        .map(|it| b.convert(FloatToFloat, Type::F32, it))
        .collect()
}

/// Four lanes hold a row of `a`, and four a column of `b`. A loop takes the next of each, which keeps
/// the code short. The sums are `f32` until the end.
fn multiply_add(b: &mut Builder, product: TileProduct, operands: &[Value]) -> Vec<Value> {
    const HOLDERS: u32 = TILE_LANES / BLOCK;
    let ([left, right, sums], side) = (product.operands(operands), product.input.side() as usize);
    let (group, pair) = (lane_bits(b, 2, 3), lane_bits(b, 0, 2));
    let sums = widened(b, product.accumulator, sums);
    let (first, types) = (
        [&[Value::int(0)], &sums[..]].concat(),
        vec![Type::F32; sums.len()],
    );
    let mut sums = b.build_loop(&first, &types, |b, label, params| {
        let (holder, mut sums) = (params[0], params[1..].to_vec());
        let goes_on = b.binary(LtU, holder, Value::int(HOLDERS));
        b.break_unless(goes_on, label, &sums);
        let fetch = |b: &mut Builder, values: &[Value], line: Value| {
            let lane = stepped(b, holder, line, Value::int(HOLDERS));
            let shuffle = |&it: &Value| b.subgroup(SubgroupOp::Shuffle, &[it, lane], None);
            let values = Vec::from_iter(values.iter().map(shuffle));
            widened(b, product.input, &values)
        };
        let rows = fetch(b, left, group);
        let columns = [0, 1].map(|second| {
            let column = stepped(b, Value::int(second), pair, Value::int(2));
            fetch(b, right, column)
        });
        let number = |row: usize, column: usize, second: usize| 2 * (row + side * column) + second;
        for (at, sum) in sums.iter_mut().enumerate() {
            let (row, column) = (at / 2 % side, at / 2 / side);
            for k in 0..2 * side {
                let x = rows[number(row, k / 2, k % 2)];
                *sum = b.fma(x, columns[at % 2][number(k / 2, column, k % 2)], *sum);
            }
        }
        [vec![b.binary(Add, holder, Value::int(1))], sums].concat()
    });
    for sum in &mut sums {
        *sum = b.convert(FloatToFloat, product.accumulator.scalar, *sum);
    }
    product.accumulator.pack(b, &sums)
}
