//! Launches the products of `kernels/product/`, for `matmul` and `conv2d`.

use std::sync::LazyLock;

use tripod::{Call, Execution, Kernel, Launch, ViewMut, host};

use self::matmul::{THIN_COLUMNS, THIN_INVOCATIONS, THIN_ROWS, TILE_COLUMNS, TILE_ROWS};
use super::{READ_COST, cost};
use crate::{Device, Result, Tensor};

tripod::kernels! {
    pub(super) mod matmul = [
        "kernels/product/tiles.wgsl",
        "kernels/product/thin.wgsl",
        "kernels/product/matmul.wgsl",
    ];
    pub(super) mod forward = [
        "kernels/product/tiles.wgsl",
        "kernels/product/thin.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/forward.wgsl",
        "kernels/relu.wgsl",
    ];
    pub(super) mod of_input = [
        "kernels/product/tiles.wgsl",
        "kernels/product/thin.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/input_gradient.wgsl",
    ];
    pub(super) mod of_weight = [
        "kernels/product/tiles.wgsl",
        "kernels/product/thin.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/weight_gradient.wgsl",
    ];
    mod op = ["kernels/product/add_splits.wgsl", "kernels/relu.wgsl"];
}

/// Enough workgroups to fill a large GPU.
const TARGET_GROUPS: usize = 512;
/// The smallest depth of a split. Storing a shorter one's partial sums would cost more than it
/// saves.
const MIN_DEPTH: usize = 256;
/// A longer split has more rounding error, and more loop iterations than some drivers allow.
const MAX_DEPTH: usize = 8192;
/// The partial sums of all splits together. This is half of what every device can bind.
const MAX_PARTIAL_SUMS: usize = 16 << 20;
/// The thin kernel reads the right operand again for every four rows, so with more the tiles win.
pub(super) const MAX_THIN_ROWS: usize = 8;

/// A batch of products, none of whose sizes is zero. If their sizes differ, these are the largest.
pub(super) struct Products {
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// Whether the right operand's depth is adjacent in memory, and not its columns.
    pub right_along_depth: bool,
    /// Whether ReLU follows. The kernel does that itself, except with split-K.
    pub relu: bool,
}

/// The kernels of one operation. They have the same bindings.
pub(super) struct Kernels<'a> {
    pub tiled: &'a Kernel,
    pub thin: &'a Kernel,
    /// One with the host routine to run, if there is one for this device and these sizes.
    pub routine: Option<&'a Kernel>,
}

/// How a batch of products is launched.
pub(super) struct Plan<'a> {
    /// The number of split-K slices.
    pub splits: u32,
    /// The invocations of the thin kernel that share out a sum.
    pub lanes: u32,
    kernel: &'a Kernel,
    groups: [usize; 3],
    cost: u64,
}

impl<'a> Plan<'a> {
    pub fn of(&self, call: Call<'a>) -> Launch<'a> {
        let call = call.with_kernel(self.kernel);
        call.groups(self.groups).cost(self.cost)
    }
}

/// Whether the device says that it runs host routines. One that does not must get the plain kernels:
/// it may pass its work on to the CPU, which would run a routine on params that were meant for WGSL.
///
/// An unoptimised build uses none, because the WGSL is then far faster than they are.
pub(super) fn runs_host_routines(device: &Device) -> Result<bool> {
    // It is never launched. Being small, it costs a GPU little to load.
    static PROBE: LazyLock<Kernel> =
        LazyLock::new(|| host::attach(op::add_splits::kernel(), "probe", |_| Ok(())));
    Ok(!cfg!(unoptimised) && device.raw().load(&PROBE)? == Execution::Twin)
}

impl Products {
    /// Chooses a kernel and its grid, and calls `launch` with them and the output. With more than
    /// one split-K slice, a second kernel then adds the partial sums.
    pub fn run(
        &self,
        device: &Device,
        kernels: Kernels<'_>,
        shape: &[usize],
        launch: impl FnOnce(&Plan<'_>, ViewMut<'_, f32>) -> Result<()>,
    ) -> Result<Tensor> {
        let mut result = device.alloc::<f32>(shape)?;
        let len = result.len();
        let plan = self.plan(kernels, len);
        if plan.splits == 1 {
            launch(&plan, result.view_mut().overwritten())?;
        } else {
            let mut partials = device.alloc::<f32>([plan.splits as usize, len])?;
            launch(&plan, partials.view_mut().overwritten())?;
            let params = op::Splits::new(len as u32, plan.splits, self.relu.into());
            device.enqueue(
                op::add_splits(params, &partials, result.view_mut().overwritten()).over(len),
            )?;
        }
        Tensor::from_buffer(device, result, shape)
    }

    /// `len` counts the elements of all the results.
    fn plan<'a>(&self, kernels: Kernels<'a>, len: usize) -> Plan<'a> {
        let (kernel, lanes, tile, row_cost) = if self.rows <= MAX_THIN_ROWS {
            let lanes = self.lanes();
            (kernels.thin, lanes, thin_tile(lanes), READ_COST)
        } else {
            let tile = [TILE_ROWS as usize, TILE_COLUMNS as usize];
            (kernels.tiled, 1, tile, tile[0])
        };
        let [across, down, count] = self.groups(tile);
        let splits = match kernels.routine {
            // A host routine chooses its own split.
            Some(_) => 1,
            None => self.splits(across * down * count, lanes, len),
        };
        Plan {
            splits: splits as u32,
            lanes: lanes as u32,
            kernel: kernels.routine.unwrap_or(kernel),
            groups: [across, down, count * splits],
            cost: cost([across, down, count, tile[1], self.depth, row_cost]),
        }
    }

    /// The workgroups, if each computes this many rows and columns of a result.
    fn groups(&self, [rows, columns]: [usize; 2]) -> [usize; 3] {
        let (across, down) = (self.columns.div_ceil(columns), self.rows.div_ceil(rows));
        [across, down, self.count]
    }

    /// The fewest lanes that keep a workgroup busy, its reads coalesced and the device full. More
    /// would only have more sums to combine.
    fn lanes(&self) -> usize {
        /// The words that a GPU reads from memory at once.
        const SECTOR: usize = 8;
        /// The terms that a lane should add up, at least and at most.
        const TERMS: [usize; 2] = [8, 256];
        let all = THIN_INVOCATIONS as usize;
        let (min, max) = match self.right_along_depth {
            true => (SECTOR.min(self.depth.next_power_of_two()), all),
            false => (1, all / SECTOR),
        };
        let wants_more = |lanes: usize| {
            let (terms, tile) = (self.depth.div_ceil(lanes), thin_tile(lanes));
            let fills_device = self.groups(tile).iter().product::<usize>() >= TARGET_GROUPS;
            let is_half_idle = tile[1] >= 2 * self.columns && terms > 1;
            is_half_idle || lanes < max && terms > TERMS[usize::from(fills_device)]
        };
        let mut lanes = min;
        while lanes < all && wants_more(lanes) {
            lanes *= 2;
        }
        lanes
    }

    fn splits(&self, groups: usize, lanes: usize, len: usize) -> usize {
        // Lanes have shared out the depth already, so a slice must be longer to pay for a launch.
        let min_depth = if lanes > 1 { 2 * MIN_DEPTH } else { MIN_DEPTH };
        let to_fill_the_device = (TARGET_GROUPS / groups).min(self.depth / min_depth);
        let wanted = to_fill_the_device.max(self.depth.div_ceil(MAX_DEPTH));
        wanted.min(MAX_PARTIAL_SUMS / len).max(1)
    }
}

/// The rows and columns that a workgroup of the thin kernel computes.
fn thin_tile(lanes: usize) -> [usize; 2] {
    let columns = (THIN_INVOCATIONS * THIN_COLUMNS) as usize / lanes;
    [THIN_ROWS as usize, columns]
}
