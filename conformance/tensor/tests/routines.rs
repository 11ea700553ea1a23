//! Compares the host routines with their WGSL, at sizes that the suite cannot afford.

use tripod::{Execution, InstructionSet, Options};
use tripod_tensor::nn::{Module, ResNet, Store};
use tripod_tensor::{Conv2dOptions, DType, Device, Result, Rng, Tensor};

/// Of the largest value. The worst seen, under Winograd's transforms, is about 2e-6.
const TOLERANCE: f32 = 1e-5;

fn open(options: Options) -> Device {
    Device::new(&options.open("cpu").unwrap()).unwrap()
}

/// Runs `work`, and gives what ran each of its product kernels: a host routine's name, or `thin` or
/// `tiled` for the WGSL.
fn with_forms<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<(T, Vec<String>)> {
    let profiler = device.raw().profiler()?;
    let (value, profile) = (work()?, profiler.finish()?);
    let is_product = |name: &str| name.starts_with("matmul") || name.starts_with("conv2d");
    let products = profile.rows().iter().filter(|row| is_product(&row.name));
    let forms = products.map(|row| match row.execution {
        Some(Execution::Twin) => row.label.rsplit_once(" by ").unwrap().1.to_owned(),
        _ if row.name.ends_with("_thin") => "thin".to_owned(),
        _ => "tiled".to_owned(),
    });
    let mut forms = Vec::from_iter(forms);
    forms.sort();
    forms.dedup();
    Ok((value, forms))
}

fn is_close(found: &[f32], expected: &[f32]) -> bool {
    let allowed = TOLERANCE * expected.iter().fold(0.0, |max, it| it.abs().max(max));
    found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() <= allowed)
}

/// Checks that `routines` run an operation and its backward pass, that the result and gradients match
/// the WGSL's on each instruction set, and that their bits do not depend on the thread count.
fn agrees(
    what: &str,
    routines: [&[&str]; 2],
    shapes: &[&[usize]],
    operation: impl Fn(&[Tensor]) -> Result<Tensor>,
) {
    let run = |options: Options, has_routines: bool| -> Result<Vec<Vec<f32>>> {
        let (device, mut rng) = (open(options), Rng::new(1));
        let mut noise = |shape: &[usize]| Tensor::rand(&device, shape, &mut rng)?.sub(0.5);
        let inputs = shapes.iter().map(|shape| noise(shape)?.requires_grad());
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let (output, forward) = with_forms(&device, || operation(&inputs))?;
        let grad = noise(output.shape())?;
        let (gradients, backward) = with_forms(&device, || output.backward_with(&grad))?;
        if has_routines {
            assert_eq!(forward, routines[0], "{what}");
            assert!(
                backward.is_empty() || backward == routines[1],
                "{what}: {backward:?}"
            );
        } else {
            let is_wgsl = |form: &String| form == "thin" || form == "tiled";
            assert!(forward.iter().chain(&backward).all(is_wgsl), "{what}");
        }
        let gradients = inputs.iter().filter_map(|input| gradients.get(input));
        [&output]
            .into_iter()
            .chain(gradients)
            .map(Tensor::to_vec)
            .collect()
    };
    let expected = run(Options::new().twins(false), false).unwrap();
    for set in InstructionSet::available() {
        let with_threads =
            |count| run(Options::new().instruction_set(set).threads(count), true).unwrap();
        let found = with_threads(1);
        for (at, (found, expected)) in found.iter().zip(&expected).enumerate() {
            assert!(
                is_close(found, expected),
                "{what} on {set}: tensor {at} is not the WGSL's"
            );
        }
        assert!(
            found == with_threads(5),
            "{what} on {set} depends on the threads"
        );
    }
}

#[test]
fn the_suite_passes_with_the_wgsl() {
    let mut cases = tripod_tensor_cases::cases();
    cases.retain(|(name, _)| name.starts_with("matmul.") || name.starts_with("conv."));
    assert!(!cases.is_empty());
    for set in InstructionSet::available() {
        let device = open(Options::new().instruction_set(set).twins(false));
        let run_all = || {
            for (name, case) in &cases {
                case(&device).unwrap_or_else(|stop| panic!("{name} on {set}: {stop:?}"));
            }
            Ok(())
        };
        assert_eq!(with_forms(&device, run_all).unwrap().1, ["thin", "tiled"]);
    }
}

/// Widening is exact and the sums have one order, so the bits are those of the routine for `f32`.
#[test]
fn products_of_16_bit_floats_read_them_in_place() -> Result<()> {
    let sizes = [
        ("gemv", [1, 301, 77]),
        ("gemv", [70, 45, 5]),
        ("gemm", [101, 301, 77]),
        ("gemm", [19, 7, 17]),
    ];
    for set in InstructionSet::available() {
        let device = open(Options::new().instruction_set(set));
        for ((routine, [rows, depth, columns]), layout) in sizes
            .into_iter()
            .flat_map(|it| [0, 1, 2, 3].map(|layout| (it, layout)))
        {
            for dtype in [DType::F16, DType::BF16] {
                let mut rng = Rng::new(1);
                // Each starts in the middle of a word, and ends at the end of its buffer.
                let mut operand = |[rows, columns]: [usize; 2], by_columns: bool| {
                    let narrow =
                        Tensor::randn(&device, [rows * columns + 1], &mut rng)?.cast(dtype)?;
                    let view = |it: &Tensor| match by_columns {
                        true => it.slice(0, 1..)?.reshape([columns, rows])?.t(),
                        false => it.slice(0, 1..)?.reshape([rows, columns]),
                    };
                    Result::<_>::Ok((view(&narrow)?, view(&narrow.cast(DType::F32)?)?))
                };
                let (left, wide_left) = operand([rows, depth], layout & 1 == 1)?;
                let (right, wide_right) = operand([depth, columns], layout & 2 == 2)?;
                let expected = wide_left
                    .matmul(&wide_right)?
                    .cast(dtype)?
                    .cast(DType::F32)?;
                device.synchronize()?;
                let profiler = device.raw().profiler()?;
                let found = left.matmul(&right)?;
                let profile = profiler.finish()?;
                // The other launch rounds the result.
                assert_eq!(profile.rows().iter().map(|it| it.calls).sum::<u64>(), 2);
                let name = format!("matmul_{dtype}_thin");
                assert!(
                    profile
                        .rows()
                        .iter()
                        .any(|it| it.name == name && it.label.ends_with(routine)),
                    "{profile}"
                );
                let is_same =
                    found.cast(DType::F32)?.to_vec::<f32>()? == expected.to_vec::<f32>()?;
                assert!(is_same, "{dtype} by {routine} on {set}, in layout {layout}");
            }
        }
    }
    Ok(())
}

/// With each operand stored by rows and by columns.
fn multiplies(routines: [&[&str]; 2], [rows, depth, columns]: [usize; 3]) {
    for by_columns in [[false, false], [false, true], [true, false], [true, true]] {
        let what = format!("{rows} x {depth} x {columns}, {by_columns:?}");
        let mut shapes = [[rows, depth], [depth, columns]];
        (0..2)
            .filter(|&at| by_columns[at])
            .for_each(|at| shapes[at].reverse());
        agrees(&what, routines, &[&shapes[0], &shapes[1]], |it| {
            let operand = |at: usize| it[at].transpose(0, usize::from(by_columns[at]));
            operand(0)?.matmul(&operand(1)?)
        });
    }
}

#[test]
fn products_across_every_block() {
    let gemm = [&["gemm"][..]; 2];
    for size in [
        [101, 300, 530],
        [4100, 17, 49],
        [19, 4200, 33],
        [530, 70, 17],
    ] {
        multiplies(gemm, size);
    }
    agrees("a batch", gemm, &[&[3, 1, 17, 20], &[2, 20, 70]], |it| {
        it[0].matmul(&it[1])
    });
}

/// One of the gradients is an outer product, which `gemm` runs.
#[test]
fn few_rows_or_columns_across_every_block() {
    let gemv = [&["gemv"][..], &["gemm", "gemv"]];
    for size in [
        [1, 70, 4200],
        [1, 4200, 81],
        [3, 531, 270],
        [16, 37, 300],
        [300, 531, 1],
        [900, 37, 5],
    ] {
        multiplies(gemv, size);
    }
    agrees("a batch", gemv, &[&[3, 1, 2, 20], &[2, 20, 70]], |it| {
        it[0].matmul(&it[1])
    });
}

#[test]
fn few_rows_take_the_thin_kernel_in_one_launch() -> Result<()> {
    let device = open(Options::new().twins(false));
    let ones = |shape: &[usize]| Tensor::ones(&device, shape)?.contiguous();
    let (vector, matrix) = (ones(&[768])?, ones(&[768, 768])?);
    let (images, filters) = (
        ones(&[2, 32, 14, 14])?.requires_grad()?,
        ones(&[32, 1, 3, 3])?.requires_grad()?,
    );
    let grad = ones(&[2, 32, 12, 12])?;
    device.synchronize()?;
    let profiler = device.raw().profiler()?;
    for matrix in [matrix.t()?, matrix] {
        vector.matmul(&matrix)?;
        matrix.matmul(&vector)?;
    }
    images
        .conv2d(&filters, None, Conv2dOptions::default().groups(32))?
        .backward_with(&grad)?;
    let profile = profiler.finish()?;
    let mut launches = Vec::from_iter(profile.rows().iter().map(|row| (&*row.name, row.calls)));
    launches.sort();
    let expected = [
        ("conv2d_input_gradient_thin", 1),
        ("conv2d_thin", 1),
        ("conv2d_weight_gradient_thin", 1),
        ("matmul_thin", 4),
    ];
    assert_eq!(launches, expected);
    Ok(())
}

#[test]
fn a_long_product_of_a_flipped_view_is_as_accurate() -> Result<()> {
    let device = open(Options::new());
    let (x, ones) = (
        Tensor::full(&device, [1_000_000], 100.0)?,
        Tensor::ones(&device, [1_000_000])?,
    );
    let (product, forms) = with_forms(&device, || x.flip(0)?.matmul(&ones))?;
    assert_eq!(forms, ["gemv"]);
    assert!(is_close(&product.to_vec()?, &[1e8]));
    Ok(())
}

fn convolves(routine: &str, input: [usize; 4], weight: [usize; 4], options: Conv2dOptions) {
    let what = format!("{input:?} by {weight:?} with {options:?}");
    let routines: [&[&str]; 2] = match routine {
        "pointwise" => [&[routine], &["direct", routine]],
        "rows" => [&["direct"], &["depthwise", "direct"]],
        _ => [&[routine], &[routine]],
    };
    agrees(&what, routines, &[&input, &weight, &weight[..1]], |it| {
        it[0].conv2d(&it[1], Some(&it[2]), options)
    });
    // ReLU's gradient jumps where rounding changes a sign, so only the values are compared.
    agrees(&what, routines, &[&input, &weight, &weight[..1]], |it| {
        let [x, w, bias] = [0, 1, 2].map(|at| it[at].detach());
        let residual = x.conv2d(&w, None, options)?.flip(3)?;
        x.conv2d_relu(&w, Some(&bias), Some(&residual), options)?
            .requires_grad()
    });
}

#[test]
fn direct_convolutions_across_every_block() {
    let plain = Conv2dOptions::default();
    convolves(
        "direct",
        [2, 3, 90, 101],
        [20, 3, 5, 5],
        plain.stride(2).padding(2),
    );
    convolves(
        "direct",
        [2, 37, 9, 10],
        [139, 37, 3, 3],
        plain.stride(2).padding(1),
    );
    convolves("direct", [3, 70, 11, 9], [45, 70, 1, 1], plain);
    convolves("direct", [1, 20, 1, 1], [33, 20, 1, 1], plain);
    // Too few channels to fill a vector.
    convolves("direct", [1, 5, 70, 67], [1, 5, 4, 4], plain.padding(1));
    convolves(
        "direct",
        [2, 3, 12, 35],
        [6, 1, 3, 3],
        plain.groups(3).padding(1),
    );
}

#[test]
fn pointwise_convolutions_across_every_block() {
    let plain = Conv2dOptions::default();
    convolves("pointwise", [2, 270, 11, 13], [101, 270, 1, 1], plain);
    convolves("pointwise", [1, 5, 23, 25], [800, 5, 1, 1], plain);
}

#[test]
fn depthwise_convolutions_across_every_tile() {
    let groups = |count| Conv2dOptions::default().groups(count);
    convolves(
        "depthwise",
        [3, 37, 7, 7],
        [37, 1, 7, 7],
        groups(37).padding(3),
    );
    convolves(
        "depthwise",
        [2, 13, 41, 271],
        [26, 1, 3, 3],
        groups(13).padding(1),
    );
    convolves(
        "depthwise",
        [1, 4, 53, 301],
        [4, 1, 5, 5],
        groups(4).padding(2).stride(2),
    );
    // Some tiles have nothing but padding.
    convolves(
        "depthwise",
        [1, 12, 2, 3],
        [12, 1, 3, 2],
        groups(12).padding([20, 200]),
    );
    // With so few groups, pixels fill the lanes better.
    convolves("rows", [1, 4, 9, 40], [4, 1, 3, 3], groups(4));
}

/// The thin product adds a pixel's terms in one chain, and the general one in blocks of the depth.
/// In one chain, each 1 that follows 2^24 is lost to rounding.
#[test]
fn a_convolution_with_one_output_channel_takes_the_thin_product() -> Result<()> {
    let device = open(Options::new());
    let images = Tensor::ones(&device, [1, 300, 2, 16])?;
    let first_sum = |outputs: usize| -> Result<f32> {
        let mut filter = vec![1.0f32; 300];
        filter[0] = 16_777_216.0;
        let filters =
            Tensor::new(&device, filter.repeat(outputs))?.reshape([outputs, 300, 1, 1])?;
        let convolve = || images.conv2d(&filters, None, Conv2dOptions::default());
        let (output, forms) = with_forms(&device, convolve)?;
        assert_eq!(forms, ["direct"]);
        Ok(output.to_vec()?[0])
    };
    assert_eq!(first_sum(1)?, 16_777_216.0);
    assert!(first_sum(16)? > 16_777_216.0);
    Ok(())
}

/// A padded copy of this image would have 400 million words.
#[test]
fn a_convolution_that_is_nearly_all_padding_runs_the_wgsl_and_says_so() -> Result<()> {
    let device = open(Options::new());
    let image = Tensor::full(&device, [1, 1, 1, 1], 2.0)?;
    let filter = Tensor::full(&device, [1, 1, 3, 3], 3.0)?;
    let options = Conv2dOptions::default().dilation(10_000).padding(10_000);
    let (output, forms) = with_forms(&device, || image.conv2d(&filter, None, options))?;
    assert_eq!(forms, ["thin"]);
    assert_eq!(output.to_vec::<f32>()?, [6.0]);
    Ok(())
}

#[test]
fn winograd_across_every_block() {
    let padded = |padding: [usize; 2]| Conv2dOptions::default().padding(padding);
    convolves("winograd", [2, 70, 7, 11], [83, 70, 3, 3], padded([1, 1]));
    // Enough tiles to share the filters, and to split their gradient.
    convolves("winograd", [5, 17, 39, 41], [66, 17, 3, 3], padded([2, 0]));
    convolves("winograd", [1, 67, 49, 45], [16, 67, 3, 3], padded([0, 2]));
}

#[test]
fn random_convolutions() {
    let mut rng = Rng::new(2);
    for _ in 0..30 {
        let mut pair = |most: usize| [0; 2].map(|_| 1 + rng.below(most));
        let ([batch, groups], [inputs, outputs]) = (pair(3), pair(20));
        let (kernel, dilation, stride, spare) = (pair(4), pair(3), pair(4), pair(12));
        let [height, width] = [0, 1].map(|axis| (kernel[axis] - 1) * dilation[axis] + spare[axis]);
        let options = Conv2dOptions::default()
            .stride(stride)
            .dilation(dilation)
            .padding(pair(4).map(|it| it - 1));
        convolves(
            "direct",
            [batch, groups * inputs, height, width],
            [groups * outputs, inputs, kernel[0], kernel[1]],
            options.groups(groups),
        );
        let (channels, multiplier) = (3 + inputs, groups);
        convolves(
            "depthwise",
            [batch, channels, height, width],
            [channels * multiplier, 1, kernel[0], kernel[1]],
            options.groups(channels),
        );
    }
}

/// A frozen norm becomes a scale and a bias in the convolution's kernel. One that learns does not.
#[test]
fn a_frozen_norm_gives_the_same_answers_inside_the_convolution() {
    let run =
        |[depth, stages]: [usize; 2], forms: &[&str], is_frozen: bool| -> Result<[Vec<f32>; 2]> {
            let (device, mut rng) = (open(Options::new().twins(forms != ["tiled"])), Rng::new(4));
            let store = Store::new(&device, 0);
            let network = ResNet::backbone(&store, depth, stages)?;
            for (_, parameter) in store.state().iter().filter(|it| it.1.tensor().rank() == 1) {
                parameter
                    .set(&Tensor::rand(&device, parameter.tensor().shape(), &mut rng)?.add(0.5)?)?;
            }
            store.set_training(false);
            if is_frozen {
                network.freeze_norms();
            }
            let image = Tensor::randn(&device, [1, 3, 45, 61], &mut rng)?.requires_grad()?;
            let (features, found) = with_forms(&device, || network.forward(&image))?;
            assert_eq!(found, forms);
            let gradients = features.sum(..)?.backward()?;
            Ok([features.to_vec()?, gradients.of(&image)?.to_vec()?])
        };
    for (network, forms) in [
        ([18, 2], &["direct", "winograd"][..]),
        ([50, 1], &["direct", "pointwise", "winograd"]),
        ([18, 2], &["tiled"]),
    ] {
        let [inside, apart] =
            [true, false].map(|is_frozen| run(network, forms, is_frozen).unwrap());
        assert!(
            inside.iter().zip(&apart).all(|(a, b)| is_close(a, b)),
            "{forms:?}"
        );
    }
}
