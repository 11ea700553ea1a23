//! Holds the encoders to disassemblers that share nothing with them.

use std::fmt::Write as _;

use iced_x86::{CpuidFeature, Decoder, Formatter as _, IntelFormatter};
use tripod_compiler::ir::Binary::*;
use tripod_compiler::ir::{Convert, Unary};
use yaxpeax_arch::{Decoder as _, U8Reader};

use super::aarch64::Neon;
use super::lir::Size::{S32, S64};
use super::lir::{Address, Arg, Base, Class, Inst, Op, Reg, Shuffle, Test};
use super::target::Target;
use super::x86::X86;

/// The instructions of a function whose body is `insts`, after its prologue.
fn disassemble(target: &dyn Target, insts: &[Inst]) -> Vec<String> {
    let (start, bytes) = (target.encode(&[], &[]).len(), target.encode(insts, &[]));
    if target.is_aarch64() {
        let decoder = yaxpeax_arm::armv8::a64::InstDecoder::default();
        let words = bytes[start..].chunks(4);
        return Vec::from_iter(
            words.map(|it| decoder.decode(&mut U8Reader::new(it)).unwrap().to_string()),
        );
    }
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_hex_prefix("0x");
    formatter.options_mut().set_hex_suffix("");
    formatter.options_mut().set_uppercase_hex(false);
    formatter.options_mut().set_branch_leading_zeros(false);
    let each = Decoder::with_ip(64, &bytes[start..], start as u64, 0)
        .into_iter()
        .map(|inst| {
            use CpuidFeature::*;
            let is_allowed = |feature: &CpuidFeature| match feature {
                AVX512F | AVX512BW | AVX512DQ | AVX512VL => target.has(Op::Binary(FMin, S32)),
                AVX | AVX2 | FMA | F16C | BMI1 | BMI2 | LZCNT | SSE | CMOV | X64 | MULTIBYTENOP => {
                    true
                }
                INTEL8086 | INTEL186 | INTEL386 | INTEL486 => true,
                _ => false,
            };
            let mut text = String::new();
            formatter.format(&inst, &mut text);
            assert!(
                !inst.is_invalid() && inst.cpuid_features().iter().all(is_allowed),
                "{text}"
            );
            text
        });
    each.collect()
}

/// Every operation, with its result and arguments as letters: a scalar, a vector, a mask, memory, memory
/// with a vector of indexes, an immediate, or nothing.
fn operations(target: &dyn Target) -> Vec<(Op, &'static str)> {
    let mut all = Vec::new();
    let mut add = |ops: &[Op], shape| all.extend(ops.iter().map(|&op| (op, shape)));
    for size in [S32, S64] {
        add(
            &[Add, Sub, Mul, DivU, RemU, And, Or, Xor, Shl, ShrS, ShrU]
                .map(|it| Op::Binary(it, size)),
            "sss",
        );
        add(
            &[
                Add, Sub, MinS, MinU, MaxS, MaxU, And, Or, Xor, Shl, ShrS, ShrU,
            ]
            .map(|it| Op::Binary(it, size)),
            "vvv",
        );
        add(
            &[FAdd, FSub, FMul, FScale, FDiv, FMin, FMax].map(|it| Op::Binary(it, size)),
            "vvv",
        );
        add(&[FMin, FMax].map(|it| Op::Keep(it, size)), "vvv");
        add(
            &[Eq, Ne, LtS, LtU, LeS, LeU].map(|it| Op::Set(Test::Compare(it, size))),
            "sss",
        );
        let comparisons = [Eq, Ne, LtS, LtU, LeS, LeU, FEq, FNe, FLt, FLe];
        add(
            &comparisons.map(|it| Op::Compare(it, size)),
            if size == S32 { "kvv" } else { "vvv" },
        );
        add(
            &[
                Unary::Floor,
                Unary::Ceil,
                Unary::Trunc,
                Unary::Round,
                Unary::Sqrt,
            ]
            .map(|it| Op::Unary(it, size)),
            "vv",
        );
        add(
            &[[false, false], [true, false], [false, true], [true, true]]
                .map(|negates| Op::Fma { size, negates }),
            "vvvv",
        );
        add(&[Op::Splat(size)], "vs");
        add(&[Op::Splat(size)], "vm");
        add(&[Op::First(size)], "sv");
        add(&[Op::Modify(Add, size)], "-ms");
        add(&[Op::AtomicAdd(size)], "sms");
        add(&[Op::CompareExchange(size)], "smss");
    }
    add(
        &[
            Op::Move,
            Op::TrailingZeros,
            Op::Unary(Unary::LeadingZeros, S32),
            Op::SignExtend,
            Op::Truncate,
        ],
        "ss",
    );
    add(&[Op::Choose(Test::Compare(LtU, S32))], "sssss");
    add(&[Op::Set(Test::Any), Op::Set(Test::All), Op::Bits], "skk");
    add(
        &[
            Op::Move,
            Op::ToHalf,
            Op::FromHalf,
            Op::ToDouble,
            Op::FromDouble,
        ],
        "vv",
    );
    let unary = [
        Unary::InverseSqrtEstimate,
        Unary::CountOnes,
        Unary::LeadingZeros,
        Unary::ReverseBits,
    ];
    add(&unary.map(|it| Op::Unary(it, S32)), "vv");
    let conversions = [
        Convert::SignedToFloat,
        Convert::UnsignedToFloat,
        Convert::FloatToSigned,
        Convert::FloatToUnsigned,
    ];
    add(&conversions.map(Op::Convert), "vv");
    add(
        &[Op::Binary(Mul, S32), Op::AndNot, Op::MulEvens, Op::Permute],
        "vvv",
    );
    add(
        &[
            Shuffle::ZipLow,
            Shuffle::ZipHigh,
            Shuffle::Evens,
            Shuffle::Odds,
        ]
        .map(Op::Shuffle),
        "vvv",
    );
    add(&[Op::Logic(0xca), Op::PermutePair], "vvvv");
    add(&[Op::Rotate], "vv5");
    add(&[Op::Select], "vkvv");
    add(&[Op::Move, Op::Load(2), Op::Load(4), Op::Load(8)], "sm");
    add(&[2, 4, 8].map(Op::Store), "-ms");
    add(
        &[
            Op::Move,
            Op::Load(4),
            Op::Load(8),
            Op::Load(16),
            Op::LoadHalves,
        ],
        "vm",
    );
    add(
        &[
            Op::Store(4),
            Op::Store(16),
            Op::Store(target.bytes(Class::Vector)),
            Op::StoreHalves,
            Op::StoreUpper,
        ],
        "-mv",
    );
    add(
        &[(4, 1), (4, 3), (8, 1)].map(|(bytes, at)| Op::Insert { bytes, at }),
        "vmv",
    );
    add(&[Op::LoadMasked], "vmk");
    add(&[Op::StoreMasked], "-mvk");
    add(&[Op::Gather], "vgk");
    add(&[Op::Scatter], "-gvk");
    add(&[Op::Prefetch], "-m");
    if target.lanes() > 4 {
        add(&[Op::Insert { bytes: 16, at: 1 }], "vmv");
    }
    if target.mask_class() == Class::Mask {
        add(
            &[
                Op::Move,
                Op::AndNot,
                Op::Binary(And, S32),
                Op::Binary(Or, S32),
                Op::Binary(Xor, S32),
            ],
            "kkk",
        );
        add(&[Op::Splat(S32)], "ks");
        add(&[Op::Move], "km");
        add(&[Op::Store(2)], "-mk");
    }
    // AVX2 has its own `min` and `max`, and scalars have every operation.
    all.retain(|&(op, shape)| {
        target.has(op) || shape.starts_with('s') || matches!(op, Op::Binary(FMin | FMax, _))
    });
    all
}

/// `pick` chooses among the registers of a class, for each place in the instruction.
fn instruction(
    target: &dyn Target,
    op: Op,
    shape: &str,
    pick: impl Fn(&[u32], usize) -> u32,
) -> Inst {
    let reg = |class, at| {
        let all = Vec::from_iter((0..32).filter(|id| target.registers(class) >> id & 1 != 0));
        Reg {
            class,
            id: pick(&all, at),
        }
    };
    let args = shape.chars().zip(0..).map(|(letter, at)| match letter {
        's' => reg(Class::Scalar, at).into(),
        'v' => reg(Class::Vector, at).into(),
        'k' => reg(target.mask_class(), at).into(),
        'm' => Address::new(Base::Reg(reg(Class::Scalar, at)), 128).into(),
        'g' => Address::new(Base::Reg(reg(Class::Scalar, at)), 128)
            .indexed(reg(Class::Vector, at), 2)
            .into(),
        '5' => Arg::Imm(5),
        _ => Arg::None,
    });
    let args = Vec::from_iter(args);
    Inst::new(op, args[0].reg(), &args[1..])
}

/// Each operation in the first registers, in the last, and in place. Then with each argument that can
/// be an immediate or in memory.
fn listing(target: &dyn Target) -> String {
    let mut text = String::new();
    for (op, shape) in operations(target) {
        let first = instruction(target, op, shape, |all, at| all[at]);
        let mut forms = vec![
            first,
            instruction(target, op, shape, |all, at| all[all.len() - 1 - at]),
        ];
        for (at, arg) in first.args.into_iter().enumerate() {
            let Arg::Reg(reg) = arg else { continue };
            let with = |arg| {
                let mut inst = first;
                inst.args[at] = arg;
                inst
            };
            let is_tied = matches!(
                op,
                Op::Fma {
                    negates: [false, false],
                    ..
                } | Op::Logic(_)
                    | Op::PermutePair
                    | Op::Select
                    | Op::Choose(_)
                    | Op::Binary(Sub, S32)
            );
            forms.extend(
                first
                    .to
                    .filter(|it| is_tied && it.class == reg.class)
                    .map(|it| with(it.into())),
            );
            forms.extend(
                target
                    .takes_immediate(&first, at, 5)
                    .then(|| with(Arg::Imm(5))),
            );
            let takes_memory =
                target.takes_memory(&first, at) && !first.args.iter().any(|it| it.is_memory());
            forms.extend(takes_memory.then(|| with(Address::new(Base::Frame, 128).into())));
        }
        let forms = Vec::from_iter(
            forms
                .iter()
                .map(|&it| disassemble(target, &[it]).join("; ")),
        );
        writeln!(text, "{op:?} {shape}: {}", forms.join("  |  ")).unwrap();
    }
    text
}

#[test]
fn every_operation_disassembles_to_what_it_means() {
    insta::with_settings!({ omit_expression => true }, {
        insta::assert_snapshot!("avx512", listing(&X86::new(16, true)));
        insta::assert_snapshot!("avx2", listing(&X86::new(8, false)));
        insta::assert_snapshot!("neon", listing(&Neon));
    });
    // These differ from AVX2 only in their size, and in three instructions. They must still be valid.
    for target in [X86::new(1, false), X86::new(1, true), X86::new(8, true)] {
        assert_eq!(
            listing(&target).contains("vrangeps"),
            target.has(Op::Binary(FMin, S32))
        );
    }
}

const OFFSETS: [i32; 12] = [
    0,
    1,
    4,
    64,
    127,
    128,
    -128,
    -192,
    8128,
    8192,
    65_536,
    -(1 << 30),
];

#[test]
fn every_x86_address_and_register_is_encoded() {
    const NAMES: [&str; 16] = [
        "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12",
        "r13", "r14", "r15",
    ];
    let scalar = |id| Reg {
        class: Class::Scalar,
        id,
    };
    for (target, name, count) in [
        (X86::new(8, false), "ymm", 16),
        (X86::new(16, true), "zmm", 32),
    ] {
        let mut vectors = (0..count).cycle().map(|id| Reg {
            class: Class::Vector,
            id,
        });
        for (base, index) in (0..16).flat_map(|base| (0..16).map(move |index| (base, index))) {
            for (offset, shift) in OFFSETS.into_iter().zip((0..4).cycle()) {
                // `rsp` cannot be an index, and here stands for none.
                let mut at = Address::new(Base::Reg(scalar(base)), offset);
                let mut place = NAMES[base as usize].to_owned();
                if index != 4 {
                    at = at.indexed(scalar(index), shift);
                    place +=
                        &format!("+{}*{}", NAMES[index as usize], 1 << shift).replace("*1", "");
                }
                place += &match offset {
                    0 => String::new(),
                    1..10 => format!("+{offset}"),
                    _ => format!("{}{:#x}", if offset < 0 { '-' } else { '+' }, offset.abs()),
                };
                let [a, b, c] = [(); 3].map(|()| vectors.next().unwrap());
                let insts = [
                    Inst::new(Op::Binary(FAdd, S32), Some(a), &[b.into(), at.into()]),
                    Inst::new(Op::Binary(FAdd, S32), Some(a), &[b.into(), c.into()]),
                    Inst::new(Op::Splat(S32), Some(a), &[at.into()]),
                    Inst::new(Op::Load(8), Some(scalar(index)), &[at.into()]),
                ];
                let [a, b, c] = [a, b, c].map(|it| format!("{name}{}", it.id));
                let wanted = [
                    format!("vaddps {a},{b},[{place}]"),
                    format!("vaddps {a},{b},{c}"),
                    format!("vpbroadcastd {a},[{place}]"),
                    format!("mov {},[{place}]", NAMES[index as usize]),
                ];
                assert_eq!(disassemble(&target, &insts), wanted);
            }
        }
    }
}

#[test]
fn jumps_calls_constants_and_far_offsets() {
    let plain = |op| Inst::new(op, None, &[]);
    let [a, b] = [1, 2].map(|id| Reg {
        class: Class::Scalar,
        id,
    });
    let mut insts = vec![
        plain(Op::Label {
            block: 0,
            is_aligned: true,
        }),
        Inst::new(
            Op::JumpIf(Test::Compare(LtS, S32), false, 1),
            None,
            &[a.into(), b.into()],
        ),
        plain(Op::Call(0x1234_0000_5678)),
        plain(Op::Jump(0)),
        plain(Op::Label {
            block: 1,
            is_aligned: false,
        }),
        Inst::new(
            Op::Move,
            Some(Reg {
                class: Class::Vector,
                id: 3,
            }),
            &[Address::new(Base::Pool, 64).into()],
        ),
    ];
    insts.extend(
        [0, 0xffff_ffff, 1 << 48, u64::MAX].map(|it| Inst::new(Op::Move, Some(a), &[Arg::Imm(it)])),
    );
    for offset in OFFSETS {
        let at = Address::new(Base::Reg(a), offset);
        insts
            .extend([at, at.indexed(b, 2)].map(|it| Inst::new(Op::Load(4), Some(a), &[it.into()])));
    }
    insts.push(plain(Op::Return));
    insta::with_settings!({ omit_expression => true }, {
        insta::assert_snapshot!("x86_function", disassemble(&X86::new(8, false), &insts).join("\n"));
        insta::assert_snapshot!("neon_function", disassemble(&Neon, &insts).join("\n"));
    });
}

#[test]
fn an_aarch64_branch_that_cannot_reach_goes_round_a_jump() {
    let a = Reg {
        class: Class::Scalar,
        id: 1,
    };
    let mut insts = vec![Inst::new(
        Op::JumpIf(Test::Compare(Eq, S32), true, 0),
        None,
        &[a.into(), a.into()],
    )];
    insts.resize(1 << 18, Inst::new(Op::Move, Some(a), &[Arg::Imm(0)]));
    insts.push(Inst::new(
        Op::Label {
            block: 0,
            is_aligned: false,
        },
        None,
        &[],
    ));
    assert_eq!(
        disassemble(&Neon, &insts)[..3],
        ["cmp w1, w1", "b.ne $+0x8", "b $+0x100000"]
    );
}
