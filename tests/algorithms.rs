//! Holds the algorithms' host routines and kernels to each other, at sizes that the suite cannot
//! afford, and checks their launches and their errors.

use tripod::algorithms::{self, Operation, Order, Segments};
use tripod::{Error, Execution, Limits, Options, Result, Stream};

// This also lets the tests of the GPUs' compilers find them.
tripod::kernels! {
    mod reduce = ["src/algorithms/elements.wgsl", "src/algorithms/workgroup.wgsl", "src/algorithms/reduce.wgsl"];
    mod scan = ["src/algorithms/elements.wgsl", "src/algorithms/workgroup.wgsl", "src/algorithms/scan.wgsl"];
    mod compact = ["src/algorithms/elements.wgsl", "src/algorithms/workgroup.wgsl", "src/algorithms/compact.wgsl"];
    mod sort = [
        "src/algorithms/elements.wgsl",
        "src/algorithms/workgroup.wgsl",
        "src/algorithms/pairs.wgsl",
        "src/algorithms/sort.wgsl",
        "src/algorithms/select.wgsl",
    ];
}

fn noise(len: usize) -> Vec<u32> {
    let step = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1));
    let states = std::iter::successors(Some(len as u64), step).skip(2);
    states.take(len).map(|state| (state >> 32) as u32).collect()
}

/// Runs `work` by the host routines or by the WGSL, and gives its result and its count of launches.
fn run<T>(on_host: bool, threads: usize, work: impl Fn(&Stream) -> Result<T>) -> (T, u64) {
    let options = Options::new().twins(on_host).threads(threads);
    let device = options.open("cpu").unwrap();
    let (stream, profiler) = (device.stream().unwrap(), device.profiler().unwrap());
    let (result, profile) = (work(&stream).unwrap(), profiler.finish().unwrap());
    let mut launches = 0;
    for row in profile.rows().iter().filter(|row| row.execution.is_some()) {
        assert_eq!(
            row.execution == Some(Execution::Twin),
            on_host,
            "{}",
            row.label
        );
        launches += row.calls;
    }
    (result, launches)
}

/// Checks that one launch of a host routine gives what the WGSL does, and returns the WGSL's launches.
fn agrees<T: PartialEq>(work: impl Fn(&Stream) -> Result<T>) -> u64 {
    let ((by_host, launches), by_wgsl) = (run(true, 3, &work), run(false, 3, &work));
    assert!(by_host == by_wgsl.0);
    assert_eq!(launches, 1);
    by_wgsl.1
}

fn top_k(stream: &Stream, keys: &[u32], rows: usize, k: usize) -> Result<[Vec<u32>; 2]> {
    let (segments, keys) = (
        Segments::Rows([rows, keys.len() / rows]),
        stream.upload(keys)?,
    );
    let device = stream.device();
    let (mut best, mut indexes) = (device.alloc::<f32>(rows * k)?, device.alloc(rows * k)?);
    let keys = keys.view().cast()?;
    algorithms::top_k(
        stream,
        Order::Descending,
        segments,
        k,
        keys,
        &mut best,
        &mut indexes,
    )?;
    Ok([
        stream.download(best.view().cast()?)?,
        stream.download(&indexes)?,
    ])
}

#[test]
fn sorting_and_top_k_agree_in_few_launches() {
    for (rows, len, k, launches) in [
        (5000, 9, 9, 1),
        (30, 2048, 2048, 1),
        (3, 16_384, 16_384, 2),
        (2, 70_001, 70_001, 20),
        (1, 40_000, 30_000, 20),
        (3, 50_000, 50, 2),
        (700, 100, 1, 1),
        (1, 300_000, 1000, 4),
    ] {
        let random = noise(rows * len);
        let tied = Vec::from_iter(random.iter().map(|it| it & 0x8001_0100));
        let rising = Vec::from_iter(0..(rows * len) as u32);
        for keys in [random, tied, rising] {
            let found = agrees(|stream| top_k(stream, &keys, rows, k));
            assert_eq!(found, launches, "{k} of {len}");
        }
    }
}

#[test]
fn sorts_of_keys_alone_agree() {
    for shape @ [rows, len] in [[1, 20_000], [900, 30]] {
        let keys = noise(rows * len);
        agrees(|stream| {
            let (input, mut sorted) = (stream.upload(&keys)?, stream.device().alloc(keys.len())?);
            algorithms::sort(
                stream,
                Order::Ascending,
                Segments::Rows(shape),
                &input,
                &mut sorted,
            )?;
            let sorted = stream.download(&sorted)?;
            assert!(sorted.chunks(len).all(<[u32]>::is_sorted));
            Ok(sorted)
        });
    }
}

#[test]
fn compactions_agree() {
    for (len, one_in, launches) in [(2000, 2, 1), (300_001, 2, 3), (300_001, 5000, 3)] {
        let flags = Vec::from_iter(noise(len).iter().map(|it| u32::from(it % one_in == 0)));
        let found = agrees(|stream| {
            let (mut indexes, mut count) = (stream.device().alloc(len)?, stream.device().alloc(1)?);
            algorithms::nonzero(stream, &stream.upload(&flags)?, &mut indexes, &mut count)?;
            Ok([stream.download(&indexes)?, stream.download(&count)?])
        });
        assert_eq!(found, launches);
    }
}

/// The second and third need two launches to build their trees.
const SCANS: [[usize; 3]; 5] = [
    [3, 100_003, 1],
    [1, 4_300_000, 1],
    [1, 9000, 33],
    [2, 70, 1100],
    [5000, 3, 2],
];

#[test]
fn scans_of_integers_agree() {
    for shape in SCANS {
        let (data, segments) = (noise(shape.iter().product()), Segments::MiddleAxis(shape));
        agrees(|stream| {
            let (input, mut sums) = (stream.upload(&data)?, stream.device().alloc(data.len())?);
            algorithms::exclusive_scan(stream, Operation::Sum, segments, &input, &mut sums)?;
            stream.download(&sums)
        });
    }
}

#[test]
fn sums_of_floats_are_monotonic_accurate_and_repeatable() {
    for shape @ [_, len, inner] in SCANS {
        let value = |bits: u32| [0.0, 1e-16, 1e-9][bits as usize % 3] * bits as f32;
        let data = Vec::from_iter(noise(shape.iter().product()).into_iter().map(value));
        let scan = |stream: &Stream| {
            let (input, mut sums) = (stream.upload(&data)?, stream.device().alloc(data.len())?);
            algorithms::scan(
                stream,
                Operation::Sum,
                Segments::MiddleAxis(shape),
                &input,
                &mut sums,
            )?;
            stream.download(&sums)
        };
        for on_host in [true, false] {
            let (sums, _) = run(on_host, 3, scan);
            assert!(sums == run(on_host, 1, scan).0);
            let mut exact = Vec::from_iter(data.iter().map(|&it| f64::from(it)));
            for at in (0..data.len()).filter(|at| at / inner % len > 0) {
                exact[at] += exact[at - inner];
                let (before, after) = (sums[at - inner], sums[at]);
                assert!(
                    after == before || after > before && data[at] > 0.0,
                    "{at} of {shape:?}"
                );
                assert!((f64::from(after) - exact[at]).abs() <= 1e-6 * exact[at]);
            }
        }
    }
}

#[test]
fn a_long_reduction_is_accurate() {
    let (sum, launches) = run(false, 3, |stream| {
        let (input, mut sum) = (
            stream.upload(&vec![0.1; 3_000_001])?,
            stream.device().alloc(1)?,
        );
        algorithms::reduce(stream, Operation::Sum, Segments::Whole, &input, &mut sum)?;
        stream.download(&sum)
    });
    assert!((sum[0] / 300_000.1 - 1.0f32).abs() < 2e-6, "{sum:?}");
    assert_eq!(launches, 4);
}

#[test]
fn the_largest_kernels_fit_every_device() {
    let limits = Limits::default();
    for kernel in [
        reduce::reduce::kernel(),
        scan::scan_tiles::kernel(),
        compact::compact_tiles::kernel(),
        sort::sort_tiles::kernel(),
        sort::scatter_digits::kernel(),
        sort::select_tiles::kernel(),
    ] {
        let interface = kernel.interface();
        assert!(
            interface.workgroup_bytes <= limits.workgroup_bytes,
            "{kernel:?}"
        );
        assert!(interface.workgroup_size[0] <= limits.workgroup_invocations);
        assert!(interface.bindings.len() <= limits.storage_bindings as usize);
        assert!(interface.requires.is_empty());
    }
}

#[test]
fn bad_arguments_are_errors() -> Result<()> {
    let device = tripod::open("cpu")?;
    let (stream, x) = (device.stream()?, device.alloc::<u32>(6)?);
    let (mut six, mut two) = (device.alloc::<u32>(6)?, device.alloc::<u32>(2)?);
    let (sum, up, whole) = (Operation::Sum, Order::Ascending, Segments::Whole);
    let (huge, columns) = (
        Segments::Rows([usize::MAX, 2]),
        Segments::MiddleAxis([1, 3, 2]),
    );
    for (result, message) in [
        (
            algorithms::reduce(&stream, sum, whole, &x, &mut two),
            "cannot reduce on cpu: `output` has 2 elements, but needs 1",
        ),
        (
            algorithms::scan(&stream, sum, huge, &x, &mut six),
            "the input's 6 elements do not make Rows([",
        ),
        (
            algorithms::nonzero(&stream, &x, &mut six, &mut two),
            "`count` has 2 elements, but needs 1",
        ),
        (
            algorithms::sort(&stream, up, columns, &x, &mut six),
            "the segments must be rows, not MiddleAxis([1, 3, 2])",
        ),
        (
            algorithms::sort_pairs(&stream, up, whole, &x, &x, &mut six, &mut two),
            "`sorted_values` has 2 elements, but needs 6",
        ),
        (
            algorithms::top_k(&stream, up, whole, 7, &x, &mut six, &mut two),
            "k is 7, more than a segment's 6 elements",
        ),
    ] {
        let error = result.unwrap_err();
        assert!(matches!(error, Error::InvalidArgument { .. }));
        assert!(error.to_string().contains(message), "{error}");
    }
    let elsewhere = tripod::open("cpu")?.stream()?;
    let result = algorithms::sort(&elsewhere, up, whole, &x, &mut six);
    assert!(matches!(result, Err(Error::WrongDevice { .. })));
    Ok(())
}
