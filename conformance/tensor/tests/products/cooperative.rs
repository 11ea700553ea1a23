//! The products on cooperative matrices, and the check that comes before them.

use tripod_cuda_sim::testing::{mma_count, simulate, skip};
use tripod_tensor::DType::{BF16, F16, F32};
use tripod_tensor::{AttentionOptions, Conv2dOptions, DType, Device, Rng, Tensor, TensorCores};

use crate::exact::{conv2d, matmul, matmul_of_views, with_kernels};
use crate::{largest_tiles, narrow_tiles, on_simulated, passes, small};

/// A few small products, of which one is split.
fn smallest_tile(device: &Device, dtype: DType, kind: &str) {
    let name = [format!("matmul{kind}_64x64")];
    assert_eq!(matmul(device, dtype, [40, 72, 56], [false, true]), name);
    assert_eq!(matmul(device, dtype, [9, 8200, 12], [true, false]), name);
    assert_eq!(matmul_of_views(device, dtype, 11), name);
    let options = Conv2dOptions::default().stride(2).padding(1).groups(2);
    let kernels = conv2d(device, dtype, [[2, 18, 7, 6], [20, 9, 2, 2]], options);
    assert_eq!(kernels, passes(kind, ["64x64"; 3]));
}

/// Its kernels are all cooperative, and it gives what `f32` does, but for the rounding of its weights.
fn attention(device: &Device) {
    let run = |dtype| {
        let x = Tensor::randn(device, [2, 24, 16], &mut Rng::new(1))?;
        let x = x.cast(F16)?.cast(dtype)?.requires_grad()?;
        let output = x.scaled_dot_product_attention(&x, &x, AttentionOptions::default())?;
        output.backward_with(&x.detach())?;
        output.cast(F32)?.to_vec::<f32>()
    };
    let (found, kernels) = with_kernels(device, || run(F16));
    assert_eq!(kernels, ["matmul_f16_cooperative_64x64"]);
    // The weights and their mean of values of up to 4 are each rounded.
    let mut pairs = found.iter().zip(run(F32).unwrap());
    assert!(pairs.all(|(a, b)| (a - b).abs() <= 2.0 * 4.0 / 2048.0));
}

#[test]
fn every_tile_of_f16_on_sm_80() {
    on_simulated("sm_80", |device| {
        assert_eq!(device.tensor_cores().unwrap(), TensorCores::Working);
        let before = mma_count();
        largest_tiles(device, F16, "_f16_cooperative", "128x128");
        narrow_tiles(device, F16, "_f16_cooperative");
        assert!(mma_count() > before);
    });
}

#[test]
fn every_type_on_sm_90() {
    on_simulated("h100", |device| {
        smallest_tile(device, F16, "_f16_cooperative");
        attention(device);
        largest_tiles(device, BF16, "_bf16_cooperative", "128x128");
        device.set_tf32(true);
        smallest_tile(device, F32, "_tf32_cooperative");
    });
}

#[test]
fn only_f16_on_sm_75() {
    on_simulated("sm_75", |device| {
        smallest_tile(device, F16, "_f16_cooperative");
        device.set_tf32(true);
        for (dtype, name) in [(BF16, "matmul_bf16_32x32"), (F32, "matmul_32x32")] {
            assert_eq!(matmul(device, dtype, [24; 3], [false; 2]), [name]);
        }
    });
}

#[test]
fn eight_by_eight_in_subgroups_of_eight_on_lavapipe() {
    let Some(device) = small::wgpu(|_| {}) else {
        return;
    };
    if !device.raw().info().description.contains("llvmpipe")
        || device.tensor_cores().unwrap() == TensorCores::Absent
    {
        return skip("there is no lavapipe with cooperative matrices");
    }
    smallest_tile(&device, F16, "_f16_cooperative");
    attention(&device);
}

/// As on Metal. The checker runs it, and so would report a race or a stray index.
#[test]
fn accelerated_f32_matrices_serve_bf16_alone() {
    let device = small::open("cpu:check", |info| {
        info.capabilities.finds_bugs = false;
        info.capabilities.checked_indexes = false;
        for shape in &mut info.cooperative_matrices {
            shape.accelerated = shape.size == 8;
        }
    });
    device.set_tf32(true);
    for (dtype, name) in [
        (F16, "matmul_f16_cooperative_64x64"),
        (BF16, "matmul_bf16_cooperative_64x64"),
        (F32, "matmul_32x32"),
    ] {
        assert_eq!(matmul(&device, dtype, [24, 40, 21], [false; 2]), [name]);
    }
}

#[test]
fn subgroups_that_are_larger_than_in_the_check_take_two_passes() {
    simulate(&[("TRIPOD_SIM_GPUS", "sm_80")], || {
        let device = small::checked_with_subgroups_of("cuda", 16);
        smallest_tile(&device, F16, "_f16_cooperative");
    });
}

#[test]
fn tf32_is_off_unless_asked_for() {
    on_simulated("sm_80", |device| {
        let fine = 1.0 + 1.0 / 8192.0;
        let corner = || {
            let left = Tensor::full(device, [16, 16], fine)?.contiguous()?;
            let product = left.matmul(&Tensor::ones(device, [16, 16])?)?;
            Ok(product.to_vec::<f32>()?[0])
        };
        assert!(!device.tf32());
        for (is_on, sum, name) in [
            (None, 16.0 * fine, "matmul_32x32"),
            (Some(true), 16.0, "matmul_tf32_cooperative_64x64"),
            (Some(false), 16.0 * fine, "matmul_32x32"),
        ] {
            is_on.inspect(|&it| device.set_tf32(it));
            assert_eq!(with_kernels(device, corner), (sum, vec![name.to_owned()]));
        }
    });
}

#[test]
fn neighbours_stay_exact_with_tf32_on() {
    on_simulated("sm_80", |device| {
        device.set_tf32(true);
        let search = || Tensor::randn(device, [160, 16], &mut Rng::new(1))?.knn_graph(2);
        let plain = ["matmul_32x32", "matmul_64x64"];
        assert_eq!(with_kernels(device, search).1, plain);
    });
}

#[test]
fn wrong_tensor_cores_get_one_warning_and_no_work() {
    for (fault, shape) in [("f16", "16x16 f16"), ("tf32", "16x16 f32")] {
        let variables = [
            ("TRIPOD_SIM_GPUS", "sm_80"),
            ("TRIPOD_SIM_WRONG_MMA", fault),
        ];
        let warnings = simulate(&variables, || {
            let device = Device::open("cuda").unwrap();
            for dtype in [F16, BF16] {
                let kernels = matmul(&device, dtype, [24; 3], [false; 2]);
                assert_eq!(kernels, [format!("matmul_{dtype}_32x32")]);
            }
            assert!(matches!(device.tensor_cores(), Ok(TensorCores::Faulty(_))));
        });
        if let Some(warnings) = warnings {
            let text = format!("slower kernels: a product of {shape} matrices was wrong");
            assert_eq!(warnings.matches(&text).count(), 1, "{warnings}");
        }
    }
}
