//! Cooperative matrices, in terms of [`TileOp`].

use naga::{BinaryOperator, CooperativeData, CooperativeRole, Expression, Handle, TypeInner};

use super::arithmetic::Typed;
use super::{Frame, Lowering, Result};
use crate::ir::{Tile, TileAccess, TileOp, TileProduct, Type, Value};
use crate::layout::Layout;

impl<'a> Lowering<'a> {
    /// The type of an expression, if it is a tile.
    pub(super) fn tile(
        &self,
        f: &Frame<'a>,
        at: Handle<Expression>,
    ) -> Option<(Tile, CooperativeRole)> {
        let TypeInner::CooperativeMatrix {
            rows, scalar, role, ..
        } = *f.info[at].ty.inner_with(&self.module.types)
        else {
            return None;
        };
        let scalar = match scalar.width {
            2 => Type::F16,
            _ => Type::F32,
        };
        let size = rows as u32;
        Some((Tile { size, scalar }, role))
    }

    /// A load of a tile with the type of `tile`, or else a store of `values`.
    pub(super) fn move_tile(
        &mut self,
        f: &mut Frame<'a>,
        tile: Handle<Expression>,
        data: &CooperativeData,
        values: Option<&[Value]>,
    ) -> Result<Vec<Value>> {
        let (array, index) = match f.function.expressions[data.pointer] {
            Expression::Access { base, index } => (base, self.index(f, index)?),
            Expression::AccessIndex { base, index } => (base, Value::int(index)),
            _ => return self.unsupported("this pointer"),
        };
        let array = self.pointer(f, array)?;
        let (Some((tile, role)), Some((element, length, _))) =
            (self.tile(f, tile), array.layout.elements())
        else {
            return self.unsupported("this pointer");
        };
        let access = TileAccess {
            tile,
            is_column_major: !data.row_major,
            is_transposed: data.row_major == (role == CooperativeRole::B),
            scalars: match **element {
                Layout::Vector { count, .. } => count,
                _ => 1,
            },
            length,
            is_in_range: false,
        };
        let place = [index, self.index(f, data.stride)?];
        let op = values.map_or(TileOp::Load(access), |_| TileOp::Store(access));
        let operands = [&place, values.unwrap_or_default()].concat();
        self.grow(tile.size as usize)?;
        Ok(self.b.tile(op, Some(array.address), operands))
    }

    pub(super) fn multiply_tiles(
        &mut self,
        f: &mut Frame<'a>,
        [a, b, c]: [Handle<Expression>; 3],
    ) -> Result<Vec<Value>> {
        let Some(((input, _), (accumulator, _))) = self.tile(f, a).zip(self.tile(f, c)) else {
            return self.unsupported("this operand");
        };
        let product = TileProduct {
            input,
            accumulator,
            allows_tf32: self.options.allows_tf32,
        };
        let operands = [
            self.scalars(f, a)?,
            self.scalars(f, b)?,
            self.scalars(f, c)?,
        ];
        // About what it takes in plain arithmetic.
        self.grow(input.size.pow(2) as usize)?;
        Ok((self.b).tile(TileOp::MultiplyAdd(product), None, operands.concat()))
    }

    /// A sum or a difference of tiles, or a product with a number.
    pub(super) fn tile_arithmetic(
        &mut self,
        f: &mut Frame<'a>,
        tile: Tile,
        op: BinaryOperator,
        [left, right]: [Handle<Expression>; 2],
    ) -> Result<Vec<Value>> {
        let mut numbers = |at| -> Result<Typed> {
            let mut typed = self.typed(f, at)?;
            if self.tile(f, at).is_some() {
                typed.scalars = tile.unpack(&mut self.b, &typed.scalars).into();
            }
            Ok(typed)
        };
        let (left, right) = (numbers(left)?, numbers(right)?);
        let result = self.b.wgsl_binary(op, &left, &right);
        Ok(tile.pack(&mut self.b, &result))
    }
}
