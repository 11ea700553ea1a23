use std::fmt::Write as _;

use tripod_core::{Kernel, Wgsl};

use super::{launch_mixer, mixer, open};

#[test]
fn groups_may_be_skipped_and_share_a_pass_with_other_layouts() {
    let Some((_, stream)) = open() else { return };
    let source = "
        @group(0) @binding(0) var<storage, read_write> unused: u32;
        @group(1) @binding(9) var<uniform> b: u32;
        @group(1) @binding(2) var<uniform> a: u32;
        @group(3) @binding(5) var<storage, read> input: u32;
        @group(3) @binding(1) var<storage, read_write> output: u32;
        @id(4) override SCALE: u32;
        @compute @workgroup_size(1) fn other() { unused = 1u; }
        @compute @workgroup_size(1) fn main() { output = input * SCALE + a - b; }";
    let wgsl = Wgsl::from(source).entry("main").set("SCALE", 1000);
    let (kernel, mixer) = (Kernel::from_wgsl(wgsl).unwrap(), mixer());
    let [mut input, mut output] = [1, 0].map(|word: u32| stream.upload(&[word]).unwrap());
    for _ in 0..2 {
        // This leaves `input` bound for writing in group 0, which the next kernel skips.
        launch_mixer(&stream, &mixer, &mut input, 1).unwrap();
        let call = kernel.call().value("a", 50u32).value("b", 8u32);
        let call = call.bind("input", &input).bind("output", &mut output);
        stream.launch(call.groups(1)).unwrap();
    }
    assert_eq!(stream.download(&output).unwrap(), [993_042]);
}

#[test]
fn a_launch_may_have_more_uniforms_than_the_ring_holds() {
    const WORDS: usize = 16 << 10;
    let Some((device, stream)) = open() else {
        return;
    };
    let count = device.info().limits.uniform_bindings.min(20) as usize;
    let names: Vec<_> = (0..count).map(|at| format!("table{at}")).collect();
    let (mut source, mut body) = (String::new(), String::new());
    for (at, name) in names.iter().enumerate() {
        let site = format!("@group(1) @binding({at})");
        writeln!(source, "{site} var<uniform> {name}: array<vec4u, 4096>;").unwrap();
        writeln!(body, "sums[{at}] += {name}[4095].w;").unwrap();
    }
    source += "@group(0) @binding(0) var<storage, read_write> sums: array<u32>;";
    write!(source, "@compute @workgroup_size(1) fn main() {{ {body} }}").unwrap();
    let kernel = Kernel::from_wgsl(&*source).unwrap();
    let mut sums = device.alloc::<u32>(count).unwrap();
    for scale in [1, 100] {
        let mut call = kernel.call().bind("sums", &mut sums);
        for (name, at) in names.iter().zip(1u32..) {
            call = call.values(name, &vec![at * scale; WORDS]);
        }
        stream.launch(call.groups(1)).unwrap();
    }
    let expected: Vec<u32> = (1..).map(|at| at * 101).take(count).collect();
    assert_eq!(stream.download(&sums).unwrap(), expected);
}
