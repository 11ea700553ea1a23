//! Variables, pointers, and reading or writing whole composites through them.

use std::sync::Arc;

use super::{Lowering, Pointer, Result};
use crate::ir::{Address, AtomicOp, Index, Space, StmtKind, Type, Value, WORD};
use crate::layout::Layout;

impl Pointer {
    /// The pointer to a member or an element. A struct's index is always a constant.
    pub(super) fn part(mut self, index: Value) -> Self {
        let layout = match (&*self.layout, self.layout.elements()) {
            (Layout::Struct { members, .. }, _) => {
                let member = &members[index.as_u32().unwrap_or(0) as usize];
                self.address.offset += member.offset;
                member.layout.clone()
            }
            (_, Some((element, bound, stride))) => {
                self.address.push(Index::new(index, stride, bound));
                element.clone()
            }
            _ => return self,
        };
        Self {
            address: self.address,
            layout,
        }
    }

    fn at(&self, offset: u32) -> Address {
        Address {
            offset,
            ..self.address.clone()
        }
    }
}

impl Lowering<'_> {
    pub(super) fn variable(&mut self, name: &str, space: Space, layout: Arc<Layout>) -> Pointer {
        let memory = self.b.memory(name, space, layout.padded_size());
        self.b.memories[memory.0 as usize].runtime_array = layout.runtime_array();
        Pointer {
            address: Address::start_of(memory),
            layout,
        }
    }

    /// A new variable of the invocation's own, holding `first` or else zero.
    pub(super) fn private(
        &mut self,
        name: &str,
        layout: Arc<Layout>,
        first: Option<&[Value]>,
    ) -> Result<Pointer> {
        let pointer = self.variable(name, Space::Private, layout);
        match first {
            Some(scalars) => self.store(&pointer, scalars)?,
            None => self.b.push(StmtKind::Zero(pointer.address.clone())),
        }
        Ok(pointer)
    }

    /// Puts a value in memory, so that it can be indexed at run time.
    pub(super) fn spill(&mut self, layout: Arc<Layout>, scalars: &[Value]) -> Result<Pointer> {
        let mut words = Vec::new();
        for scalar in scalars {
            let Some(bits) = scalar.bits() else {
                return self.private("indexed value", layout, Some(scalars));
            };
            words.push(bits as u32);
            words.extend((scalar.ty().width() == 64).then_some((bits >> 32) as u32));
        }
        let memory = *self.tables.entry(words).or_insert_with_key(|words| {
            self.b
                .memory("table", Space::Constant(words.clone()), layout.size())
        });
        Ok(Pointer {
            address: Address::start_of(memory),
            layout,
        })
    }

    pub(super) fn zeros(&mut self, layout: &Layout) -> Result<Vec<Value>> {
        self.grow((layout.size() / WORD) as usize)?;
        let mut scalars = Vec::new();
        layout.for_each_run(0, &mut |_, element, count| {
            scalars.extend((0..count).map(|_| Value::Const(element.ir_type(), 0)));
        });
        Ok(scalars)
    }

    pub(super) fn load(&mut self, pointer: &Pointer) -> Result<Vec<Value>> {
        self.grow((pointer.layout.size() / WORD) as usize)?;
        let mut scalars = Vec::new();
        pointer
            .layout
            .for_each_run(pointer.address.offset, &mut |offset, element, count| {
                let address = pointer.at(offset);
                match element {
                    Layout::Atomic(_) => {
                        scalars.push(self.atomic(AtomicOp::Load, element.ir_type(), address, &[]));
                    }
                    _ => scalars.extend(
                        self.b
                            .load(address, &vec![element.ir_type(); count as usize]),
                    ),
                }
            });
        Ok(scalars)
    }

    pub(super) fn store(&mut self, pointer: &Pointer, scalars: &[Value]) -> Result<()> {
        self.grow(scalars.len())?;
        let memory = &self.b.memories[pointer.address.memory.0 as usize];
        let whole = pointer.layout.size() == memory.size && pointer.address.indexes.is_empty();
        if memory.space == Space::Private && whole && scalars.iter().all(|it| it.bits() == Some(0))
        {
            self.b.push(StmtKind::Zero(pointer.address.clone()));
            return Ok(());
        }
        let mut rest = scalars.iter().copied();
        pointer
            .layout
            .for_each_run(pointer.address.offset, &mut |offset, element, count| {
                let values: Vec<Value> = rest.by_ref().take(count as usize).collect();
                let address = pointer.at(offset);
                match element {
                    Layout::Atomic(_) => {
                        _ = self.atomic(AtomicOp::Store, values[0].ty(), address, &values)
                    }
                    _ => self.b.push(StmtKind::Store(address, values)),
                }
            });
        Ok(())
    }

    /// Gives the old value, of type `ty`.
    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        ty: Type,
        address: Address,
        values: &[Value],
    ) -> Value {
        let values = values.iter().map(|&it| self.b.bits_of(it)).collect();
        let old = self.b.atomic(op, ty.as_integer(), address, values);
        self.b.bitcast(ty, old)
    }
}
