//! Branches, barriers, and operations across a warp.

use super::{Decoder, Problem, Result};
use crate::machine::collective::{Collective, Shuffle, Vote};
use crate::machine::kernel::Operation;
use crate::machine::lanes::lanes;
use crate::machine::types::Type;
use crate::ptx::syntax::{Literal, Operand};

impl Decoder<'_, '_> {
    pub(super) fn control(&mut self, name: &str) -> Result {
        match name {
            "bra" | "ret" => _ = self.take("uni"),
            "barrier" => {
                self.require(30, 6, 0)?;
                self.take("aligned");
            }
            "fence" => {
                self.require(70, 6, 0)?;
                self.take_any(&["sc", "acq_rel"]);
            }
            _ => {}
        }
        let operation = match (name, self.operands) {
            ("bra", [Operand::Name(label)]) => Operation::Branch(self.symbols.label(label)?),
            ("ret" | "exit", []) => Operation::Exit,
            ("trap", []) => Operation::Trap,
            ("bar", [members]) if self.take("warp") => {
                self.take_sync()?;
                Operation::Collective(self.symbols.source(members, Type::U32)?, Collective::Sync)
            }
            ("bar" | "barrier", [Operand::Literal(Literal::Integer(0..16))])
                if self.take("sync") =>
            {
                Operation::Barrier
            }
            // Steps run one at a time, so memory is in order already.
            ("membar" | "fence", []) => {
                let wide = if name == "membar" { "gl" } else { "gpu" };
                let scope = self.take_any(&["cta", wide, "sys"]);
                return scope.map(drop).ok_or(Problem::Missing("a scope"));
            }
            _ => return Err(Problem::UnknownInstruction),
        };
        self.emit(operation);
        Ok(())
    }

    pub(super) fn collective(&mut self, name: &str) -> Result {
        let ty = self.take_type()?;
        let operation = match name {
            "vote" => self.vote(ty)?,
            _ if ty.bits != 32 => return Err(Problem::Missing(".b32")),
            "shfl" => self.shuffle()?,
            _ => {
                self.require(30, 6, 2)?;
                let [result] = self.exactly()?;
                let result = self.symbols.destination(result, ty)?;
                Operation::Compute(Box::new(move |rows, active| {
                    lanes(active).for_each(|lane| rows[result][lane] = active.into());
                }))
            }
        };
        self.emit(operation);
        Ok(())
    }

    fn take_sync(&mut self) -> Result {
        if !self.take("sync") {
            return Err(Problem::Missing(".sync"));
        }
        self.require(30, 6, 0)
    }

    fn shuffle(&mut self) -> Result<Operation> {
        self.take_sync()?;
        let mode = self.take_with(|modifier| match modifier {
            "up" => Some(Shuffle::Up),
            "down" => Some(Shuffle::Down),
            "bfly" => Some(Shuffle::Butterfly),
            "idx" => Some(Shuffle::Index),
            _ => None,
        });
        let [results, value, lane, bounds, members] = self.exactly()?;
        let (result, in_range) = self.pair(results, Type::U32)?;
        let mut source = |operand| self.symbols.source(operand, Type::U32);
        let shuffle = Collective::Shuffle {
            mode: mode.ok_or(Problem::Missing("a mode"))?,
            result,
            in_range,
            sources: [source(value)?, source(lane)?, source(bounds)?],
        };
        Ok(Operation::Collective(source(members)?, shuffle))
    }

    fn vote(&mut self, ty: Type) -> Result<Operation> {
        self.take_sync()?;
        let mode = self.take_with(|modifier| match (modifier, ty.bits) {
            ("all", 1) => Some(Vote::All),
            ("any", 1) => Some(Vote::Any),
            ("uni", 1) => Some(Vote::Unanimous),
            ("ballot", 32) => Some(Vote::Ballot),
            _ => None,
        });
        let [result, predicate, members] = self.exactly()?;
        let vote = Collective::Vote {
            mode: mode.ok_or(Problem::Missing("a mode that suits the type"))?,
            result: self.symbols.destination(result, ty)?,
            predicate: self.predicate(predicate)?,
        };
        Ok(Operation::Collective(
            self.symbols.source(members, Type::U32)?,
            vote,
        ))
    }
}
