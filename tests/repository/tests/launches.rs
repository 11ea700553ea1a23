//! How many launches a training step takes on a GPU.

use tripod_bench::gpt2;
use tripod_core::{CooperativeMatrix, DeviceInfo, DeviceKind, Limits, Scalar};
use tripod_repository::DryRun;
use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{Init, Module, ResNet, Store};
use tripod_tensor::optim::{Adam, LossScaler, Optimizer, Sgd, clip_norm};
use tripod_tensor::{Device, Gradients, Precision, Result, Rng, Tensor, autocast};

/// Those of the CUDA backend on an H100.
fn h100() -> Limits {
    let mut limits = Limits::default();
    (limits.buffer_bytes, limits.storage_binding_bytes) = (80 << 30, 4 * u64::from(u32::MAX));
    (limits.storage_bindings, limits.workgroups[0]) = (128, i32::MAX as u32);
    (limits.workgroup_bytes, limits.multiprocessors) = (227 << 10, 132);
    limits.registers = 255;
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

/// At the sizes of `scripts/check-gpu`, which no device here could run.
#[test]
fn every_product_of_a_step_in_mixed_precision_is_on_tensor_cores() -> Result<()> {
    let mut info = DeviceInfo::new("dry-run", "nothing", DeviceKind::Gpu);
    let can = &mut info.capabilities;
    [can.f16, can.subgroups, can.cooperative_matrix] = [true; 3];
    info.cooperative_matrices = vec![CooperativeMatrix::new(16, Scalar::F16, Scalar::F32, true)];
    info.limits = h100();
    let (backend, device) = DryRun::open_as(info);
    let check = |name: &str, store: &Store, loss: &dyn Fn() -> Result<Tensor>| {
        let optimizer = Optimizer::new(store.parameters(), Sgd::new(0.1).momentum(0.9))?;
        let mut optimizer = optimizer.loss_scaler(LossScaler::default());
        for _ in 0..2 {
            backend.take_launches();
            optimizer.step(&optimizer.backward(&autocast(Precision::F16, loss)?)?)?;
        }
        println!("{name} in f16: {}", backend.take_launches());
        let mut products =
            Vec::from_iter(backend.take_loaded().iter().map(|it| it.name().to_owned()));
        products.retain(|it| it.starts_with("matmul") || it.starts_with("conv2d"));
        assert!(!products.is_empty());
        products.retain(|it| !it.contains("_f16_cooperative_"));
        assert_eq!(products, [""; 0], "{name}");
        Result::<_>::Ok(())
    };

    let store = Store::new(&device, 0);
    let network = ResNet::new(&store, 50, 1000)?;
    let (images, labels) = (
        Tensor::ones(&device, [64, 3, 224, 224])?,
        Tensor::arange(&device, 0..64)?,
    );
    check("ResNet-50", &store, &|| {
        cross_entropy(&network.forward(&images)?, &labels, Reduction::Mean)
    })?;
    let (store, text) = (Store::new(&device, 0), gpt2::text(&device, 8, 512)?);
    let model = gpt2::Gpt2::new(&store, Default::default())?;
    check("distilgpt2", &store, &|| model.loss(&text))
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
    // A product's tile follows from its sizes, so a rare length can still bring one more shape.
    loading.retain(|(at, _)| *at >= 10);
    let late = Vec::from_iter(loading.iter().flat_map(|it| &it.1));
    let are_tiles = late.iter().all(|it| it.name().starts_with("matmul_"));
    assert!(are_tiles && late.len() <= 4, "{loading:?}");
    assert!(loading.iter().all(|(at, _)| *at < 100), "{loading:?}");
    Ok(())
}
