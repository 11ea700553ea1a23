//! `mma.sync` and `ldmatrix`: their layouts, rounding, refusals and faults.

#[macro_use]
mod common;

use std::process::Command;

use common::*;
use half::{bf16, f16};
use tripod_cuda_sim::testing::{mma_count, nvidia_tool, simulate};

/// The body begins on line 9. A thread's 16 words are in `%r0` and on before it, and are stored
/// after it. `%t` is the thread, and `%row` the address of the thread's 16 bytes of `tile`.
fn module(version: &str, sm: u32, body: &str) -> String {
    let words = |form: fn(String, usize) -> String| -> String {
        let quarters = (0..16).step_by(4);
        quarters.map(|at| form(vector(at, 4), at * 4)).collect()
    };
    let loads = words(|to, offset| format!("ld.global.v4.b32 {to}, [%own+{offset}];"));
    let stores = words(|from, offset| format!("st.global.v4.b32 [%own+{offset}], {from};"));
    format!(
        ".version {version}
        .target sm_{sm}
        .address_size 64
        .visible .entry entry(.param .u64 words) {{
            .reg .b32 %r<16>, %t, %row; .reg .b64 %own, %a; .reg .f32 %f; .reg .u32 %u; .reg .pred %p;
            .shared .align 16 .b8 tile[512]; mov.u32 %t, %tid.x;
            mov.u32 %row, tile; mad.lo.u32 %row, %t, 16, %row;
            ld.param.u64 %own, [words]; mad.wide.u32 %own, %t, 64, %own; {loads}
            {body}
            {stores}
        }}"
    )
}

fn vector(first: usize, count: usize) -> String {
    let names: Vec<_> = (first..first + count).map(|at| format!("%r{at}")).collect();
    format!("{{{}}}", names.join(", "))
}

fn start(sm: u32, body: &str, threads: &[[u32; 16]]) -> u64 {
    let function = load(&module("7.0", sm, body)).unwrap();
    let (words, block) = (upload(threads), [threads.len() as u32, 1, 1]);
    assert_eq!(launch(function, [1; 3], block, &[words]), 0);
    words
}

fn run(sm: u32, body: &str, threads: &[[u32; 16]]) -> Vec<[u32; 16]> {
    let words = download(start(sm, body, threads), threads.len() * 16);
    words.as_chunks().0.to_vec()
}

/// The depth, and the types of the inputs and of the accumulator.
#[derive(Clone, Copy, Debug)]
struct Form(usize, &'static str, &'static str);

const FORMS: [Form; 7] = [
    Form(8, "f16", "f16"),
    Form(8, "f16", "f32"),
    Form(16, "f16", "f16"),
    Form(16, "f16", "f32"),
    Form(8, "bf16", "f32"),
    Form(16, "bf16", "f32"),
    Form(8, "tf32", "f32"),
];

/// The first register of each operand. The result replaces C.
const A: usize = 0;
const B: usize = 4;
const C: usize = 8;

impl Form {
    fn instruction(self) -> String {
        let Self(depth, input, sum) = self;
        let words = |ty, elements: usize| pack(ty, &vec![0.0; elements]).len();
        let a = vector(A, words(input, depth / 2));
        let b = vector(B, words(input, depth / 4));
        let c = vector(C, words(sum, 4));
        format!(
            "mma.sync.aligned.m16n8k{depth}.row.col.{sum}.{input}.{input}.{sum} {c}, {a}, {b}, {c};"
        )
    }

    fn lowest_header(self) -> (&'static str, u32) {
        match self {
            Self(8, "f16", _) => ("6.5", 75),
            _ => ("7.0", 80),
        }
    }

    /// A warp's registers for these matrices, which are functions of the row and the column.
    fn warp(self, [a, b, c]: [&dyn Fn(usize, usize) -> f32; 3]) -> [[u32; 16]; 32] {
        let Self(depth, input, sum) = self;
        std::array::from_fn(|lane| {
            let (group, member) = (lane >> 2, lane & 3);
            let (x, y, lower) = (2 * member, 2 * member + 1, group + 8);
            let quad = |by| {
                [
                    (group, x + by),
                    (group, y + by),
                    (lower, x + by),
                    (lower, y + by),
                ]
            };
            let (of_a, of_b) = if input == "tf32" {
                let far = member + 4;
                let of_a = vec![(group, member), (lower, member), (group, far), (lower, far)];
                (of_a, vec![(member, group), (far, group)])
            } else {
                let of_b = vec![(x, group), (y, group), (x + 8, group), (y + 8, group)];
                ([quad(0), quad(8)].concat(), of_b)
            };
            let mut words = [0; 16];
            for (first, ty, matrix, places) in [
                (A, input, a, &of_a[..depth / 2]),
                (B, input, b, &of_b[..depth / 4]),
                (C, sum, c, &quad(0)),
            ] {
                let values: Vec<_> = places.iter().map(|&(i, j)| matrix(i, j)).collect();
                let packed = pack(ty, &values);
                words[first..][..packed.len()].copy_from_slice(&packed);
            }
            words
        })
    }

    /// Multiplies small integers with no symmetry, and expects `error` in the last element alone.
    fn check_product(self, before: &str, error: f32) {
        let a = |i: usize, k: usize| ((i * i + 5 * k + i * k) % 17) as f32 - 8.0;
        let b = |k: usize, j: usize| ((k * k * k + 3 * j + 2 * j * k) % 19) as f32 - 9.0;
        let c = |i: usize, j: usize| (8 * i + j) as f32;
        let d = |i, j| {
            let product: f32 = (0..self.0).map(|k| a(i, k) * b(k, j)).sum();
            product + c(i, j) + if (i, j) == (15, 7) { error } else { 0.0 }
        };
        let body = format!("{before} {}", self.instruction());
        let found = run(self.lowest_header().1, &body, &self.warp([&a, &b, &c]));
        assert_eq!(found, self.warp([&a, &b, &d]), "{self:?}");
    }
}

fn pack(ty: &str, values: &[f32]) -> Vec<u32> {
    let narrow: fn(f32) -> u16 = match ty {
        "f16" => |value| f16::from_f32(value).to_bits(),
        "bf16" => |value| bf16::from_f32(value).to_bits(),
        _ => return values.iter().map(|value| value.to_bits()).collect(),
    };
    let word = |pair: &[f32]| u32::from(narrow(pair[0])) | (u32::from(narrow(pair[1])) << 16);
    values.chunks(2).map(word).collect()
}

#[test]
fn small_integers_multiply_exactly_and_are_counted() {
    for (gpu, forms) in [("sm_75", &FORMS[..2]), ("sm_80", &FORMS), ("h100", &FORMS)] {
        simulate(&[("TRIPOD_SIM_GPUS", gpu)], || {
            open(0);
            for (done, form) in (0..).zip(forms) {
                assert_eq!(mma_count(), done);
                form.check_product("", 0.0);
            }
            let (before, twice) = (mma_count(), FORMS[0].instruction().repeat(2));
            run(75, &twice, &[[0; 16]; 96]);
            assert_eq!(mma_count() - before, 6);
        });
    }
}

#[test]
fn an_injected_fault_spoils_one_element_of_the_types_named() {
    simulate(&[("TRIPOD_SIM_WRONG_MMA", "f16,tf32")], || {
        open(0);
        for form in FORMS {
            form.check_product("", if form.1 == "bf16" { 0.0 } else { 1.0 });
        }
    });
}

#[test]
fn lanes_that_went_apart_meet_at_a_matrix_instruction() {
    simulate(&[], || {
        open(0);
        let detour = "setp.lt.u32 %p, %t, 4; @%p bar.warp.sync 15;";
        FORMS[3].check_product(detour, 0.0);
        assert_eq!(mma_count(), 1);
    });
}

#[test]
fn sums_round_as_on_each_architecture() {
    let two = |exponent| 2_f32.powi(exponent);
    let (half, single, tf32) = (FORMS[2], FORMS[3], FORMS[6]);
    let nan = f32::from_bits(0x7fff_ffff);
    // Each product is `a * b`. The results are those before sm_90, and from it on.
    let cases = [
        // The sum is truncated, here by half a unit of the last place.
        (
            tf32,
            1.0,
            two(-20),
            2.0 - two(-23),
            [2.0 + 31.0 * two(-22); 2],
        ),
        // Each term is truncated first, and sm_90 keeps one more bit of it.
        (single, two(-12), two(-13), 1.0, [1.0, 1.0 + two(-21)]),
        (single, two(-12), -two(-13), 1.0, [1.0, 1.0 - two(-21)]),
        // Halves round to nearest, after every 8 products or after all 16.
        (half, 0.375, 1.0, 2048.0, [2056.0, 2054.0]),
        (half, 64.0, 64.0, 0.0, [f32::INFINITY; 2]),
        (tf32, two(63), two(62), 0.0, [f32::INFINITY; 2]),
        // Subnormals are kept.
        (single, two(-24), 1.0, 0.0, [two(-20); 2]),
        // The low 13 bits of a TF32 are ignored.
        (tf32, f32::from_bits(0x3f80_1fff), 1.0, 0.0, [8.0; 2]),
        (single, f32::INFINITY, 0.0, 1.0, [nan; 2]),
        (single, -0.0, 1.0, -0.0, [0.0; 2]),
    ];
    for (index, gpu) in ["sm_80", "h100"].into_iter().enumerate() {
        simulate(&[("TRIPOD_SIM_GPUS", gpu)], || {
            open(0);
            for (form, a, b, c, results) in cases {
                let warp = |c| form.warp([&|_, _| a, &|_, _| b, &|_, _| c]);
                let found = run(80, &form.instruction(), &warp(c));
                assert_eq!(found, warp(results[index]), "{form:?}: {a} * {b} + {c}");
            }
        });
    }
}

#[test]
fn conversions_round_and_pack() {
    simulate(&[], || {
        open(0);
        for (conversion, expected) in [
            ("rna.tf32.f32 %r0, 0f3F800FFF", 0x3f80_0000),
            ("rna.tf32.f32 %r0, 0fBF801000", 0xbf80_2000),
            ("rna.tf32.f32 %r0, 0f7F7FFFFF", 0x7f80_0000),
            ("rna.tf32.f32 %r0, 0fFFFFFFFF", 0xffff_e000),
            ("rn.f16x2.f32 %r0, 2051.0, -1.0", 0x6802_bc00),
            ("rn.bf16x2.f32 %r0, 0fFFC00000, 259.0", 0x7fff_4382),
        ] {
            let found = run(80, &format!("cvt.{conversion};"), &[[0; 16]])[0][0];
            assert_eq!(found, expected, "{conversion} gave {found:#x}");
        }
    });
}

#[test]
fn ldmatrix_deals_out_rows_or_columns() {
    simulate(&[], || {
        open(0);
        // Each element of `tile` holds its own index. Lane `t` names the row `t ^ 21`.
        let pair = |lane: u32, word: u32| (lane * 8 + word * 2) * 0x1_0001 + 0x1_0000;
        let warp: [_; 32] =
            std::array::from_fn(|lane| std::array::from_fn(|word| pair(lane as u32, word as u32)));
        let fill = "st.shared.v4.b32 [%row], {%r0, %r1, %r2, %r3}; bar.sync 0;
            xor.b32 %u, %t, 21; mov.u32 %row, tile; mad.lo.u32 %row, %u, 16, %row;
            cvt.u64.u32 %a, %row; cvta.shared.u64 %a, %a;";
        for count in [1, 2, 4] {
            for trans in ["", ".trans"] {
                for (space, address) in [(".shared", "%row"), ("", "%a")] {
                    let to = vector(4, count);
                    let load = format!("m8n8.x{count}{trans}{space}.b16 {to}, [{address}];");
                    let found = run(75, &format!("{fill} ldmatrix.sync.aligned.{load}"), &warp);
                    let mut expected = warp;
                    for (lane, words) in (0..).zip(&mut expected) {
                        for (matrix, word) in (0..).zip(&mut words[4..4 + count]) {
                            let at = |row: u32, column| ((matrix * 8 + row) ^ 21) * 8 + column;
                            let (group, first) = (lane / 4, lane % 4 * 2);
                            *word = match trans {
                                "" => at(group, first) | (at(group, first + 1) << 16),
                                _ => at(first, group) | (at(first + 1, group) << 16),
                            };
                        }
                    }
                    assert_eq!(found, expected, "{load}");
                }
            }
        }
    });
}

const LOAD: &str = "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0, %r1}, [%row];";

/// Leaves a bad address in the lanes that name no row for [`LOAD`].
const SPOIL_UNUSED: &str = "setp.ge.u32 %p, %t, 16; @%p mov.u32 %row, 0;";

#[test]
fn shared_memory_that_nothing_wrote_multiplies_to_nan() {
    simulate(&[], || {
        open(0);
        for form in [FORMS[1], FORMS[4], FORMS[6]] {
            let body = format!("{SPOIL_UNUSED} {LOAD} {}", form.instruction());
            let found = run(80, &body, &[[0; 16]; 32]);
            let nan = |words: &[u32; 16]| words[C..C + 4] == [0x7fff_ffff; 4];
            assert!(found.iter().all(nan), "{form:?}");
        }
    });
}

#[test]
fn bad_rows_and_partial_warps_fault() {
    let mma = &*FORMS[0].instruction();
    let generic = "ldmatrix.sync.aligned.m8n8.x1.b16 {%r0}, [%own];";
    let shift = |by| format!("setp.eq.u32 %p, %t, 9; @%p add.u32 %row, %row, {by};");
    let few = |then| format!("setp.lt.u32 %p, %t, 4; {then}");
    let arms = few(format!("@%p bra other; {mma} ret; other:"));
    for (threads, before, instruction, code, explanation) in [
        (32, &*shift(8), LOAD, 716, "thread 9 is misaligned"),
        (32, &shift(368), LOAD, 700, "thread 9 is out of bounds"),
        (32, SPOIL_UNUSED, LOAD, 700, "thread 16 is out of bounds"),
        (32, "", generic, 700, "in Shared memory"),
        (16, "", LOAD, 719, "only the lanes 0x0000ffff"),
        (40, "", mma, 719, "only the lanes 0x000000ff"),
        (32, &few("@%p".into()), mma, 719, "lanes 0x0000000f"),
        (32, &few("@%p ret;".into()), LOAD, 719, "lanes 0xfffffff0"),
        (32, &arms, mma, 719, "needs a whole warp"),
    ] {
        let stderr = simulate(&[], || {
            open(0);
            let body = format!("{before} {instruction}");
            start(75, &body, &vec![[0; 16]; threads]);
            assert_eq!(cu!(cuCtxSynchronize()), code, "{body}");
        });
        if let Some(stderr) = stderr {
            assert!(
                stderr.contains("PTX line 9") && stderr.contains(explanation),
                "{stderr}"
            );
        }
    }
}

/// Modules, each with whether it is valid.
fn verdicts() -> Vec<(String, bool)> {
    let (mma, tf32) = (&*FORMS[1].instruction(), &*FORMS[6].instruction());
    let convert = "cvt.rna.tf32.f32 %r0, %f;";
    let mut instructions = vec![
        (LOAD.to_owned(), ("6.5", 75)),
        (convert.to_owned(), ("7.0", 80)),
        ("cvt.rn.f16x2.f32 %r0, %f, %f;".to_owned(), ("7.0", 80)),
        ("cvt.rn.bf16x2.f32 %r0, %f, %f;".to_owned(), ("7.0", 80)),
    ];
    instructions.extend(FORMS.map(|form| (form.instruction(), form.lowest_header())));
    let mut verdicts = Vec::new();
    for (body, lowest) in instructions {
        for (version, sm) in [
            ("6.4", 75),
            ("6.5", 75),
            ("7.0", 72),
            ("7.0", 75),
            ("7.0", 80),
        ] {
            let valid = version >= lowest.0 && sm >= lowest.1;
            verdicts.push((module(version, sm, &body), valid));
        }
    }
    let (c, zeros) = (
        "{%r8, %r9, %r10, %r11};",
        "{0f00000000, 0f00000000, 0f00000000, 0f00000000};",
    );
    for (instruction, from, to, valid) in [
        (mma, c, zeros, true),
        (mma, c, "{%f, %f, %f, %f};", true),
        (mma, c, "{%u, %u, %u, %u};", false),
        (mma, c, "{0, 0, 0, 0};", false),
        (
            mma,
            "{%r8, %r9, %r10, %r11},",
            &zeros.replace(';', ","),
            false,
        ),
        (mma, "{%r4}", "%r4", false),
        (mma, "{%r4}", "{%r4, %r5}", false),
        (mma, "{%r4}", "{%u}", false),
        (mma, "{%r4}", "{0}", false),
        (mma, ".aligned", "", false),
        (mma, "row.col", "col.row", false),
        (mma, "f16.f16", "f16.bf16", false),
        (mma, "f16.f32", "f16.f16", false),
        (tf32, "{%r4, %r5}", "{%f, %f}", false),
        (tf32, "tf32", "f32", false),
        (convert, "%r0", "%f", false),
        (convert, ".rna", "", false),
        (LOAD, "{%r0, %r1}", "{%f, %f}", true),
        (LOAD, "x2", "x4", false),
        (LOAD, "shared", "global", false),
        (LOAD, "b16", "f16", false),
        (LOAD, ".aligned", "", false),
    ] {
        assert!(instruction.contains(from));
        verdicts.push((module("7.0", 80, &instruction.replace(from, to)), valid));
    }
    verdicts
}

#[test]
fn low_headers_and_wrong_operands_do_not_load() {
    simulate(&[], || {
        open(0);
        for (text, valid) in verdicts() {
            match load(&text) {
                Ok(_) => assert!(valid, "{text}"),
                Err((code, log)) => {
                    assert!(
                        !valid && code == 218 && log.contains("line 9"),
                        "{log}\n{text}"
                    );
                }
            }
        }
    });
    for (gpu, sm) in [("sm_50", 75), ("sm_75", 80)] {
        simulate(&[("TRIPOD_SIM_GPUS", gpu)], || {
            open(0);
            assert_eq!(load(&module("7.0", sm, LOAD)).unwrap_err().0, 209);
        });
    }
}

#[test]
fn ptxas_refuses_the_same_modules() {
    let Some(ptxas) = nvidia_tool("ptxas-12.9/ptxas") else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    for (text, valid) in verdicts() {
        std::fs::write(folder.path().join("entry.ptx"), &text).unwrap();
        let mut command = Command::new(&ptxas);
        command
            .args(["-arch=sm_90", "entry.ptx"])
            .current_dir(&folder);
        let output = command.output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.success(), valid, "{log}\n{text}");
    }
}
