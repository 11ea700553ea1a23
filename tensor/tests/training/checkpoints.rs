//! The checkpoint's format.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tempfile::tempdir;
use tripod_tensor::nn::{Conv2d, Embedding, Init, LayerNorm, Linear, Store};
use tripod_tensor::optim::{Adam, Optimizer, Rule, Sgd, Update};
use tripod_tensor::safetensors::Reader;
use tripod_tensor::train::{Checkpoint, Loader, Trainer};
use tripod_tensor::{Conv2dOptions, Parameter, Result, Tensor};

use crate::{assert_fails, cpu, raw_file};

/// Every release must read this, and go on from it with the same samples. Do not edit it.
fn version_1(version: u32) -> Vec<u8> {
    let state = format!(
        r#"{{"version":{version},"step":7,"rng":[18446744073709551615,9],"updates":{{"w":7}},
        "data":{{"samples":5,"seed":3,"shuffle":true,"used":14}},"metadata":{{"classes":2}}}}"#
    );
    let header = format!(
        r#"{{"__metadata__":{{"tripod_checkpoint":{state:?}}},
        "w":{{"dtype":"F32","shape":[2],"data_offsets":[0,8]}},
        "__optimizer__.w.momentum_buffer":{{"dtype":"F32","shape":[2],"data_offsets":[8,16]}},
        "__crc32__":{{"dtype":"U8","shape":[4],"data_offsets":[16,20]}}}}"#
    );
    let file = raw_file(
        &header,
        [1.0f32, 2.0, 4.0, -8.0]
            .map(f32::to_le_bytes)
            .as_flattened(),
    );
    [&file[..], &crc32fast::hash(&file).to_le_bytes()].concat()
}

fn model(rule: impl Rule + 'static) -> Result<(Store, Parameter, Optimizer)> {
    let store = Store::new(&cpu(), 0);
    let w = store.parameter("w", [2], Init::Constant(0.0))?;
    Ok((store, w.clone(), Optimizer::new([w], rule)?))
}

fn momentum() -> Sgd {
    Sgd::new(1.0).momentum(0.5)
}

fn open(folder: impl AsRef<Path>, bytes: &[u8]) -> Result<Checkpoint> {
    let path = folder.as_ref().join(Checkpoint::FILE_NAME);
    fs::write(&path, bytes).unwrap();
    Checkpoint::open(path)
}

#[test]
fn version_1_opens_and_resumes() -> Result<()> {
    let folder = tempdir().unwrap();
    let checkpoint = open(&folder, &version_1(1))?;
    assert_eq!(checkpoint.step(), 7);
    assert_eq!(
        checkpoint.metadata::<BTreeMap<String, u32>>()?["classes"],
        2
    );
    assert_fails(
        checkpoint.metadata::<String>(),
        &["metadata is not this program's"],
    );

    let ((store, w, optimizer), mut seen) = (model(momentum())?, Vec::new());
    let loader = Loader::new(5, 3, |samples| {
        Ok(Vec::from_iter(
            samples
                .iter_mut()
                .map(|it| (it.epoch, it.index, it.rng.below(100))),
        ))
    });
    let trainer = Trainer::new(&store, optimizer, 9)
        .folder(&folder)
        .resume(true);
    trainer.quiet(true).run(&loader, |batch| {
        seen.extend(batch);
        Ok(w.tensor().sum(..)?)
    })?;
    // The velocities are [3, -3] and then [2.5, -0.5].
    assert_eq!(w.tensor().to_vec::<f32>()?, [-4.5, 5.5]);
    assert_eq!(store.with_rng(|rng| rng.state()), [u64::MAX, 9]);
    // The order and the draws are those of the release that defined the format.
    assert_eq!(
        seen,
        [
            (2, 0, 20),
            (3, 3, 46),
            (3, 2, 0),
            (3, 1, 38),
            (3, 4, 46),
            (3, 0, 51)
        ]
    );
    Ok(())
}

/// Old checkpoints hold these. Do not edit them.
#[test]
fn version_1_names_each_layer_and_each_rules_state() -> Result<()> {
    let store = Store::new(&cpu(), 0);
    Linear::new(&store.scope("a"), 2, 3)?;
    Conv2d::new(&store.scope("b"), 2, 3, [4, 5], Conv2dOptions::default())?;
    LayerNorm::new(&store.scope("c"), [2])?;
    Embedding::new(&store.scope("d"), 2, 3)?;
    let state = store.state().into_iter();
    let entries = state.map(|(name, it)| format!("{name} {:?}", it.tensor().shape()));
    assert_eq!(
        Vec::from_iter(entries).join(", "),
        "a.weight [3, 2], a.bias [3], b.weight [3, 2, 4, 5], b.bias [3], c.weight [2], c.bias [2], \
         d.weight [2, 3]"
    );

    let (folder, (store, w, mut optimizer)) =
        (tempdir().unwrap(), model(Adam::new(1.0).betas(0.5, 0.75))?);
    optimizer.step(&w.tensor().mul(8)?.sum(..)?.backward()?)?;
    let path = folder.path().join("adam");
    Checkpoint::save(&path, &store, &optimizer, &())?;
    for (kind, value) in [("exp_avg", 4.0), ("exp_avg_sq", 16.0)] {
        let saved = Reader::open(&path)?.tensor(&cpu(), &format!("__optimizer__.w.{kind}"))?;
        assert_eq!(saved.to_vec::<f32>()?, [value; 2]);
    }
    Ok(())
}

#[test]
fn any_cut_or_changed_byte_is_noticed() {
    let (folder, whole) = (tempdir().unwrap(), version_1(1));
    for at in 0..whole.len() {
        assert_fails(
            open(&folder, &whole[..at]),
            &["checkpoint.safetensors: it is cut short"],
        );
        let mut changed = whole.clone();
        changed[at] ^= 1 << (at % 8);
        assert_fails(open(&folder, &changed), &["checkpoint.safetensors"]);
    }
}

#[test]
fn a_newer_version_or_plain_weights_are_named() -> Result<()> {
    let folder = tempdir().unwrap();
    assert_fails(open(&folder, &version_1(2)), &["version 2", "upgrade"]);
    let path = folder.path().join("weights");
    model(momentum())?.0.save(&path)?;
    assert_fails(Checkpoint::open(path), &["is not a checkpoint"]);
    Ok(())
}

#[test]
fn another_optimiser_or_model_is_refused_and_left_alone() -> Result<()> {
    let folder = tempdir().unwrap();
    let checkpoint = open(&folder, &version_1(1))?;
    for ((store, w, mut optimizer), problem) in [
        (model(Adam::new(0.1))?, "has no `exp_avg` of `w`"),
        (model(Sgd::new(0.1))?, "also has `w.momentum_buffer`"),
    ] {
        assert_fails(
            checkpoint.restore(&store, &mut optimizer),
            &["another optimiser", problem],
        );
        assert_eq!(
            (w.tensor().to_vec::<f32>()?, optimizer.steps()),
            (vec![0.0; 2], 0)
        );
        store.load(folder.path().join(Checkpoint::FILE_NAME))?;
        assert_eq!(w.tensor().to_vec::<f32>()?, [1.0, 2.0]);
    }
    let (store, _, mut optimizer) = model(momentum())?;
    store.parameter("b", [1], Init::Constant(0.0))?;
    assert_fails(checkpoint.restore(&store, &mut optimizer), &["missing `b`"]);
    Ok(())
}

#[derive(Debug)]
struct Adagrad;

impl Rule for Adagrad {
    fn lr(&self) -> f64 {
        0.1
    }

    fn state_names(&self) -> &'static [&'static str] {
        &["sum"]
    }

    fn apply(&self, update: Update<'_>) -> Result<()> {
        update.state[0] = update.gradient.square()?.add(&update.state[0])?;
        let change = update
            .gradient
            .div(update.state[0].sqrt()?)?
            .mul(update.lr as f32)?;
        update
            .parameter
            .set(&update.parameter.tensor().sub(change)?)
    }
}

#[test]
fn a_loop_and_a_rule_of_your_own_go_on_exactly() -> Result<()> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("own");
    let step = |(store, w, optimizer): &mut (Store, Parameter, Optimizer)| {
        let target = store.with_rng(|rng| Tensor::randn(store.device(), [2], rng))?;
        optimizer.step(&w.tensor().sub(target)?.square()?.sum(..)?.backward()?)?;
        w.tensor().to_vec::<f32>()
    };
    let (mut first, mut second) = (model(Adagrad)?, model(Adagrad)?);
    step(&mut first)?;
    Checkpoint::save(&path, &first.0, &first.2, &())?;
    Checkpoint::open(&path)?.restore(&second.0, &mut second.2)?;
    assert_eq!(step(&mut first)?, step(&mut second)?);
    assert_fails(
        Checkpoint::save(&path, &first.0, &second.2, &()),
        &["not in the store"],
    );
    Ok(())
}
