//! The instructions for tensor cores.

use super::{Target, Writer, emit, operand};
use crate::ir::{Address, TileOp, Type, Value, Var};

pub(super) fn braces(registers: &[String]) -> String {
    format!("{{{}}}", registers.join(", "))
}

impl Writer<'_> {
    pub(super) fn tile(&mut self, to: &[Var], op: TileOp, at: Option<&Address>, values: &[Value]) {
        self.require(Target::SM_75);
        match (op, at) {
            (TileOp::LoadBlocks(access), Some(line)) => self.load_blocks(to, access, line),
            (
                TileOp::Mma {
                    depth,
                    input,
                    accumulator: sum,
                },
                _,
            ) => {
                if (depth, input) != (8, Type::F16) {
                    self.require(Target::SM_80);
                }
                let mut registers = Vec::from_iter(values.iter().map(|&it| self.register(it)));
                let inputs = values.len() - to.len();
                let input = match input {
                    Type::F16 => "f16",
                    _ => {
                        registers[..inputs]
                            .iter_mut()
                            .for_each(|it| self.round_to_tf32(it));
                        "tf32"
                    }
                };
                let [a, b, c] = [
                    0..inputs / 3 * 2,
                    inputs / 3 * 2..inputs,
                    inputs..values.len(),
                ]
                .map(|range| braces(&registers[range]));
                let d = braces(&Vec::from_iter(to.iter().map(|&it| operand(it))));
                emit!(
                    self,
                    "mma.sync.aligned.m16n8k{depth}.row.col.{sum}.{input}.{input}.{sum} {d}, {a}, {b}, {c}"
                );
            }
            _ => unreachable!("the passes leave no `{op}`"),
        }
    }

    fn round_to_tf32(&mut self, register: &mut String) {
        let rounded = self.temporary(Type::I32);
        emit!(self, "cvt.rna.tf32.f32 {rounded}, {register}");
        *register = rounded;
    }
}
