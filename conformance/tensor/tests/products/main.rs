//! Holds each shape and type of the product's kernels to the host routines, and asserts which ran.

mod cooperative;
mod exact;
mod small;

use tripod::Limits;
use tripod_cuda_sim::testing::simulate;
use tripod_tensor::DType::{BF16, F16, F32};
use tripod_tensor::{Conv2dOptions, DType, Device};

use crate::exact::{ORDERS, conv2d, matmul, matmul_of_views};

fn on_simulated(gpu: &str, body: impl FnOnce(&Device)) {
    simulate(&[("TRIPOD_SIM_GPUS", gpu)], || {
        body(&small::open("cuda", |_| {}))
    });
}

/// The three kernels of a convolution, each with its suffix.
fn passes(kind: &str, [forward, of_input, of_weight]: [&str; 3]) -> Vec<String> {
    let mut names = vec![
        format!("conv2d{kind}_{forward}"),
        format!("conv2d_input_gradient{kind}_{of_input}"),
        format!("conv2d_weight_gradient{kind}_{of_weight}"),
    ];
    names.sort();
    names
}

/// `kind` is what the kernels' names say of the type and the method. Sizes fall short of whole tiles.
fn largest_tiles(device: &Device, dtype: DType, kind: &str, tile: &str) {
    for by_columns in ORDERS {
        let name = |tile| [format!("matmul{kind}_{tile}")];
        assert_eq!(
            matmul(device, dtype, [248, 88, 120], by_columns),
            name(tile)
        );
        // Neither operand is in vectors, which leaves cooperative matrices no room for the largest.
        let tile = if kind.contains("cooperative") {
            "64x128"
        } else {
            tile
        };
        assert_eq!(
            matmul(device, dtype, [121, 77, 251], by_columns),
            name(tile)
        );
    }
    let plain = Conv2dOptions::default();
    for (shapes, options) in [
        ([[2, 120, 8, 7], [120, 120, 1, 1]], plain),
        (
            [[2, 120, 7, 9], [120, 120, 2, 1]],
            plain.padding([0, 1]).dilation([2, 1]),
        ),
        (
            [[1, 123, 22, 11], [125, 123, 2, 2]],
            plain.stride([2, 1]).padding([1, 0]),
        ),
    ] {
        assert_eq!(
            conv2d(device, dtype, shapes, options),
            passes(kind, [tile; 3])
        );
    }
}

fn narrow_tiles(device: &Device, dtype: DType, kind: &str) {
    for (size, tile) in [
        ([56, 88, 248], "64x128"),
        ([507, 77, 61], "128x64"),
        ([61, 88, 56], "64x64"),
    ] {
        let by_columns = [size[1] == 77, true];
        assert_eq!(
            matmul(device, dtype, size, by_columns),
            [format!("matmul{kind}_{tile}")]
        );
    }
}

#[test]
fn f32_in_every_tile_on_the_cpu() {
    let device = small::open("cpu", |_| {});
    largest_tiles(&device, F32, "", "128x128");
    narrow_tiles(&device, F32, "");
    // More tiles down than one band has.
    assert_eq!(
        matmul(&device, F32, [1400, 9, 250], [false; 2]),
        ["matmul_128x128"]
    );
}

#[test]
fn large_tiles_have_no_race_and_no_stray_index() {
    let device = small::open("cpu:check", |_| {});
    assert_eq!(
        matmul(&device, F32, [61, 21, 123], [false; 2]),
        ["matmul_64x128"]
    );
    assert_eq!(
        matmul(&device, BF16, [120, 20, 56], [true; 2]),
        ["matmul_bf16_128x64"]
    );
}

#[test]
fn f32_in_every_tile_on_cuda() {
    on_simulated("sm_80", |device| {
        largest_tiles(device, F32, "", "128x128");
        narrow_tiles(device, F32, "");
    });
}

#[test]
fn sm_30_takes_tiles_that_fit_its_registers() {
    on_simulated("k520", |device| largest_tiles(device, F32, "", "64x64"));
}

#[test]
fn webgpu_s_default_limits_take_tiles_that_fit_them() {
    let Some(device) = small::wgpu(|it| {
        it.limits = Limits::default();
        (it.limits.multiprocessors, it.capabilities) = (1, Default::default());
    }) else {
        return;
    };
    for (dtype, name) in [(F32, "matmul_64x128"), (F16, "matmul_f16_64x128")] {
        assert_eq!(
            matmul(&device, dtype, [120, 88, 248], [false, true]),
            [name]
        );
    }
    let shapes = [[2, 56, 9, 7], [56, 56, 3, 3]];
    let kernels = conv2d(&device, BF16, shapes, Conv2dOptions::default().padding(1));
    assert_eq!(kernels, passes("_bf16", ["64x128"; 3]));
}

#[test]
fn packed_operands_are_read_in_place_with_no_tensor_cores() {
    let check = |device: &Device, dtype| {
        let kind = format!("_{dtype}");
        largest_tiles(device, dtype, &kind, "128x128");
        let name = |method| [format!("matmul{kind}_{method}")];
        assert_eq!(matmul_of_views(device, dtype, 11), name("32x32"));
        assert_eq!(matmul_of_views(device, dtype, 3), name("thin"));
        for by_columns in ORDERS {
            assert_eq!(
                matmul(device, dtype, [3, 1031, 5], by_columns),
                name("thin")
            );
        }
        let depthwise = Conv2dOptions::default().groups(5).padding(1);
        let kernels = conv2d(device, dtype, [[2, 5, 7, 5], [5, 1, 3, 3]], depthwise);
        assert_eq!(kernels, passes(&kind, ["thin"; 3]));
    };
    on_simulated("sm_50", |device| check(device, F16));
    check(&small::open("cpu", |_| {}), BF16);
}
