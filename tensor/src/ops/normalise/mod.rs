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
/// The invocations that share a task: one gang on a CPU, and up to the second on a GPU.
const MIN_WIDTH: usize = 32;
const MAX_WIDTH: usize = 256;
/// A GPU's workgroup grows until each invocation has this many elements of a line.
const ELEMENTS_EACH: usize = 8;
/// Longer lines would leave most of a device idle, so they are built from reductions.
const MAX_ALONE_LEN: usize = 1 << 10;
const MAX_SHARED_LEN: usize = 1 << 18;

/// How invocations share a task. The fields are settings of the WGSL.
#[derive(Clone, Copy, PartialEq)]
struct Sharing {
    width: usize,
    /// Only `planes.wgsl` has these two.
    rows: usize,
    run: usize,
}

impl Sharing {
    const PRECOMPILED: Self = Self {
        width: MIN_WIDTH,
        rows: 1,
        run: 1,
    };

    fn applied_to(self, plain: &Kernel) -> Wgsl {
        let mut wgsl = Wgsl::from(plain);
        if self.run > 1 {
            // It sizes a type, which an override cannot.
            let run = format!("const RUN = {}u;", self.run);
            let text = plain.source().replace("const RUN = 1u;", &run);
            wgsl = Wgsl::new()
                .text(&format!("planes in runs of {}", self.run), &text)
                .entry(plain.name());
        }
        if self.rows > 1 {
            wgsl = wgsl.set("ROWS", self.rows as u32);
        }
        wgsl.set("WIDTH", self.width as u32)
    }
}

fn is_cpu(device: &Device) -> bool {
    device.raw().info().kind == DeviceKind::Cpu
}

/// A grid of tasks, and how many invocations share each.
#[derive(Clone)]
struct Tasks {
    device: Device,
    grid: [usize; 2],
    /// The words of one.
    length: usize,
    /// With none, each invocation has a task to itself.
    sharing: Option<Sharing>,
    /// Only the kernels of `planes.wgsl` take other types than `f32`.
    dtype: DType,
}

impl Tasks {
    /// `call` is of the kernel that is joined to `shared.wgsl`, and `alone` is its other form.
    fn launch(&self, call: Call<'_>, alone: &'static Kernel) -> Result<()> {
        let cost = super::cost([self.grid[0], self.grid[1], self.length, super::READ_COST]);
        let plain = self.sharing.map_or(alone, |_| call.kernel());
        let sharing = self.sharing.filter(|&it| it != Sharing::PRECOMPILED);
        let call = call.with_kernel(match sharing.is_some() || self.dtype.is_packed() {
            true => self.variant(plain)?,
            false => plain,
        });
        self.device.enqueue(match self.sharing {
            Some(_) => call.groups(self.grid).cost(cost),
            None => call.over(self.grid).cost(cost),
        })
    }

    /// The same kernel with these tasks' settings. It is compiled on demand.
    fn variant(&self, plain: &Kernel) -> Result<&'static Kernel> {
        type Key = (Option<Sharing>, DType, bool);
        static KERNELS: Mutex<Vec<(Key, &Kernel)>> = Mutex::new(Vec::new());
        let is_ieee = self.device.has_ieee_f16();
        let key = (self.sharing, self.dtype, is_ieee);
        let mut kernels = KERNELS.lock();
        let is_same = |it: &&(Key, &Kernel)| it.0 == key && it.1.name() == plain.name();
        if let Some((_, kernel)) = kernels.iter().find(is_same) {
            return Ok(kernel);
        }
        let wgsl = self
            .sharing
            .map_or_else(|| plain.into(), |it| it.applied_to(plain));
        let wgsl = match self.dtype {
            DType::F16 => wgsl.set("FORMAT", planes::F16).set("IEEE_F16", is_ieee),
            DType::BF16 => wgsl.set("FORMAT", planes::BF16),
            _ => wgsl,
        };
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
        let width = match is_cpu(device) {
            true => MIN_WIDTH,
            false => (length / ELEMENTS_EACH).clamp(MIN_WIDTH, MAX_WIDTH),
        };
        let tasks = Self {
            device: device.clone(),
            grid: [count, 1],
            length,
            sharing: is_shared.then_some(Sharing {
                width: width.next_power_of_two(),
                ..Sharing::PRECOMPILED
            }),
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
