//! The suite on the adapter at hand, with what Metal and DirectX 12 need or do switched on.

use tripod_conformance::{Case, Outcome, cases};
use tripod_core::{Device, Kernel, Wgsl};

use super::open_with;

fn assert_pass(device: &Device, is_chosen: impl Fn(&Case) -> bool) {
    let chosen = cases()
        .iter()
        .filter(|it| is_chosen(it) && it.is_quick() && !it.name().ends_with(".source"));
    let (mut passed, mut failures) = (0, Vec::new());
    for case in chosen {
        match case.run(device) {
            Outcome::Passed => passed += 1,
            Outcome::Skipped(reason) => super::skip(format_args!("{}: {reason}", case.name())),
            failure => failures.push(format!("{}: {failure:?}", case.name())),
        }
    }
    assert!(passed > 20 && failures.is_empty(), "{failures:#?}");
}

#[test]
fn the_rewrites_for_directx_keep_every_answer() {
    if let Some((device, _)) =
        open_with(|it| (it.may_use_fxc, it.lacks_subgroup_barrier) = (true, true))
    {
        assert_pass(&device, |it| {
            ["control", "layout", "indexes", "extensions", "language"].contains(&it.group())
        });
    }
}

#[test]
fn the_contract_and_tensors_hold_with_the_pass_counter_and_fast_math() {
    let Some((device, stream)) =
        open_with(|it| (it.hides_killed_work, it.imitates_fast_math) = (true, true))
    else {
        return;
    };
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: vec2f;
        @compute @workgroup_size(1) fn main() { x = vec2(x.x * x.x, tanh(x.y)); }";
    let (kernel, mut x) = (
        Kernel::from_wgsl(source).unwrap(),
        stream.upload(&[1e30f32, -50.0]).unwrap(),
    );
    stream
        .launch(kernel.call().bind("x", &mut x).groups(1))
        .unwrap();
    assert_eq!(stream.download(&x).unwrap(), [42.0, -1.0]);
    assert_pass(&device, |it| ["contract", "tensor"].contains(&it.group()));
}

#[test]
fn cooperative_matrices_keep_their_answers_with_vectors_as_arrays() {
    let Some((device, _)) = open_with(|it| it.lacks_tiles_in_vectors = true) else {
        return;
    };
    let name = "extensions/cooperative_matrices_in_arrays_of_vectors.built";
    match cases()
        .iter()
        .find(|it| it.name() == name)
        .unwrap()
        .run(&device)
    {
        Outcome::Skipped(reason) => return super::skip(format_args!("{name}: {reason}")),
        outcome => assert_eq!(outcome, Outcome::Passed),
    }
    let copies_whole = Wgsl::from(
        "enable f16; enable wgpu_cooperative_matrix;
         var<workgroup> x: All;
         @compute @workgroup_size(64) fn main() { x = All(); coopStore(coop_mat8x8<f16, C>(), &x[0], 2); }",
    );
    let kernel = Kernel::from_wgsl(copies_whole.alias("All", "array<vec4h, 16>")).unwrap();
    let error = device.load(&kernel).unwrap_err().to_string();
    assert!(error.ends_with("use an array of scalars"), "{error}");
}
