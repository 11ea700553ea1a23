//! Launches the tiled product of `kernels/product/`, for `matmul` and `conv2d`.

use tripod::{Call, Execution, Kernel, Launch, ViewMut};

use super::matmul::op::{TILE_COLUMNS, TILE_ROWS};
use crate::{Device, Result, Tensor};

tripod::kernels!(mod op = ["kernels/product/add_splits.wgsl", "kernels/rectify.wgsl"]);

/// Enough workgroups to fill a large GPU.
const WANTED_GROUPS: usize = 512;
/// A shorter part of a sum would not repay being stored.
const LEAST_DEPTH: usize = 256;
/// A longer one rounds worse, and takes more rounds than some drivers allow.
const MOST_DEPTH: usize = 8192;
/// All the parts together, which is half of what every device can bind.
const MOST_PARTIAL_SUMS: usize = 16 << 20;

/// A batch of products, none of whose sizes is zero. Where they differ, these are the largest's.
pub(super) struct Products {
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// Whether ReLU follows. The kernel does that itself, unless its sums are split.
    pub rectifies: bool,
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

impl Products {
    /// Has `launch` run `kernel`, given the parts to cut each sum into, the memory for them, and
    /// the grid. Then it adds up the parts.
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
            let mut parts = device.alloc::<f32>([splits, len])?;
            launch(splits as u32, parts.view_mut().overwritten(), grid)?;
            let job = op::Splits::new(len as u32, splits as u32, self.rectifies.into());
            device
                .launch(op::add_splits(job, &parts, result.view_mut().overwritten()).over(len))?;
        }
        Tensor::from_buffer(device, result, shape)
    }

    fn splits(&self, groups: usize, len: usize) -> usize {
        let to_fill_the_device = (WANTED_GROUPS / groups).min(self.depth / LEAST_DEPTH);
        let wanted = to_fill_the_device.max(self.depth.div_ceil(MOST_DEPTH));
        wanted.min(MOST_PARTIAL_SUMS / len).max(1)
    }
}
