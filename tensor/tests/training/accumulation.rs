//! Steps of several batches. `mpi.rs` has them on two ranks.

use tempfile::tempdir;
use tripod_tensor::nn::{Init, Store};
use tripod_tensor::optim::{LossScaler, Optimizer, Sgd};
use tripod_tensor::train::{Loader, Trainer};
use tripod_tensor::{DType, Precision, Result, Tensor};

use crate::job::{Fault, Job};
use crate::{assert_fails, cpu};

#[test]
fn a_step_of_several_batches_equals_one_of_them_all() -> Result<()> {
    let folder = tempdir().unwrap();
    let job = |name, batch_size, accumulate| {
        Job::new(folder.path().join(name)).with(|job| {
            (job.has_state, job.batch_size, job.accumulate) = (false, batch_size, accumulate)
        })
    };
    let (whole, parts) = (job("whole", 6, 1), job("parts", 2, 3));
    whole.run()?;
    // The split may change at a resume.
    assert_fails(
        job("parts", 3, 2).with_fault(16, Fault::Error).run(),
        &["corrupt"],
    );
    assert_eq!(parts.saved_step(), 6);
    parts.run()?;
    parts.assert_close_to(&whole);
    let (whole, parts) = (whole.records(), parts.records());
    assert!(
        whole.iter().any(|it| it.gradient_norm > Some(1.0)),
        "nothing was clipped"
    );
    assert!((whole[19].losses["class"] - parts[19].losses["class"]).abs() < 1e-4);
    Ok(())
}

#[test]
fn a_run_that_fails_within_a_step_resumes_bit_for_bit() {
    let folder = tempdir().unwrap();
    let job = Job::new(&folder).with(|job| (job.accumulate, job.precision) = (3, Precision::F16));
    assert_fails(job.with_fault(23, Fault::Error).run(), &["corrupt"]);
    assert_eq!(job.saved_step(), 6);
    job.run().unwrap();
    job.assert_as_if_unbroken();
}

/// The weight after each step from 0, with each batch's loss the weight times the next of `slopes`.
fn descend(dtype: DType, slopes: &[f32], batches: usize) -> Result<Vec<f32>> {
    let (store, mut weights) = (Store::new(&cpu(), 0), Vec::new());
    let weight = store.parameter("weight", [1, 1], Init::Constant(0.0))?;
    let mut optimizer = Optimizer::new(store.parameters(), Sgd::new(1.0))?;
    match dtype {
        DType::F16 => optimizer = optimizer.loss_scaler(LossScaler::new(1024.0)?),
        _ => store.cast(dtype)?,
    }
    let loader = Loader::new(slopes.len(), 1, |samples| Ok(slopes[samples[0].index]));
    Trainer::new(&store, optimizer, (slopes.len() / batches.max(1)) as u64)
        .quiet(true)
        .accumulate(batches)
        .mixed_precision(dtype.to_string().parse()?)
        .after_step(|_| {
            weights.push(weight.tensor().cast(DType::F32)?.item()?);
            Ok(())
        })
        .run(&loader.shuffle(false), |slope| {
            let one = Tensor::ones(store.device(), [1, 1])?;
            Ok(one.matmul(&weight.tensor())?.sum(..)?.mul(slope)?)
        })?;
    Ok(weights)
}

#[test]
fn an_overflow_in_any_batch_skips_the_whole_step() -> Result<()> {
    let slopes = [1.0, 3.0, 1e4, 1.0, 1.0, 1e4, 2.0, 4.0];
    assert_eq!(descend(DType::F16, &slopes, 2)?, [-2.0, -2.0, -2.0, -5.0]);
    Ok(())
}

#[test]
fn gradients_of_16_bits_are_summed_in_f32() -> Result<()> {
    // In `bf16`, 256 + 1 is 256.
    let slopes = [1024.0, 4.0, 4.0, 0.0];
    assert_eq!(descend(DType::BF16, &slopes, 4)?, [-258.0]);
    Ok(())
}

#[test]
fn an_impossible_number_of_batches_is_refused() {
    for batches in [0, usize::MAX] {
        assert_fails(
            descend(DType::F32, &[1.0], batches),
            &["from 1 to 65536 batches"],
        );
    }
}
