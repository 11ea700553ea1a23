//! A chain of elementwise operations, from memory that has been computed to one result.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;
use tripod::Buffer;

use super::access::Strides;
use super::pending::{Age, end_epoch};
use super::{Op, Operation, Source};
use crate::layout::Layout;
use crate::{DType, Device, Result, Tensor};

/// A chain is cut at this sum of [`Op::cost`], which bounds the time to compile it and to compute it
/// again.
const MAX_COST: usize = 64;
/// With the output, that is what every WebGPU device can bind. It also bounds the memory that a
/// pending tensor keeps alive.
pub(super) const MAX_INPUTS: usize = 7;
/// A result does not wait if that keeps a buffer alive that is this many times its size...
const MAX_HELD_RATIO: usize = 16;
/// ...and has more words than this.
const MAX_HELD_WORDS: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Value {
    Input(u8),
    /// The result of an earlier step.
    Step(u8),
    Number(u32),
    /// In place of an operand that the operation does not have.
    Unused,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub(super) name: &'static str,
    pub(super) op: Op,
    pub(super) dtype: DType,
    pub(super) result: DType,
    pub(super) operands: [Value; 3],
}

#[derive(Clone)]
pub(super) struct Input {
    /// With none, an element is its own address.
    pub(super) words: Option<Arc<Buffer<u32>>>,
    pub(super) dtype: DType,
    pub(super) strides: Strides,
}

/// It has a number of elements and no shape, so a reshape does not end a chain.
#[derive(Clone)]
pub(crate) struct Expression {
    pub(super) count: u32,
    pub(super) inputs: SmallVec<[Input; 2]>,
    /// The last one gives the result. With none, the only input is the result. Each comes with the
    /// identity of the call that made it, so that a shared subexpression is computed once. Comparing
    /// the steps themselves would make the kernel depend on the values of numbers.
    pub(super) steps: SmallVec<[(u64, Step); 1]>,
    /// That of its oldest part, so that a loop cannot carry one chain from launch to launch.
    pub(super) age: Age,
}

impl Expression {
    fn new(count: usize) -> Self {
        Self {
            count: count as u32,
            inputs: SmallVec::new(),
            steps: SmallVec::new(),
            age: Age::default(),
        }
    }

    /// The elements of a tensor that is not empty, for a kernel that is about to be launched.
    pub(crate) fn of_tensor(tensor: &Tensor) -> Result<Self> {
        let mut expression = Self::new(tensor.numel());
        expression.include(tensor, &tensor.layout)?;
        end_epoch();
        Ok(expression)
    }

    /// An operation, after as much of its operands' pending work as fits.
    #[inline]
    pub(super) fn of_operation(
        device: &Device,
        operation: &Operation<'_>,
        dense: &Layout,
    ) -> Result<Self> {
        let max_inputs = MAX_INPUTS.min(device.storage_bindings().saturating_sub(1));
        loop {
            let (mut expression, mut operands) = (Self::new(dense.numel()), [Value::Unused; 3]);
            let mut largest: Option<(usize, &Tensor)> = None;
            for (value, source) in operands.iter_mut().zip(operation.operands) {
                let size_before = expression.size();
                *value = match *source {
                    Source::Number(word) => Value::Number(word),
                    Source::Tensor(tensor) => expression.include(tensor, dense)?,
                };
                let size = expression.size() - size_before;
                if let (Value::Step(_), Source::Tensor(tensor)) = (*value, *source)
                    && largest.is_none_or(|it| size > it.0)
                {
                    largest = Some((size, tensor));
                }
            }
            let fits = expression.cost() + operation.op.cost() <= MAX_COST
                && expression.inputs.len() <= max_inputs;
            if let Some((_, tensor)) = largest.filter(|_| !fits) {
                tensor.evaluate()?;
                continue;
            }
            let step = Step {
                name: operation.name,
                op: operation.op,
                dtype: operation.dtype,
                result: operation.result,
                operands,
            };
            expression.push(step);
            return Ok(expression);
        }
    }

    pub(super) fn uniform(key: [u32; 2], count: usize) -> Self {
        let mut expression = Self::new(count);
        let index = expression.input(None, DType::U32, &Strides::dense(0, count as u32));
        expression.push(Step {
            name: "rand",
            op: Op::Uniform,
            dtype: DType::F32,
            result: DType::F32,
            operands: [index, Value::Number(key[0]), Value::Number(key[1])],
        });
        expression
    }

    fn push(&mut self, step: Step) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        self.steps
            .push((NEXT_ID.fetch_add(1, Ordering::Relaxed), step));
    }

    fn cost(&self) -> usize {
        self.steps.iter().map(|(_, step)| step.op.cost()).sum()
    }

    /// How much of the limits it uses.
    fn size(&self) -> usize {
        self.cost() * MAX_INPUTS + self.inputs.len() * MAX_COST
    }

    /// Adds a tensor, broadcast to `target`. Its pending work is taken in if each element is used
    /// once and in order. Otherwise that work is queued, and the tensor is read from memory.
    fn include(&mut self, tensor: &Tensor, target: &Layout) -> Result<Value> {
        let (storage, count) = (tensor.shared_storage(), self.count);
        let is_whole = tensor.numel() == count as usize && tensor.layout.is_dense();
        let merged =
            storage.with_pending(
                |pending| match is_whole && pending.expression.count == count {
                    true => pending.reuse().map(|other| self.merge(other)),
                    false => None,
                },
            );
        if let Some(value) = merged {
            return Ok(value);
        }
        let words = storage.words()?;
        let strides = match is_whole {
            true => Strides::dense(tensor.layout.offset, count),
            false => Strides::of(&tensor.layout.broadcast(target).unwrap_or(tensor.layout)),
        };
        Ok(self.input(Some(words), tensor.dtype(), &strides))
    }

    fn input(
        &mut self,
        words: Option<&Arc<Buffer<u32>>>,
        dtype: DType,
        strides: &Strides,
    ) -> Value {
        let is_same = |it: &Input| {
            it.words.as_ref().map(Arc::as_ptr) == words.map(Arc::as_ptr) && it.strides == *strides
        };
        let at = self.inputs.iter().position(is_same).unwrap_or_else(|| {
            let (words, strides) = (words.cloned(), strides.clone());
            self.inputs.push(Input {
                words,
                dtype,
                strides,
            });
            self.inputs.len() - 1
        });
        Value::Input(at as u8)
    }

    /// Adds the steps of `other` that this lacks, and returns its result.
    fn merge(&mut self, other: &Self) -> Value {
        if self.inputs.is_empty() {
            self.clone_from(other);
            return Value::Step(other.steps.len() as u8 - 1);
        }
        self.age = self.age.max(other.age);
        let mut results = SmallVec::<[Value; MAX_COST]>::new();
        for &(id, mut step) in &other.steps {
            let at = self
                .steps
                .iter()
                .position(|it| it.0 == id)
                .unwrap_or_else(|| {
                    step.operands = step.operands.map(|operand| match operand {
                        Value::Input(at) => {
                            let Input {
                                words,
                                dtype,
                                strides,
                            } = &other.inputs[at as usize];
                            self.input(words.as_ref(), *dtype, strides)
                        }
                        Value::Step(at) => results[at as usize],
                        other => other,
                    });
                    self.steps.push((id, step));
                    self.steps.len() - 1
                });
            results.push(Value::Step(at as u8));
        }
        results.pop().unwrap_or(Value::Unused)
    }

    /// The type of its result, though not whether words are signed.
    pub(super) fn dtype(&self) -> DType {
        let of_last_step = self.steps.last().map(|(_, step)| step.result);
        of_last_step.unwrap_or_else(|| self.inputs[0].dtype)
    }

    pub(crate) fn is_only_a_load(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether it reads a small part of a large buffer, which the result alone would let go.
    pub(super) fn holds_much_memory(&self) -> bool {
        let limit = (self.count as usize)
            .saturating_mul(MAX_HELD_RATIO)
            .max(MAX_HELD_WORDS);
        self.inputs
            .iter()
            .flat_map(|it| &it.words)
            .any(|it| it.len() > limit)
    }
}
