//! Data parallelism over a transport that only pretends to have a second rank.

use std::cell::RefCell;

use tripod_tensor::nn::{Init, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::train::{Loader, Ranks, Trainer};
use tripod_tensor::{DType, Device, Gradients, Parameter, Result, Rng, Tensor};

use crate::cpu;

pub struct FakeRanks<'a> {
    rank: usize,
    /// Turns this rank's values into the sums. It is told how many sums came before.
    add_theirs: &'a dyn Fn(usize, &mut [f32]),
    /// The length of each sum.
    pub lengths: RefCell<Vec<usize>>,
    sent: RefCell<Vec<u8>>,
}

impl<'a> FakeRanks<'a> {
    pub fn new(add_theirs: &'a dyn Fn(usize, &mut [f32])) -> Self {
        Self {
            rank: 0,
            add_theirs,
            lengths: RefCell::default(),
            sent: RefCell::default(),
        }
    }
}

impl Ranks for FakeRanks<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        2
    }

    fn sum(&self, values: &mut [f32]) -> Result<()> {
        let mut lengths = self.lengths.borrow_mut();
        (self.add_theirs)(lengths.len(), values);
        lengths.push(values.len());
        Ok(())
    }

    fn broadcast(&self, bytes: &mut Vec<u8>) -> Result<()> {
        match self.rank {
            0 => self.sent.borrow_mut().clone_from(bytes),
            _ => bytes.clone_from(&self.sent.borrow()),
        }
        Ok(())
    }
}

/// Parameters of these lengths, and gradients that count up through them all.
pub fn counting(device: &Device, lengths: &[usize]) -> Result<(Vec<Parameter>, Gradients)> {
    let (store, mut gradients, mut start) = (Store::new(device, 0), Gradients::default(), 0);
    let mut parameters = Vec::new();
    for (at, &length) in lengths.iter().enumerate() {
        let parameter = store.parameter(&at.to_string(), [length], Init::Constant(0.0))?;
        let numbers = Vec::from_iter((start..start + length).map(|it| it as f32));
        gradients.insert(&parameter, &Tensor::new(device, numbers)?)?;
        parameters.push(parameter);
        start += length;
    }
    Ok((parameters, gradients))
}

/// The mean of those of [`counting`] and another rank's zeros.
pub fn assert_halved(parameters: &[Parameter], gradients: &Gradients) -> Result<()> {
    let mut numbers = (0..).map(|it| it as f32 / 2.0);
    for parameter in parameters {
        let means = gradients.of(parameter)?.to_vec::<f32>()?;
        let expected = numbers.by_ref().take(parameter.tensor().numel());
        assert!(means.into_iter().eq(expected));
    }
    Ok(())
}

#[test]
fn a_gradient_that_one_rank_lacks_counts_as_zero() -> Result<()> {
    let (store, mut gradients) = (Store::new(&cpu(), 0), Gradients::default());
    for name in ["mine", "theirs", "nobody's"] {
        store.parameter(name, [], Init::Constant(0.0))?;
    }
    let parameters = store.parameters();
    gradients.insert(&parameters[0], &Tensor::new(store.device(), 4.0)?)?;
    // The first sum counts the ranks that have each gradient. The bucket ends with theirs.
    let ranks = FakeRanks::new(&|earlier, values| match earlier {
        0 => values[1] += 1.0,
        _ => *values.last_mut().unwrap() += 6.0,
    });
    ranks.average(&parameters, &mut gradients)?;
    let means = parameters
        .iter()
        .map(|it| gradients.get(it)?.item::<f32>().ok());
    assert_eq!(Vec::from_iter(means), [Some(2.0), Some(3.0), None]);
    Ok(())
}

#[test]
fn strided_and_non_finite_gradients_pass_through() -> Result<()> {
    let (store, mut gradients) = (Store::new(&cpu(), 0), Gradients::default());
    let parameter = store.parameter("x", [2, 2], Init::Constant(0.0))?;
    let own = Tensor::new(store.device(), [[1.0, f32::NAN], [f32::INFINITY, 4.0]])?;
    gradients.insert(&parameter, &own.transpose(0, 1)?)?;
    let ranks = FakeRanks::new(&|earlier, values| {
        if earlier > 0 {
            values[0] -= f32::INFINITY;
        }
    });
    ranks.average(&store.parameters(), &mut gradients)?;
    let means = gradients.of(&parameter)?.to_vec::<f32>()?;
    assert_eq!(format!("{means:?}"), "[-inf, inf, NaN, 2.0]");
    Ok(())
}

#[test]
fn gradients_of_16_bits_are_added_as_f32() -> Result<()> {
    let (device, mut gradients) = (cpu(), Gradients::default());
    let mut parameters = Vec::new();
    for dtype in [DType::F16, DType::F32, DType::BF16] {
        // Twice the first is beyond an `f16`.
        let own = Tensor::new(&device, [49_152.0, -0.5, f32::INFINITY])?.cast(dtype)?;
        let parameter = Parameter::new(&own);
        gradients.insert(&parameter, &own)?;
        parameters.push(parameter);
    }
    let ranks = FakeRanks::new(&|_, values| values.iter_mut().for_each(|it| *it *= 2.0));
    ranks.average(&parameters, &mut gradients)?;
    assert_eq!(ranks.lengths.take().len(), 2);
    for parameter in &parameters {
        let mean = gradients.of(parameter)?;
        assert_eq!(mean.dtype(), parameter.tensor().dtype());
        let values = mean.cast(DType::F32)?.to_vec::<f32>()?;
        assert_eq!(values, [49_152.0, -0.5, f32::INFINITY]);
    }
    Ok(())
}

#[test]
fn buckets_hold_32_mib_or_one_larger_gradient() -> Result<()> {
    let lengths = [4 << 20, 0, 4 << 20, 1, (8 << 20) + 1, 3, 3];
    let (parameters, mut gradients) = counting(&cpu(), &lengths)?;
    let ranks = FakeRanks::new(&|_, _| ());
    ranks.average(&parameters, &mut gradients)?;
    assert_eq!(ranks.lengths.take()[1..], [8 << 20, 1, (8 << 20) + 1, 67]);
    assert_halved(&parameters, &gradients)
}

#[test]
fn buckets_fit_the_smallest_binding_of_any_rank() -> Result<()> {
    let small = Device::new(&crate::small_bindings::cpu(5000))?;
    let votes = RefCell::new(Vec::new());
    let add_votes = |earlier, values: &mut [f32]| {
        if earlier == 0 {
            let theirs = votes.replace(values.to_vec());
            values
                .iter_mut()
                .zip(theirs)
                .for_each(|(own, it)| *own += it);
        }
    };
    // The second rank's device could bind them all at once.
    for device in [small, cpu()] {
        let (parameters, mut gradients) = counting(&device, &[256; 9])?;
        let ranks = FakeRanks::new(&add_votes);
        ranks.average(&parameters, &mut gradients)?;
        assert_eq!(ranks.lengths.take()[1..], [1024, 1024, 256]);
        assert_halved(&parameters, &gradients)?;
    }
    Ok(())
}

#[test]
fn the_ranks_share_out_each_batch_and_draw_their_own_numbers() -> Result<()> {
    let (mut ranks, mut indexes, mut draws) = (FakeRanks::new(&|_, _| ()), Vec::new(), Vec::new());
    for rank in 0..2 {
        let store = Store::new(&cpu(), 0);
        let x = store.parameter("x", [], Init::Constant(0.0))?;
        let loader = Loader::new(8, 2, |samples| {
            Ok(Vec::from_iter(samples.iter().map(|it| it.index)))
        });
        ranks.rank = rank;
        let trainer = Trainer::new(&store, Optimizer::new([x.clone()], Sgd::new(1.0))?, 2);
        trainer
            .ranks(&ranks)
            .quiet(true)
            .run(&loader.shuffle(false), |batch| {
                indexes.extend(batch);
                draws.push(store.with_rng(Rng::bits));
                Ok(x.tensor())
            })?;
    }
    assert_eq!(indexes, [0, 1, 4, 5, 2, 3, 6, 7]);
    draws.sort_unstable();
    draws.dedup();
    assert_eq!(draws.len(), 4);
    Ok(())
}
