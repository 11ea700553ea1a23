//! The order and the number of a run's transfers, as the simulated CUDA driver logs them.

use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::time::Duration;

use tripod_cuda_sim::testing::{Log, simulate};
use tripod_tensor::nn::{Init, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::train::{Loader, Outcome, Ranks as _, Trainer};
use tripod_tensor::{Device, Result, Tensor};

use crate::ranks::{FakeRanks, assert_halved, counting};

const STEPS: usize = 12;
const LEN: usize = 1000;
const RAN: &[&str] = &["ran upload", "ran launch"];
/// Ends the wait of one thread when the other has failed.
const PATIENCE: Duration = Duration::from_secs(60);

fn on_cuda(body: impl FnOnce(&Device) -> Result<()>) {
    simulate(&[], || body(&Device::open("cuda").unwrap()).unwrap());
}

/// Where in a step the loader uploads and scales the next batch.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    BeforeItsKernels,
    AfterItsKernels,
}

/// Trains, with the two threads taking turns. `loaded` runs on the loader's thread after each batch,
/// and `stepped` in each step once the next batch has been queued. The log starts with that batch.
fn take_turns(
    device: &Device,
    next: Next,
    loaded: impl Fn() + Sync,
    stepped: impl Fn(),
) -> Result<()> {
    let store = Store::new(device, 0);
    let weight = store.parameter("weight", [], Init::Constant(1.0))?;
    let ((start, started), (finish, finished)) = (channel(), channel());
    let started = Mutex::new(started);
    let loader = Loader::new(STEPS, 1, |samples| {
        let index = samples[0].index;
        if index > 0 {
            started.lock().unwrap().recv_timeout(PATIENCE)?;
        }
        Log::take();
        let batch = Tensor::new(device, vec![index as f32; LEN])?.mul(2.0)?;
        device.stream();
        loaded();
        if index > 0 {
            finish.send(())?;
        }
        Ok(batch)
    });
    let (mut losses, mut allocations, mut step) = (Vec::new(), Vec::new(), 0);
    let loss = |batch: Tensor| -> Outcome<Tensor> {
        step += 1;
        let load_next = |now| -> Outcome<()> {
            if now == next && step < STEPS {
                start.send(())?;
                finished.recv_timeout(PATIENCE)?;
            }
            Ok(())
        };
        load_next(Next::BeforeItsKernels)?;
        let mean = batch.add(1.0)?.mean(..)?;
        device.stream();
        // Its block is now in the pool, though its kernels have not run.
        drop(batch);
        load_next(Next::AfterItsKernels)?;
        if step < STEPS {
            stepped();
        }
        Ok(mean.mul(weight.tensor())?)
    };
    let optimizer = Optimizer::new(store.parameters(), Sgd::new(0.0))?;
    Trainer::new(&store, optimizer, STEPS as u64)
        .quiet(true)
        .after_step(|record| {
            losses.push(record.loss.round());
            allocations.push(device.raw().memory_stats().allocations);
            Ok(())
        })
        .run(&loader.shuffle(false), loss)?;
    let expected = (0..STEPS).map(|index| 2.0 * index as f64 + 1.0);
    assert_eq!(losses, Vec::from_iter(expected));
    // Both streams still reuse memory.
    assert_eq!(allocations[STEPS / 2], allocations[STEPS - 1]);
    Ok(())
}

#[test]
fn a_batch_does_not_wait_for_the_step_before_it() {
    on_cuda(|device| {
        let loaded = || {
            device.stream().synchronize().unwrap();
            assert_eq!(Log::take().only(RAN), RAN);
        };
        let stepped = || {
            device.stream().synchronize().unwrap();
            assert!(Log::take().count("ran launch") > 0);
        };
        take_turns(device, Next::AfterItsKernels, loaded, stepped)
    });
}

/// Nothing but the step's wait for its batch makes the simulator run that batch's upload.
#[test]
fn a_step_waits_for_its_own_batch_and_not_for_the_next() {
    on_cuda(|device| {
        let stepped = || {
            // The block that the next batch is being uploaded to is in the pool, and would fit.
            let ones = Tensor::ones(device, [LEN]).unwrap();
            assert_eq!(ones.to_vec::<f32>().unwrap(), [1.0; LEN]);
            assert_eq!(Log::take().count("cuStreamWaitEvent"), 0);
            device.synchronize().unwrap();
            assert_eq!(Log::take().count("ran launch"), 1);
        };
        take_turns(device, Next::BeforeItsKernels, || (), stepped)?;
        take_turns(device, Next::BeforeItsKernels, || (), || ())
    });
}

#[test]
fn many_gradients_take_one_read_one_all_reduce_and_one_write() {
    on_cuda(|device| {
        let (parameters, mut gradients) = counting(device, &[100; 200])?;
        device.synchronize()?;
        let ranks = FakeRanks::new(&|_, _| ());
        Log::take();
        ranks.average(&parameters, &mut gradients)?;
        let [read, wait, write] = [
            "cuMemcpyDtoHAsync_v2",
            "cuEventSynchronize",
            "cuMemcpyHtoDAsync_v2",
        ];
        let others = ["cuStreamSynchronize", "cuCtxSynchronize", "pageable copy"];
        let log = Log::take();
        assert_eq!(log.only(&[read, wait, write]), [read, wait, write]);
        assert_eq!(log.only(&others), [""; 0]);
        // The first sum only counts the ranks that have each gradient.
        assert_eq!(ranks.lengths.take().len(), 2);
        assert_halved(&parameters, &gradients)
    });
}
