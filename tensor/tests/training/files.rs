//! Reading and writing safetensors.

use std::fs;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};
use tripod::half::{bf16, f16};
use tripod_tensor::nn::{Init, Store};
use tripod_tensor::safetensors::{Reader, save};
use tripod_tensor::{DType, Error, Result, Rng, Tensor};

use crate::{assert_fails, cpu, raw_file};

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    (folder, path)
}

fn open(bytes: &[u8]) -> Result<Reader> {
    let (_folder, path) = scratch();
    fs::write(&path, bytes).unwrap();
    Reader::open(path)
}

fn entry(dtype: &str, shape: &str, [start, end]: [u64; 2]) -> String {
    format!(r#"{{"dtype":"{dtype}","shape":{shape},"data_offsets":[{start},{end}]}}"#)
}

/// Reads a file whose only tensor holds these bytes.
fn read<const N: usize>(dtype: &str, bytes: [u8; N]) -> Result<Tensor> {
    let header = format!(r#"{{"x":{}}}"#, entry(dtype, "[]", [0, N as u64]));
    open(&raw_file(&header, &bytes))?.tensor(&cpu(), "x")
}

#[test]
fn a_tensor_of_several_pieces_comes_back() -> Result<()> {
    let ((_folder, path), device, count) = (scratch(), cpu(), 600_001);
    save(
        &path,
        [(
            "x",
            Tensor::arange(&device, 0..count)?.narrow(0, 1, count - 1)?,
        )],
    )?;
    let back = Reader::open(&path)?.tensor(&device, "x")?;
    assert!(back.to_vec::<u32>()?.into_iter().eq(1..count as u32));
    Ok(())
}

#[test]
fn every_type_and_layout_comes_back() -> Result<()> {
    let ((_folder, path), device) = (scratch(), cpu());
    let odd_nan = f32::from_bits(0xffa0_0001);
    let floats = Tensor::new(&device, [[1.5, odd_nan], [-0.0, f32::INFINITY]])?.t()?;
    let tensors = [
        ("flags", Tensor::new(&device, [true, false, true])?),
        ("größe \"x\"\n", floats.clone()),
        ("scalar", Tensor::new(&device, -7)?),
        ("wide", Tensor::new(&device, [u32::MAX])?.expand([3])?),
        ("empty", Tensor::zeros(&device, [2, 0])?),
    ];
    save(&path, tensors.clone())?;
    let (file, bytes) = (Reader::open(&path)?, fs::read(&path).unwrap());
    let theirs = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    assert_eq!(theirs.tensor("flags").unwrap().data(), [1, 0, 1]);
    assert_eq!(
        theirs.tensor("scalar").unwrap().data(),
        (-7i32).to_le_bytes()
    );
    for (name, tensor) in &tensors {
        let back = file.tensor(&device, name)?;
        assert_eq!(
            (back.shape(), back.dtype()),
            (tensor.shape(), tensor.dtype())
        );
        assert_eq!(back.to_string(), tensor.to_string());
    }
    let bits = |it: &Tensor| it.to_vec::<f32>().unwrap().into_iter().map(f32::to_bits);
    assert!(bits(&file.tensor(&device, tensors[1].0)?).eq(bits(&floats)));
    assert_fails(
        file.tensor(&device, "other"),
        &["model.safetensors", "no tensor `other`"],
    );
    Ok(())
}

#[test]
fn other_types_are_converted() -> Result<()> {
    assert_eq!(
        read("F16", f16::MIN_POSITIVE_SUBNORMAL.to_le_bytes())?.item::<f32>()?,
        1.0 / 16_777_216.0
    );
    assert_eq!(
        read("BF16", bf16::from_f32(-2.5).to_le_bytes())?.item::<f32>()?,
        -2.5
    );
    assert_eq!(read("F64", 0.1f64.to_le_bytes())?.item::<f32>()?, 0.1);
    assert_eq!(
        read("F64", f64::NEG_INFINITY.to_le_bytes())?.item::<f32>()?,
        f32::NEG_INFINITY
    );
    assert!(read("F16", f16::NAN.to_le_bytes())?.item::<f32>()?.is_nan());
    assert_eq!(
        read("I64", i64::from(i32::MIN).to_le_bytes())?.item::<i32>()?,
        i32::MIN
    );
    assert_eq!(read("I16", (-300i16).to_le_bytes())?.item::<i32>()?, -300);
    assert_eq!(read("I8", [0xff])?.item::<i32>()?, -1);
    assert_eq!(
        read("U64", u64::from(u32::MAX).to_le_bytes())?.item::<u32>()?,
        u32::MAX
    );
    assert_eq!(read("U16", [0xff; 2])?.item::<u32>()?, 65_535);
    assert_eq!(read("U8", [0xff])?.item::<u32>()?, 255);
    Ok(())
}

#[test]
fn a_value_that_does_not_fit_is_an_error() {
    assert_fails(
        read("I64", (1i64 << 31).to_le_bytes()),
        &["`x` holds 2147483648, which does not fit i32"],
    );
    assert_fails(
        read("I64", i64::MIN.to_le_bytes()),
        &["-9223372036854775808"],
    );
    assert_fails(
        read("U64", (1u64 << 32).to_le_bytes()),
        &["does not fit u32"],
    );
    assert_fails(
        read("F64", 1e39f64.to_le_bytes()),
        &["1e39, which does not fit f32"],
    );
    assert_fails(read("BOOL", [2]), &["does not fit bool"]);
    assert_fails(read("F8_E4M3", [0]), &["is F8_E4M3, which cannot be read"]);
}

#[test]
fn hostile_and_foreign_files_are_refused() {
    let one = |entry: String, data: &[u8]| raw_file(&format!(r#"{{"x":{entry}}}"#), data);
    let overlapping = format!(r#"{{"a":{0},"b":{0}}}"#, entry("U8", "[1]", [0, 1]));
    for (bytes, problem) in [
        (Vec::new(), "cut short"),
        (u64::MAX.to_le_bytes().into(), "limit of 16 MiB"),
        ((1u64 << 24).to_le_bytes().into(), "cut short"),
        (b"PK\x03\x04\0\0\x08\x08 and so on".into(), "torch.save"),
        (b"version https://git-lfs".into(), "Git LFS"),
        (b"<!DOCTYPE html>".into(), "not a safetensors file"),
        (
            raw_file(&format!(r#"{{"x":{}"#, "[".repeat(100_000)), &[]),
            "header is damaged",
        ),
        (raw_file(&overlapping, &[0]), "invalid offset"),
        (
            one(entry("U8", "[1099511627776]", [0, 1 << 40]), &[0]),
            "cut short",
        ),
        (
            one(entry("F32", "[4294967296,4294967296]", [0, 0]), &[]),
            "overflow",
        ),
        (one(entry("F32", "[2]", [0, 4]), &[0; 4]), "invalid shape"),
        (
            one(entry("F32", "[-1]", [0, 4]), &[0; 4]),
            "header is damaged",
        ),
        (one(entry("F32", "[1]", [0, 4]), &[0; 5]), "its header says"),
        (
            one(entry("F32", "[0,1152921504606846976]", [0, 0]), &[]),
            "`x` is too large",
        ),
        (
            one(entry("U8", "[1,1,1,1,1,1,1,1,1]", [0, 1]), &[0]),
            "more than 8 axes",
        ),
    ] {
        let tensor = open(&bytes).and_then(|file| file.tensor(&cpu(), "x"));
        assert_fails(tensor, &["model.safetensors", problem]);
    }
    assert_fails(
        Reader::open("absent.safetensors"),
        &["cannot read absent.safetensors"],
    );
}

#[test]
fn no_damage_causes_a_panic() -> Result<()> {
    let ((_folder, path), device, mut rng) = (scratch(), cpu(), Rng::new(0));
    save(
        &path,
        [
            ("a", Tensor::ones(&device, [2, 3])?),
            ("b", Tensor::new(&device, [true])?),
        ],
    )?;
    let (whole, mut refused) = (fs::read(&path).unwrap(), 0);
    for _ in 0..500 {
        let mut bytes = whole.clone();
        bytes[rng.below(whole.len())] = b"0123456789,[]-\"\0"[rng.below(16)];
        fs::write(&path, bytes).unwrap();
        let read_all = |file: Reader| {
            file.names()
                .iter()
                .try_for_each(|it| file.tensor(&device, it).map(drop))
        };
        refused += usize::from(Reader::open(&path).and_then(read_all).is_err());
    }
    assert!((250..500).contains(&refused), "{refused}");
    Ok(())
}

#[test]
fn a_failed_save_keeps_the_old_file() -> Result<()> {
    let ((folder, path), device) = (scratch(), cpu());
    let x = Tensor::ones(&device, [2])?;
    save(&path, [("x", &x)])?;
    let before = fs::read(&path).unwrap();
    assert_fails(
        save(&path, [("x", &x), ("x", &x)]),
        &["two tensors are named `x`"],
    );
    assert_fails(save(&path, [("__metadata__", &x)]), &["reserved"]);
    // This fault surfaces only when the tensor is read, in the middle of the file.
    let stray = x.index_select(0, &Tensor::new(&device, [5])?)?;
    assert_fails(save(&path, [("x", stray)]), &["out of range"]);
    assert_fails(save(path.join("below"), [("x", &x)]), &["cannot write"]);
    assert_eq!(fs::read(&path).unwrap(), before);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    Ok(())
}

fn model(value: f32, entries: &[(&str, usize)]) -> Result<Store> {
    let store = Store::new(&cpu(), 0);
    for &(name, length) in entries {
        store.parameter(name, [length], Init::Constant(value))?;
    }
    Ok(store)
}

fn firsts(store: &Store) -> Vec<f32> {
    let parameters = store.parameters().into_iter();
    parameters
        .map(|it| it.tensor().to_vec().unwrap()[0])
        .collect()
}

#[test]
fn loading_names_what_differs() -> Result<()> {
    let (_folder, path) = scratch();
    model(1.0, &[("stem", 2), ("head", 10), ("old", 1)])?.save(&path)?;
    let store = model(0.0, &[("stem", 2), ("head", 3), ("new", 1)])?;
    let error = store.load(&path).unwrap_err();
    assert!(matches!(error, Error::WeightsMismatch { .. }));
    let account =
        "missing `new`; unexpected `old`; misshapen `head` ([10] in the file, [3] in the model)";
    assert_fails::<()>(Err(error), &["model.safetensors", account]);
    assert_eq!(firsts(&store), [0.0; 3]);

    assert_eq!(store.load_matching(&path)?.to_string(), account);
    assert_eq!(firsts(&store), [1.0, 0.0, 0.0]);

    let nested = model(
        0.0,
        &[
            ("backbone.stem", 2),
            ("backbone.head", 10),
            ("backbone.old", 1),
        ],
    )?;
    assert_fails(
        nested.load_matching(&path),
        &["missing `backbone.stem`", "unexpected `stem`"],
    );
    nested.scope("backbone").load(&path)?;
    assert_eq!(firsts(&nested), [1.0; 3]);
    Ok(())
}

#[test]
fn loading_converts_to_the_models_types_or_changes_nothing() -> Result<()> {
    let ((_folder, path), store) = (scratch(), model(0.0, &[("weight", 1)])?);
    let device = store.device();
    let count = store.buffer("count", &Tensor::new(device, 0)?)?;
    let write = |count: f32| {
        save(
            &path,
            [
                ("weight", Tensor::new(device, [3])?),
                ("count", Tensor::new(device, count)?),
            ],
        )
    };
    write(2.5)?;
    assert_fails(
        store.load(&path),
        &["`count` holds 2.5, which does not fit i32"],
    );
    assert_eq!(firsts(&store), [0.0]);
    write(2.0)?;
    store.load(&path)?;
    assert_eq!(
        (firsts(&store), count.tensor().item::<i32>()?),
        (vec![3.0], 2)
    );
    Ok(())
}

#[test]
fn narrow_types_are_saved_as_they_are_and_read_so_on_request() -> Result<()> {
    let ((_folder, path), device, count) = (scratch(), cpu(), 600_001);
    // It starts within a word, and takes several pieces.
    let numbers = Tensor::arange(&device, 0..count + 1)?.rem(251)?;
    let expected = numbers.slice(0, 1..)?.to_vec::<u32>()?;
    let dtypes = [DType::U8, DType::F16, DType::BF16];
    let stored = |dtype| Ok((format!("{dtype}"), numbers.cast(dtype)?.slice(0, 1..)?));
    save(&path, Result::<Vec<_>>::from_iter(dtypes.map(stored))?)?;
    assert_eq!(fs::metadata(&path).unwrap().len() / count as u64, 5);

    let file = Reader::open(&path)?;
    assert_eq!(file.names(), ["f16", "bf16", "u8"]);
    for (dtype, wide) in dtypes.into_iter().zip([DType::U32, DType::F32, DType::F32]) {
        let name = &dtype.to_string();
        let tensors = [
            file.tensor_as_stored(&device, name)?,
            file.tensor(&device, name)?,
        ];
        assert_eq!(file.dtype(name), Some(dtype));
        assert_eq!(tensors.each_ref().map(Tensor::dtype), [dtype, wide]);
        for tensor in tensors {
            assert!(tensor.cast(DType::U32)?.to_vec::<u32>()? == expected);
        }
    }
    Ok(())
}

#[test]
fn a_store_keeps_its_own_type_unless_asked_for_the_files() -> Result<()> {
    let ((_folder, path), device) = (scratch(), cpu());
    let model = |dtype| {
        let store = Store::new(&device, 0);
        let weight = store.parameter("weight", [3], Init::Normal(1.0))?;
        store.buffer("count", &Tensor::new(&device, 7)?)?;
        store.cast(dtype).map(|()| (store, weight))
    };
    let (narrow, weight) = model(DType::BF16)?;
    let drawn = model(DType::F32)?.1.tensor().to_vec::<f32>()?;
    let rounded = Vec::from_iter(drawn.into_iter().map(bf16::from_f32));
    assert_eq!(weight.tensor().to_vec::<bf16>()?, rounded);
    narrow.save(&path)?;

    let (store, weight) = model(DType::F32)?;
    store.load(&path)?;
    assert_eq!(weight.tensor().dtype(), DType::F32);
    store.load_as_stored(&path)?;
    assert_eq!(weight.tensor().to_vec::<bf16>()?, rounded);
    assert_eq!(store.state()[1].1.tensor().item::<i32>()?, 7);
    let gradients = weight.tensor().sum(..)?.backward()?;
    assert_eq!(gradients.of(&weight)?.dtype(), DType::BF16);

    weight.set(&Tensor::full(&device, [3], bf16::from_f32(131_072.0))?)?;
    store.save(&path)?;
    let problem = "`weight` holds 131072.0, which does not fit f16";
    assert_fails(model(DType::F16)?.0.load(&path), &[problem]);
    assert_fails(store.cast(DType::U8), &["weights cannot be u8"]);
    Ok(())
}

#[test]
fn a_model_that_is_cast_and_then_loaded_never_holds_f32() -> Result<()> {
    const COUNT: usize = 1 << 20;
    let ((_folder, path), device) = (scratch(), cpu());
    save(&path, [("weight", Tensor::ones(&cpu(), [COUNT])?)])?;
    let store = Store::new(&device, 0);
    store.parameter("weight", [COUNT], Init::Normal(1.0))?;
    store.cast(DType::F16)?;
    store.load(&path)?;
    assert_eq!(device.raw().memory_stats().peak_bytes / COUNT as u64, 2);
    Ok(())
}
