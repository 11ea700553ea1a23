//! Softmax and the norms: operations that need a statistic of a whole line or plane before they can
//! give any of its elements.

mod layer_norm;
mod planes;
mod softmax;

use parking_lot::Mutex;
use tripod::{Call, DeviceKind, Kernel, Wgsl};

pub(crate) use self::planes::{NormEpilogue, Running};
pub(super) use self::softmax::{Visible, softmax_backward};
use crate::{DType, Device, Error, Result, Tensor};

/// Launches the kernel of this name from the module `shared` or `alone`.
macro_rules! launch {
    ($tasks:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $tasks.launch(shared::$name($($argument),*), alone::$name::kernel())
    };
}

use launch;

/// A shorter line would leave most of a workgroup idle.
const MIN_SHARED_LEN: usize = 16;
/// From this length a GPU gives a task [`WIDE`] invocations.
const MIN_WIDE_LEN: usize = 1024;
const WIDE: u32 = 256;
/// Longer lines would leave most of a device idle, so they are built from reductions.
const MAX_ALONE_LEN: usize = 1 << 10;
const MAX_SHARED_LEN: usize = 1 << 18;

/// A grid of tasks, and how many invocations share each.
#[derive(Clone)]
struct Tasks {
    device: Device,
    grid: [usize; 2],
    /// The elements of one.
    length: usize,
    is_shared: bool,
    /// Only the kernels of `planes.wgsl` take other types than `f32`.
    dtype: DType,
}

impl Tasks {
    /// `call` is of the kernel that is joined to `shared.wgsl`, and `alone` is its other form.
    fn launch(&self, call: Call<'_>, alone: &'static Kernel) -> Result<()> {
        let device = &self.device;
        let cost = super::cost([self.grid[0], self.grid[1], self.length, super::READ_COST]);
        let is_wide = self.is_shared
            && self.length >= MIN_WIDE_LEN
            && device.raw().info().kind != DeviceKind::Cpu;
        let plain = if self.is_shared { call.kernel() } else { alone };
        let call = call.with_kernel(match is_wide || self.dtype.is_packed() {
            true => self.variant(plain, is_wide)?,
            false => plain,
        });
        device.enqueue(match self.is_shared {
            true => call.groups(self.grid).cost(cost),
            false => call.over(self.grid).cost(cost),
        })
    }

    /// The same kernel with [`WIDE`] invocations, or for 16-bit floats. It is compiled on demand.
    fn variant(&self, plain: &Kernel, is_wide: bool) -> Result<&'static Kernel> {
        type Key = (DType, [bool; 3]);
        static KERNELS: Mutex<Vec<(Key, &Kernel)>> = Mutex::new(Vec::new());
        let is_ieee = self.device.has_ieee_f16();
        let key = (self.dtype, [self.is_shared, is_wide, is_ieee]);
        let mut kernels = KERNELS.lock();
        let is_same = |it: &&(Key, &Kernel)| it.0 == key && it.1.name() == plain.name();
        if let Some((_, kernel)) = kernels.iter().find(is_same) {
            return Ok(kernel);
        }
        let mut wgsl = match self.dtype {
            DType::F16 => Wgsl::from(plain)
                .set("FORMAT", planes::F16)
                .set("IEEE_F16", is_ieee),
            DType::BF16 => Wgsl::from(plain).set("FORMAT", planes::BF16),
            _ => Wgsl::from(plain),
        };
        if is_wide {
            wgsl = wgsl.set("WIDTH", WIDE);
        }
        let kernel = Box::leak(Box::new(Kernel::from_wgsl(wgsl)?));
        kernels.push((key, kernel));
        Ok(kernel)
    }

    /// One for each line along the middle of (outer, length, inner), with the words of `Lines` in
    /// `lines.wgsl`. It is `None` if there are no elements, or the lines are too long.
    fn of_lines(device: &Device, [outer, length, inner]: [usize; 3]) -> Option<(Self, [u32; 3])> {
        let is_shared = inner == 1 && length >= MIN_SHARED_LEN;
        let (count, max) = (
            outer * inner,
            if is_shared {
                MAX_SHARED_LEN
            } else {
                MAX_ALONE_LEN
            },
        );
        let tasks = Self {
            device: device.clone(),
            grid: [count, 1],
            length,
            is_shared,
            dtype: DType::F32,
        };
        let lines = [count, length, inner].map(|it| it as u32);
        (count > 0 && (1..=max).contains(&length)).then_some((tasks, lines))
    }
}

fn expect_epsilon(name: &'static str, epsilon: f32) -> Result<()> {
    match epsilon >= 0.0 {
        true => Ok(()),
        false => Err(Error::invalid(
            name,
            format!("epsilon is {epsilon}, not 0 or more"),
        )),
    }
}

/// A dense copy if it needs one, with no gradient.
fn dense(tensor: &Tensor) -> Result<Tensor> {
    tensor.detach().contiguous()
}
