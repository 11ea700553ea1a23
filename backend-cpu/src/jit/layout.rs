//! Puts the blocks in their final order, and joins them with as few jumps as that allows.

use super::lir::{Block, BlockId, Function, Inst, Op};

/// The instructions in the longest test that is repeated at the end of its loop.
const MAX_COPIED: usize = 2;

pub(super) fn flatten(f: &Function) -> Vec<Inst> {
    // Where a jump to each block ends up, past the empty ones.
    let mut targets = Vec::from_iter(0..f.blocks.len() as BlockId);
    let mut is_placed = vec![false; f.blocks.len()];
    for &id in f.order.iter().rev() {
        let block = &f.blocks[id as usize];
        if let ([], [Some(next), None], None) = (&block.insts[..], block.next, block.loop_end) {
            targets[id as usize] = targets[next as usize];
        }
    }
    let next = |id: BlockId| {
        f.blocks[id as usize]
            .next
            .map(|it| Some(targets[it? as usize]))
    };
    is_placed[targets[0] as usize] = true;
    // Every edge but a loop's goes forwards in this order.
    for &id in &f.order {
        if is_placed[id as usize] {
            next(id)
                .into_iter()
                .flatten()
                .for_each(|it| is_placed[it as usize] = true);
        }
    }
    let mut order = Vec::from_iter(f.order.iter().copied().filter(|&it| is_placed[it as usize]));
    order[1..].sort_by_key(|&it| {
        (
            f.blocks[it as usize].is_cold,
            f.blocks[it as usize].is_deferred,
        )
    });

    let mut out = Vec::new();
    let plain = |op| Inst::new(op, None, &[]);
    for (at, &id) in order.iter().enumerate() {
        let (block, following) = (&f.blocks[id as usize], order.get(at + 1).copied());
        let is_aligned = block.loop_end.is_some() && !block.is_deferred;
        out.push(plain(Op::Label {
            block: id,
            is_aligned,
        }));
        out.extend(&block.insts);
        // A loop that starts with its test ends with a copy of that, and so takes one jump less.
        let header = next(id)[0].filter(|&to| {
            let Block { insts, next, .. } = &f.blocks[to as usize];
            f.blocks[to as usize].loop_end == Some(id)
                && next[1].is_some()
                && insts.len() <= MAX_COPIED
        });
        let header = header.filter(|_| block.next[1].is_none());
        out.extend(header.iter().flat_map(|&it| &f.blocks[it as usize].insts));
        let last = match (next(header.unwrap_or(id)), out.last_mut()) {
            ([Some(yes), Some(no)], Some(Inst { op, .. })) => {
                // Where neither follows, the usual way should take one jump and not two.
                let jumps_if = Some(no) == following
                    || (Some(yes) != following && f.blocks[no as usize].is_deferred);
                let (taken, other) = if jumps_if { (yes, no) } else { (no, yes) };
                if let Op::Branch(test) = *op {
                    *op = Op::JumpIf(test, jumps_if, taken);
                }
                Some(other)
            }
            ([only, _], _) => only,
        };
        match last {
            None => out.push(plain(Op::Return)),
            Some(to) if last != following => out.push(plain(Op::Jump(to))),
            Some(_) => {}
        }
    }
    out
}
