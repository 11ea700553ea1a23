//! The memory that a block sees, and checked access to it.

use super::heap::Heap;
use super::kernel::{Access, Kernel, MatrixLoad, Update};
use super::lanes::{Mask, Register, Row, WARP, lanes};
use super::layout::Layout;
use super::types::Space;
use super::{Cause, Launch, poison};

/// The lanes of one warp that take a step together.
pub struct Active<'a> {
    pub rows: &'a mut [Row],
    pub mask: Mask,
    pub first_thread: usize,
}

pub struct Spaces<'a> {
    heap: &'a mut Heap,
    kernel: &'a Kernel,
    shared_layout: Layout,
    shared: Vec<u8>,
    /// Each thread's, one after another.
    local: Vec<u8>,
    constants: Vec<u8>,
    parameters: Vec<u8>,
}

impl<'a> Spaces<'a> {
    pub fn new(launch: &'a Launch, heap: &'a mut Heap) -> Self {
        let kernel = &*launch.kernel;
        let shared_layout = kernel.shared.with_dynamic(launch.dynamic_shared as usize);
        Self {
            heap,
            kernel,
            shared: vec![0; shared_layout.size()],
            shared_layout,
            local: vec![0; kernel.local.size() * launch.threads()],
            constants: kernel.constant_bytes.clone(),
            parameters: launch.parameters.clone(),
        }
    }

    pub fn start_block(&mut self) {
        poison(&mut self.shared);
        poison(&mut self.local);
    }

    pub fn load(
        &mut self,
        active: Active,
        access: Access,
        destinations: &[(Register, u64)],
    ) -> Result<(), Cause> {
        let width = access.ty.bytes();
        // Most accesses are of one word, so they get a loop in which the size is a constant.
        if let (4, &[(register, mask)]) = (width, destinations) {
            return self.visit(active, access, 4, false, |rows, lane, bytes| {
                rows[register][lane] = access.ty.extend(read(bytes)) & mask;
            });
        }
        let size = width * destinations.len();
        self.visit(active, access, size, false, |rows, lane, bytes| {
            for (index, &(register, mask)) in destinations.iter().enumerate() {
                let element = &bytes[index * width..][..width];
                rows[register][lane] = access.ty.extend(read(element)) & mask;
            }
        })
    }

    /// Each four lanes get a row of each matrix, or a column, and each lane two elements of it.
    pub fn load_matrices(&mut self, active: Active, load: &MatrixLoad) -> Result<(), Cause> {
        const ROW_BYTES: usize = 16;
        let (rows, first_thread) = (active.rows, active.first_thread);
        let (access, mask) = (load.access, load.addressing_lanes);
        if access.space == Space::Generic {
            for lane in lanes(mask) {
                let address = rows[access.base][lane].wrapping_add(access.offset);
                if Space::containing(address) != Space::Shared {
                    return Err(Cause::OutOfBounds {
                        thread: first_thread + lane,
                        space: Space::Shared,
                        address,
                        size: ROW_BYTES,
                    });
                }
            }
        }
        let mut loaded = [[[0; 2]; 8]; WARP];
        let addressing = Active {
            rows,
            mask,
            first_thread,
        };
        self.visit(addressing, access, ROW_BYTES, false, |_, lane, bytes| {
            loaded[lane].as_flattened_mut().copy_from_slice(bytes);
        })?;
        for (&destination, matrix) in load.destinations.iter().zip(loaded.chunks(8)) {
            for (lane, value) in rows[destination].iter_mut().enumerate() {
                let (across, along) = (lane / 4, lane % 4 * 2);
                let [[a, b], [c, d]] = [along, along + 1].map(|along| match load.transpose {
                    true => matrix[along][across],
                    false => matrix[across][along],
                });
                *value = u32::from_le_bytes([a, b, c, d]).into();
            }
        }
        Ok(())
    }

    pub fn store(
        &mut self,
        active: Active,
        access: Access,
        sources: &[Register],
    ) -> Result<(), Cause> {
        let width = access.ty.bytes();
        if let (4, &[register]) = (width, sources) {
            return self.visit(active, access, 4, true, |rows, lane, bytes| {
                write(bytes, rows[register][lane]);
            });
        }
        let size = width * sources.len();
        self.visit(active, access, size, true, |rows, lane, bytes| {
            for (index, &register) in sources.iter().enumerate() {
                write(&mut bytes[index * width..][..width], rows[register][lane]);
            }
        })
    }

    pub fn atomic(
        &mut self,
        active: Active,
        access: Access,
        result: Register,
        sources: [Register; 2],
        update: &Update,
    ) -> Result<(), Cause> {
        self.visit(
            active,
            access,
            access.ty.bytes(),
            true,
            |rows, lane, bytes| {
                let old = read(bytes);
                write(bytes, update(old, sources.map(|source| rows[source][lane])));
                rows[result][lane] = old;
            },
        )
    }

    /// Calls `action` with each lane's `size` bytes. `size` is a power of two.
    #[inline(always)]
    fn visit(
        &mut self,
        active: Active,
        access: Access,
        size: usize,
        writes: bool,
        mut action: impl FnMut(&mut [Row], usize, &mut [u8]),
    ) -> Result<(), Cause> {
        // The small spaces have 32-bit addresses.
        let wrap = if access.space.window() == 0 {
            u64::MAX
        } else {
            u32::MAX.into()
        };
        let address_in =
            |rows: &[Row], lane: usize| rows[access.base][lane].wrapping_add(access.offset) & wrap;
        let misaligned = |address: u64| address & (size as u64 - 1) != 0;
        let mut pending = active.mask;
        // Lanes nearly always share an array: find the first lane's, and serve all that are in it.
        while let Some(leader) = lanes(pending).next() {
            let (address, thread) = (
                address_in(active.rows, leader),
                active.first_thread + leader,
            );
            let space = match access.space {
                Space::Generic => Space::containing(address),
                space => space,
            };
            let (array, offset) = self
                .locate(space, address, thread, writes)
                .filter(|(array, offset)| offset + size <= array.len())
                .ok_or(Cause::OutOfBounds {
                    thread,
                    space,
                    address,
                    size,
                })?;
            if misaligned(address) {
                return Err(Cause::Misaligned {
                    thread,
                    space,
                    address,
                    size,
                });
            }
            let (start, last) = (address - offset as u64, (array.len() - size) as u64);
            let sharing = if space == Space::Local {
                1 << leader
            } else {
                pending
            };
            for lane in lanes(sharing) {
                let address = address_in(active.rows, lane);
                let offset = address.wrapping_sub(start);
                if offset > last || misaligned(address) {
                    break;
                }
                action(active.rows, lane, &mut array[offset as usize..][..size]);
                pending &= pending - 1;
            }
        }
        Ok(())
    }

    /// The allocation or variable that `address` is near, and its offset from the start of that.
    fn locate(
        &mut self,
        space: Space,
        address: u64,
        thread: usize,
        writes: bool,
    ) -> Option<(&mut [u8], usize)> {
        let kernel = self.kernel;
        let (layout, bytes) = match space {
            Space::Generic | Space::Global => return self.heap.locate(address),
            Space::Shared => (&self.shared_layout, &mut self.shared[..]),
            Space::Local => (
                &kernel.local,
                &mut self.local[thread * kernel.local.size()..],
            ),
            Space::Const | Space::Param if writes => return None,
            Space::Const => (&kernel.constants, &mut self.constants[..]),
            Space::Param => (&kernel.parameters, &mut self.parameters[..]),
        };
        let (variable, offset) = layout.locate(address as u32)?;
        Some((bytes.get_mut(variable)?, offset))
    }
}

#[inline(always)]
fn read(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => (bytes.iter().rev()).fold(0, |value, &byte| (value << 8) | u64::from(byte)),
    }
}

#[inline(always)]
fn write(bytes: &mut [u8], value: u64) {
    match bytes.len() {
        4 => bytes.copy_from_slice(&(value as u32).to_le_bytes()),
        size => bytes.copy_from_slice(&value.to_le_bytes()[..size]),
    }
}
