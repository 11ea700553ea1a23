//! What NVIDIA's compilers make of the tensor library's products and convolutions. With
//! `--nocapture` these tests print the figures of docs/architecture.md.

use std::collections::BTreeSet;

use tripod::{DeviceInfo, Kernel};
use tripod_compiler::ptx;
use tripod_cuda_sim::testing::simulate;
use tripod_repository::DryRun;
use tripod_tensor::{Conv2dOptions, DType, Device, Result, Tensor};

use crate::nvidia::Compiler;
use crate::on;
use crate::sass::Code;

const NO_SPILLS: [&str; 3] = [
    "--warn-on-spills",
    "--warn-on-local-memory-usage",
    "--warning-as-error",
];
/// Whether each operand is stored by columns.
const ORDERS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

/// The product kernels that `work` takes on such a GPU, as PTX with their names.
fn kernels(
    info: &DeviceInfo,
    sm: u32,
    work: impl FnOnce(&Device) -> Result<()>,
) -> BTreeSet<(String, String)> {
    kernels_named(&["matmul", "conv2d"], info, sm, work)
}

/// The same for the kernels whose names start in one of these ways.
pub(crate) fn kernels_named(
    starts: &[&str],
    info: &DeviceInfo,
    sm: u32,
    work: impl FnOnce(&Device) -> Result<()>,
) -> BTreeSet<(String, String)> {
    let (backend, device) = DryRun::open_as(info.clone());
    work(&device).unwrap();
    let is_wanted = |it: &Kernel| starts.iter().any(|start| it.name().starts_with(start));
    let wanted = backend.take_loaded().into_iter().filter(is_wanted);
    let write = |it: Kernel| {
        let text = ptx::write(
            &it.program_for_ptx().unwrap(),
            ptx::Target::new(sm).unwrap(),
        )
        .text;
        (it.name().to_owned(), text)
    };
    wanted.map(write).collect()
}

pub(crate) fn ones(device: &Device, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    Tensor::ones(device, shape)?.cast(dtype)?.contiguous()
}

fn multiply(device: &Device, dtype: DType, size: usize, by_columns: [bool; 2]) -> Result<()> {
    let matrix = ones(device, dtype, &[size, size])?;
    let [left, right] = by_columns.map(|it| matrix.transpose(0, usize::from(it)));
    left?.matmul(&right?).map(drop)
}

/// All three passes, on 64 images of this size, with as many filters as channels.
fn convolve(
    device: &Device,
    dtype: DType,
    [channels, size, taps, groups]: [usize; 4],
) -> Result<()> {
    let images = ones(device, dtype, &[64, channels, size, size])?.requires_grad()?;
    let filters =
        ones(device, dtype, &[channels, channels / groups, taps, taps])?.requires_grad()?;
    let options = Conv2dOptions::default().padding(taps / 2).groups(groups);
    let output = images.conv2d(&filters, None, options)?;
    output.backward_with(&images.detach()).map(drop)
}

/// The instructions of the shortest loop that has a barrier and `arithmetic`, in a kernel that does
/// not spill.
fn main_loop(ptxas: &Compiler, sm: u32, ptx: &str, arithmetic: &str) -> Option<Vec<String>> {
    let listing = ptxas.listing_with(sm, ptx, &NO_SPILLS)?;
    let code = Code::parse_all(&listing).into_values().next().unwrap();
    let has = |body: &[String], name| body.iter().any(|it| it.starts_with(name));
    let loops = code
        .loops()
        .filter(|it| has(it, "BAR") && has(it, arithmetic));
    Some(loops.min_by_key(Vec::len).expect("there is no such loop"))
}

pub(crate) fn count(body: &[String], start: &str) -> usize {
    body.iter().filter(|it| it.starts_with(start)).count()
}

/// Runs `body` with ptxas and what the simulated sm_80 and sm_90 say of themselves.
pub(crate) fn on_ampere_and_hopper(body: impl Fn(&Compiler, u32, &DeviceInfo)) {
    for (gpu, sm) in [("sm_80", 80), ("h100", 90)] {
        if let Some(ptxas) = Compiler::find("ptxas-12.9") {
            let run = || body(&ptxas, sm, tripod::open("cuda").unwrap().info());
            let figures = simulate(&[("TRIPOD_SIM_GPUS", gpu)], run);
            print!("{}", figures.unwrap_or_default());
        }
    }
}

#[test]
fn the_f32_product_s_main_loop_is_80_percent_multiply_adds() {
    on_ampere_and_hopper(|ptxas, sm, info| {
        let unaligned = (4095, [false, true]);
        for (size, order) in ORDERS.map(|it| (4096, it)).into_iter().chain([unaligned]) {
            let mut kernels = kernels(info, sm, |it| multiply(it, DType::F32, size, order));
            let (name, ptx) = kernels.pop_first().unwrap();
            let Some(body) = main_loop(ptxas, sm, &ptx, "FFMA") else {
                return;
            };
            let (useful, all) = (count(&body, "FFMA"), body.len());
            eprintln!("sm_{sm} {name} {size} {order:?}: {useful} FFMA of {all}");
            assert_eq!(name, "matmul_128x128");
            assert!(5 * useful >= 4 * all, "{useful} of {all}");
            assert_eq!(count(&body, "LDS.128"), count(&body, "LDS"));
            assert_eq!(count(&body, "LDG.E.128"), if size == 4096 { 4 } else { 0 });
        }
    });
}

#[test]
fn convolutions_neither_spill_nor_divide_in_their_main_loops() {
    on_ampere_and_hopper(|ptxas, sm, info| {
        let kernels = kernels(info, sm, |it| {
            convolve(it, DType::F32, [128, 28, 3, 1])?;
            convolve(it, DType::F32, [128, 28, 3, 128])
        });
        assert_eq!(kernels.len(), 6);
        for (name, ptx) in kernels {
            let Some(body) = main_loop(ptxas, sm, &ptx, "FFMA") else {
                return;
            };
            let (useful, all) = (count(&body, "FFMA"), body.len());
            eprintln!("sm_{sm} {name}: {useful} FFMA of {all}");
            // A division is a reciprocal, and then the high words of some products.
            assert_eq!(count(&body, "MUFU") + count(&body, "IMAD.HI"), 0, "{name}");
        }
    });
}

#[test]
fn packed_products_and_convolutions_run_on_tensor_cores() {
    on_ampere_and_hopper(|ptxas, sm, info| {
        let products = ORDERS.map(|order| {
            (
                format!("{order:?}"),
                kernels(info, sm, |it| multiply(it, DType::F16, 4096, order)),
            )
        });
        let others = [
            (
                "odd depth",
                kernels(info, sm, |it| {
                    let (left, right) = (
                        ones(it, DType::F16, &[4096, 4095])?,
                        ones(it, DType::F16, &[4095, 4096])?,
                    );
                    left.matmul(&right).map(drop)
                }),
            ),
            (
                "all odd",
                kernels(info, sm, |it| multiply(it, DType::F16, 4095, ORDERS[1])),
            ),
            (
                "3x3",
                kernels(info, sm, |it| convolve(it, DType::F16, [128, 28, 3, 1])),
            ),
            (
                "4096",
                kernels(info, sm, |it| multiply(it, DType::BF16, 4096, ORDERS[1])),
            ),
        ];
        for (what, kernels) in products
            .into_iter()
            .chain(others.map(|it| (it.0.to_owned(), it.1)))
        {
            assert!(!kernels.is_empty());
            for (name, ptx) in kernels {
                let Some(body) = main_loop(ptxas, sm, &ptx, "HMMA") else {
                    return;
                };
                let each = body.len() as f64 / count(&body, "HMMA") as f64;
                eprintln!("sm_{sm} {name} {what}: {each:.1} instructions for each HMMA");
                let (tile, counts) = match &*what {
                    "all odd" => ("64x128", [32, 12]),
                    _ => ("128x128", [64, 16]),
                };
                assert!(name.ends_with(&format!("f16_cooperative_{tile}")), "{name}");
                assert_eq!(count(&body, "MUFU") + count(&body, "IMAD.HI"), 0, "{name}");
                assert_eq!(count(&body, "STS.128"), count(&body, "STS"), "{name}");
                if name.contains("_f16") {
                    assert_eq!(
                        ["HMMA.16816.F32", "LDSM"].map(|it| count(&body, it)),
                        counts
                    );
                }
                if what.starts_with('[') {
                    assert_eq!(count(&body, "LDG.E.128"), 8);
                    assert!(each <= 4.0, "{each}");
                }
            }
        }
    });
}

#[test]
fn sums_leave_in_whole_rows_only_where_two_workgroups_still_fit() {
    on_ampere_and_hopper(|_, sm, info| {
        let mut kernels = kernels(info, sm, |it| multiply(it, DType::F16, 4096, ORDERS[0]));
        let (_, ptx) = kernels.pop_first().unwrap();
        // The simulated sm_80 has 64 KiB.
        assert_eq!(ptx.contains(".extern .shared"), sm == 90);
    });
}

#[test]
fn an_f16_result_of_odd_width_needs_no_cast() {
    on_ampere_and_hopper(|_, sm, info| {
        let kernels = kernels(info, sm, |it| multiply(it, DType::F16, 4095, ORDERS[0]));
        let (_, ptx) = kernels.first().unwrap();
        assert!(ptx.contains("st.global.b16") && !ptx.contains("st.global.b32"));
    });
}

#[test]
fn nothing_spills_on_sm_30() {
    let Some(jit) = Compiler::find("jit-470") else {
        return;
    };
    on("k520", |device, _| {
        let kernels = kernels(device.info(), 30, |it| {
            for (size, order) in [
                (1024, ORDERS[0]),
                (1023, ORDERS[3]),
                (32, ORDERS[1]),
                (4, ORDERS[0]),
            ] {
                multiply(it, DType::F32, size, order)?;
            }
            multiply(it, DType::F16, 1023, ORDERS[1])?;
            for sizes in [
                [64, 28, 3, 1],
                [64, 28, 1, 1],
                [9, 7, 3, 1],
                [64, 28, 3, 64],
            ] {
                convolve(it, DType::F32, sizes)?;
            }
            convolve(it, DType::BF16, [63, 7, 3, 1])
        });
        assert_eq!(kernels.len(), 20);
        let spills = |(name, ptx): &(String, String)| {
            Some((name.clone(), jit.compile(30, ptx, &NO_SPILLS).err()?))
        };
        assert_eq!(Vec::from_iter(kernels.iter().filter_map(spills)), []);

        // The tile of newer GPUs does spill, so this can tell.
        let mut info = device.info().clone();
        info.limits.registers = 255;
        let large = self::kernels(&info, 30, |it| multiply(it, DType::F32, 1024, ORDERS[0]));
        assert!(large.iter().find_map(spills).is_some());
    });
}
