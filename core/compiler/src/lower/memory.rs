//! Variables, pointers, and reading or writing whole composites through them.

use std::sync::Arc;

use super::{Lowering, Pointer, Result};
use crate::Scalar;
use crate::ir::{Address, AtomicOp, Builder, Index, Space, StmtKind, Type, Unary, Value, WORD};
use crate::layout::Layout;

impl Pointer {
    /// The pointer to a member or an element. A struct's index is always a constant.
    pub(super) fn part(mut self, index: Value) -> Self {
        let layout = match (&*self.layout, self.layout.elements()) {
            (Layout::Struct { members, .. }, _) => {
                let member = &members[index.bits().unwrap_or(0) as usize];
                self.address.offset += member.offset;
                member.layout.clone()
            }
            (_, Some((element, bound, stride))) => {
                Builder::index(
                    &mut self.address,
                    Index {
                        value: index,
                        stride,
                        bound,
                    },
                );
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

fn half_after(address: &Address, words: u32) -> Address {
    Address {
        offset: address.offset + words * WORD,
        half: true,
        ..address.clone()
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
            None => self.b.push(StmtKind::Zero(pointer.address.memory)),
        }
        Ok(pointer)
    }

    /// Puts a value in memory, so that it can be indexed at run time.
    pub(super) fn spill(&mut self, layout: Arc<Layout>, scalars: &[Value]) -> Result<Pointer> {
        let Some(words) = scalars
            .iter()
            .map(|value| value.bits())
            .collect::<Option<Vec<_>>>()
        else {
            return self.private("indexed value", layout, Some(scalars));
        };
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
                        let old = self.atomic(AtomicOp::Load, address, Vec::new());
                        scalars.push(self.b.reinterpret(old, element.ir_type()));
                    }
                    Layout::Scalar(Scalar::F16) => scalars.extend(self.load_halves(address, count)),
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
            self.b.push(StmtKind::Zero(pointer.address.memory));
            return Ok(());
        }
        let mut rest = scalars.iter().copied();
        pointer
            .layout
            .for_each_run(pointer.address.offset, &mut |offset, element, count| {
                let values: Vec<Value> = rest.by_ref().take(count as usize).collect();
                let address = pointer.at(offset);
                match element {
                    Layout::Atomic(_) => _ = self.atomic(AtomicOp::Store, address, values),
                    Layout::Scalar(Scalar::F16) => self.store_halves(address, &values),
                    _ => self.b.push(StmtKind::Store(address, values)),
                }
            });
        Ok(())
    }

    /// A vector starts on a word, so its pairs move as whole words.
    fn load_halves(&mut self, address: Address, count: u32) -> Vec<Value> {
        let (last, mut halves) = (half_after(&address, count / 2), Vec::new());
        if count > 1 {
            for word in self.b.load(address, &vec![Type::I32; count as usize / 2]) {
                halves.extend(self.b.unpack_halves(word));
            }
        }
        if count % 2 == 1 {
            let bits = self.b.load(last, &[Type::I32])[0];
            halves.push(self.b.unary(Unary::FromHalf, bits));
        }
        halves
    }

    fn store_halves(&mut self, address: Address, halves: &[Value]) {
        let (pairs, rest) = halves.as_chunks();
        if let [last] = *rest {
            let bits = self.b.unary(Unary::ToHalf, last);
            self.b.push(StmtKind::Store(
                half_after(&address, pairs.len() as u32),
                vec![bits],
            ));
        }
        if !pairs.is_empty() {
            let words = pairs
                .iter()
                .map(|&[low, high]| self.b.pack_halves(low, high))
                .collect();
            self.b.push(StmtKind::Store(address, words));
        }
    }

    /// Gives the old bits.
    pub(super) fn atomic(&mut self, op: AtomicOp, address: Address, values: Vec<Value>) -> Value {
        let bits = |value| self.b.reinterpret(value, Type::I32);
        let values = values.into_iter().map(bits).collect();
        let old = self.b.var(Type::I32);
        self.b.push(StmtKind::Atomic(old, op, address, values));
        old.into()
    }
}
