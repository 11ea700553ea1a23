//! PyTorch's files, shards, renaming and tied weights. `saved/make.py` wrote the files.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::tempdir;
use tripod_cuda_sim::testing::simulate;
use tripod_tensor::nn::{BatchNorm, Embedding, Init, Linear, Module, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::safetensors::save;
use tripod_tensor::train::Checkpoint;
use tripod_tensor::weights::Reader;
use tripod_tensor::{Result, Tensor};

use crate::{assert_fails, assert_says, cpu};

pub fn saved(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/training/saved");
    folder.join(name)
}

/// The bytes that a tensor is saved as, with its type and shape.
fn contents(file: &Reader, name: &str) -> Result<Vec<u8>> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("one");
    save(&path, [("x", file.tensor_as_stored(&cpu(), name)?)])?;
    Ok(fs::read(path).unwrap())
}

#[test]
fn every_type_and_view_is_read_from_both_containers() -> Result<()> {
    let expected = Reader::open(saved("expected.safetensors"))?;
    for (name, count) in [("zip.pth", 21), ("protocol_5.pth", 21), ("legacy.pth", 18)] {
        let file = Reader::open(saved(name))?;
        assert_eq!(file.names().len(), count);
        assert_eq!(file.names()[..2], ["dense", "channels_last"]);
        for name in file.names() {
            assert!(
                contents(&file, &name)? == contents(&expected, &name)?,
                "{name}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_training_scripts_file_gives_its_model_and_runs_nothing() -> Result<()> {
    let folder = tempdir().unwrap();
    let load = |name: &str| {
        // The extension says nothing.
        let [from, to] = ["from.safetensors", "to"].map(|it| folder.path().join(it));
        fs::copy(saved(name), &from).unwrap();
        let store = Store::new(&cpu(), 0);
        Linear::new(&store.scope(0), 2, 2)?;
        BatchNorm::new(&store.scope(1), 2)?;
        store.load(from)?;
        store.save(&to).map(|()| fs::read(to).unwrap())
    };
    for name in ["training.pth", "training_legacy.pth"] {
        assert!(load(name)? == load("model.safetensors")?, "{name}");
    }
    assert!(!Path::new("the-pickle-ran").exists());
    assert_eq!(
        Reader::open(saved("nested.pth"))?.names(),
        ["generator.layers.0", "generator.layers.1", "model"]
    );
    Ok(())
}

#[test]
fn what_is_not_a_state_dict_says_what_to_do() {
    for (name, said) in [
        ("module.pth", ["whole pickled module", "`state_dict()`"]),
        (
            "module_inside.pth",
            ["whole pickled module", "`state_dict()`"],
        ),
        ("script.pt", ["TorchScript", "torch.jit.load"]),
        ("detectron2.pkl", ["detectron2", "torch.from_numpy"]),
        ("sparse.pth", ["_rebuild_sparse_tensor", "to_dense()"]),
        ("float8.pth", ["`x` is F8_E4M3", "save it as F32"]),
        ("make.py", ["not a safetensors file", "torch.save"]),
    ] {
        let tensor = Reader::open(saved(name)).and_then(|it| it.tensor(&cpu(), "x"));
        assert_fails(tensor, &[name, said[0], said[1]]);
    }
}

#[test]
fn shards_are_found_by_their_index() -> Result<()> {
    let (root, device) = (tempdir().unwrap(), cpu());
    let folder = root.path().join("snapshot");
    fs::create_dir(&folder).unwrap();
    let number = |value: f32| Tensor::new(&device, [value]).unwrap();
    save(folder.join("1"), [("a", number(1.0)), ("b", number(-1.0))])?;
    save(root.path().join("blob"), [("b", number(2.0))])?;
    // As in the hub's cache.
    #[cfg(unix)]
    std::os::unix::fs::symlink("../blob", folder.join("2")).unwrap();
    #[cfg(not(unix))]
    fs::copy(root.path().join("blob"), folder.join("2")).unwrap();
    let index = folder.join("model.safetensors.index.json");
    let open = |shard: &str| {
        let map = serde_json::json!({"metadata": {}, "weight_map": {"a": "1", "b": shard}});
        fs::write(&index, format!("\u{feff}\r\n{map:#}")).unwrap();
        Reader::open(&index)
    };

    assert_eq!(open("2")?.names(), ["a", "b"]);
    let store = Store::new(&device, 0);
    let [a, b] = ["a", "b"].map(|it| store.parameter(it, [1], Init::Constant(0.0)).unwrap());
    store.load(&index)?;
    assert_eq!([a.tensor().item::<f32>()?, b.tensor().item()?], [1.0, 2.0]);

    for outside in ["../blob", root.path().join("blob").to_str().unwrap()] {
        assert_fails(open(outside), &["index.json", "not inside its own folder"]);
    }
    assert_fails(open("absent"), &["cannot read", "absent"]);
    assert_fails(open("model.safetensors.index.json"), &["is JSON"]);
    fs::copy(saved("nested.pth"), folder.join("3")).unwrap();
    assert_fails(open("3"), &["its shard `3` has no tensor `b`"]);
    fs::write(folder.join("3"), &fs::read(folder.join("1")).unwrap()[..20]).unwrap();
    assert_fails(open("3"), &["3: it is cut short"]);
    fs::write(&index, r#"{"model_type": "detr"}"#).unwrap();
    assert_fails(Reader::open(&index), &["not an index", "`weight_map`"]);
    Ok(())
}

#[test]
fn keys_are_renamed_or_dropped_on_the_way_in() -> Result<()> {
    let (open, store) = (
        || Reader::open(saved("training.pth")),
        Store::new(&cpu(), 0),
    );
    let layer = Linear::new(&store.scope("head"), 2, 2)?;
    let file = open()?.rename(|name| Some(name.replace("0.", "head.")))?;
    assert_fails(store.load_from(&file), &["unexpected `1.weight`"]);
    assert_eq!(store.load_matching_from(&file)?.unexpected.len(), 5);
    let file = file.rename(|name| name.starts_with("head").then(|| name.to_owned()))?;
    assert_eq!((file.names().len(), file.shape("0.bias")), (2, None));
    store.load_from(&file)?;
    let expected = open()?.tensor(store.device(), "0.bias")?.to_vec::<f32>()?;
    assert_eq!(layer.bias.unwrap().tensor().to_vec::<f32>()?, expected);
    assert_fails(
        open()?.rename(|name| Some(name[2..].to_owned())),
        &["`0.weight` and `1.weight` both become `weight`"],
    );

    // A checkpoint's own entries stay out of the model's way.
    let (folder, other) = (tempdir().unwrap(), Store::new(&cpu(), 0));
    let path = folder.path().join("checkpoint");
    let optimizer = Optimizer::new(store.parameters(), Sgd::new(0.1))?;
    Checkpoint::save(&path, &store, &optimizer, &())?;
    Linear::new(&other.scope("new.head"), 2, 2)?;
    other.load_from(&Reader::open(path)?.rename(|name| Some(format!("new.{name}")))?)
}

fn tied(seed: u64) -> Result<(Store, Embedding, Linear)> {
    let store = Store::new(&cpu(), seed);
    let embedding = Embedding::new(&store.scope("embedding"), 3, 2)?;
    let head = Linear::tied(&store.scope("head"), &embedding.weight)?;
    Ok((store, embedding, head))
}

#[test]
fn tied_weights_are_optimised_and_saved_once() -> Result<()> {
    let (folder, (store, embedding, head)) = (tempdir().unwrap(), tied(0)?);
    let (path, device) = (folder.path().join("model"), store.device());
    embedding.weight.set(&Tensor::ones(device, [3, 2])?)?;
    let mut optimizer = Optimizer::new(store.parameters(), Sgd::new(1.0).momentum(0.5))?;
    let logits = head.forward(&embedding.forward(&Tensor::new(device, [0])?)?)?;
    optimizer.step(&logits.sum(..)?.backward()?)?;
    let expected = [-3.0, -3.0, 0.0, 0.0, 0.0, 0.0];
    assert_eq!(head.weight.tensor().to_vec::<f32>()?, expected);
    store.save(&path)?;
    assert_eq!(Reader::open(&path)?.names(), ["embedding.weight"]);
    assert_eq!(store.scope("head").state()[0].0, "weight");

    Checkpoint::save(&path, &store, &optimizer, &())?;
    let (other, _, head) = tied(1)?;
    let mut optimizer = Optimizer::new(other.parameters(), Sgd::new(1.0).momentum(0.5))?;
    Checkpoint::open(&path)?.restore(&other, &mut optimizer)?;
    assert_eq!(head.weight.tensor().to_vec::<f32>()?, expected);
    assert_fails(store.tie("x", &head.weight), &["not made by this store"]);
    assert_fails(other.tie("head.weight", &head.weight), &["exists already"]);
    Ok(())
}

#[test]
fn tied_weights_load_from_either_name_or_from_both_if_they_agree() -> Result<()> {
    let folder = tempdir().unwrap();
    let (path, (store, _, head)) = (folder.path().join("model"), tied(0)?);
    let load = |entries: &[(&str, f32)]| {
        let full = |value| Tensor::full(store.device(), [3, 2], value).unwrap();
        let tensors = entries
            .iter()
            .map(|it| (format!("{}.weight", it.0), full(it.1)));
        save(&path, tensors)?;
        store.load(&path)?;
        head.weight.tensor().mean(..)?.item::<f32>()
    };
    assert_eq!(load(&[("embedding", 1.0)])?, 1.0);
    assert_eq!(load(&[("head", 2.0)])?, 2.0);
    assert_eq!(load(&[("head", 3.0), ("embedding", 3.0)])?, 3.0);
    assert_fails(
        load(&[("head", 4.0), ("embedding", 5.0)]),
        &["`embedding.weight` and `head.weight` differ"],
    );
    assert_fails(load(&[]), &["missing `embedding.weight`"]);
    assert_eq!(head.weight.tensor().mean(..)?.item::<f32>()?, 3.0);
    Ok(())
}

#[test]
fn tying_by_assignment_warns_once_and_its_files_still_open() {
    let warnings = simulate(&[], || {
        let folder = tempdir().unwrap();
        let path = folder.path().join("model");
        // Neither a real tie, nor a layer that was dropped, nor a copy of a list is a mistake.
        let (store, _embedding, _head) = tied(0).unwrap();
        Linear::new(&store.scope("unused"), 2, 3).unwrap();
        let _all = store.parameters();
        store.save(&path).unwrap();

        let store = Store::new(&cpu(), 0);
        let embedding = Embedding::new(&store.scope("embedding"), 3, 2).unwrap();
        let mut head = Linear::without_bias(&store.scope("head"), 2, 3).unwrap();
        head.weight = embedding.weight.clone();
        store.save(&path).unwrap();
        store.load(&path).unwrap();
        assert_eq!(Reader::open(&path).unwrap().names().len(), 2);
    });
    if let Some(warnings) = warnings {
        assert_says(
            &warnings,
            &["`head.weight`", "`embedding.weight`", "Linear::tied"],
        );
        assert_eq!(warnings.lines().count(), 1, "{warnings}");
    }
}
