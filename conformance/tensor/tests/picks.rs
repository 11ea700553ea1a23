//! Compares the host routines for gathers and scatters with the WGSL, at sizes that the suite cannot
//! afford.

use tripod::{Execution, Options};
use tripod_tensor::{Device, Result, Rng, Tensor};

/// The results of a gather and both scatters along axis 1, and the kernels that a host routine ran.
fn run(
    options: Options,
    shape: [usize; 3],
    indexes: [usize; 3],
) -> Result<([Vec<f32>; 3], Vec<String>)> {
    let (device, mut rng) = (Device::new(&options.open("cpu")?)?, Rng::new(1));
    let picked = [shape[0], indexes[1], shape[2]];
    let initial = Tensor::randn(&device, shape, &mut rng)?;
    let values = Tensor::randn(&device, picked, &mut rng)?;
    let list = (0..indexes.iter().product()).map(|_: usize| rng.below(shape[1]) as u32);
    let indexes = Tensor::from_slice(&device, &Vec::from_iter(list), indexes)?.expand(picked)?;

    let profiler = device.raw().profiler()?;
    let results = [
        initial.gather(1, &indexes)?.to_vec()?,
        initial.scatter_add(1, &indexes, &values)?.to_vec()?,
        initial.scatter(1, &indexes, &values)?.to_vec()?,
    ];
    let profile = profiler.finish()?;
    let rows = profile.rows().iter();
    let on_host = rows.filter(|row| row.execution == Some(Execution::Twin));
    let mut names = Vec::from_iter(on_host.map(|row| row.name.clone()));
    names.sort();
    Ok((results, names))
}

#[test]
fn the_host_routines_give_the_same_bits() -> Result<()> {
    let (scatter, both) = (
        &["scatter_in_order"][..],
        &["gather_slices", "scatter_in_order"][..],
    );
    for (shape, indexes, routines) in [
        // An index for each element.
        ([700, 9, 1], [700, 30, 1], scatter),
        ([3, 50, 7], [3, 500, 7], scatter),
        ([1, 3, 1], [1, 210_000, 1], scatter),
        ([2, 2, 3], [2, 4100, 3], scatter),
        ([2, 1, 1], [2, 2048, 1], scatter),
        ([1, 100_000, 1], [1, 2000, 1], scatter),
        ([1, 20, 130], [1, 300, 130], &[]),
        // An index for each slice.
        ([300, 9, 1], [1, 100, 1], scatter),
        ([3, 2, 5], [1, 3000, 1], scatter),
        ([5, 40, 70], [1, 90, 1], both),
        ([1, 1000, 33], [1, 700, 1], both),
        ([1, 4, 16], [1, 9000, 1], both),
    ] {
        let (expected, on_host) = run(Options::new().twins(false), shape, indexes)?;
        assert!(on_host.is_empty());
        for threads in [1, 3] {
            let (found, on_host) = run(Options::new().threads(threads), shape, indexes)?;
            assert_eq!(on_host, routines, "{indexes:?} into {shape:?}");
            assert!(found == expected, "{indexes:?} into {shape:?}");
        }
    }
    Ok(())
}
