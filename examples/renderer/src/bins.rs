//! Triangles sorted into tiles on the device, so that a pixel tests only those near it.

use tripod::Buffer;
use tripod_tensor::{DType, Device, Error, Result, Tensor};

use crate::Size;

tripod::kernels!(mod kernels = ["kernels/frame.wgsl", "kernels/bins.wgsl"]);

/// Each `kernels!` module has a `Frame` and an `Outline` of its own. This makes one's `Frame`.
macro_rules! frame {
    ($kernels:ident, $batch:expr) => {
        $kernels::Frame::new(
            $batch.size.map(|it| it as u32),
            $batch.tiles().map(|it| it as u32),
            $batch.triangles as u32,
        )
    };
}
pub(crate) use frame;

/// Several views of the same triangles.
#[derive(Clone, Copy)]
pub struct Batch {
    pub views: usize,
    pub triangles: usize,
    pub size: Size,
}

impl Batch {
    pub fn tiles(&self) -> [usize; 2] {
        [
            self.size[0].div_ceil(kernels::TILE_WIDTH as usize),
            self.size[1].div_ceil(kernels::TILE_HEIGHT as usize),
        ]
    }

    /// The grid of a kernel that runs for each pixel.
    pub fn pixels(&self) -> [usize; 3] {
        [self.size[0], self.size[1], self.views]
    }

    /// The shape of a tensor with a value for each pixel.
    pub fn shape(&self) -> [usize; 3] {
        [self.views, self.size[1], self.size[0]]
    }
}

/// A tile's triangles are `lists[starts[tile]..ends[tile]]`, in an order that differs from run to run.
pub struct Bins {
    pub starts: Tensor,
    pub ends: Tensor,
    pub lists: Buffer<u32>,
}

impl Bins {
    pub fn new<Outline: tripod::Element>(
        device: &Device,
        batch: Batch,
        outlines: &Buffer<Outline>,
    ) -> Result<Self> {
        let [columns, rows] = batch.tiles();
        let tiles = batch.views * rows * columns;
        let stripes = (4096 / batch.triangles.max(1)).max(rows * columns / 32_768);
        let grid = [batch.triangles, stripes.min(rows).max(1), batch.views];
        // Returns the cursors, moved on by each tile's count.
        let bin = |mut cursors: Tensor, lists: &mut Buffer<u32>, capacity: u32| -> Result<Tensor> {
            let (frame, outlines) = (frame!(kernels, batch), outlines.view().cast()?);
            let call = kernels::bin(
                frame,
                outlines,
                cursors.buffer_mut::<u32>()?,
                lists,
                capacity,
            );
            device.launch(call.over(grid))?;
            Ok(cursors)
        };

        let zeros = Tensor::full(device, [tiles], 0u32)?;
        let counts = bin(zeros, &mut device.alloc([1])?, 0)?;
        // This is the only wait for the device, because the total is the size to allocate. It is summed
        // as a float, which cannot wrap.
        let total: f32 = counts.cast(DType::F32)?.sum(..)?.item()?;
        if total > 1e9 {
            let remedy = "use a smaller picture or fewer triangles";
            return Err(Error::other(format!(
                "triangles meet tiles {total:e} times, and the limit is 1e9; {remedy}"
            )));
        }
        let capacity = (total * 1.001) as u32 + 1;
        let mut lists = device.alloc([capacity as usize])?;
        let starts = counts.cumsum(0)?.sub(&counts)?;
        let ends = bin(starts.clone(), &mut lists, capacity)?;
        Ok(Self {
            starts,
            ends,
            lists,
        })
    }
}
