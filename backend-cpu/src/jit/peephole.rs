//! Removes dead instructions, and merges others into their only user.

use tripod_compiler::ir::Binary::{And, Or, Xor};

use super::lir::{Arg, Class, Function, Inst, Op, Reg};
use super::target::Target;

/// The truth tables of the three arguments of [`Op::Logic`].
const INPUTS: [u8; 3] = [0xf0, 0xcc, 0xaa];

pub(super) fn run(f: &mut Function, target: &dyn Target) {
    let mut uses = vec![0u32; f.regs.len()];
    for inst in f.blocks.iter().flat_map(|it| &it.insts) {
        inst.uses(|reg| uses[reg.id as usize] += 1);
    }
    remove_dead(f, &mut uses);
    // By register, its instruction's index in its block.
    let mut defined_at = vec![usize::MAX; f.regs.len()];
    for block in &mut f.blocks {
        // Nothing moves past a store, or past a copy that sets a variable.
        let mut barrier = 0;
        for at in 0..block.insts.len() {
            let mut inst = block.insts[at];
            let movable = |arg: Arg| {
                let reg = arg.reg().filter(|it| uses[it.id as usize] == 1)?;
                let earlier = block.insts[barrier..at]
                    .get(defined_at[reg.id as usize].checked_sub(barrier)?)?;
                Some(*earlier).filter(|it| it.to == Some(reg))
            };
            let merged = merge_logic(&mut inst, target, movable)
                .or_else(|| merge_load(&mut inst, target, movable));
            if let Some(reg) = merged {
                uses[reg.id as usize] = 0;
                block.insts[defined_at[reg.id as usize]].args = [Arg::None; 4];
                block.insts[at] = inst;
            }
            match inst.to {
                Some(to) if !inst.has_effect() && !f.regs[to.id as usize].is_variable => {
                    defined_at[to.id as usize] = at;
                }
                _ if inst.op == Op::Prefetch => {}
                _ => barrier = at + 1,
            }
        }
    }
    remove_dead(f, &mut uses);
}

fn remove_dead(f: &mut Function, uses: &mut [u32]) {
    for &block in f.order.iter().rev() {
        let insts = &mut f.blocks[block as usize].insts;
        insts.reverse();
        insts.retain(|inst| {
            let is_live = inst.has_effect() || inst.to.is_some_and(|it| uses[it.id as usize] > 0);
            if !is_live {
                inst.uses(|reg| uses[reg.id as usize] -= 1);
            }
            is_live
        });
        insts.reverse();
    }
}

/// Reads an argument straight from memory. Gives the register that is no longer needed.
fn merge_load(
    inst: &mut Inst,
    target: &dyn Target,
    movable: impl Fn(Arg) -> Option<Inst>,
) -> Option<Reg> {
    if inst.args.iter().any(|it| it.is_memory()) {
        return None;
    }
    let whole = Op::Load(target.bytes(Class::Vector));
    let (at, load) = (0..inst.args.len()).find_map(|at| {
        let load = movable(inst.args[at]).filter(|it| it.op == whole)?;
        target.takes_memory(inst, at).then_some((at, load))
    })?;
    inst.args[at] = load.args[0];
    load.to
}

/// The result's truth table, if it is a bitwise operation on vectors whose arguments have these.
fn truth_table(inst: &Inst, inputs: [u8; 3]) -> Option<u8> {
    let [a, b, c] = inputs;
    inst.to.filter(|it| it.class == Class::Vector)?;
    Some(match inst.op {
        Op::Binary(And, _) => a & b,
        Op::Binary(Or, _) => a | b,
        Op::Binary(Xor, _) => a ^ b,
        Op::AndNot => !a & b,
        Op::Logic(table) => (0..8).fold(0, |all, bit| {
            let row = ((a >> bit) & 1) << 2 | ((b >> bit) & 1) << 1 | (c >> bit) & 1;
            all | ((table >> row) & 1) << bit
        }),
        _ => return None,
    })
}

/// Makes one bitwise operation of two that read three different vectors between them.
fn merge_logic(
    inst: &mut Inst,
    target: &dyn Target,
    movable: impl Fn(Arg) -> Option<Inst>,
) -> Option<Reg> {
    truth_table(inst, INPUTS).filter(|_| target.has(Op::Logic(0)))?;
    let (merged, inner) = inst.args.into_iter().find_map(|arg| {
        let inner = movable(arg)?;
        let mut inputs = Vec::new();
        for input in inst
            .args
            .into_iter()
            .filter(|&it| it != arg)
            .chain(inner.args)
        {
            if input != Arg::None && !inputs.contains(&input) {
                inputs.push(input);
            }
        }
        if inputs.len() != 3 || inputs.iter().any(|it| it.is_memory()) {
            return None;
        }
        let table = |of: Arg| {
            inputs
                .iter()
                .position(|&it| it == of)
                .map_or(0, |at| INPUTS[at])
        };
        let first = truth_table(&inner, [0, 1, 2].map(|at| table(inner.args[at])))?;
        let tables = [0, 1, 2].map(|at| {
            if inst.args[at] == arg {
                first
            } else {
                table(inst.args[at])
            }
        });
        Some((
            Inst::new(Op::Logic(truth_table(inst, tables)?), inst.to, &inputs),
            inner,
        ))
    })?;
    *inst = merged;
    inner.to
}
