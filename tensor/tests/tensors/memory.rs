//! Running out of the host's memory is an error, never an abort.

use std::process::Command;

use tripod::ndarray::ArrayView;
use tripod::{Kernel, Wgsl};
use tripod_tensor::nn::{Init, Store};
use tripod_tensor::optim::{Optimizer, Sgd};
use tripod_tensor::train::{Loader, Trainer};
use tripod_tensor::{Device, Error, Interpolation, Result, Tensor};

/// Of `f32`s.
const MEBIBYTE: usize = 1 << 18;

/// Runs the calling test again where it has 512 MiB, and calls `body` there.
fn capped(body: impl FnOnce(&Device) -> Result<()>) {
    if std::env::var_os("TRIPOD_TEST_CHILD").is_some() {
        // Each thread's stack counts against the cap.
        let device = tripod::Options::new().threads(2).open("cpu").unwrap();
        return body(&Device::new(&device).unwrap()).unwrap();
    }
    let done = Command::new("sh")
        .args(["-c", "ulimit -d 524288; exec \"$@\"", "sh"])
        .arg(std::env::current_exe().unwrap())
        .args([
            "--exact",
            "--nocapture",
            std::thread::current().name().unwrap(),
        ])
        .env("TRIPOD_TEST_CHILD", "1")
        .output()
        .unwrap();
    let [said, complained] = [&done.stdout, &done.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(
        said.contains("1 passed"),
        "{}\n{said}\n{complained}",
        done.status
    );
}

#[track_caller]
fn assert_out_of_memory<T>(result: Result<T>) {
    match result.err() {
        Some(Error::Device(tripod::Error::OutOfMemory { .. })) => {}
        other => panic!("{other:?}"),
    }
}

#[test]
fn kernels_load_while_the_pool_holds_most_of_the_memory() {
    capped(|device| {
        // This one needs so large a stack that the pool must go.
        let nested = format!("{}x = 1;{}", "if x > 0 {".repeat(40), "}".repeat(40));
        let calls = String::from_iter((0..20).map(|at| format!("fn f{at}() {{ {nested} }}")));
        let source = |more: &str| {
            let main = "@group(0) @binding(0) var<storage, read_write> x: u32;
                @compute @workgroup_size(1) fn main() { x = 2; }";
            Wgsl::from(format!("{main} {more}"))
        };
        let deep = Kernel::from_wgsl(source(&calls))?;
        drop(Tensor::zeros(device, [300 * MEBIBYTE])?);
        assert_eq!(
            Tensor::ones(device, [3])?
                .exp()?
                .log()?
                .sum(..)?
                .round()?
                .item::<f32>()?,
            3.0
        );
        device.raw().load(&Kernel::from_wgsl(source(""))?)?;
        assert!(device.raw().memory_stats().pooled_bytes >= 300 << 20);
        device.raw().load(&deep)?;
        assert_eq!(device.raw().memory_stats().pooled_bytes, 0);
        Ok(())
    });
}

#[test]
fn what_does_not_fit_is_an_error() {
    capped(|device| {
        let count = 600 * MEBIBYTE;
        assert_out_of_memory(Tensor::linspace(device, 0.0, 1.0, count));
        let bools = vec![false; count];
        assert_out_of_memory(Tensor::from_slice(device, &bools, [count]));
        assert_out_of_memory(Tensor::new(device, bools));
        let one = ArrayView::from(&[1.0f32]);
        assert_out_of_memory(Tensor::from_array(device, &one.broadcast(count).unwrap()));
        // The device's words and the host's fit, and then the bools do not.
        assert_out_of_memory(Tensor::full(device, [222 * MEBIBYTE], true)?.to_vec::<bool>());

        let (row, held) = (
            Tensor::ones(device, [1, 2])?,
            Tensor::zeros(device, [256 * MEBIBYTE])?,
        );
        assert_out_of_memory(row.resize([1, 1 << 24], Interpolation::Bilinear));
        let kernel = Kernel::from_wgsl(
            "@group(0) @binding(0) var<uniform> x: u32; @compute @workgroup_size(1) fn main() { _ = x; }",
        )?;
        let value = vec![0u32; 128 * MEBIBYTE];
        assert_out_of_memory(device.launch(kernel.call().values("x", &value).groups(1)));
        drop((held, value));

        let store = Store::new(device, 0);
        let x = store.parameter("x", [], Init::Constant(0.0))?;
        for (samples, batch_size) in [(i32::MAX as usize, 1), (10, 1 << 24)] {
            let trainer = Trainer::new(&store, Optimizer::new([x.clone()], Sgd::new(1.0))?, 1);
            let loader = Loader::new(samples, batch_size, |_| Ok(()));
            assert_out_of_memory(trainer.quiet(true).run(&loader, |()| Ok(x.tensor())));
        }
        Ok(())
    });
}

#[test]
fn thousands_of_tensors_can_be_dropped_with_no_memory_left() {
    capped(|device| {
        let x = Tensor::ones(device, [1])?.requires_grad()?;
        let mut tensors = Vec::with_capacity(20_000);
        for size in 1..10_000 {
            tensors.push(Tensor::zeros(device, [size % 500])?);
            tensors.push(tensors.last().unwrap().sum(..)?.add(&x)?.add(&x)?);
        }
        let mut rest = Vec::<Vec<u8>>::with_capacity(100_000);
        for bytes in (3..30).rev().map(|power| 1 << power) {
            let mut block = Vec::new();
            while block.try_reserve_exact(bytes).is_ok() && rest.len() < rest.capacity() {
                rest.push(std::mem::take(&mut block));
            }
        }
        drop(tensors);
        drop(rest);
        assert_eq!(x.add(1)?.item::<f32>()?, 2.0);
        Ok(())
    });
}
