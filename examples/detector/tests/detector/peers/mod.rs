//! Small models as torchvision and transformers save them. `record_peers.py` has the same formulas, and
//! wrote down what those two give.

use std::fs;
use std::path::Path;

use image::{Rgb, RgbImage};
use serde_json::Value;
use tripod_tensor::{Device, Tensor, safetensors};

pub fn recorded(key: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("recorded.json")).unwrap()[key].take()
}

fn values(name: &str, shape: &[usize]) -> Vec<f32> {
    let seed: u32 = (0..)
        .zip(name.bytes())
        .map(|(place, it)| place * u32::from(it))
        .sum();
    let (scale, shift) = match shape {
        [_, _, ..] => (
            (3.0 / shape[1..].iter().product::<usize>() as f32).sqrt(),
            0.0,
        ),
        _ if name.ends_with("running_var") => (0.5e-4, 1e-4),
        _ if name.ends_with("weight") && name.contains("backbone") => (0.002, 0.008),
        _ if name.ends_with("weight") => (0.25, 1.0),
        _ => (0.1, 0.0),
    };
    let mix = |bits: u32| (bits ^ bits >> 15).wrapping_mul(2_654_435_761);
    let noise = |index: u32| (mix(mix(index + seed)) >> 8) as f32 / 8_388_608.0 - 1.0;
    let count = shape.iter().product::<usize>() as u32;
    (0..count).map(|it| noise(it) * scale + shift).collect()
}

/// Saves the weights of `faster_rcnn` or `detr`, under the names that `rename` gives them.
pub fn save_weights(model: &str, path: &Path, rename: impl Fn(&str) -> String) {
    let (device, recorded) = (Device::open("cpu").unwrap(), recorded(model));
    let tensors = recorded["shapes"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, shape)| {
            let shape: Vec<usize> = serde_json::from_value(shape.clone()).unwrap();
            (
                rename(name),
                Tensor::from_slice(&device, &values(name, &shape), &shape).unwrap(),
            )
        });
    safetensors::save(path, Vec::from_iter(tensors)).unwrap();
}

pub fn save_detr(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    save_weights("detr", &folder.join("model.safetensors"), str::to_owned);
    for (file, key) in [
        ("config.json", "config"),
        ("preprocessor_config.json", "preprocessor"),
    ] {
        fs::write(folder.join(file), recorded("detr")[key].to_string()).unwrap();
    }
}

pub fn picture(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        Rgb([0, 1, 2].map(|channel| (x / 7 * 37 + y / 5 * 59 + x * y / 9 + channel * 85) as u8))
    })
}
