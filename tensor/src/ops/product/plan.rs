//! Chooses the kernel and the grid for a batch of products. The choice follows from the sizes and
//! from what the device says of itself, and never from timing, so a run repeats.

use tripod::{DeviceInfo, Kernel, Limits};

use super::cooperative::{Matrices, matrices_for};
use super::matmul::{THIN_COLUMNS, THIN_INVOCATIONS, THIN_ROWS};
use super::variant::{Method, Tile, Variant};
use super::{Operand, Operation, Products};
use crate::ops::{READ_COST, cost};
use crate::{DType, Device, Result};

/// The thin kernel reads the right operand again for every four rows, so with more the tiles win.
pub(in crate::ops) const MAX_THIN_ROWS: usize = 8;
/// Enough workgroups of the thin kernel to fill a large GPU.
const THIN_GROUPS: usize = 512;
/// The smallest depth of a split. Storing a shorter one's partial sums would cost more than it
/// saves.
const MIN_DEPTH: usize = 256;
/// A longer split has more rounding error, and more loop iterations than some drivers allow.
const MAX_DEPTH: usize = 8192;
/// The partial sums of all splits together. This is half of what every device can bind.
const MAX_PARTIAL_SUMS: usize = 16 << 20;

/// The shapes of `tiles.wgsl`, each with the cycles that one step keeps a multiprocessor busy. Those
/// follow from its instructions for NVIDIA's GPUs, at four a cycle, and from more waiting for workgroup
/// memory in the last two. The last fits every device.
const PLAIN_TILES: [(Tile, usize); 6] = [
    (Tile::new([128, 128, 16], 256), 2400),
    (Tile::new([128, 128, 8], 256), 1250),
    (Tile::new([64, 128, 8], 128), 660),
    (Tile::new([128, 64, 8], 128), 660),
    (Tile::new([64, 64, 16], 256), 850),
    (Tile::PRECOMPILED, 130),
];

/// How a batch of products is launched.
pub(in crate::ops) struct Plan {
    /// The number of split-K slices.
    pub splits: u32,
    /// The invocations of the thin kernel that share out a sum.
    pub lanes: u32,
    pub tiles_across: u32,
    pub(super) kernel: Kernel,
    /// The type that the kernel writes.
    pub(super) result: DType,
    pub(super) groups: [usize; 3],
    pub(super) cost: u64,
}

impl Plan {
    /// `len` counts the elements of all the results.
    pub(super) fn new(device: &Device, products: &Products<'_>, len: usize) -> Result<Self> {
        let is_f32 = products.dtype == DType::F32;
        if let Some(routine) = products.routine {
            // A host routine chooses its own split.
            let method = Method::Tiles(Tile::PRECOMPILED);
            return Ok(products.plan(routine.clone(), method, 1, DType::F32));
        }
        let limits = &usable_limits(device.raw().info());
        let (method, splits, precompiled) = if products.rows <= MAX_THIN_ROWS {
            let splits = products.thin_splits(len);
            (
                Method::Thin,
                splits,
                is_f32.then(|| products.operation.thin()),
            )
        } else if is_f32 && !device.generates_kernels()? {
            let method = Method::Tiles(Tile::PRECOMPILED);
            let splits = products.bounded_splits(1, MIN_DEPTH, len);
            (method, splits, Some(products.operation.tiled()))
        } else {
            let matrices = matrices_for(device, products)?;
            let cooperative = matrices
                .into_iter()
                .flat_map(|it| products.cooperative_tiles(it));
            let (method, splits) = (products.fastest(cooperative, limits, len))
                .or_else(|| products.fastest(products.plain_tiles(limits), limits, len))
                .unwrap_or((Method::Tiles(Tile::PRECOMPILED), 1));
            (method, splits, None)
        };
        let (kernel, result) = match precompiled {
            Some(kernel) => (kernel.clone(), DType::F32),
            None => {
                let variant = Variant::new(device, products, method, splits);
                (variant.kernel(device)?, variant.result)
            }
        };
        Ok(products.plan(kernel, method, splits, result))
    }
}

/// A device that finds bugs also warns of a kernel that needs more than WebGPU's limits.
fn usable_limits(info: &DeviceInfo) -> Limits {
    let mut limits = info.limits;
    if info.capabilities.finds_bugs {
        limits.workgroup_bytes = Limits::default().workgroup_bytes;
    }
    limits
}

impl Products<'_> {
    fn plan(&self, kernel: Kernel, method: Method, splits: usize, result: DType) -> Plan {
        let size = self.tile_size(method);
        let [across, down, count] = self.groups(method, size);
        let (groups, row_cost) = match method {
            Method::Thin => ([across, down, count * splits], READ_COST),
            _ => ([across * down, 1, count * splits], size[0]),
        };
        Plan {
            splits: splits as u32,
            lanes: (THIN_INVOCATIONS * THIN_COLUMNS) / size[1] as u32,
            tiles_across: across as u32,
            kernel,
            result,
            groups,
            cost: cost([across, down, count, size[1], self.depth, row_cost]),
        }
    }

    /// The rows and columns that a workgroup computes.
    fn tile_size(&self, method: Method) -> [usize; 2] {
        match method {
            Method::Thin => thin_tile(self.lanes()),
            Method::Tiles(tile) | Method::Cooperative(tile, _) => [tile.rows, tile.columns],
        }
    }

    /// The workgroups, if each computes this many rows and columns of a result.
    fn groups(&self, method: Method, [rows, columns]: [usize; 2]) -> [usize; 3] {
        let all = match self.operation {
            // Its columns are taps and channels, and the kernel pads the channels.
            Operation::WeightGradient => {
                let channels = self.operands[1].stretch;
                self.columns / channels * channels.next_multiple_of(method.run())
            }
            _ => self.columns,
        };
        [all.div_ceil(columns), self.rows.div_ceil(rows), self.count]
    }

    /// Those of [`PLAIN_TILES`] that suit the device.
    fn plain_tiles(&self, limits: &Limits) -> impl Iterator<Item = (Method, usize)> {
        let suits = move |tile: &Tile| {
            // Addressing and fetched runs take as many registers again as the sums, or at least 47.
            let registers = (2 * tile.sums()).max(63) as u32;
            // A convolution has none to spare for a deep tile's runs.
            let is_deep = tile.sums() * tile.depth > 512;
            registers <= limits.registers && (self.operation == Operation::Matmul || !is_deep)
        };
        let tiles = PLAIN_TILES.into_iter().filter(move |it| suits(&it.0));
        tiles.map(|(tile, cycles)| (Method::Tiles(tile), cycles))
    }

    /// The shapes of `cooperative.wgsl`, each with the cycles of one step. Tensor cores wait for their
    /// operands, of which a multiprocessor gets about 24 bytes a cycle.
    fn cooperative_tiles(
        &self,
        (matrices, subgroup): (Matrices, usize),
    ) -> impl Iterator<Item = (Method, usize)> {
        // A subgroup for each of the four parts, and enough invocations to write their sums.
        let invocations = (4 * subgroup).clamp(64, 256);
        // The largest would spill, with every element of both matrices in a register of its own.
        let is_gathered = |it: &Operand<'_>| !it.alignment.is_multiple_of(matrices.run());
        let spills = self.operation == Operation::Matmul && self.operands.iter().all(is_gathered);
        let sizes = [[128, 128], [64, 128], [128, 64], [64, 64]]
            .into_iter()
            .skip(spills.into());
        // A part has at most 4 by 4 matrices.
        let sizes = sizes.filter(move |size| size.iter().all(|&it| it <= 8 * matrices.size));
        sizes.map(move |[rows, columns]| {
            // A line of a tile is four runs, or 64 bytes.
            let tile = Tile::new([rows, columns, 4 * matrices.run()], invocations);
            (
                Method::Cooperative(tile, matrices),
                (rows + columns) * 64 / 24,
            )
        })
    }

    /// The method and the splits that should take the fewest cycles, of those that fit the device.
    /// Each method comes with the cycles of one step.
    fn fastest(
        &self,
        methods: impl Iterator<Item = (Method, usize)>,
        limits: &Limits,
        len: usize,
    ) -> Option<(Method, usize)> {
        /// What a step waits for memory and for its barrier, beyond what other workgroups hide.
        const LATENCY: usize = 400;
        /// A workgroup's start and its end take as long as this many runs of depth.
        const OVERHEAD: usize = 8;
        /// The cycles of a launch that adds the splits, or rounds them. Each partial sum takes one more.
        const LAUNCH: usize = 5000;
        let processors = limits.multiprocessors.max(1) as usize;
        let launches = 1 + usize::from(self.result().is_packed());
        let mut best = None;
        for (method, cycles) in methods.filter(|it| it.0.fits(limits)) {
            let groups: usize = self.groups(method, self.tile_size(method)).iter().product();
            for per_processor in [0, 1, 2, 4, 8] {
                let splits =
                    self.bounded_splits(per_processor * processors / groups, MIN_DEPTH, len);
                let steps = (self.depth.div_ceil(splits) + OVERHEAD * method.run())
                    .div_ceil(method.depth());
                let rounds = (groups * splits).div_ceil(processors);
                let step = cost([rounds, cycles]).saturating_add(LATENCY as u64);
                let adding =
                    usize::from(splits > 1) * (launches * LAUNCH + len * splits / processors);
                let total = step
                    .saturating_mul(steps as u64)
                    .saturating_add(adding as u64);
                if best.is_none_or(|(least, _)| total < least) {
                    best = Some((total, (method, splits)));
                }
            }
        }
        best.map(|it| it.1)
    }

    /// As near to `wanted` as the depth and the memory allow.
    fn bounded_splits(&self, wanted: usize, min_depth: usize, len: usize) -> usize {
        let wanted = wanted.min(self.depth / min_depth);
        let needed = self.depth.div_ceil(MAX_DEPTH);
        wanted.max(needed).min(MAX_PARTIAL_SUMS / len).max(1)
    }

    fn thin_groups(&self, lanes: usize) -> usize {
        self.groups(Method::Thin, thin_tile(lanes)).iter().product()
    }

    fn thin_splits(&self, len: usize) -> usize {
        let lanes = self.lanes();
        // Lanes have shared out the depth already, so a slice must be longer to pay for a launch.
        let min_depth = if lanes > 1 { 2 * MIN_DEPTH } else { MIN_DEPTH };
        self.bounded_splits(THIN_GROUPS / self.thin_groups(lanes), min_depth, len)
    }

    /// The fewest lanes that keep a workgroup busy, its reads coalesced and the device full. More
    /// would only have more sums to combine.
    fn lanes(&self) -> usize {
        /// The terms that a lane should add up, at least and at most.
        const TERMS: [usize; 2] = [8, 256];
        // The elements that a GPU reads from memory at once.
        let sector = 32 / self.dtype.bytes();
        let all = THIN_INVOCATIONS as usize;
        let (min, max) = match self.operands[1].depth_is_adjacent {
            true => (sector.min(self.depth.next_power_of_two()), all),
            false => (1, all / sector),
        };
        let wants_more = |lanes: usize| {
            let (terms, tile) = (self.depth.div_ceil(lanes), thin_tile(lanes));
            let fills_device = self.thin_groups(lanes) >= THIN_GROUPS;
            let is_half_idle = tile[1] >= 2 * self.columns && terms > 1;
            is_half_idle || lanes < max && terms > TERMS[usize::from(fills_device)]
        };
        let mut lanes = min;
        while lanes < all && wants_more(lanes) {
            lanes *= 2;
        }
        lanes
    }
}

/// The rows and columns that a workgroup of the thin kernel computes.
fn thin_tile(lanes: usize) -> [usize; 2] {
    let columns = (THIN_INVOCATIONS * THIN_COLUMNS) as usize / lanes;
    [THIN_ROWS as usize, columns]
}
