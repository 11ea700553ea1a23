//! The benchmark behind `tripod bench`. **Internal**.
//!
//! Kernels in ordinary GPU style go through `kernels!` unchanged. Sizes and method are those
//! of `peers.py`: one launch whose result is checked, then the median wall time of nine more, each
//! with its wait. Nine further launches are timed by the device's own events.

mod cases;
mod data;
pub mod gpt2;
pub mod tensors;
mod vector;

use std::time::{Duration, Instant};

use tripod::{Buffer, Call, Device, Element, Kernel, Profile, Stream};

use cases::{
    big_numbers, geometry, graphs, held_out, images, matrices, monte_carlo, numeric, primitives,
    simulations, transforms,
};
use data::check;

const RUNS: usize = 9;

macro_rules! cases {
    ($($module:ident::$name:ident),*) => {
        [$(Case { name: stringify!($name), run: $module::$name }),*]
    };
}

/// Every kernel. The CPU backend was designed on the first eight, and tuned on the next 26.
/// The last five are held out.
pub const CASES: [Case; 39] = cases![
    numeric::saxpy,
    numeric::black_scholes,
    images::mandelbrot,
    numeric::nbody,
    primitives::reduce,
    matrices::matmul_tiled,
    images::blur,
    primitives::histogram,
    primitives::scan,
    matrices::transpose_tiled,
    primitives::softmax,
    matrices::spmv,
    primitives::sort,
    images::ray_march,
    geometry::sph_density,
    geometry::bvh_trace,
    transforms::sha256,
    transforms::fft,
    transforms::attention,
    graphs::triangle_count,
    images::volume_render,
    transforms::aes_ctr,
    matrices::q4_matvec,
    transforms::biquads,
    geometry::voxel_trace,
    simulations::lattice_boltzmann,
    primitives::moe_route,
    graphs::bfs,
    simulations::cloth,
    big_numbers::modexp,
    monte_carlo::path_trace,
    monte_carlo::node2vec,
    simulations::lennard_jones,
    transforms::selective_scan,
    held_out::shallow_water,
    held_out::kyber_ntt,
    held_out::bpe_merge,
    held_out::atmosphere,
    held_out::beamform
];

/// Why a kernel has no time.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The device failed.
    #[error(transparent)]
    Device(#[from] tripod::Error),
    /// A tensor operation failed.
    #[error(transparent)]
    Tensor(#[from] tripod_tensor::Error),
    /// The kernel's output differs from the reference.
    #[error("kernel `{kernel}` got {wrong} of its {total} results wrong")]
    Wrong {
        /// Its name.
        kernel: String,
        /// The results that differ.
        wrong: usize,
        /// All its results.
        total: usize,
    },
}

/// How long some work takes, as the median of nine runs.
pub struct Times {
    /// From the first call until the wait is over.
    pub wall: Duration,
    /// Between the events round each launch and transfer, all added up.
    pub device: Duration,
    /// The run that gave `device`.
    pub profile: Profile,
}

/// One benchmark kernel, with its input and its reference.
pub struct Case {
    /// The kernel's name.
    pub name: &'static str,
    run: fn(&Bench) -> Result<Times, Error>,
}

/// Times kernels on one device.
pub struct Bench {
    stream: Stream,
    from_source: bool,
    timed: bool,
}

impl Bench {
    /// With `from_source`, kernels are compiled at run time, and not through `kernels!`.
    pub fn new(device: &Device, from_source: bool) -> Result<Self, Error> {
        Ok(Self {
            stream: device.stream()?,
            from_source,
            timed: true,
        })
    }

    /// Launches a kernel once and checks its result, without timing it.
    pub fn check(device: &Device, from_source: bool, case: &Case) -> Result<(), Error> {
        let bench = Self {
            timed: false,
            ..Self::new(device, from_source)?
        };
        (case.run)(&bench).map(drop)
    }

    /// The median time of a kernel whose result is right.
    pub fn time(&self, case: &Case) -> Result<Times, Error> {
        (case.run)(self)
    }

    /// The median cost of launching one workgroup of `saxpy`, in batches with one wait each.
    pub fn launch_cost(&self) -> Result<Duration, Error> {
        const BATCH: u32 = 1000;
        let x = self.stream.upload(&[1.0f32; 256])?;
        let mut y = self.stream.device().alloc(256)?;
        let kernel = self.variant(numeric::saxpy::saxpy::kernel())?;
        let mut batch = || {
            for _ in 0..BATCH {
                self.stream.launch(
                    numeric::saxpy::saxpy(&x, &mut y, 256)
                        .with_kernel(&kernel)
                        .groups(1),
                )?;
            }
            self.stream.synchronize()
        };
        batch()?;
        let time = median(batch)? / BATCH;
        let expected = [0.5 * BATCH as f32 * (RUNS + 1) as f32; 256];
        check(
            &kernel,
            &self.stream.download(&y)?,
            &expected,
            |a, b| a == b,
            0,
        )?;
        Ok(time)
    }

    fn variant(&self, kernel: &Kernel) -> tripod::Result<Kernel> {
        if self.from_source {
            Kernel::from_wgsl(kernel)
        } else {
            Ok(kernel.clone())
        }
    }

    /// [`Self::measure_on`], for inputs of one type.
    fn measure<I: Element, O: Element, const N: usize>(
        &self,
        inputs: [&[I]; N],
        initial: &[O],
        groups: [usize; 2],
        call: impl for<'a> Fn(&'a [Buffer<I>], &'a mut Buffer<O>) -> Call<'a>,
        verify: impl FnOnce(&Kernel, &[O]) -> Result<(), Error>,
    ) -> Result<Times, Error> {
        let inputs = inputs.iter().map(|data| self.stream.upload(data));
        let inputs = inputs.collect::<tripod::Result<Vec<_>>>()?;
        self.measure_on(&inputs[..], initial, groups, call, verify)
    }

    /// Runs `call` on `inputs` and on an output that starts as `initial`. Times it, and gives the
    /// output of the first run to `verify`.
    fn measure_on<I: ?Sized, O: Element>(
        &self,
        inputs: &I,
        initial: &[O],
        groups: [usize; 2],
        call: impl for<'a> Fn(&'a I, &'a mut Buffer<O>) -> Call<'a>,
        verify: impl FnOnce(&Kernel, &[O]) -> Result<(), Error>,
    ) -> Result<Times, Error> {
        let mut output = self.stream.upload(initial)?;
        let kernel = self.variant(call(inputs, &mut output).kernel())?;
        let run = |output: &mut Buffer<O>| {
            self.stream
                .launch(call(inputs, output).with_kernel(&kernel).groups(groups))?;
            self.stream.synchronize()
        };
        run(&mut output)?;
        let result = self.stream.download(&output)?;
        let time = match self.timed {
            true => times(self.stream.device(), || run(&mut output))?,
            false => Times {
                wall: Duration::ZERO,
                device: Duration::ZERO,
                profile: self.stream.device().profiler()?.finish()?,
            },
        };
        verify(&kernel, &result)?;
        Ok(time)
    }
}

/// `run` must wait for its work. Events slow the host down, so the two times come from different runs.
fn times<E: From<tripod::Error>>(
    device: &Device,
    mut run: impl FnMut() -> Result<(), E>,
) -> Result<Times, E> {
    let (wall, mut profiles) = (median(&mut run)?, Vec::new());
    for _ in 0..RUNS {
        let profiler = device.profiler()?;
        run()?;
        profiles.push(profiler.finish()?);
    }
    profiles.sort_by_key(Profile::device_time);
    let profile = profiles.swap_remove(RUNS / 2);
    Ok(Times {
        wall,
        device: profile.device_time(),
        profile,
    })
}

fn median<E>(mut run: impl FnMut() -> Result<(), E>) -> Result<Duration, E> {
    let mut times = [Duration::ZERO; RUNS];
    for time in &mut times {
        let start = Instant::now();
        run()?;
        *time = start.elapsed();
    }
    times.sort();
    Ok(times[RUNS / 2])
}
