//! Random numbers, which a seed makes the same bit for bit on every device.

use std::ops::Range;

use tripod::Buffer;

use crate::fusion::{self, Expression};
use crate::layout::Layout;
use crate::recompute::{Source, journaled};
use crate::storage::{Deferred, Storage};
use crate::{DType, Device, Error, Order, Result, Tensor};

tripod::kernels! {
    mod kernels = ["kernels/multiply_high.wgsl", "kernels/threefry.wgsl", "kernels/random.wgsl"];
    mod with_i64 = ["kernels/multiply_high_i64.wgsl", "kernels/threefry.wgsl", "kernels/random.wgsl"];
}

/// A seed and a count of draws. Each number on the host, and each whole tensor, is one draw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rng {
    seed: u64,
    draws: u64,
}

impl Rng {
    /// The start of this seed's sequence.
    pub fn new(seed: u64) -> Self {
        Self::from_state([seed, 0])
    }

    /// The state from which the sequence can be resumed.
    pub fn state(&self) -> [u64; 2] {
        [self.seed, self.draws]
    }

    /// Resumes from a [`Self::state`].
    pub fn from_state([seed, draws]: [u64; 2]) -> Self {
        Self { seed, draws }
    }

    /// An independent generator for each `label`, such as an epoch or a sample's index. This one
    /// does not advance.
    #[must_use]
    pub fn fork(&self, label: u64) -> Self {
        Self::new(threefry(threefry(self.seed, !self.draws), label))
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        // In a replay, a generator that outlived the first pass has moved on, and stays there.
        let [seed, draw] = journaled(Source::Rng, || self.state());
        if self.state() == [seed, draw] {
            self.draws = draw.wrapping_add(1);
        }
        threefry(seed, draw)
    }

    /// A number from 0 up to, but not including, 1.
    pub fn uniform(&mut self) -> f32 {
        (self.bits() >> 40) as f32 / (1 << 24) as f32
    }

    /// A whole number below `bound`, or 0 if there is none.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// Puts the items in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// Threefry-2x32 with 20 rounds, as in `kernels/threefry.wgsl`. The low words come first.
fn threefry(key: u64, counter: u64) -> u64 {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let ([low, high], [a, b]) = (halves(key), halves(counter));
    let keys = [low, high, low ^ high ^ 0x1bd1_1bda];
    let (mut a, mut b) = (a.wrapping_add(low), b.wrapping_add(high));
    for block in 1..=5 {
        for rotation in ROTATIONS[(block - 1) % 2] {
            a = a.wrapping_add(b);
            b = b.rotate_left(rotation) ^ a;
        }
        a = a.wrapping_add(keys[block % 3]);
        b = b
            .wrapping_add(keys[(block + 1) % 3])
            .wrapping_add(block as u32);
    }
    u64::from(b) << 32 | u64::from(a)
}

fn halves(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}

impl Tensor {
    /// `f32`s from 0 up to, but not including, 1.
    pub fn rand(device: &Device, shape: impl AsRef<[usize]>, rng: &mut Rng) -> Result<Self> {
        let draw = Draw::new(device, shape.as_ref(), rng, Distribution::Unit)?;
        if draw.dense.numel() > 0 && device.generates_kernels()? {
            // So dropout never stores its mask.
            return fusion::uniform(device, draw.params.key, draw.dense);
        }
        Ok(Self::wrap(
            device,
            draw.run(device)?,
            DType::F32,
            draw.dense,
        ))
    }

    /// `f32`s from the standard normal distribution, in steps of 2⁻²¹ and within ±6.7.
    pub fn randn(device: &Device, shape: impl AsRef<[usize]>, rng: &mut Rng) -> Result<Self> {
        sample(device, shape.as_ref(), rng, Distribution::Normal(1.0))
    }

    /// `i32`s from a range.
    pub fn randint(
        device: &Device,
        shape: impl AsRef<[usize]>,
        range: Range<i32>,
        rng: &mut Rng,
    ) -> Result<Self> {
        if range.is_empty() {
            return Err(Error::invalid(
                "randint",
                format!("the range {range:?} is empty"),
            ));
        }
        let bound = range.end.abs_diff(range.start);
        let offsets = sample(device, shape.as_ref(), rng, Distribution::Below(bound))?;
        offsets.reinterpreted(DType::I32).add(range.start)
    }

    /// A cast of floats that keeps nothing of the old ones alive, and leaves them undrawn if they are.
    pub(crate) fn cast_weights(&self, dtype: DType) -> Result<Self> {
        if let Some(draw) = self
            .shared_storage()
            .draw()
            .filter(|it| it.dtype == DType::F32)
        {
            let work = Deferred::Random(Draw { dtype, ..draw });
            return Ok(Self::from_storage(
                Storage::deferred(self.device(), work),
                dtype,
                self.layout,
            ));
        }
        self.clone().cast_now(dtype)
    }

    /// The `u32`s below `count`, in a random order.
    pub fn randperm(device: &Device, count: usize, rng: &mut Rng) -> Result<Self> {
        // Equal keys keep their order, so a second shuffle mixes the few that tied.
        let mut order = || {
            let keys = sample(device, &[count], rng, Distribution::Below(u32::MAX))?;
            keys.reinterpreted(DType::U32).argsort(0, Order::Ascending)
        };
        order()?.index_select(0, &order()?)
    }
}

pub(crate) enum Distribution {
    /// Uniform from 0 to 1.
    Unit,
    /// Uniform within this distance of 0.
    Within(f32),
    /// With this standard deviation.
    Normal(f32),
    /// Whole numbers, as the bits of the `f32`s.
    Below(u32),
}

/// One tensor's random numbers, which can be computed at any later time.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    params: kernels::Draw,
    dense: Layout,
    /// What the `f32`s are rounded to.
    dtype: DType,
}

impl Draw {
    fn new(
        device: &Device,
        shape: &[usize],
        rng: &mut Rng,
        distribution: Distribution,
    ) -> Result<Self> {
        let dense = Layout::dense(shape)?;
        device.check_fits(&dense, size_of::<u32>())?;
        let (code, bound, scale) = match distribution {
            Distribution::Unit => (kernels::UNIFORM, 0, 1.0),
            Distribution::Within(distance) => (kernels::CENTRED, 0, distance),
            Distribution::Normal(deviation) => (kernels::NORMAL, 0, deviation),
            Distribution::Below(bound) => (kernels::BELOW, bound, 1.0),
        };
        let params = kernels::Draw::new(halves(rng.bits()), code, bound, scale);
        Ok(Self {
            params,
            dense,
            dtype: DType::F32,
        })
    }

    pub(crate) fn run(&self, device: &Device) -> Result<Buffer<u32>> {
        let mut words = device.alloc_for(&self.dense)?;
        let mut call = kernels::random(self.params, words.view_mut().overwritten());
        // That form is too long for rustc, so it needs a JIT.
        if device.raw().info().capabilities.i64 && device.generates_kernels()? {
            call = call.with_kernel(with_i64::random::kernel());
        }
        device.enqueue(call.over(self.dense.numel()))?;
        if self.dtype == DType::F32 || words.is_empty() {
            return Ok(words);
        }
        let rounded = Tensor::wrap(device, words, DType::F32, self.dense).cast(self.dtype)?;
        Expression::of_tensor(&rounded)?.evaluate(device)
    }
}

fn sample(
    device: &Device,
    shape: &[usize],
    rng: &mut Rng,
    distribution: Distribution,
) -> Result<Tensor> {
    let draw = Draw::new(device, shape, rng, distribution)?;
    Ok(Tensor::wrap(
        device,
        draw.run(device)?,
        DType::F32,
        draw.dense,
    ))
}

/// The same numbers, which cost neither time nor memory until they are used.
pub(crate) fn sample_lazily(
    device: &Device,
    shape: &[usize],
    rng: &mut Rng,
    distribution: Distribution,
) -> Result<Tensor> {
    let draw = Draw::new(device, shape, rng, distribution)?;
    let dense = draw.dense;
    Ok(Tensor::from_storage(
        Storage::deferred(device, Deferred::Random(draw)),
        DType::F32,
        dense,
    ))
}
