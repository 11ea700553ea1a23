//! Runs the paths of the PTX writer that other backends have no reason to test.

use tripod::{BindingKind, Error, Kernel, Scalar, Stream, Wgsl};

use crate::on;

/// Runs `body` once for each element of `input`, as `x`, and collects what it returns.
fn map<T: tripod::Element>(stream: &Stream, ty: &str, body: &str, input: &[T]) -> Vec<T> {
    let kernel = Kernel::from_wgsl(&*format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<{ty}>;
         var<workgroup> large: array<u32, 12001>;
         fn f(x: {ty}) -> {ty} {{ {body} }}
         @compute @workgroup_size(4)
         fn main(@builtin(global_invocation_id) id: vec3u) {{ data[id.x] = f(data[id.x]); }}"
    ));
    let (kernel, mut data) = (kernel.unwrap(), stream.upload(input).unwrap());
    stream
        .launch(kernel.call().bind("data", &mut data).over(input.len()))
        .unwrap();
    stream.download(&data).unwrap()
}

#[test]
fn uniforms_of_any_size_belong_to_their_own_launch() {
    on("k80", |device, stream| {
        // In the parameters to the last byte, just past them, and the largest that WGSL allows.
        for vectors in [254, 255, 4096] {
            let kernel = Kernel::from_wgsl(&*format!(
                "@group(0) @binding(0) var<uniform> table: array<vec4u, {vectors}>;
                 @group(0) @binding(1) var<uniform> at: u32;
                 @group(0) @binding(2) var<storage, read_write> found: vec4u;
                 @compute @workgroup_size(1) fn main() {{ found = table[at]; }}"
            ));
            let kernel = kernel.unwrap();
            let launch = |first: u32, at: u32| {
                let table = Vec::from_iter(first..first + 4 * vectors);
                let mut found = device.alloc::<u32>(4).unwrap();
                let call = kernel.call().values("table", &table).value("at", at);
                stream
                    .launch(call.bind("found", &mut found).over(1))
                    .unwrap();
                found
            };
            let found = [launch(10, 0), launch(20, vectors - 1), launch(30, vectors)];
            let last = [16, 17, 18, 19].map(|it| it + 4 * vectors);
            let found = found.map(|it| stream.download(&it).unwrap());
            assert_eq!(found, [[10, 11, 12, 13], last, [0; 4]]);
        }
    });
}

#[test]
fn sine_and_cosine_hold_for_large_and_special_angles() {
    on("k520", |_, stream| {
        let angles = Vec::from_iter((0..2000).map(|at| (-1.0116f32).powi(at)));
        assert!(angles[1999].abs() > 1e10);
        for (function, exact) in [("sin", f64::sin as fn(f64) -> f64), ("cos", f64::cos)] {
            let results = map(stream, "f32", &format!("return {function}(x);"), &angles);
            for (&angle, result) in angles.iter().zip(results) {
                let error = (f64::from(result) - exact(angle.into())).abs();
                assert!(error < 1.0 / 2048.0, "{function}({angle}) = {result}");
            }
        }
        let special = [-0.0, 1e-30, f32::INFINITY, f32::NAN, f32::MAX];
        let sines = map(stream, "f32", "return sin(x);", &special);
        assert_eq!(format!("{:?}", &sines[..4]), "[-0.0, 1e-30, NaN, NaN]");
        assert!(sines[4].abs() <= 1.0);
    });
}

#[test]
fn tables_and_large_arrays() {
    on("h100", |_, stream| {
        let run = |body, input: &[u32]| map(stream, "u32", body, input);
        let table = "const t = array(5u, 6u, 7u); return t[x];";
        assert_eq!(run(table, &[2, 0, 3]), [7, 5, 0]);
        let private = "var a: array<u32, 301>; a[x / 2] = 9; return a[x] + a[300] + a[x / 2];";
        assert_eq!(run(private, &[0, 299, 600, 602]), [18, 9, 18, 0]);
        assert_eq!(run("return large[x];", &[0, 5000, 12000, 12001]), [0; 4]);
    });
}

#[test]
fn an_unrolled_loop_ends_at_the_right_round() {
    on("h100", |_, stream| {
        let body = "var i = 0u; for (; i < 400; i++) { if i * i > x { break; } } return i;";
        let input = Vec::from_iter((0..410u32).map(|root| root * root));
        let expected = Vec::from_iter((1..411).map(|root| root.min(400)));
        assert_eq!(map(stream, "u32", body, &input), expected);
    });
}

#[test]
fn an_unrolled_copy_ends_at_the_right_element() {
    on("h100", |device, stream| {
        let kernel = Kernel::from_wgsl(
            "@group(0) @binding(0) var<uniform> range: vec2i;
             @group(0) @binding(1) var<storage> x: array<i32>;
             @group(0) @binding(2) var<storage, read_write> y: array<i32>;
             @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) lane: u32) {
                 for (var i = range.x + i32(lane); i < range.y; i += 3) { y[i - range.x] += x[i - range.x]; }
             }",
        );
        let (kernel, x) = (kernel.unwrap(), stream.upload(&[1i32; 40]).unwrap());
        for (start, len) in (-2..30).flat_map(|len| [0, -9, i32::MAX - 40].map(|it| (it, len))) {
            let mut y = device.alloc::<i32>(40).unwrap();
            let call = kernel.call().value("range", [start, start + len]);
            let call = call.bind("x", &x).bind("y", &mut y);
            stream.launch(call.groups(1)).unwrap();
            let expected = Vec::from_iter((0..40).map(|at| i32::from(at < len)));
            assert_eq!(stream.download(&y).unwrap(), expected, "{start}, {len}");
        }
    });
}

#[test]
fn workgroup_memory_may_pass_48_kib_where_the_gpu_has_more() {
    let run = |stream: &Stream| {
        let kernel = Kernel::from_wgsl(
            "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
             var<workgroup> first: array<u32, 30001>;
             var<workgroup> second: array<u32, 28000>;
             @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) lane: u32) {
                 let at = data[lane];
                 first[at] += 1;
                 second[at] += 10;
                 data[lane] = first[at] + second[at];
             }",
        )?;
        let mut data = stream.upload(&[0u32, 27_999, 30_000, 30_004])?;
        stream.launch(kernel.call().bind("data", &mut data).groups(1))?;
        stream.download(&data)
    };
    on("h100", |_, stream| {
        assert_eq!(run(stream).unwrap(), [11, 11, 1, 0]);
    });
    on("k520", |_, stream| {
        let error = run(stream).unwrap_err();
        assert!(matches!(
            error,
            Error::LimitExceeded {
                allowed: 49_152,
                ..
            }
        ));
    });
}

/// Runs a benchmark kernel on 2,304 numbers, and returns what it wrote.
fn benchmark(stream: &Stream, name: &str) -> Vec<f32> {
    let file = format!("{}/../bench/{name}.wgsl", env!("CARGO_MANIFEST_DIR"));
    let kernel = Kernel::from_wgsl(Wgsl::new().file(file).unwrap()).unwrap();
    let (n, invocations) = match (name, kernel.interface().workgroup_size[1]) {
        // A body is four numbers.
        ("nbody", _) => (576, [576, 1]),
        ("scan" | "sort", _) => (2048, [1024, 1]),
        ("softmax", _) => (72, [8 * 64, 1]),
        ("spmv", _) => (300, [300, 1]),
        ("transpose_tiled", _) => (48, [64, 16]),
        (_, 1) => (2304u32, [2304u32, 1]),
        _ => (48, [48, 48]),
    };
    let bindings = &kernel.interface().bindings;
    let (output, inputs) = bindings[..bindings.len() - 1].split_last().unwrap();
    assert_eq!(output.kind, BindingKind::ReadWrite);
    // Bytes bind to any type.
    let upload = |word: fn(u32) -> u32| {
        let data = Vec::from_iter((0..2304).map(|at| word(at * 37 % 101)));
        stream
            .upload::<u8>(tripod::bytemuck::cast_slice(&data))
            .unwrap()
    };
    let integers = upload(|it| it);
    let floats = upload(|it| (0.5 + it as f32 / 99.0).to_bits());
    let mut result = stream.device().alloc::<u8>(floats.len()).unwrap();
    let call = inputs
        .iter()
        .fold(kernel.call(), |call, it| match it.scalar {
            Some(Scalar::F32) => call.bind(&it.name, &floats),
            _ => call.bind(&it.name, &integers),
        });
    let call = call.bind(&output.name, &mut result).value("n", n);
    stream.launch(call.over(invocations)).unwrap();
    let words = stream
        .download(result.view().cast::<u32>().unwrap())
        .unwrap();
    let number = |word| match output.scalar {
        Some(Scalar::F32) => f32::from_bits(word),
        _ => word as f32,
    };
    words.into_iter().map(number).collect()
}

/// The benchmark reports these kernels' instruction counts, so their results must be right.
#[test]
fn the_benchmark_kernels_have_no_bugs_and_agree_with_the_cpu() {
    on("h100", |_, cuda| {
        let [cpu, checker] =
            ["cpu", "cpu:check"].map(|it| tripod::open(it).unwrap().stream().unwrap());
        let names = "saxpy black_scholes mandelbrot nbody reduce matmul_tiled blur histogram \
                     scan transpose_tiled softmax spmv sort ray_march";
        for name in names.split(' ') {
            // `cpu:check` fails the launch on a bug. It fuses no products, so its values are not compared.
            benchmark(&checker, name);
            let (got, wanted) = (benchmark(cuda, name), benchmark(&cpu, name));
            let largest = wanted.iter().fold(0.0, |most: f32, it| most.max(it.abs()));
            assert!(largest > 0.0, "{name}");
            // A ray stops within 0.001 of a ball of radius 0.5, and an error in `sin` can add a step.
            let tolerance = if name == "ray_march" { 2e-3 } else { 1e-5 };
            for (got, wanted) in got.into_iter().zip(wanted) {
                assert!(
                    (got - wanted).abs() <= largest * tolerance,
                    "{name}: {got}, not {wanted}"
                );
            }
        }
    });
}

#[test]
fn logarithms_and_inverse_roots_stay_within_wgsls_bounds_on_the_worst_hardware() {
    on("h100", |_, stream| {
        let spread = (1..0x7f80_0000).step_by(65_521).map(f32::from_bits);
        let inputs = Vec::from_iter(spread.chain([0.388_425_32, 0.5, 1.0, 1.000_001]));
        type Exact = fn(f64) -> f64;
        let functions: [(&str, Exact, f64); 3] = [
            ("log", f64::ln, 1.2),
            ("log2", f64::log2, 2.1),
            ("inverseSqrt", |x| x.sqrt().recip(), 1.5),
        ];
        for (function, exact, ulps) in functions {
            let body = format!("return {function}(x);");
            for (&x, found) in inputs.iter().zip(map(stream, "f32", &body, &inputs)) {
                let exact = exact(x.into());
                let unit = (exact.abs().log2().floor() - 23.0).exp2();
                assert!(
                    (f64::from(found) - exact).abs() <= ulps * unit,
                    "{function}({x:e}) = {found}"
                );
            }
            let specials = [0.0, -0.0, -1.0, -1e-40, f32::INFINITY, f32::NAN];
            let expected = specials.map(|x| exact(x.into()) as f32);
            let found = map(stream, "f32", &body, &specials);
            assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{function}");
        }
    });
}

#[test]
fn private_arrays_are_reserved_for_every_resident_thread_and_the_error_says_so() {
    let warning = tripod_cuda_sim::testing::simulate(&[("TRIPOD_SIM_GPUS", "h100")], || {
        let device = tripod::open("cuda").unwrap();
        let kernel = Kernel::from_wgsl(
            "@group(0) @binding(0) var<storage, read_write> x: u32;
             @compute @workgroup_size(1) fn hoard() { var a: array<u32, 4096>; a[x] = 1; x = a[x / 2]; }",
        );
        let (kernel, mut x) = (kernel.unwrap(), device.alloc::<u32>(1).unwrap());
        let launch = kernel.call().bind("x", &mut x).groups(1);
        let error = device.stream().unwrap().launch(launch).unwrap_err();
        let bytes = format!("cannot allocate {} bytes", 16_384u64 * 270_336);
        crate::assert_says(
            error,
            &[
                &bytes,
                "`hoard` has 16384 bytes of private arrays",
                "270336 threads",
            ],
        );
        crate::compute(&device).unwrap();
    });
    if let Some(warning) = warning {
        crate::assert_says(warning, &["cuda:0 will reserve 4224 MiB"]);
    }
}

#[test]
fn only_a_gpu_with_a_watchdog_limits_the_cost_of_a_launch() {
    on("gt730", |device, _| {
        assert_eq!(device.info().limits.launch_cost, 1 << 32)
    });
    on("k80", |device, _| {
        assert_eq!(device.info().limits.launch_cost, u64::MAX)
    });
}
