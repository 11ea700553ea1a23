//! The renderer, as a library and as a program.

mod command;
mod fragments;
mod hard;
mod mask;
mod materials;
mod obj;
mod painted;
mod rays;
mod soft;

use tripod_cuda_sim::testing::simulate;
use tripod_examples_testing::{data, has_device};
use tripod_renderer::Mesh;
use tripod_tensor::Device;

fn cpu() -> Device {
    Device::open("cpu").unwrap()
}

fn on_every_device(test: impl Fn(&Device)) {
    // First, because the child process runs the test again up to here.
    simulate(&[], || test(&Device::open("cuda").unwrap()));
    for name in ["cpu", "cpu:check", "wgpu"] {
        if has_device(name) {
            eprintln!("on {name}");
            test(&Device::open(name).unwrap());
        }
    }
}

/// A mesh as the references place it. Their cameras are left-handed, so they see it with z negated.
fn reference_mesh(name: &str) -> Option<Mesh> {
    let mesh = tripod_renderer::obj::read(&data(&format!("meshes/{name}"))?).unwrap();
    Some(mesh.normalised().moved(|[x, y, z]| [x, y, -z]))
}

fn reference_json(name: &str) -> Option<serde_json::Value> {
    let text = std::fs::read(data(&format!("meshes/{name}"))?).unwrap();
    Some(serde_json::from_slice(&text).unwrap())
}

/// All the numbers in nested arrays.
fn numbers(json: &serde_json::Value) -> Vec<f64> {
    match json.as_array() {
        Some(items) => items.iter().flat_map(numbers).collect(),
        None => vec![json.as_f64().unwrap()],
    }
}

/// Within `tolerance` of the largest expected value.
#[track_caller]
fn assert_close(found: &[f32], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let largest = expected.iter().fold(0.0, |most, it| it.abs().max(most));
    let errors = found
        .iter()
        .zip(expected)
        .map(|(&a, b)| (f64::from(a) - b).abs() / largest);
    let worst = errors.max_by(f64::total_cmp).unwrap();
    eprintln!("worst error: {worst:.1e} of {largest:.3}");
    assert!(worst <= tolerance);
}
