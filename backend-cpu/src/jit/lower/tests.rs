//! That the quick instructions are chosen. Other tests check what they compute.

use tripod_compiler::ir::Binary;
use tripod_compiler::passes::cpu::{self, Gangs, Registers};
use tripod_compiler::{Module, Source};

use crate::jit::lir::{Op, Size::S32};
use crate::jit::x86::X86;

/// How often each operation is in a kernel for one register of AVX-512.
fn counts<const N: usize>(words: u32, body: &str, ops: [Op; N]) -> [usize; N] {
    let text = format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
         @group(0) @binding(1) var<storage, read> table: array<u32, {words}>;
         @group(0) @binding(2) var<uniform> n: u32;
         @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {{
             var v = x[i]; {body} x[0] = subgroupAdd(v);
         }}"
    );
    let module = Module::parse(Source::new("test.wgsl", &text)).unwrap();
    let program = module.compile(None, &[]).unwrap().program;
    let gang = Gangs::of(&program, Registers::AVX512, Some(16)).first;
    let kernel = cpu::prepare(&program, gang, 1000, &mut |_, _| {}).unwrap();
    let function = super::lower(&kernel, &X86::new(16, true));
    let insts = function.blocks.iter().flat_map(|it| &it.insts);
    ops.map(|op| insts.clone().filter(|it| it.op == op).count())
}

#[test]
fn a_small_table_is_permuted_and_not_gathered() {
    let counts = |words| counts(words, "v = table[v];", [Op::PermutePair, Op::Gather]);
    assert_eq!([20, 256, 257].map(counts), [[1, 0], [8, 0], [0, 1]]);
}

#[test]
fn indexes_that_lie_near_each_other_are_permuted() {
    assert_eq!(
        counts(999, "v += table[(n + i) / 3u];", [Op::PermutePair]),
        [1]
    );
}

#[test]
fn exp_clamps_and_scales_in_three_instructions() {
    let ops = [
        Op::Keep(Binary::FMin, S32),
        Op::Keep(Binary::FMax, S32),
        Op::Binary(Binary::FScale, S32),
    ];
    assert_eq!(counts(1, "v = u32(exp(f32(v)));", ops), [1; 3]);
}

#[test]
fn a_loop_that_takes_long_steps_asks_for_a_later_iteration() {
    let prefetches = |step| {
        let body = format!("for (var k = 0u; k < n; k++) {{ v += x[k * {step} + i]; }}");
        counts(1, &body, [Op::Prefetch])[0]
    };
    assert_eq!(["16u", "1000u", "n"].map(prefetches), [2, 3, 3]);
}
