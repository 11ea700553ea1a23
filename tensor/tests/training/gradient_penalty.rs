//! A gradient is a constant, and `backward` warns once of one that was not detached.

use tempfile::tempdir;
use tripod_cuda_sim::testing::simulate;
use tripod_tensor::optim::{LossScaler, Optimizer, Sgd, clip_norm};
use tripod_tensor::{DType, Gradients, Parameter, Precision, Result, Tensor, no_grad};

use crate::job::Job;
use crate::{assert_says, cpu};

/// A parameter of 3s, and the gradients of the sum of its squares.
fn start() -> Result<(Parameter, Gradients)> {
    let x = Parameter::new(&Tensor::full(&cpu(), [2, 2], 3.0)?);
    let gradients = x.tensor().square()?.sum(..)?.backward()?;
    Ok((x, gradients))
}

#[test]
fn a_penalty_adds_nothing_and_warns_once() {
    let penalties: [fn(&Parameter, &mut Gradients) -> Result<Tensor>; 3] = [
        |x, all| {
            all.of(x)?
                .t()?
                .contiguous()?
                .square()?
                .sum(1)?
                .sqrt()?
                .sub(1)?
                .mean(..)
        },
        |x, all| {
            all.accumulate(all.clone())?;
            clip_norm(std::slice::from_ref(x), all, 1.0)?;
            let gradient = all.of(x)?.cast(DType::BF16)?;
            Tensor::cat(&[&gradient, &gradient], 0)?
                .cast(DType::F32)?
                .max(..)
        },
        |x, all| clip_norm(std::slice::from_ref(x), all, 1.0),
    ];
    for penalty in penalties {
        let run = || {
            let (x, mut gradients) = start()?;
            for _ in 0..2 {
                let penalty = penalty(&x, &mut gradients)?;
                assert!(!penalty.is_tracked());
                let gradients = x.tensor().sum(..)?.add(penalty)?.backward()?;
                assert_eq!(gradients.of(&x)?.to_vec::<f32>()?, [1.0; 4]);
            }
            Result::<_>::Ok(())
        };
        if let Some(warnings) = simulate(&[], || run().unwrap()) {
            assert_says(&warnings, &["gradient penalty", "`detach`"]);
            assert_eq!(warnings.lines().count(), 1, "{warnings}");
        }
    }
}

#[test]
fn ordinary_uses_of_a_gradient_do_not_warn() {
    let run = || {
        let (x, mut gradients) = start()?;
        let gradient = gradients.of(&x)?.clone();
        let stepped = || x.tensor().sub(gradient.mul(0.1)?);
        for constant in [
            gradient.detach(),
            no_grad(stepped)?,
            stepped()?.requires_grad()?,
        ] {
            x.tensor().mul(constant)?.sum(..)?.backward()?;
        }
        // The chain rule by hand, a mask, and an update by hand.
        x.tensor().exp()?.backward_with(&gradient)?;
        x.tensor()
            .masked_fill(&gradient.gt(0)?, 0)?
            .sum(..)?
            .backward()?;
        x.set(&stepped()?)?;
        let optimizer = Optimizer::new([x.clone()], Sgd::new(0.1).momentum(0.5))?;
        let mut optimizer = optimizer.loss_scaler(LossScaler::new(2.0)?);
        for _ in 0..2 {
            gradients.accumulate(optimizer.backward(&x.tensor().square()?.sum(..)?)?)?;
            clip_norm(&optimizer.parameters(), &mut gradients, 1.0)?;
            optimizer.step(&gradients)?;
        }
        let folder = tempdir().unwrap();
        let job = Job::new(&folder).with(|job| (job.steps, job.precision) = (4, Precision::BF16));
        job.with(|job| (job.accumulate, job.has_ema) = (2, true))
            .run()
    };
    if let Some(warnings) = simulate(&[], || drop(run().unwrap())) {
        assert_eq!(warnings, "");
    }
}
