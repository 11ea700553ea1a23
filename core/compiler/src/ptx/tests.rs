use super::{Slot, Target, write};
use crate::ir::Program;
use crate::passes::testing::optimised;
use crate::{Module, Source};

fn compile(wgsl: &str) -> Program {
    let mut source = Source::default();
    source.push("test.wgsl", wgsl);
    let module = Module::parse(source).unwrap();
    module.compile(None, &[]).unwrap().program
}

#[test]
fn the_header_is_raised_only_for_read_only_loads() {
    let reads = compile(
        "@group(0) @binding(0) var<storage, read> x: array<vec4f>;
         @group(0) @binding(1) var<storage, read_write> y: array<vec3f>;
         @compute @workgroup_size(8, 8)
         fn scale(@builtin(local_invocation_index) i: u32) { y[i] = x[i].xyz * x[i].w; }",
    );
    let newest = "sm_120".parse().unwrap();
    insta::assert_snapshot!("vectors", write(&reads, newest).text);
    let oldest = write(&reads, Target::default()).text;
    assert!(oldest.contains(".target sm_30") && !oldest.contains(".nc"));
    let writes = write(&optimised("data[lane] += 1;"), newest).text;
    assert!(writes.starts_with(".version 6.0\n.target sm_30\n"));
    assert!("sm_20".parse::<Target>().is_err() && "sm_90a".parse::<Target>().is_err());
}

#[test]
fn loops_atomics_and_zeroing() {
    let program = compile(
        "@group(0) @binding(0) var<storage, read_write> total: array<atomic<u32>>;
         @group(0) @binding(1) var<uniform> n: u32;
         var<workgroup> bins: array<atomic<u32>, 16>;
         @compute @workgroup_size(16)
         fn swap(@builtin(local_invocation_index) lane: u32) {
             var a = lane;
             var b = n;
             for (var i = 0u; i < n; i++) { let t = a; a = b; b = t; }
             atomicAdd(&bins[a], b);
             workgroupBarrier();
             atomicCompareExchangeWeak(&total[lane], 7u, atomicLoad(&bins[lane]));
         }",
    );
    insta::assert_snapshot!("control", write(&program, Target::default()).text);
}

#[test]
fn names_become_ascii() {
    let program = compile(
        "@group(0) @binding(0) var<storage, read_write> größe: u32;
         var<workgroup> 数: u32;
         @compute @workgroup_size(1) fn café() { größe = 数; }",
    );
    let ptx = write(&program, Target::default());
    assert!(ptx.text.is_ascii());
    assert_eq!(ptx.entry, "wgsl_caf_u00e9");
}

#[test]
fn uniforms_overflow_to_memory_largest_first() {
    let parameters = |vectors: u32| {
        let program = compile(&format!(
            "@group(0) @binding(0) var<uniform> table: array<vec4u, {vectors}>;
             @group(0) @binding(1) var<uniform> n: u32;
             @group(0) @binding(2) var<storage, read_write> out: vec4u;
             @compute @workgroup_size(1) fn main() {{ out = table[n]; }}"
        ));
        write(&program, Target::default()).parameters
    };
    assert_eq!(
        (parameters(254).bytes, parameters(254).overflow_bytes),
        (4096, 0)
    );
    assert_eq!(
        (parameters(255).bytes, parameters(255).overflow_bytes),
        (48, 4080)
    );
    let values = [
        (1, Slot::Value { at: 16 }),
        (0, Slot::Overflow { at: 32, offset: 0 }),
    ];
    assert_eq!(parameters(255).slots[1..], values);
}

/// `k` is found to be constant only after the shared passes, when zeroing has become integer stores.
#[test]
fn a_float_array_that_is_promoted_late_keeps_its_type() {
    let program = optimised(
        "var k = 0u; var own: array<f32, 4>;
         while floats[1] > 0 {
             let old = k;
             while floats[2] > 0 { floats[2] -= 1; k *= 1u; }
             if floats[3] > 0 { k = old; }
             floats[1] -= 1;
         }
         own[k] = floats[lane];
         if floats[lane] > 0 { own = array<f32, 4>(); floats[9] = 1; }
         floats[lane] = own[k] + 1;",
    );
    let text = write(&program, Target::default()).text;
    let moves_integer_as_float = |line: &str| line.contains("mov.f32") && line.ends_with(" 0;");
    assert!(!text.lines().any(moves_integer_as_float), "{text}");
}
