//! Softmax and the norms: operations that need a statistic of a whole line or plane before they can
//! give any of its elements.

mod layer_norm;
mod planes;
mod softmax;

use parking_lot::Mutex;
use tripod::{Call, DeviceKind, Kernel, Wgsl};

pub(crate) use self::planes::{NormEpilogue, Running};
pub(super) use self::softmax::{Visible, softmax_backward};
use crate::{Device, Error, Result, Tensor};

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
}

impl Tasks {
    /// `call` is of the kernel that is joined to `shared.wgsl`, and `alone` is its other form.
    fn launch(&self, call: Call<'_>, alone: &'static Kernel) -> Result<()> {
        let device = &self.device;
        let cost = super::cost([self.grid[0], self.grid[1], self.length, super::READ_COST]);
        if !self.is_shared {
            return device.enqueue(call.with_kernel(alone).over(self.grid).cost(cost));
        }
        if self.length < MIN_WIDE_LEN || device.raw().info().kind == DeviceKind::Cpu {
            return device.enqueue(call.groups(self.grid).cost(cost));
        }
        let wide = widened(call.kernel())?;
        device.enqueue(call.with_kernel(wide).groups(self.grid).cost(cost))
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
        };
        let lines = [count, length, inner].map(|it| it as u32);
        (count > 0 && (1..=max).contains(&length)).then_some((tasks, lines))
    }
}

/// The same kernel with [`WIDE`] invocations. It is compiled on demand, since no CPU runs it.
fn widened(narrow: &Kernel) -> Result<&'static Kernel> {
    static KERNELS: Mutex<Vec<&Kernel>> = Mutex::new(Vec::new());
    let mut kernels = KERNELS.lock();
    if let Some(kernel) = kernels.iter().find(|it| it.name() == narrow.name()) {
        return Ok(kernel);
    }
    let kernel = Box::leak(Box::new(Kernel::from_wgsl(
        Wgsl::from(narrow).set("WIDTH", WIDE),
    )?));
    kernels.push(kernel);
    Ok(kernel)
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
