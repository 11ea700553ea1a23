//! What ptxas makes of the norms, whose speed depends on how many bytes they have in flight.

use tripod::DeviceInfo;
use tripod_tensor::nn::{BatchNorm, Store};
use tripod_tensor::{DType, Device, Result};

use crate::nvidia::Compiler;
use crate::products::{count, kernels_named, on_ampere_and_hopper, ones};
use crate::sass::Code;

/// Calls `check` with the name and the loops of each kernel whose name has this start. There must be `kernels`.
fn check_loops(
    (ptxas, sm, info): (&Compiler, u32, &DeviceInfo),
    (start, kernels): (&str, usize),
    work: impl FnOnce(&Device) -> Result<()>,
    check: impl Fn(&str, Vec<Vec<String>>),
) {
    let all = kernels_named(&[start], info, sm, work);
    assert_eq!(all.len(), kernels);
    for (name, ptx) in all {
        if let Some(listing) = ptxas.listing(sm, &ptx) {
            let code = Code::parse_all(&listing).into_values().next().unwrap();
            check(&name, code.loops().collect());
        }
    }
}

#[test]
fn batch_norm_moves_16_bytes_at_a_time() {
    let work = |device: &Device| {
        let images = ones(device, DType::F16, &[64, 128, 28, 28])?.requires_grad()?;
        let output = BatchNorm::new(&Store::new(device, 0), 128)?.forward_relu(&images, None)?;
        output.backward_with(&images.detach()).map(drop)
    };
    on_ampere_and_hopper(|ptxas, sm, info| {
        check_loops((ptxas, sm, info), ("plane_", 5), work, |name, loops| {
            let all = loops.concat();
            assert!(count(&all, "LDG") > 0, "{name}");
            // That one only combines the others' sums.
            if name != "plane_norm_slopes" {
                assert_eq!(count(&all, "LDG.E.128"), count(&all, "LDG"), "{name}");
                assert_eq!(count(&all, "STG.E.128"), count(&all, "STG"), "{name}");
            }
        });
    });
}

#[test]
fn a_loop_that_stores_has_four_iterations_loads_in_flight() {
    let work = |device: &Device| {
        let scores = ones(device, DType::F32, &[64, 4096])?.requires_grad()?;
        scores.softmax(1)?.backward_with(&scores.detach()).map(drop)
    };
    on_ampere_and_hopper(|ptxas, sm, info| {
        let kernel = ("softmax_backward", 1);
        check_loops((ptxas, sm, info), kernel, work, |_, loops| {
            let loads_before_a_store = |body: &Vec<String>| {
                let store = body.iter().position(|it| it.starts_with("STG"))?;
                Some(count(&body[..store], "LDG"))
            };
            assert_eq!(loops.iter().filter_map(loads_before_a_store).max(), Some(8));
        });
    });
}
