//! Where the variables of a small state space lie.
//!
//! Their bytes are packed as on a GPU, but their addresses are far apart and no more aligned than
//! was declared. So running off one array faults instead of reaching the next.

use std::ops::Range;

const SPACING_BITS: u32 = 20;

#[derive(Clone)]
struct Placed {
    address: u32,
    bytes: Range<usize>,
}

#[derive(Clone, Default)]
pub struct Layout {
    variables: Vec<Placed>,
    size: usize,
    /// The variable whose size comes with the launch. All those of no size are this one.
    dynamic: Option<usize>,
}

impl Layout {
    /// Adds a variable and returns its address and its offset among the bytes, if it fits.
    pub fn place(
        &mut self,
        size: Option<usize>,
        align: usize,
        limit: usize,
    ) -> Option<(u32, usize)> {
        if let (None, Some(dynamic)) = (size, self.dynamic) {
            return Some((self.variables[dynamic].address, 0));
        }
        let start = self.size.next_multiple_of(align);
        let end = start
            .checked_add(size.unwrap_or(0))
            .filter(|&end| end <= limit)?;
        let address =
            u32::try_from(((self.variables.len() as u64 + 1) << SPACING_BITS) + align as u64)
                .ok()?;
        if size.is_none() {
            self.dynamic = Some(self.variables.len());
        }
        let bytes = start..end;
        self.variables.push(Placed { address, bytes });
        self.size = end;
        Some((address, start))
    }

    pub fn with_dynamic(&self, bytes: usize) -> Self {
        let mut layout = self.clone();
        if let Some(dynamic) = self.dynamic {
            layout.size += bytes;
            layout.variables[dynamic].bytes = self.size..layout.size;
        }
        layout
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn variables(&self) -> impl Iterator<Item = Range<usize>> {
        self.variables.iter().map(|placed| placed.bytes.clone())
    }

    /// The bytes of the variable that `address` is near, and its offset from their start.
    pub fn locate(&self, address: u32) -> Option<(Range<usize>, usize)> {
        let index = ((address >> SPACING_BITS) as usize).wrapping_sub(1);
        let placed = self.variables.get(index)?;
        let offset = address.checked_sub(placed.address)?;
        Some((placed.bytes.clone(), offset as usize))
    }
}
