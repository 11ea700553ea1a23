//! Between a binding's numbers, one after another, and its bytes, which have WGSL's padding.

use std::ops::Range;

use anyhow::{Context as _, Result, bail, ensure};
use tripod::Scalar;
use tripod_compiler::layout::Layout;
use tripod_npy::{Dtype, Field, Number};

/// A binding's type, with a length for the run-time array that it may end in.
#[derive(Clone, Copy)]
pub struct Packing<'a> {
    layout: &'a Layout,
    length: usize,
}

impl<'a> Packing<'a> {
    /// With this many elements in its array. Where the type fixes its size, `count` must agree.
    pub fn with_elements(layout: &'a Layout, count: usize) -> Result<Self> {
        let packing = Self {
            layout,
            length: count,
        };
        let fixed = match unwrapped(layout) {
            _ if layout.runtime_array().is_some() => return Ok(packing),
            Layout::Array {
                count: Some(fixed), ..
            } => *fixed as usize,
            _ => 1,
        };
        if count != packing.numbers() {
            agree(layout, "elements", fixed, count)?;
        }
        Ok(packing)
    }

    pub fn with_numbers(layout: &'a Layout, count: usize) -> Result<Self> {
        Self::fitting(layout, count, "numbers", Self::numbers)
    }

    pub fn with_bytes(layout: &'a Layout, count: usize) -> Result<Self> {
        // Structs written for wgpu are often padded to 16 bytes.
        let size = layout.size() as usize;
        let is_padded = layout.runtime_array().is_none() && count == size.next_multiple_of(16);
        Self::fitting(
            layout,
            if is_padded { size } else { count },
            "bytes",
            Self::bytes,
        )
    }

    /// With the length at which `measure` gives `count`.
    fn fitting(
        layout: &'a Layout,
        count: usize,
        unit: &str,
        measure: fn(Self) -> usize,
    ) -> Result<Self> {
        let with = |length| Self { layout, length };
        let head = measure(with(0));
        let each = measure(with(1)) - head;
        if each == 0 || count < head {
            agree(layout, unit, head + each, count)?;
            return Ok(with(0));
        }
        let after = if head == 0 {
            String::new()
        } else {
            format!(" after the first {head}")
        };
        ensure!(
            (count - head).is_multiple_of(each),
            "{layout} takes {each} {unit} for each element{after}, and {count} do not divide so"
        );
        Ok(with((count - head) / each))
    }

    fn part(self, layout: &'a Layout) -> Self {
        Self { layout, ..self }
    }

    /// The element, count and stride of a type that can be indexed.
    fn elements(self) -> Option<(Self, usize, usize)> {
        let (element, count, stride) = self.layout.elements()?;
        let count = count.map_or(self.length, |count| count as usize);
        Some((self.part(element), count, stride as usize))
    }

    /// Its size, saturating.
    pub fn bytes(self) -> usize {
        match self.layout.runtime_array() {
            Some((start, stride)) => {
                (self.length.saturating_mul(stride as usize)).saturating_add(start as usize)
            }
            None => self.layout.size() as usize,
        }
    }

    /// The size of its binding. A type of fixed size that ends halfway through a word is padded, but
    /// padding would change the length of a run-time array.
    pub fn bound_bytes(self) -> usize {
        match self.layout.runtime_array() {
            Some(_) => self.bytes(),
            None => self.bytes().next_multiple_of(4),
        }
    }

    /// How many numbers it holds, saturating.
    pub fn numbers(self) -> usize {
        match (self.layout, self.elements()) {
            (Layout::Struct { members, .. }, _) => {
                let each = members.iter().map(|it| self.part(&it.layout).numbers());
                each.fold(0, usize::saturating_add)
            }
            (_, Some((element, count, _))) => count.saturating_mul(element.numbers()),
            _ => 1,
        }
    }

    /// The numbers in each element, if it is an array.
    pub fn element_numbers(self) -> Option<usize> {
        match unwrapped(self.layout) {
            Layout::Array { element, .. } => Some(self.part(element).numbers()),
            _ => None,
        }
    }

    /// Its type and shape in NumPy, with structs as records or as rows of numbers.
    pub fn describe(self, as_records: bool) -> (Dtype, Vec<usize>) {
        let this = self.part(unwrapped(self.layout));
        if let Some((element, count, _)) = this.elements() {
            let (dtype, inner) = element.describe(as_records);
            return (dtype, [vec![count], inner].concat());
        }
        let plain = || Dtype::of(this.layout.scalar().unwrap_or(Scalar::U32));
        match this.layout {
            Layout::Struct { members, .. } if as_records => {
                let fields = members.iter().map(|member| {
                    let (dtype, shape) = this.part(&member.layout).describe(true);
                    let name = member.name.clone();
                    Field { name, dtype, shape }
                });
                (Dtype::Record(fields.collect()), Vec::new())
            }
            Layout::Struct { .. } => (plain(), vec![this.numbers()]),
            _ => (plain(), Vec::new()),
        }
    }

    /// Lays out `numbers`, of which there must be [`Self::numbers`].
    pub fn pack(self, numbers: impl Iterator<Item = Number>) -> Result<Vec<u8>> {
        let mut bytes = room(self.bytes())?;
        bytes.resize(self.bytes(), 0);
        let mut numbers = numbers.enumerate();
        self.for_each_run(0, &mut |range, scalar| {
            let slots = bytes[range].chunks_mut(scalar.bytes() as usize);
            for (slot, (index, number)) in slots.zip(&mut numbers) {
                let stored = number.store(scalar, slot);
                stored.with_context(|| format!("at index {index}"))?;
            }
            Ok(())
        })?;
        Ok(bytes)
    }

    /// Takes the padding out of its bytes.
    pub fn unpad(self, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        let mut end = 0;
        self.for_each_run(0, &mut |range, _| {
            bytes.copy_within(range.clone(), end);
            end += range.len();
            Ok(())
        })?;
        bytes.truncate(end);
        Ok(bytes)
    }

    /// Visits, in order, each range of bytes that holds numbers of one type and no padding.
    fn for_each_run(
        self,
        start: usize,
        visit: &mut impl FnMut(Range<usize>, Scalar) -> Result<()>,
    ) -> Result<()> {
        let bytes = self.bytes();
        match (self.layout.scalar(), self.layout, self.elements()) {
            (Some(scalar), ..) if bytes == scalar.bytes() as usize * self.numbers() => {
                visit(start..start + bytes, scalar)
            }
            (_, _, Some((element, count, stride))) => {
                (0..count).try_for_each(|index| element.for_each_run(start + index * stride, visit))
            }
            (_, Layout::Struct { members, .. }, _) => members.iter().try_for_each(|member| {
                let start = start + member.offset as usize;
                self.part(&member.layout).for_each_run(start, visit)
            }),
            _ => bail!("{} cannot be in a buffer", self.layout),
        }
    }
}

/// What is inside structs of one member, which shaders often wrap an array in.
fn unwrapped(layout: &Layout) -> &Layout {
    match layout {
        Layout::Struct { members, .. } if members.len() == 1 => unwrapped(&members[0].layout),
        _ => layout,
    }
}

fn agree(layout: &Layout, unit: &str, needed: usize, given: usize) -> Result<()> {
    let verdict = if given < needed { "short" } else { "long" };
    let unit = if needed == 1 {
        unit.trim_end_matches('s')
    } else {
        unit
    };
    ensure!(
        given == needed,
        "it is too {verdict}: {layout} takes {needed} {unit}, not {given}"
    );
    Ok(())
}

/// An empty vector that can grow to this size without aborting.
pub fn room(bytes: usize) -> Result<Vec<u8>> {
    let mut room = Vec::new();
    let reserved = room.try_reserve_exact(bytes).ok();
    reserved.with_context(|| format!("the host cannot allocate {bytes} bytes"))?;
    Ok(room)
}
