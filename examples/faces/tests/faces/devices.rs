//! Other devices against `cpu`.

use image::imageops;
use tripod_examples_testing::has_device;
use tripod_faces::{Descriptor, Detector, distance};
use tripod_tensor::Device;

use crate::harness::{Samples, assert_same_detections, bounds, cpu, detect, encoding, reports};

fn assert_wgpu_agrees(arguments: &[&str], faces: usize) {
    let Some(samples) = Samples::find().filter(|_| has_device("wgpu")) else {
        return;
    };
    let [on_cpu, on_wgpu] = ["cpu", "wgpu"].map(|device| {
        let ran = samples.run(&[&["encode", "--device", device], arguments].concat());
        let reports = reports(&ran.succeeds()).into_iter();
        Vec::from_iter(reports.flat_map(|report| report["faces"].as_array().unwrap().clone()))
    });
    assert_eq!((on_cpu.len(), on_wgpu.len()), (faces, faces));
    for (a, b) in on_cpu.iter().zip(&on_wgpu) {
        assert_eq!((bounds(a), &a["landmarks"]), (bounds(b), &b["landmarks"]));
        let apart = distance(&encoding(a), &encoding(b));
        println!("{apart:e} apart");
        assert!(apart < 1e-4);
    }
}

#[test]
fn wgpu_agrees_on_a_small_photo() {
    assert_wgpu_agrees(&["--upsample", "0", "obama_small.jpg"], 1);
}

#[test]
#[ignore = "slow on a software adapter"]
fn wgpu_agrees_on_an_upsampled_photo() {
    assert_wgpu_agrees(&["two_people_640.png"], 2);
}

fn assert_descriptor_agrees(device: &str) {
    let Some(samples) = Samples::find() else {
        return;
    };
    let chips = [samples.photo("chips/astronaut_0.png")];
    let [expected, found] = [cpu(), Device::open(device).unwrap()].map(|device| {
        let descriptor = Descriptor::open(&samples.models, &device).unwrap();
        descriptor.encode(&chips).unwrap()[0]
    });
    let apart = distance(&expected, &found);
    println!("{apart:e} apart");
    assert!(apart < 1e-4);
}

#[cfg(feature = "cuda")]
#[test]
fn the_descriptor_agrees_on_simulated_cuda() {
    tripod_cuda_sim::testing::simulate(&[], || assert_descriptor_agrees("cuda"));
}

#[test]
#[ignore = "the checker interprets a billion operations"]
fn the_checker_finds_no_bug_in_either_network() {
    assert_descriptor_agrees("cpu:check");
    let Some(samples) = Samples::find() else {
        return;
    };
    let face = imageops::crop_imm(&samples.photo("astronaut.png"), 160, 60, 117, 121).to_image();
    let [expected, found] = ["cpu", "cpu:check"].map(|name| {
        let detector = Detector::open(&samples.models, &Device::open(name).unwrap());
        detect(&detector.unwrap(), &face, 0)
    });
    assert_eq!(expected.len(), 1);
    assert_same_detections(&found, &expected);
}
