//! Tripod's side of `bench/tensors.py`: it runs one job, and prints one line of JSON.

mod held_out;
mod measure;
mod small;

use std::time::Instant;

use measure::{Result, mebibytes, milliseconds};
use tripod_bench::gpt2::{self, Gpt2, Settings};
use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{Module, ResNet, Store};
use tripod_tensor::optim::{Adam, Optimizer, Sgd};
use tripod_tensor::{DType, Device, Rng, Tensor, no_grad};

const USAGE: &str = "usage: tensor-speed JOB [--no-twins] [--no-jit] [--by-hand] [--bf16] [--profile]
jobs: matmul SIZE... | add | train | infer | memory | memory-varying | vit COUNT | mobilenet COUNT | list | small NAME...
      gpt2-check WEIGHTS | gpt2-load WEIGHTS | gpt2-generate WEIGHTS | gpt2-train WEIGHTS";
const PROMPT: [u32; 8] = [464, 2068, 7586, 21831, 18045, 625, 262, 16931];
const NEW_TOKENS: usize = 32;
const CLASSES: usize = 1000;

fn main() -> Result<()> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut flag = |name| arguments.extract_if(.., |it| it == name).count() > 0;
    let options = tripod::Options::new()
        .twins(!flag("--no-twins"))
        .jit(!flag("--no-jit"));
    let (attention_by_hand, profiles) = (flag("--by-hand"), flag("--profile"));
    let dtype = if flag("--bf16") {
        DType::BF16
    } else {
        DType::F32
    };
    let (job, rest) = arguments.split_first().ok_or(USAGE)?;
    if job == "list" {
        println!(
            "{:?}",
            Vec::from_iter(small::WORKLOADS.iter().map(|it| it.0))
        );
        return Ok(());
    }
    measure::report(|| {
        let device = Device::new(&options.open("cpu")?)?;
        let profiler = profiles.then(|| device.raw().profiler()).transpose()?;
        let figures = match (&**job, rest) {
            ("matmul", _) => rest.iter().map(|size| matmul(&device, size)).collect(),
            ("add", []) => Ok(vec![small_additions(&device)?]),
            ("train", []) => Ok(vec![milliseconds(2.0, resnet_step(&device, 8, 224)?)?]),
            ("infer", []) => Ok(vec![inference(&device)?]),
            ("vit" | "mobilenet", [weights]) => held_out_job(&device, job, weights),
            ("memory", []) => memory(resnet_step(&device, 2, 32)?),
            ("memory-varying", []) => memory(varying_step(&device)?),
            ("small", _) => rest
                .iter()
                .map(|name| small_workload(&device, name))
                .collect(),
            (_, [weights]) => gpt2_job(&device, job, weights, attention_by_hand, dtype),
            _ => Err(USAGE.into()),
        };
        if let Some(profiler) = profiler {
            eprintln!("{}", profiler.finish()?);
        }
        figures
    })
}

fn small_workload(device: &Device, name: &str) -> Result<f64> {
    let (_, make) = small::WORKLOADS
        .iter()
        .find(|it| it.0 == name)
        .ok_or(USAGE)?;
    // PyTorch too returns its large blocks to the system.
    device.raw().release_pool();
    let mut work = make(device)?;
    milliseconds(0.3, || Ok(work()?))
}

fn gpt2_job(
    device: &Device,
    job: &str,
    weights: &str,
    attention_by_hand: bool,
    dtype: DType,
) -> Result<Vec<f64>> {
    let (start, store) = (Instant::now(), Store::new(device, 0));
    let settings = Settings {
        attention_by_hand,
        ..Settings::default()
    };
    let model = Gpt2::new(&store, settings)?;
    store.cast(dtype)?;
    // The file also has each layer's causal mask.
    if !store.load_matching(weights)?.missing.is_empty() {
        return Err("those are not distilgpt2's weights".into());
    }
    let text = gpt2::text(device, 4, 128)?;
    let mut step = model.trainer()?;
    match job {
        "gpt2-load" => {
            device.synchronize()?;
            Ok(vec![start.elapsed().as_secs_f64() * 1e3])
        }
        // The tokens, two steps' losses, and the last token's logits.
        "gpt2-check" => {
            let (tokens, logits) = model.generate(&PROMPT, NEW_TOKENS)?;
            let numbers = [
                vec![step(&text)?, step(&text)?],
                logits.ok_or(USAGE)?.cast(DType::F32)?.to_vec()?,
            ]
            .concat();
            Ok(tokens
                .into_iter()
                .map(f64::from)
                .chain(numbers.into_iter().map(f64::from))
                .collect())
        }
        "gpt2-generate" => Ok(vec![milliseconds(2.0, || {
            Ok(model.generate(&PROMPT, NEW_TOKENS).map(drop)?)
        })?]),
        "gpt2-train" => {
            step(&text)?;
            Ok(vec![milliseconds(4.0, || Ok(step(&text).map(drop)?))?])
        }
        _ => Err(USAGE.into()),
    }
}

fn matmul(device: &Device, size: &str) -> Result<f64> {
    let (size, mut rng) = (size.parse::<usize>()?, Rng::new(0));
    let a = Tensor::randn(device, [size, size], &mut rng)?;
    let b = Tensor::randn(device, [size, size], &mut rng)?;
    milliseconds(0.3, || {
        let _kept = a.matmul(&b)?;
        Ok(device.synchronize()?)
    })
}

/// Times a thousand additions, so the result in milliseconds is the microseconds for one.
fn small_additions(device: &Device) -> Result<f64> {
    let (a, b) = (Tensor::ones(device, [16])?, Tensor::ones(device, [16])?);
    milliseconds(0.3, || {
        for _ in 0..1000 {
            let _kept = a.add(&b)?;
            device.stream();
        }
        Ok(device.synchronize()?)
    })
}

/// Times a training step. The count of weights shows that the model is PyTorch's.
fn held_out_job(device: &Device, job: &str, weights: &str) -> Result<Vec<f64>> {
    let store = Store::new(device, 0);
    let (network, optimizer) = match job {
        "vit" => (
            held_out::vision_transformer(&store, CLASSES)?,
            Optimizer::new(store.parameters(), Adam::new(1e-4).decoupled_decay(0.01))?,
        ),
        _ => (
            held_out::mobilenet(&store, CLASSES)?,
            Optimizer::new(store.parameters(), Sgd::new(0.001).momentum(0.9))?,
        ),
    };
    let sizes = store.parameters().into_iter().map(|it| it.tensor().numel());
    if sizes.sum::<usize>() != weights.parse::<usize>()? {
        return Err("the model has another number of weights".into());
    }
    let mut step = training_step(device, network, optimizer, [8, 224])?;
    step()?;
    Ok(vec![milliseconds(4.0, step)?])
}

fn resnet_step(device: &Device, batch: usize, side: usize) -> Result<impl FnMut() -> Result<()>> {
    let store = Store::new(device, 0);
    let network = ResNet::new(&store, 18, CLASSES)?;
    let optimizer = Optimizer::new(store.parameters(), Sgd::new(0.001).momentum(0.9))?;
    training_step(device, network, optimizer, [batch, side])
}

fn training_step(
    device: &Device,
    network: impl Module,
    mut optimizer: Optimizer,
    [batch, side]: [usize; 2],
) -> Result<impl FnMut() -> Result<()>> {
    let images = Tensor::randn(device, [batch, 3, side, side], &mut Rng::new(0))?;
    let labels = Tensor::arange(device, 0..batch)?;
    Ok(move || {
        let loss = cross_entropy(&network.forward(&images)?, &labels, Reduction::Mean)?;
        optimizer.step(&loss.backward()?)?;
        match loss.item::<f32>()?.is_finite() {
            true => Ok(()),
            false => Err("the loss is not finite".into()),
        }
    })
}

fn inference(device: &Device) -> Result<f64> {
    let store = Store::new(device, 0);
    let network = ResNet::new(&store, 18, CLASSES)?;
    let image = Tensor::randn(device, [1, 3, 224, 224], &mut Rng::new(0))?;
    store.set_training(false);
    milliseconds(1.0, || {
        no_grad(|| network.forward(&image))?.to_vec::<f32>()?;
        Ok(())
    })
}

/// Small training steps of a transformer block, on batches of 8 to 200 tokens.
fn varying_step(device: &Device) -> Result<impl FnMut() -> Result<()>> {
    let (store, mut rng) = (Store::new(device, 0), Rng::new(0));
    let block = held_out::encoder_block(&store, 128, 4)?;
    let mut optimizer = Optimizer::new(store.parameters(), Adam::new(1e-4))?;
    Ok(move || {
        let x = Tensor::randn(store.device(), [4, 8 + rng.below(193), 128], &mut rng)?;
        Ok(optimizer.step(&block.forward(&x)?.square()?.mean(..)?.backward()?)?)
    })
}

/// The resident memory after each hundred of 1,000 steps.
fn memory(mut step: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    let hundred = |_| {
        (0..100).try_for_each(|_| step())?;
        mebibytes("VmRSS:")
    };
    (0..10).map(hundred).collect()
}
