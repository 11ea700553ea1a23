//! Data parallelism over a transport that only pretends to have a second rank.

use std::cell::RefCell;

use tripod_tensor::nn::{Init, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::train::{Loader, Ranks, Trainer};
use tripod_tensor::{Gradients, Result, Rng, Tensor};

use crate::cpu;

struct FakeRanks<'a> {
    rank: usize,
    /// What the other rank adds to a sum.
    theirs: &'a [f32],
    sent: &'a RefCell<Vec<u8>>,
}

impl Ranks for FakeRanks<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        2
    }

    fn sum(&self, values: &mut [f32]) -> Result<()> {
        values
            .iter_mut()
            .zip(self.theirs)
            .for_each(|(own, theirs)| *own += theirs);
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

#[test]
fn a_gradient_that_one_rank_lacks_counts_as_zero() -> Result<()> {
    let (store, mut gradients) = (Store::new(&cpu(), 0), Gradients::default());
    for name in ["mine", "theirs", "nobody's"] {
        store.parameter(name, [], Init::Constant(0.0))?;
    }
    let parameters = store.parameters();
    gradients.insert(&parameters[0], &Tensor::new(store.device(), 4.0)?)?;
    let (theirs, sent) = (&[0.0, 0.0, 1.0, 6.0, 0.0, 0.0], &RefCell::default());
    FakeRanks {
        rank: 0,
        theirs,
        sent,
    }
    .average(&parameters, &mut gradients)?;
    let means = parameters
        .iter()
        .map(|it| gradients.get(it)?.item::<f32>().ok());
    assert_eq!(Vec::from_iter(means), [Some(2.0), Some(3.0), None]);
    Ok(())
}

#[test]
fn the_ranks_share_out_each_batch_and_draw_their_own_numbers() -> Result<()> {
    let (sent, mut indexes, mut draws) = (&RefCell::default(), Vec::new(), Vec::new());
    for rank in 0..2 {
        let store = Store::new(&cpu(), 0);
        let x = store.parameter("x", [], Init::Constant(0.0))?;
        let loader = Loader::new(8, 2, |samples| {
            Ok(Vec::from_iter(samples.iter().map(|it| it.index)))
        });
        let ranks = FakeRanks {
            rank,
            theirs: &[],
            sent,
        };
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
