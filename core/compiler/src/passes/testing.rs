//! Small programs for the tests of passes.

use super::{Goal, Observer};
use crate::ir::Program;
use crate::{Module, Source};

/// A kernel of 64 invocations round `body`, after the shared passes.
fn compile(body: &str, observer: Observer<'_>) -> Program {
    let wgsl = format!(
        "enable f16; enable wgpu_f64; enable wgpu_int16;
         @group(0) @binding(0) var<storage, read_write> data: array<u32>;
         @group(0) @binding(1) var<storage, read_write> other: array<u32>;
         @group(0) @binding(2) var<uniform> n: u32;
         @group(0) @binding(3) var<storage, read_write> floats: array<f32>;
         @group(0) @binding(4) var<storage, read_write> halves: array<vec3h>;
         @group(0) @binding(5) var<storage, read_write> longs: array<u64>;
         @group(0) @binding(6) var<storage, read_write> points: array<vec4f>;
         @group(0) @binding(7) var<storage, read_write> counts: array<atomic<u32>>;
         @group(0) @binding(8) var<storage, read_write> peak: atomic<u64>;
         struct Padded {{ head: vec4u, items: array<u32> }}
         @group(0) @binding(9) var<storage, read_write> padded: Padded;
         @group(0) @binding(10) var<storage> source: array<u32>;
         var<workgroup> tile: array<u32, 64>;
         var<workgroup> large: array<u32, 4000>;
         @compute @workgroup_size(64)
         fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {{
             {body}
         }}"
    );
    let module = Module::parse(Source::new("test.wgsl", &wgsl)).unwrap();
    let compiled = module.compile_for(Goal::Speed, None, &[], observer);
    compiled.unwrap().program
}

/// The program just after the first run of `pass`, among the passes that `run` makes.
pub(crate) fn first_after(pass: &str, run: impl FnOnce(Observer<'_>)) -> Program {
    let mut found = None;
    run(&mut |name, program| {
        if name == pass {
            found.get_or_insert_with(|| program.clone());
        }
    });
    found.expect("no such pass ran")
}

/// With the dead code that the pass left.
pub(crate) fn raw_after(pass: &str, body: &str) -> Program {
    first_after(pass, |observer| drop(compile(body, observer)))
}

pub(crate) fn after(pass: &str, body: &str) -> Program {
    let mut program = raw_after(pass, body);
    super::dce::run(&mut program);
    program
}

pub(crate) fn promoted(body: &str) -> Program {
    after("mem2reg", body)
}

pub(crate) fn optimised(body: &str) -> Program {
    compile(body, &mut |_, _| {})
}

/// Runs one pass and verifies its result. Dead code is left out of the text, to keep it short.
pub(crate) fn before_and_after<T>(
    mut program: Program,
    pass: impl FnOnce(&mut Program) -> T,
) -> String {
    let before = program.to_string();
    pass(&mut program);
    program.verify().unwrap();
    super::dce::run(&mut program);
    assert_ne!(before, program.to_string(), "the pass did nothing");
    format!("// before\n{before}\n// after\n{program}")
}

/// Holds a pass to its snapshot.
macro_rules! assert_pass {
    ($program:expr, $pass:expr) => {
        let text = $crate::passes::testing::before_and_after($program, $pass);
        insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(text) });
    };
}
pub(crate) use assert_pass;
