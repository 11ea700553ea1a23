//! Activation checkpointing.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use tripod_cuda_sim::testing::{simulate, skip};
use tripod_tensor::nn::{BatchNorm, Checkpointed, Conv2d, Dropout, Init, Linear, Module, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::{
    AttentionOptions, Conv2dOptions, DType, Device, Precision, Result, Rng, Tensor, autocast,
    checkpoint_activations, no_grad,
};

use crate::{assert_fails, cpu};

type Layer = Box<dyn Module + Send + Sync>;

fn wrapped(is_checkpointed: bool, module: impl Module + Send + Sync + 'static) -> Layer {
    match is_checkpointed {
        true => Box::new(Checkpointed::new(module)),
        false => Box::new(module),
    }
}

/// It uses its input, and `shared`, several times, so the order of their gradients' sums matters.
fn block(store: &Store, shared: &Linear) -> Result<impl Module + use<>> {
    let conv = Conv2d::new(
        &store.scope("conv"),
        2,
        2,
        3,
        Conv2dOptions::default().padding(1),
    )?;
    let (norm, dropout) = (
        BatchNorm::new(&store.scope("norm"), 2)?,
        Dropout::new(store, 0.25),
    );
    let (store, shared) = (store.clone(), shared.clone());
    Ok(move |x: &Tensor| {
        let y = dropout.forward(&norm.forward_relu(&conv.forward(x)?, None)?)?;
        let options = store.with_rng(|rng| AttentionOptions::default().dropout(0.25, rng));
        let (keys, values) = (shared.forward(x)?, shared.forward(&y)?);
        let attended = y.scaled_dot_product_attention(&keys, &values, options)?;
        attended.gelu()?.add(x.slice(3, ..1)?)?.add(x)
    })
}

/// The bits of each step's loss and gradients, and of the model and its generator at the end.
fn train(device: &Device, precision: Precision, [inner, outer]: [bool; 2]) -> Result<Vec<u32>> {
    let (store, mut seen) = (Store::new(device, 0), Vec::new());
    let shared = Linear::new(&store.scope("shared"), 4, 4)?;
    let layer = |at| Result::<_>::Ok(wrapped(inner, block(&store.scope(at), &shared)?));
    let model = vec![wrapped(outer, vec![layer(0)?, layer(1)?]), layer(2)?];
    let mut optimizer = Optimizer::new(store.parameters(), Sgd::new(0.1))?;
    for _ in 0..2 {
        let x = store.with_rng(|rng| Tensor::randn(device, [3, 2, 4, 4], rng))?;
        let x = x.requires_grad()?;
        let loss = autocast(precision, || model.forward(&x)?.mul(&x)?.mean(..))?;
        // The second run must see none of this.
        store.with_rng(Rng::bits);
        store.set_frozen(true);
        let gradients = store.evaluate(|| loss.backward())?;
        store.set_frozen(false);
        seen.extend([loss, gradients.of(&x)?.clone()]);
        for parameter in store.parameters() {
            seen.push(gradients.of(&parameter)?.clone());
        }
        optimizer.step(&gradients)?;
    }
    seen.extend(store.state().iter().map(|it| it.1.tensor()));
    let mut bits = vec![store.with_rng(Rng::bits) as u32];
    for tensor in seen {
        let values = tensor.cast(DType::F32)?.to_vec::<f32>()?;
        assert!(values.iter().all(|it| it.is_finite()));
        bits.extend(values.into_iter().map(f32::to_bits));
    }
    Ok(bits)
}

#[test]
fn gradients_and_statistics_are_the_same_bit_for_bit() -> Result<()> {
    let device = cpu();
    for precision in [Precision::F32, Precision::BF16] {
        let plain = train(&device, precision, [false; 2])?;
        for nesting in [[true, false], [false, true], [true, true]] {
            assert!(
                train(&device, precision, nesting)? == plain,
                "{precision} {nesting:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn they_are_on_gpus_too() {
    let compare = |device: Device| {
        let [plain, nested] = [false, true].map(|it| train(&device, Precision::BF16, [it; 2]));
        assert!(plain.unwrap() == nested.unwrap());
    };
    simulate(&[], || compare(Device::open("cuda").unwrap()));
    Device::open("wgpu").map_or_else(|error| skip(&error.to_string()), compare);
}

#[test]
fn the_memory_that_is_held_falls() -> Result<()> {
    // In activations: what the forward pass leaves, and the peak of both passes.
    let measure = |is_checkpointed| {
        let (device, bytes) = (cpu(), 4096.0 * 16.0 * 4.0);
        let (store, mut model) = (Store::new(&device, 0), Vec::new());
        for segment in 0..6 {
            let mut layers = Vec::<Layer>::new();
            for at in 0..6 {
                layers.push(Box::new(Linear::new(
                    &store.scope(segment).scope(at),
                    16,
                    16,
                )?));
                layers.push(Box::new(Tensor::tanh));
            }
            model.push(wrapped(is_checkpointed, layers));
        }
        let loss = model
            .forward(&Tensor::ones(&device, [4096, 16])?)?
            .sum(..)?;
        let held = device.raw().memory_stats().used_bytes;
        let _gradients = loss.backward()?;
        let stats = device.raw().memory_stats();
        assert!((stats.used_bytes as f64) < bytes);
        Result::<_>::Ok([held, stats.peak_bytes].map(|it| it as f64 / bytes))
    };
    let ([held, peak], [all_held, full_peak]) = (measure(true)?, measure(false)?);
    println!("held {all_held:.1} and now {held:.1}; peak {full_peak:.1} and now {peak:.1}");
    assert!(all_held >= 36.0 && held < 7.0, "{all_held} {held}");
    assert!(peak < 0.4 * full_peak, "{full_peak} {peak}");
    Ok(())
}

#[test]
fn it_takes_any_inputs_outputs_and_generators() -> Result<()> {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    let store = Store::new(&cpu(), 0);
    let count = store.buffer("count", &Tensor::new(store.device(), 1.0)?)?;
    let [x, captured] = [2.0, 3.0].map(|it| Tensor::full(store.device(), [4], it).unwrap());
    let (x, captured) = (x.requires_grad()?, captured.requires_grad()?);
    let (rng, factor, buffer) = (Mutex::new(Rng::new(0)), captured.clone(), count.clone());
    let (product, noisy, noise) =
        checkpoint_activations([&x, &x.detach()], move |[x, constant]| {
            RUNS.fetch_add(1, Ordering::Relaxed);
            let product = x.mul(&factor)?.mul(constant)?.mul(buffer.tensor())?;
            buffer.set(&buffer.tensor().add(1)?)?;
            let noise = Tensor::rand(x.device(), [4], &mut rng.lock().unwrap())?;
            Ok((product, x.mul(&noise)?, noise))
        })?;
    let gradients = product.sum(..)?.backward()?;
    assert_eq!(gradients.of(&x)?.to_vec::<f32>()?, [6.0; 4]);
    assert_eq!(gradients.of(&captured)?.to_vec::<f32>()?, [4.0; 4]);
    let gradients = noisy.sum(..)?.backward()?;
    assert_eq!(gradients.of(&x)?.to_vec::<f32>()?, noise.to_vec::<f32>()?);
    assert_eq!(
        (RUNS.load(Ordering::Relaxed), count.tensor().item::<f32>()?),
        (2, 2.0)
    );
    assert!(!no_grad(|| checkpoint_activations([&x], |[x]| x.exp()))?.is_tracked());
    Ok(())
}

#[test]
fn work_that_differs_the_second_time_is_an_error() -> Result<()> {
    let store = Store::new(&cpu(), 0);
    let [a, b] = ["a", "b"].map(|it| store.parameter(it, [2], Init::Constant(1.0)).unwrap());
    let x = a.tensor();
    for change in 0..3 {
        let (runs, a, b) = (AtomicUsize::new(0), a.clone(), b.clone());
        let y = checkpoint_activations([&x], move |[x]| {
            match (runs.fetch_add(1, Ordering::Relaxed), change) {
                (0, _) => x.mul(a.tensor()),
                (_, 0) => x.mul(b.tensor()),
                (_, 1) => x.mul(a.tensor())?.exp(),
                _ => x.detach().mul(a.tensor()),
            }
        })?;
        assert_fails(y.sum(..)?.backward(), &["other operations the second time"]);
    }
    let inside = checkpoint_activations([&x], |[x]| x.sum(..)?.backward());
    assert_fails(inside, &["`backward` was called inside it"]);

    // Neither those errors nor a panic leave the thread within a segment.
    let panics =
        || checkpoint_activations([], |[]| -> Result<()> { panic!("a bug of the user's") });
    assert!(std::panic::catch_unwind(panics).is_err());
    assert_eq!(x.sum(..)?.backward()?.of(&a)?.to_vec::<f32>()?, [1.0; 2]);
    Ok(())
}

#[test]
fn a_long_chain_of_segments_can_be_dropped() -> Result<()> {
    let x = Tensor::ones(&cpu(), [1])?.requires_grad()?;
    let mut state = [x.clone(), x];
    for _ in 0..20_000 {
        state = checkpoint_activations(state.each_ref(), |[a, b]| Ok([b.flip(0)?, a.flip(0)?]))?;
    }
    assert!(state[0].is_tracked());
    Ok(())
}
