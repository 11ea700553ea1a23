//! How many launches a training step takes on a GPU.

use tripod_bench::gpt2;
use tripod_core::Limits;
use tripod_repository::DryRun;
use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{Init, Module, ResNet, Store};
use tripod_tensor::optim::{Adam, Optimizer, Sgd, clip_norm};
use tripod_tensor::{Device, Gradients, Result, Rng, Tensor};

/// Those of the CUDA backend on an H100.
fn h100() -> Limits {
    let mut limits = Limits::default();
    (limits.buffer_bytes, limits.storage_binding_bytes) = (80 << 30, 4 * u64::from(u32::MAX));
    (limits.storage_bindings, limits.workgroups[0]) = (128, i32::MAX as u32);
    limits
}

/// The launches of the second step, which must load no kernel.
fn launches<Step: FnMut() -> Result<()>>(
    limits: Limits,
    prepare: impl FnOnce(&Device) -> Result<Step>,
) -> usize {
    let (backend, device) = DryRun::open(limits);
    let mut step = prepare(&device).unwrap();
    step().unwrap();
    backend.take_launches();
    backend.take_loaded();
    step().unwrap();
    assert_eq!(backend.take_loaded().len(), 0);
    backend.take_launches()
}

#[test]
fn a_resnet_50_step_takes_at_most_700() {
    let count = launches(h100(), |device| {
        let store = Store::new(device, 0);
        let network = ResNet::new(&store, 50, 1000)?;
        let mut optimizer = Optimizer::new(store.parameters(), Sgd::new(0.1).momentum(0.9))?;
        let (images, labels) = (
            Tensor::ones(device, [64, 3, 224, 224])?,
            Tensor::arange(device, 0..64)?,
        );
        Ok(move || {
            let mut gradients =
                cross_entropy(&network.forward(&images)?, &labels, Reduction::Mean)?.backward()?;
            clip_norm(&store.parameters(), &mut gradients, 1.0)?;
            optimizer.step(&gradients)
        })
    });
    println!("ResNet-50: {count}");
    assert!(count <= 700, "{count}");
}

#[test]
fn a_distilgpt2_step_takes_at_most_400() {
    let counts = [(0.0, false), (0.1, false), (0.0, true)].map(|(dropout, attention_by_hand)| {
        launches(h100(), |device| {
            let settings = gpt2::Settings {
                dropout,
                attention_by_hand,
            };
            let model = Box::leak(Box::new(gpt2::Gpt2::new(&Store::new(device, 0), settings)?));
            let (mut step, text) = (model.trainer()?, Tensor::full(device, [4, 129], 1u32)?);
            Ok(move || step(&text).map(drop))
        })
    });
    println!("distilgpt2, with dropout, with attention by hand: {counts:?}");
    assert!(counts.iter().all(|&count| count <= 400), "{counts:?}");
}

#[test]
fn clipping_and_the_step_take_under_one_for_each_parameter() {
    let counts = [Limits::default(), h100()].map(|limits| {
        launches(limits, |device| {
            let (store, mut gradients) = (Store::new(device, 0), Gradients::default());
            for at in 0..64 {
                let parameter = store.parameter(&at.to_string(), [at + 1], Init::Normal(1.0))?;
                gradients.insert(&parameter, &Tensor::ones(device, [at + 1])?)?;
            }
            let mut optimizer = Optimizer::new(store.parameters(), Adam::new(0.1))?;
            Ok(move || {
                clip_norm(&store.parameters(), &mut gradients, 1.0)?;
                optimizer.step(&gradients)
            })
        })
    });
    assert_eq!(counts, [53, 7]);
}

#[test]
fn kernels_do_not_depend_on_sizes_or_numbers_and_their_cache_is_bounded() -> Result<()> {
    let (backend, device) = DryRun::open(Limits::default());
    let loads = |length: usize, a: f32, b: f32| -> Result<usize> {
        Tensor::ones(&device, [length])?
            .mul(a)?
            .floor()?
            .add(b)?
            .to_vec::<f32>()?;
        Ok(backend.take_loaded().len())
    };
    assert_eq!(
        [
            loads(8, 2.0, 3.0)?,
            loads(4000, 1.0, 1.0)?,
            loads(64, 0.0, -5.0)?
        ],
        [1, 0, 0]
    );
    let x = Tensor::ones(&device, [1])?;
    for pattern in 0..600 {
        let step = |y: Tensor, bit| {
            if pattern >> bit & 1 == 1 {
                y.neg()
            } else {
                y.abs()
            }
        };
        (0..10).try_fold(x.clone(), step)?.to_vec::<f32>()?;
    }
    assert_eq!(backend.take_loaded().len(), 600);
    assert_eq!(loads(8, 2.0, 3.0)?, 1);
    Ok(())
}

#[test]
fn distilgpt2_on_batches_of_varying_length_soon_loads_no_kernel() -> Result<()> {
    let ((backend, device), mut rng) = (DryRun::open(h100()), Rng::new(0));
    let settings = gpt2::Settings {
        dropout: 0.1,
        attention_by_hand: false,
    };
    let model = gpt2::Gpt2::new(&Store::new(&device, 0), settings)?;
    let (mut step, mut loading) = (model.trainer()?, Vec::new());
    for at in 0..1000 {
        // From 17 to 256 tokens. A batch of 64 or fewer in all would load one more form of the scatter.
        step(&Tensor::full(&device, [4, 18 + rng.below(240)], 1u32)?)?;
        let loaded = backend.take_loaded();
        loading.extend((!loaded.is_empty()).then_some((at, loaded)));
    }
    assert!(loading.iter().all(|(at, _)| *at < 10), "{loading:?}");
    Ok(())
}
