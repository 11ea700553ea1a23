//! Gives operations on tiles to `ldmatrix` and `mma.sync`, where the GPU has them. The rest become
//! plain arithmetic.

use super::VECTOR_BYTES;
use crate::analysis::alignment::Alignment;
use crate::ir::Binary::{Add, And, Eq, LeU, LtU, ShrU};
use crate::ir::{Address, BLOCK, Build, Builder, Program, Rewriter, Rules, Space, Stmt, StmtKind};
use crate::ir::{InRange, Index, Tile, TileAccess, TileOp, TileProduct, Type, Value};
use crate::passes::tiles::{lane_bits, plainly, stepped};
use crate::ptx::Target;

/// The `bounds` pass must have just run.
pub(super) fn run(program: &mut Program, target: Target) {
    let alignment = Alignment::new(program);
    *program = Rewriter::new(program, Selection { target, alignment }).run();
}

struct Selection {
    target: Target,
    alignment: Alignment,
}

impl Rules for Selection {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        let StmtKind::Tile(_, op, array, old) = &stmt.kind else {
            return r.copy(stmt);
        };
        let (target, operands) = (r.rules.target, r.values(old));
        let results = match (*op, array.as_ref().map(|it| r.address(it))) {
            (TileOp::MultiplyAdd(product), _) if depth(product, target).is_some() => {
                multiply_add(&mut r.b, product, target, &operands)
            }
            (TileOp::Load(access), Some(array)) if r.may_load_blocks(access, &array) => {
                let is_possible = r.can_load_blocks(access, old);
                r.build_if(is_possible, &op.results(), |r, _, holds| match holds {
                    true => load_blocks(&mut r.b, access, &array, &operands),
                    false => r.plain_access(TileOp::Load, access, &array, old),
                })
            }
            (TileOp::Load(access), Some(array)) => {
                r.plain_access(TileOp::Load, access, &array, old)
            }
            (TileOp::Store(access), Some(array)) => {
                r.plain_access(TileOp::Store, access, &array, old)
            }
            _ => {
                let kind = r.map(&stmt.kind);
                plainly(&mut r.b, kind)
            }
        };
        r.define(stmt.results(), &results);
    }
}

fn is_aligned(array: &Address, bytes: u32) -> bool {
    let strides = array.indexes.iter().map(|it| it.stride);
    strides.chain([array.offset]).all(|it| it % bytes == 0)
}

impl Rewriter<'_, Selection> {
    fn may_load_blocks(&self, access: TileAccess, array: &Address) -> bool {
        self.rules.target.has_tensor_cores()
            && *self.b.space(array.memory) == Space::Workgroup
            && self.b.size_in(array.memory, access.tile.scalar) == 2
            && is_aligned(array, VECTOR_BYTES)
    }

    /// Whether every line is aligned and in range, for the `old` index and stride. It tests only what
    /// has not been proved, and is the same in every lane.
    fn can_load_blocks(&mut self, access: TileAccess, old: &[Value]) -> Value {
        let (unit, mut tests) = (BLOCK / access.scalars, Vec::new());
        for &value in old {
            if !self.rules.alignment.is_multiple(value, unit) {
                let rest = (self.b).binary(And, self.value(value), Value::int(unit - 1));
                tests.push((Eq, rest, Value::int(0)));
            }
        }
        if !access.is_in_range {
            let (index, stride) = (self.value(old[0]), self.value(old[1]));
            let length = Value::int(access.length.unwrap_or(0));
            // Workgroup memory is small, so this cannot wrap once both terms are below its length.
            let last = stepped(&mut self.b, index, stride, Value::int(access.tile.size - 1));
            let end = self.b.binary(Add, last, Value::int(access.line()));
            tests.extend([
                (LtU, index, length),
                (LtU, stride, length),
                (LeU, end, length),
            ]);
        }
        tests
            .into_iter()
            .fold(Value::bool(true), |all, (op, x, y)| {
                let holds = self.b.binary(op, x, y);
                self.b.binary(And, all, holds)
            })
    }

    /// An array of scalars is taken as one of pairs, if the tile's pairs are sure to be among them.
    fn plain_access(
        &mut self,
        op: fn(TileAccess) -> TileOp,
        mut access: TileAccess,
        array: &Address,
        old: &[Value],
    ) -> Vec<Value> {
        let mut operands = self.values(old);
        let is_even = |&it: &Value| self.rules.alignment.is_multiple(it, 2);
        if (access.scalars == 1 && !access.is_transposed && access.is_in_range)
            && is_aligned(array, 2 * self.b.size_in(array.memory, access.tile.scalar))
            && old[..2].iter().all(is_even)
        {
            (access.scalars, access.length) = (2, access.length.map(|it| it / 2));
            for value in &mut operands[..2] {
                *value = self.b.binary(ShrU, *value, Value::int(1));
            }
        }
        let kind = StmtKind::Tile(Vec::new(), op(access), Some(array.clone()), operands);
        plainly(&mut self.b, kind)
    }
}

/// Each eight lanes name the lines of one block.
fn load_blocks(
    b: &mut Builder,
    access: TileAccess,
    array: &Address,
    place: &[Value],
) -> Vec<Value> {
    let [row, column] = [3, 4].map(|bit| lane_bits(b, bit, access.tile.side() - 1));
    let (line, along) = match access.is_column_major {
        true => (column, row),
        false => (row, column),
    };
    let within = lane_bits(b, 0, 3);
    let line = stepped(b, within, line, Value::int(BLOCK));
    let along = stepped(b, Value::int(0), along, Value::int(BLOCK / access.scalars));
    let own = stepped(b, along, line, place[1]);
    let index = b.binary(Add, own, place[0]);
    let mut line = array.clone();
    line.indexes.push(Index {
        in_range: InRange::Always,
        ..Index::new(index, 2 * access.scalars, access.length)
    });
    b.tile(TileOp::LoadBlocks(access), Some(line), Vec::new())
}

/// The length of the sums in the `mma.sync` that serves a product, if the GPU has one.
fn depth(product: TileProduct, target: Target) -> Option<u32> {
    match (product.input.size, product.input.scalar) {
        (16, Type::F16) if target >= Target::SM_80 => Some(16),
        (_, Type::F16) if target.has_tensor_cores() => Some(8),
        (16, Type::F32) if product.allows_tf32 && target.has_tf32() => Some(8),
        _ => None,
    }
}

fn multiply_add(
    b: &mut Builder,
    product: TileProduct,
    target: Target,
    all: &[Value],
) -> Vec<Value> {
    let [left, right, sums] = product.operands(all);
    let (Tile { size, scalar }, depth) = (product.input, depth(product, target).unwrap_or(BLOCK));
    let op = TileOp::Mma {
        depth,
        input: scalar,
        accumulator: product.accumulator.scalar,
    };
    if size == BLOCK {
        // The instruction has 16 rows. The other eight are zeros, and their results are dropped.
        let zeros = vec![sums[0].ty().int(0); sums.len()];
        let operands = [left, &[Value::int(0)], right, sums, &zeros].concat();
        return b.tile(op, None, operands)[..sums.len()].to_vec();
    }
    let steps = (size / depth) as usize;
    let (mut sums, half) = (sums.to_vec(), sums.len() / 2);
    for (step, left) in left.chunks(left.len() / steps).enumerate() {
        // With TF32 a lane holds terms `t` and `t + 4`. Its pair can stand for those, since the
        // right operand's does too, and the order of a sum's terms is free.
        let left = match scalar {
            Type::F32 => vec![left[0], left[2], left[1], left[3]],
            _ => left.to_vec(),
        };
        for (sums, right) in sums.chunks_mut(half).zip(right.chunks(right.len() / 2)) {
            let count = right.len() / steps;
            let operands = [&left, &right[step * count..][..count], sums].concat();
            sums.copy_from_slice(&b.tile(op, None, operands));
        }
    }
    sums
}
