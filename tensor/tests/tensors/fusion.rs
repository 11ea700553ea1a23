//! What is fused, and that deferring work changes nothing that a program sees.

use std::collections::BTreeSet;
use std::thread;

use tripod::{Execution, Kernel};
use tripod_tensor::loss::{Reduction, cross_entropy};
use tripod_tensor::nn::{Embedding, LayerNorm, Linear, Module, Store};
use tripod_tensor::optim::{Adam, Optimizer, Sgd, clip_norm};
use tripod_tensor::train::{Loader, Trainer};
use tripod_tensor::{AttentionOptions, Device, Parameter, REST, Result, Rng, Tensor};

use crate::cpu;

/// The kernels that `work` launches, in the order of their names, each as often as it ran.
pub fn launches<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Vec<String> {
    let profiler = device.raw().profiler().unwrap();
    let _kept = work().unwrap();
    let profile = profiler.finish().unwrap();
    let kernels = profile.rows().iter().filter(|row| row.execution.is_some());
    let mut names =
        Vec::from_iter(kernels.flat_map(|row| vec![row.name.clone(); row.calls as usize]));
    names.sort();
    names
}

fn noise(device: &Device, shape: impl AsRef<[usize]>) -> Tensor {
    Tensor::randn(device, shape, &mut Rng::new(0)).unwrap()
}

#[test]
fn a_chain_is_one_kernel_and_joins_its_reduction() {
    let device = cpu();
    let (x, bias) = (noise(&device, [6, 40]), noise(&device, [40]));
    let chain = || x.add(&bias)?.reshape([3, 80])?.tanh()?.mul(2);
    let read = || chain()?.to_vec::<f32>();
    assert_eq!(launches(&device, read), ["map_add_tanh_mul"]);
    assert_eq!(
        launches(&device, || chain()?.sum(1)),
        ["sum_of_add_tanh_mul"]
    );
    assert_eq!(launches(&device, chain), [""; 0]);
    device.set_fusion(false);
    assert_eq!(launches(&device, chain), ["map_add", "map_mul", "map_tanh"]);
}

#[test]
fn the_backward_pass_fuses_and_stores_nothing_in_between() -> Result<()> {
    let device = cpu();
    let (x, grad) = (
        noise(&device, [1024]).requires_grad()?,
        noise(&device, [1024]),
    );
    let before = device.raw().memory_stats().used_bytes;
    let y = x.mul(3)?.sin()?.square()?;
    y.to_vec::<f32>()?;
    assert_eq!(device.raw().memory_stats().used_bytes - before, 4096);
    assert_eq!(
        launches(&device, || y.backward_with(&grad)),
        ["map_mul_sin_mul_mul_cos_mul_mul"]
    );
    Ok(())
}

#[test]
fn softmax_and_the_norms_take_one_or_two_passes() -> Result<()> {
    let device = cpu();
    let (x, weight) = (
        noise(&device, [4, 8, 50]).requires_grad()?,
        noise(&device, [50]).requires_grad()?,
    );
    let (channels, labels) = (noise(&device, [8]), Tensor::arange(&device, 0..32)?);
    let both_ways = |forward: &dyn Fn() -> Result<Tensor>| {
        let names = launches(&device, || {
            forward().and_then(|y| y.backward_with(&y).map(|it| (y, it)))
        });
        names.join(" ")
    };
    assert_eq!(both_ways(&|| x.softmax(2)), "softmax softmax_backward");
    assert_eq!(
        both_ways(&|| x.log_softmax(1)),
        "log_softmax log_softmax_backward"
    );
    assert_eq!(
        both_ways(&|| cross_entropy(&x.reshape([32, 50])?, &labels, Reduction::None)),
        "addresses cross_entropy cross_entropy_backward"
    );
    let norm = "layer_norm layer_norm_affine_gradient layer_norm_affine_sums layer_norm_backward";
    assert_eq!(
        both_ways(&|| x.layer_norm(&weight, Some(&weight.detach()), 1e-5)),
        norm
    );
    assert_eq!(both_ways(&|| x.rms_norm(&weight, 1e-5)), norm);
    assert_eq!(
        both_ways(&|| x.group_norm(2, &channels, None, 1e-5)),
        "group_norm_statistics map_sub_mul_add plane_gradient_sums plane_moments plane_norm_backward \
         plane_norm_slopes reduce_few_columns reduce_few_columns"
    );
    Ok(())
}

#[test]
fn a_result_that_a_loop_keeps_using_is_stored() -> Result<()> {
    let device = cpu();
    let y = noise(&device, [100]).exp()?;
    let names = launches(&device, || {
        (0..6).try_for_each(|at| y.mul(at)?.to_vec::<f32>().map(drop))
    });
    assert_eq!(
        names.iter().filter(|it| it.contains("exp")).count(),
        3,
        "{names:?}"
    );
    Ok(())
}

#[test]
fn a_loop_does_not_carry_one_chain_from_launch_to_launch() -> Result<()> {
    let device = cpu();
    let step = |x: Tensor, _| x.cos().and_then(|x| x.max(..).map(|_| x));
    let names = launches(&device, || (0..40).try_fold(noise(&device, [100]), step));
    assert!(
        names.iter().all(|it| it.matches("cos").count() <= 2),
        "{names:?}"
    );
    Ok(())
}

#[test]
fn a_small_result_does_not_keep_a_large_tensor_alive() -> Result<()> {
    let device = cpu();
    let _row = noise(&device, [20, 1000]).select(0, 5)?.mul(2)?;
    assert!(device.raw().memory_stats().used_bytes < 8192);
    Ok(())
}

#[test]
fn whatever_shows_the_stream_first_queues_live_tensors() -> Result<()> {
    let device = cpu();
    let (x, idle) = (
        noise(&device, [9]),
        Kernel::from_wgsl("@compute @workgroup_size(1) fn idle() {}")?,
    );
    let calls: [&dyn Fn() -> Result<()>; 5] = [
        &|| device.synchronize(),
        &|| Ok(device.stream().synchronize()?),
        &|| device.launch(idle.call().groups(0)),
        &|| x.buffer::<f32>().map(drop),
        &|| Tensor::zeros(&device, [1])?.buffer_mut::<f32>().map(drop),
    ];
    for call in calls {
        let (_live, _) = (x.exp()?, drop(x.log()?));
        assert_eq!(launches(&device, call), ["map_exp"]);
    }
    Ok(())
}

#[test]
fn a_batch_is_queued_before_it_leaves_the_loader() -> Result<()> {
    let device = cpu();
    let (store, x) = (Store::new(&device, 0), noise(&device, [1]));
    let parameter = store.parameter("p", [1], tripod_tensor::nn::Init::Constant(1.0))?;
    let trainer = Trainer::new(
        &store,
        Optimizer::new([parameter.clone()], Sgd::new(0.1))?,
        1,
    )
    .quiet(true);
    let loader = Loader::new(1, 1, |_| Ok(x.exp()?));
    // The step never reads its batch.
    let names = launches(&device, || trainer.run(&loader, |_| Ok(parameter.tensor())));
    assert!(names.contains(&"map_exp".to_owned()), "{names:?}");
    Ok(())
}

#[test]
fn an_update_changes_no_result_that_was_asked_for_before() -> Result<()> {
    let device = cpu();
    let parameter = Parameter::new(&Tensor::new(&device, [1.0, 2.0])?);
    let mut optimizer = Optimizer::new([parameter.clone()], Sgd::new(1.0))?;
    let gradients = parameter.tensor().sum(..)?.backward()?;
    let double = || parameter.tensor().mul(2);
    let (own, theirs) = (
        double()?,
        thread::scope(|it| it.spawn(double).join().unwrap())?,
    );
    optimizer.step(&gradients)?;
    let after_the_step = double()?;
    parameter.update(|weights| Ok(device.stream().fill(weights, 9.0)?))?;
    assert_eq!([own.to_vec::<f32>()?, theirs.to_vec()?], [[2.0, 4.0]; 2]);
    assert_eq!(
        [after_the_step.to_vec::<f32>()?, double()?.to_vec()?],
        [[0.0, 2.0], [18.0; 2]]
    );
    Ok(())
}

#[test]
fn what_is_fused_does_not_depend_on_which_thread_is_first() -> Result<()> {
    let device = cpu();
    let x = noise(&device, [9]);
    let run = |other_is_first: bool| {
        launches(&device, || {
            let shared = x.exp()?.sin()?;
            let other =
                || thread::scope(|it| it.spawn(|| shared.neg()?.to_vec::<f32>()).join().unwrap());
            let own = || shared.abs()?.to_vec::<f32>();
            if other_is_first {
                other().and(own())
            } else {
                own().and(other())
            }
        })
    };
    let expected = ["map_exp_sin", "map_exp_sin_abs", "map_neg"];
    assert_eq!([run(true), run(false)], [expected; 2]);
    Ok(())
}

#[test]
fn a_cpu_with_no_jit_interprets_nothing_and_agrees() -> Result<()> {
    let run = |device: &Device| {
        let x = noise(device, [3, 40]).requires_grad()?;
        let parameters = [0, 1].map(|_| Parameter::new(&noise(device, [40])));
        let [weight, bias] = parameters.each_ref().map(Parameter::tensor);
        let y = x
            .layer_norm(&weight, Some(&bias), 1e-5)?
            .gelu()?
            .slice(1, 2..)?
            .softmax(1)?;
        let mut gradients = y
            .norm(..)?
            .add(x.slice(1, ..5)?.pow(2)?.sum(..)?)?
            .backward()?;
        clip_norm(&parameters, &mut gradients, 0.01)?;
        Optimizer::new(parameters.clone(), Sgd::new(9.0))?.step(&gradients)?;
        Tensor::cat(&[gradients.of(&x)?.flatten(0)?, parameters[0].tensor()], 0)?.to_vec::<f32>()
    };
    let device = Device::new(&tripod::Options::new().jit(false).open("cpu")?)?;
    let profiler = device.raw().profiler()?;
    let (found, profile) = (run(&device)?, profiler.finish()?);
    assert!(
        profile.rows().iter().any(|row| row.name == "arithmetic"),
        "{profile}"
    );
    let is_interpreted =
        |row: &tripod::ProfileRow| matches!(row.execution, Some(Execution::Interpreted(_)));
    assert!(!profile.rows().iter().any(is_interpreted), "{profile}");
    assert!(
        found
            .iter()
            .zip(run(&cpu())?)
            .all(|(a, b)| (a - b).abs() < 1e-5)
    );
    Ok(())
}

#[test]
fn attention_takes_memory_linear_in_the_length() -> Result<()> {
    let peak = |length: usize| -> Result<u64> {
        let device = cpu();
        let x = noise(&device, [2, length, 8]).requires_grad()?;
        let options = AttentionOptions::default()
            .causal(true)
            .dropout(0.1, &mut Rng::new(0));
        x.scaled_dot_product_attention(&x, &x, options)?
            .sum(..)?
            .backward()?;
        let stats = device.raw().memory_stats();
        Ok(stats.used_bytes + stats.pooled_bytes)
    };
    let (short, long) = (peak(1024)?, peak(4096)?);
    assert!(long < 5 * short, "{short} and {long}");
    Ok(())
}

#[test]
fn loading_a_model_neither_draws_weights_nor_holds_them_twice() -> Result<()> {
    let (folder, device) = (tempfile::tempdir().unwrap(), cpu());
    let path = folder.path().join("model.safetensors");
    let model = |device: &Device, seed| {
        let store = Store::new(device, seed);
        Linear::without_bias(&store, 512, 512).map(|layer| (store, layer))
    };
    let (saved, layer) = model(&cpu(), 1)?;
    saved.save(&path)?;
    let mut loaded = None;
    assert_eq!(
        launches(&device, || loaded.insert(model(&device, 2)?).0.load(&path)),
        [""; 0]
    );
    assert!(device.raw().memory_stats().peak_bytes < 1100 << 10);
    let (store, copy) = loaded.unwrap();
    assert_eq!(
        copy.weight.tensor().to_vec::<f32>()?,
        layer.weight.tensor().to_vec::<f32>()?
    );
    store.load(&path)?;
    assert_eq!(device.raw().memory_stats().pooled_bytes, 0);
    Ok(())
}

#[test]
fn batches_of_varying_length_soon_need_no_new_kernel_and_no_more_memory() -> Result<()> {
    let (device, mut rng) = (cpu(), Rng::new(0));
    let store = Store::new(&device, 0);
    let (table, norm) = (
        Embedding::new(&store.scope(0), 50, 32)?,
        LayerNorm::new(&store.scope(1), [32])?,
    );
    let (mix, head) = (
        Linear::new(&store.scope(2), 32, 32)?,
        Linear::new(&store.scope(3), 32, 50)?,
    );
    let mut optimizer = Optimizer::new(store.parameters(), Adam::new(1e-3))?;
    let mut steps = |count: usize| -> Result<(BTreeSet<String>, u64)> {
        let profiler = device.raw().profiler()?;
        for _ in 0..count {
            let length = 4 + rng.below(90);
            let tokens = Tensor::randint(&device, [2, length], 0..50, &mut rng)?;
            let x = table.forward(&tokens)?;
            let heads = mix
                .forward(&norm.forward(&x)?)?
                .reshape([2, length, 2, 16])?
                .transpose(1, 2)?;
            let causal = AttentionOptions::default().causal(true);
            let attended = heads.scaled_dot_product_attention(&heads, &heads, causal)?;
            let x = x.add(
                attended
                    .transpose(1, 2)?
                    .reshape(x.shape())?
                    .gelu()?
                    .dropout(0.1, &mut rng)?,
            )?;
            let logits = head.forward(&x)?.reshape([REST, 50])?;
            let mut gradients =
                cross_entropy(&logits, &tokens.flatten(0)?, Reduction::Mean)?.backward()?;
            clip_norm(&store.parameters(), &mut gradients, 1.0)?;
            optimizer.step(&gradients)?;
        }
        let (profile, stats) = (profiler.finish()?, device.raw().memory_stats());
        let generated = profile.rows().iter().filter(|row| row.module == "fusion");
        let labels = BTreeSet::from_iter(generated.map(|row| row.label.clone()));
        Ok((labels, stats.used_bytes + stats.pooled_bytes))
    };
    let (first, _) = steps(10)?;
    let (_, early) = steps(90)?;
    let (later, late) = steps(900)?;
    assert_eq!(first, later);
    assert!(late < early + early / 8, "{early} and {late}");
    Ok(())
}
