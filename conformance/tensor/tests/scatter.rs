//! Compares the scatter's host routine with the WGSL, at sizes that the suite cannot afford.

use tripod::{Execution, Options};
use tripod_tensor::{Device, Result, Rng, Tensor};

/// The results of both scatters, and whether a host routine ran.
fn scatters(options: Options, shape: [usize; 3], picks: usize) -> Result<([Vec<f32>; 2], bool)> {
    let (device, mut rng) = (Device::new(&options.open("cpu")?)?, Rng::new(1));
    let picked = [shape[0], picks, shape[2]];
    let initial = Tensor::randn(&device, shape, &mut rng)?;
    let values = Tensor::randn(&device, picked, &mut rng)?;
    let indexes = Vec::from_iter((0..values.numel()).map(|_| rng.below(shape[1]) as u32));
    let indexes = Tensor::from_slice(&device, &indexes, picked)?;
    let profiler = device.raw().profiler()?;
    let added = initial.scatter_add(1, &indexes, &values)?.to_vec()?;
    let replaced = initial.scatter(1, &indexes, &values)?.to_vec()?;
    let profile = profiler.finish()?;
    let mut rows = profile.rows().iter();
    let on_host =
        rows.any(|it| it.name == "scatter_elements" && it.execution == Some(Execution::Twin));
    Ok(([added, replaced], on_host))
}

#[test]
fn the_host_routine_gives_the_same_bits() -> Result<()> {
    for (shape, picks) in [
        ([700, 9, 1], 30),
        ([3, 50, 7], 500),
        ([1, 3, 1], 210_000),
        ([2, 2, 3], 4100),
        ([2, 1, 1], 2048),
        ([1, 100_000, 1], 2000),
    ] {
        let (expected, on_host) = scatters(Options::new().twins(false), shape, picks)?;
        assert!(!on_host);
        for threads in [1, 3] {
            let (found, on_host) = scatters(Options::new().threads(threads), shape, picks)?;
            assert!(on_host && found == expected, "{picks} into {shape:?}");
        }
    }
    Ok(())
}
