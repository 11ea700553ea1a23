//! Cooperative matrices run on tensor cores exactly where the device says so, and compile to tight code.

use tripod::half::f16;
use tripod::{CooperativeMatrix, Device, Kernel, Scalar};
use tripod_compiler::ptx;
use tripod_conformance::{Outcome, cases};
use tripod_cuda_sim::testing::{mma_count, simulate};

use crate::nvidia::Compiler;
use crate::on;

/// One subgroup squares a matrix in workgroup memory.
fn square(shape: CooperativeMatrix, directive: &str) -> Kernel {
    let CooperativeMatrix {
        size,
        input,
        accumulator,
        ..
    } = shape;
    let matrix = format!("coop_mat{size}x{size}");
    Kernel::from_wgsl(format!(
        "enable f16; enable wgpu_cooperative_matrix; {directive}
         @group(0) @binding(0) var<storage, read_write> out: array<{accumulator}>;
         var<workgroup> x: array<{input}, 256>;
         @compute @workgroup_size(32) fn square() {{
             let a = coopLoad<{matrix}<{input}, A>>(&x[0]);
             let b = coopLoad<{matrix}<{input}, B>>(&x[0]);
             coopStore(coopMultiplyAdd(a, b, {matrix}<{accumulator}, C>()), &out[0]);
         }}"
    ))
    .unwrap()
}

/// The `mma.sync` instructions that a product of each shape takes, without TF32 and then with it.
fn instructions(device: &Device) -> [Vec<u64>; 2] {
    let (info, stream) = (device.info(), device.stream().unwrap());
    let mut out = device.alloc::<u8>(1024).unwrap();
    ["", "enable tripod_tf32;"].map(|directive| {
        let count = |&shape: &CooperativeMatrix| {
            let (kernel, before) = (square(shape, directive), mma_count());
            stream
                .launch(kernel.call().bind("out", &mut out).groups(1))
                .unwrap();
            stream.synchronize().unwrap();
            let count = mma_count() - before;
            let is_tf32 = info.capabilities.tf32 && shape.size == 16 && !directive.is_empty();
            assert_eq!(count > 0, shape.accelerated || is_tf32, "{shape}");
            count
        };
        info.cooperative_matrices.iter().map(count).collect()
    })
}

fn assert_conforms_with(gpu: &str, wanted: [[u64; 6]; 2]) {
    on(gpu, |device, _| {
        for case in cases()
            .iter()
            .filter(|it| it.name().contains("cooperative_matri"))
        {
            assert_eq!(case.run(device), Outcome::Passed, "{}", case.name());
        }
        assert_eq!(mma_count() > 0, wanted[0][0] > 0);
        assert_eq!(instructions(device), wanted);
    });
}

#[test]
fn sm_50_uses_plain_arithmetic() {
    assert_conforms_with("sm_50", [[0; 6]; 2]);
}

#[test]
fn sm_75_has_them_for_f16() {
    assert_conforms_with("sm_75", [[4, 4, 0, 1, 1, 0]; 2]);
}

const FROM_SM_80: [[u64; 6]; 2] = [[2, 2, 0, 1, 1, 0], [2, 2, 4, 1, 1, 0]];

#[test]
fn sm_80_has_them_for_tf32_too() {
    assert_conforms_with("sm_80", FROM_SM_80);
}

#[test]
fn so_has_sm_90() {
    assert_conforms_with("h100", FROM_SM_80);
}

#[test]
fn a_driver_older_than_the_instructions_gets_plain_arithmetic() {
    simulate(
        &[("TRIPOD_SIM_GPUS", "sm_75"), ("TRIPOD_SIM_DRIVER", "10.1")],
        || {
            assert_eq!(instructions(&tripod::open("cuda").unwrap()), [[0; 6]; 2]);
        },
    );
}

fn ptx_for(kernel: &Kernel, sm: u32) -> String {
    ptx::write(
        &kernel.program_for_ptx().unwrap(),
        ptx::Target::new(sm).unwrap(),
    )
    .text
}

#[test]
fn the_header_is_the_oldest_that_has_the_instructions() {
    let ptxas = Compiler::find("ptxas-12.9");
    for (size, input, directive, sm, header) in [
        (16, Scalar::F16, "", 70, "6.0\n.target sm_30"),
        (16, Scalar::F16, "", 75, "6.5\n.target sm_75"),
        (16, Scalar::F16, "", 90, "7.0\n.target sm_80"),
        (8, Scalar::F16, "", 90, "6.5\n.target sm_75"),
        (16, Scalar::F32, "", 90, "6.0\n.target sm_30"),
        (
            16,
            Scalar::F32,
            "enable tripod_tf32;",
            75,
            "6.0\n.target sm_30",
        ),
        (
            16,
            Scalar::F32,
            "enable tripod_tf32;",
            90,
            "7.0\n.target sm_80",
        ),
    ] {
        let shape = CooperativeMatrix::new(size, input, Scalar::F32, true);
        let text = ptx_for(&square(shape, directive), sm);
        assert!(text.starts_with(&format!(".version {header}\n")), "{text}");
        if let Some(ptxas) = &ptxas {
            ptxas.compile(sm, &text, &[]).unwrap();
        }
    }
}

/// Copies 64 rows of 16 halves to workgroup memory. Each subgroup multiplies its 16 by the first 16.
fn staged() -> Kernel {
    let source = "
        enable f16; enable wgpu_cooperative_matrix;
        @group(0) @binding(0) var<storage> input: array<array<vec4h, 2>>;
        @group(0) @binding(1) var<storage, read_write> out: array<f32>;
        var<workgroup> x: array<f16, 64 * 24>;
        @compute @workgroup_size(128)
        fn staged(@builtin(local_invocation_index) id: u32, @builtin(subgroup_id) subgroup: u32) {
            let run = input[id];
            for (var i = 0u; i < 8; i++) { x[id / 2 * 24 + id % 2 * 8 + i] = run[i / 4][i % 4]; }
            workgroupBarrier();
            let a = coopLoadT<coop_mat16x16<f16, A>>(&x[subgroup * 16 * 24], 24);
            let b = coopLoadT<coop_mat16x16<f16, B>>(&x[0], 24);
            coopStoreT(coopMultiplyAdd(a, b, coop_mat16x16<f32, C>()), &out[subgroup * 256]);
        }";
    Kernel::from_wgsl(source).unwrap()
}

#[test]
fn joined_stores_keep_each_half_in_its_place() {
    on("sm_80", |device, stream| {
        let number = |at: usize| (at * at % 11) as f32 - 5.0;
        let halves = Vec::from_iter((0..1024).map(|at| f16::from_f32(number(at))));
        let (input, mut out) = (
            stream.upload(&halves).unwrap(),
            device.alloc::<f32>(1024).unwrap(),
        );
        let kernel = staged();
        stream
            .launch(
                kernel
                    .call()
                    .bind("input", &input)
                    .bind("out", &mut out)
                    .groups(1),
            )
            .unwrap();
        let sum = |at: usize| -> f32 {
            (0..16)
                .map(|k| number(at / 16 * 16 + k) * number(16 * k + at % 16))
                .sum()
        };
        assert_eq!(
            stream.download(&out).unwrap(),
            Vec::from_iter((0..1024).map(sum))
        );
    });
}

#[test]
fn halves_stay_packed_from_storage_to_the_tensor_cores() {
    let kernel = staged();
    assert_eq!(kernel.interface().workgroup_bytes, 64 * 24 * 2);
    for sm in [80, 90] {
        let text = ptx_for(&kernel, sm);
        assert!(
            !text.contains("%h") && !text.contains("ld.shared"),
            "{text}"
        );
        let Some(code) = Compiler::find("ptxas-13.0").and_then(|it| it.listing(sm, &text)) else {
            return;
        };
        let names = [
            "LDG.E.128",
            "LDSM.16.M88.4",
            "LDSM.16.MT88.4",
            "HMMA.16816.F32",
            "PRMT",
        ];
        assert_eq!(
            names.map(|it| code.matches(it).count()),
            [1, 1, 1, 2, 0],
            "{code}"
        );
        assert_eq!(
            code.matches("STS").count(),
            code.matches("STS.128").count(),
            "{code}"
        );
    }
}
