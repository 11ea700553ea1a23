//! The same answers on the CPU, wgpu and simulated CUDA.

use serde_json::Value;
use tripod_cuda_sim::testing::{Simulator, simulate};
use tripod_examples_testing::{Ran, data, has_device, skip};
use tripod_tensor::{Device, Result, RoiAlignOptions, Tensor};

use crate::harness::{DETECTOR, Folder, TINY, assert_near, numbers, read_json};

fn tensor(device: &Device, value: &Value) -> Result<Tensor> {
    let levels = std::iter::successors(value.as_array(), |it| it[0].as_array());
    let values = Vec::from_iter(numbers(value).into_iter().map(|it| it as f32));
    Tensor::from_slice(device, &values, Vec::from_iter(levels.map(Vec::len)))
}

fn matches_torchvision(device: &str, reference: &Value) -> Result<()> {
    let device = Device::open(device)?;
    let read = |it: &Tensor| {
        Result::<_>::Ok(Vec::from_iter(
            it.to_vec::<f32>()?.into_iter().map(f64::from),
        ))
    };
    let pooling = &reference["roi_align"];
    for case in [0, 1].map(|it| &pooling["cases"][it]) {
        let input = tensor(&device, &pooling["input"])?.requires_grad()?;
        let options = RoiAlignOptions::new(3, numbers(&pooling["spatial_scale"])[0] as f32)
            .samples(numbers(&case["sampling_ratio"])[0] as usize)
            .aligned(case["aligned"] == true);
        let output = input.roi_align(&tensor(&device, &pooling["rois"])?, options)?;
        assert_near(&read(&output)?, &numbers(&case["output"]), 1e-5);
        let gradients = output.backward_with(&tensor(&device, &pooling["grad_output"])?)?;
        assert_near(
            &read(gradients.of(&input)?)?,
            &numbers(&case["grad_input"]),
            1e-5,
        );
    }
    let nms = &reference["nms"];
    let (boxes, scores) = (
        tensor(&device, &nms["boxes"])?,
        tensor(&device, &nms["scores"])?,
    );
    for threshold in [0.3, 0.5, 0.7] {
        let kept = boxes.nms(&scores, threshold)?.to_vec::<u32>()?;
        assert_eq!(Value::from(kept), nms["keep"][threshold.to_string()]);
    }
    Ok(())
}

#[test]
fn roi_align_and_nms_match_torchvision() {
    let Some(path) = data("detect/reference/ops.json") else {
        return;
    };
    let check = |device| matches_torchvision(device, &read_json(&path)).unwrap();
    simulate(&[], || check("cuda"));
    check("cpu");
    check("cpu:check");
    if has_device("wgpu") {
        check("wgpu");
    }
}

/// Detects with the folder's run on each device, and compares with the CPU.
pub fn assert_same_detections(folder: &Folder, picture: &std::path::Path) {
    let simulator = cfg!(target_os = "linux").then(|| Simulator::new(&[]).unwrap());
    if simulator.is_none() {
        skip("the simulated driver needs Linux");
    }
    let detect = |mut command: std::process::Command, device: &str| {
        command
            .current_dir(folder.path(""))
            .args(["detect", "run", "--out", device, "--device", device]);
        Ran::of(command.arg(picture)).ends(0, &[&format!("running on {device}")]);
        folder.json(&format!("{device}/detections.json"))
    };
    let field = |found: &Value, name: &str| {
        Vec::from_iter(
            found
                .as_array()
                .unwrap()
                .iter()
                .flat_map(|it| numbers(&it[name])),
        )
    };
    let wanted = detect(folder.command(""), "cpu");
    assert!(wanted.as_array().unwrap().len() > 1, "{wanted}");
    let wgpu = has_device("wgpu").then(|| detect(folder.command(""), "wgpu"));
    let cuda = simulator
        .as_ref()
        .map(|it| detect(it.command(DETECTOR), "cuda"));
    for found in wgpu.into_iter().chain(cuda) {
        // Boxes are written in hundredths of a pixel.
        for (name, tolerance) in [("category_id", 0.0), ("bbox", 0.021), ("score", 1e-4)] {
            assert_near(&field(&found, name), &field(&wanted, name), tolerance);
        }
    }
}

#[test]
fn one_checkpoint_gives_the_same_detections_on_every_device() {
    let folder = Folder::with_data();
    folder
        .run(&format!("{TINY} --iterations 10 --long-side 32"))
        .succeeds();
    assert_same_detections(&folder, &folder.path("data/1.png"));
}
