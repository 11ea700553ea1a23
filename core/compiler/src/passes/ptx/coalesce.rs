//! Regroups loads and stores into the widest accesses that their alignment allows. So `v[i].xyz` and
//! `v[i].w` take one bounds check and one load.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::VECTOR_BYTES;
use crate::ir::{Address, Block, Program, Rewriter, Rules, Stmt, StmtKind, Type, Value, Var, WORD};

pub(super) fn run(program: &mut Program) {
    let uses = program.body.use_counts(program.vars);
    let mut coalescer = Coalescer::default();
    program
        .body
        .walk_blocks(&mut |block| coalescer.group(program, block, &uses));
    *program = Rewriter::new(program, coalescer).run();
}

#[derive(Default)]
struct Coalescer {
    /// By the first result of a load.
    group_of: HashMap<Var, usize>,
    groups: Vec<Group>,
}

/// Loads in one block from the same 16 bytes. The first of them makes them all.
#[derive(Default)]
struct Group {
    needed: BTreeSet<u32>,
    /// By offset.
    loaded: BTreeMap<u32, Value>,
}

fn offsets(address: &Address) -> impl Iterator<Item = u32> + use<> {
    (address.offset..).step_by(WORD as usize)
}

/// The most words that one aligned access at `offset` can take, of the counts that are `wanted`.
fn widest(address: &Address, offset: u32, wanted: impl Fn(u32) -> bool) -> u32 {
    let strides = address.indexes.iter().map(|index| index.stride);
    let low_bits = strides.fold(offset, |bits, stride| bits | stride);
    let fits = |&count: &u32| low_bits.is_multiple_of(count * WORD) && wanted(count);
    [4, 2].into_iter().find(fits).unwrap_or(1)
}

impl Coalescer {
    fn group(&mut self, program: &Program, block: &Block, uses: &[u32]) {
        let (mut open, mut effects) = (HashMap::new(), 0);
        for stmt in &block.stmts {
            let (vars, address) = match &stmt.kind {
                StmtKind::Load(vars, address) if vars[0].ty.width() == 32 => (vars, address),
                StmtKind::Load(..) | StmtKind::Let(..) => continue,
                _ => {
                    effects += 1;
                    continue;
                }
            };
            // Loads from memory that can change are joined only if no effect comes between them.
            let epoch = (!program.memory(address.memory).space.is_read_only()).then_some(effects);
            let indexes = Vec::from_iter(
                address
                    .indexes
                    .iter()
                    .map(|it| (it.value, it.stride, it.bound)),
            );
            let key = (
                address.memory,
                indexes,
                address.offset / VECTOR_BYTES,
                epoch,
            );
            let group = *open.entry(key).or_insert_with(|| {
                self.groups.push(Group::default());
                self.groups.len() - 1
            });
            let used = offsets(address)
                .zip(vars)
                .filter(|(_, var)| uses[var.id as usize] > 0);
            self.groups[group]
                .needed
                .extend(used.map(|(offset, _)| offset));
            self.group_of.insert(vars[0], group);
        }
    }
}

impl Rules for Coalescer {
    fn stmt(r: &mut Rewriter<'_, Self>, stmt: &Stmt) {
        match &stmt.kind {
            StmtKind::Load(vars, address) if vars[0].ty.width() == 32 => {
                let group = r.rules.group_of[&vars[0]];
                r.fetch(group, &r.address(address));
                for (offset, &var) in offsets(address).zip(vars) {
                    if let Some(&word) = r.rules.groups[group].loaded.get(&offset) {
                        let value = r.b.bitcast(var.ty, word);
                        r.define(&[var], &[value]);
                    }
                }
            }
            StmtKind::Store(address, values) => {
                let (mut address, mut rest) = (r.address(address), r.values(values));
                while !rest.is_empty() {
                    let count = widest(&address, address.offset, |it| it as usize <= rest.len());
                    let words = rest.drain(..count as usize).collect();
                    r.b.push(StmtKind::Store(address.clone(), words));
                    address.offset += count * WORD;
                }
            }
            _ => r.copy(stmt),
        }
    }
}

impl Rewriter<'_, Coalescer> {
    /// Makes the loads of a group, unless that has been done.
    fn fetch(&mut self, group: usize, address: &Address) {
        let Group { needed, loaded } = &mut self.rules.groups[group];
        // Where the memory ends on a whole vector, the word after a `vec3` is in range too.
        let memory = self.old.memory(address.memory);
        let array_start = memory.runtime_array.map_or(0, |(offset, _)| offset);
        let is_padded = (memory.size | array_start).is_multiple_of(VECTOR_BYTES);
        for &offset in needed.iter() {
            if loaded.contains_key(&offset) {
                continue;
            }
            // Words between two that are needed are in range too, and one access is cheaper.
            let needs = |word: u32| needed.contains(&(offset + word * WORD));
            let is_worthwhile = |count| needs(count - 1) || (count == 4 && is_padded && needs(2));
            let types = vec![Type::I32; widest(address, offset, is_worthwhile) as usize];
            let address = Address {
                offset,
                ..address.clone()
            };
            loaded.extend(offsets(&address).zip(self.b.load(address, &types)));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::passes::testing::{assert_pass, optimised};

    #[test]
    fn loads_are_joined_unless_a_store_comes_between() {
        let body = "floats[0] = points[n].x + points[n].z; floats[1] = points[n].y;";
        assert_pass!(optimised(body), super::run);
    }
}
