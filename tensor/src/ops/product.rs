//! Launches the tiled product of `kernels/product/`, for `matmul` and `conv2d`.

use std::sync::LazyLock;

use tripod::{Call, Execution, Kernel, Launch, ViewMut, host};

use self::matmul::{TILE_COLUMNS, TILE_ROWS};
use crate::{Device, Result, Tensor};

tripod::kernels! {
    pub(super) mod matmul = ["kernels/product/tiles.wgsl", "kernels/product/matmul.wgsl"];
    pub(super) mod forward = [
        "kernels/product/tiles.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/forward.wgsl",
        "kernels/relu.wgsl",
    ];
    pub(super) mod of_input = [
        "kernels/product/tiles.wgsl",
        "kernels/product/convolution.wgsl",
        "kernels/product/input_gradient.wgsl",
    ];
    pub(super) mod of_weight = [
        "kernels/product/tiles.wgsl",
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

/// A batch of products, none of whose sizes is zero. If their sizes differ, these are the largest.
pub(super) struct Products {
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// Whether ReLU follows. The kernel does that itself, except with split-K.
    pub relu: bool,
}

/// The workgroups of a batch of products, and their multiply-adds.
pub(super) struct Grid {
    groups: [usize; 3],
    cost: u64,
}

impl Grid {
    pub fn of(self, call: Call<'_>) -> Launch<'_> {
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
    /// Chooses the number of split-K slices, and calls `launch` with it, the output and the grid.
    /// `launch` must run `kernel`. With more than one slice, a second kernel then adds the partial
    /// sums.
    pub fn run(
        &self,
        device: &Device,
        kernel: &Kernel,
        shape: &[usize],
        launch: impl FnOnce(u32, ViewMut<'_, f32>, Grid) -> Result<()>,
    ) -> Result<Tensor> {
        let across = self.columns.div_ceil(TILE_COLUMNS as usize);
        let down = self.rows.div_ceil(TILE_ROWS as usize);
        let mut result = device.alloc::<f32>(shape)?;
        let len = result.len();
        let splits = match device.raw().load(kernel)? {
            // A host routine chooses its own split.
            Execution::Twin => 1,
            _ => self.splits(across * down * self.count, len),
        };
        let tile = (TILE_ROWS * TILE_COLUMNS) as usize;
        let grid = Grid {
            groups: [across, down, self.count * splits],
            cost: super::cost([across, down, self.count, tile, self.depth]),
        };
        if splits == 1 {
            launch(1, result.view_mut().overwritten(), grid)?;
        } else {
            let mut partials = device.alloc::<f32>([splits, len])?;
            launch(splits as u32, partials.view_mut().overwritten(), grid)?;
            let params = op::Splits::new(len as u32, splits as u32, self.relu.into());
            device.enqueue(
                op::add_splits(params, &partials, result.view_mut().overwritten()).over(len),
            )?;
        }
        Tensor::from_buffer(device, result, shape)
    }

    fn splits(&self, groups: usize, len: usize) -> usize {
        let to_fill_the_device = (TARGET_GROUPS / groups).min(self.depth / MIN_DEPTH);
        let wanted = to_fill_the_device.max(self.depth.div_ceil(MAX_DEPTH));
        wanted.min(MAX_PARTIAL_SUMS / len).max(1)
    }
}
