//! What the JIT refuses, what faults, and the corners in which PTX differs from WGSL and Rust.

#[macro_use]
mod common;

use common::*;
use tripod_cuda_sim::POISON;
use tripod_cuda_sim::testing::simulate;

/// The body begins on line 9, with `%out` a buffer, `%t` the thread, and `%r0` stored at the end.
fn module(version: &str, target: &str, body: &str) -> String {
    format!(
        ".version {version}
        .target {target}
        .address_size 64
        .const .align 4 .u32 table[3] = {{7, 8}};
        .visible .entry entry(.param .u64 out) .reqntid 64 {{
            .reg .b32 %r<4>, %t; .reg .b64 %out, %a; .reg .pred %p, %q; .reg .b16 %h;
            .shared .align 4 .b8 tile[256]; .shared .u32 next; .local .u32 own;
            ld.param.u64 %out, [out]; mov.u32 %t, %tid.x;
            {body}
            mad.wide.u32 %a, %t, 4, %out; st.global.u32 [%a], %r0;
        }}"
    )
}

fn start(body: &str) -> u64 {
    let function = load(&module("7.0", "sm_80", body)).unwrap();
    let out = allocate(64);
    assert_eq!(launch(function, [1; 3], [64, 1, 1], &[out]), 0);
    out
}

#[test]
fn headers_follow_the_drivers_rules() {
    let read_only = "ld.global.nc.u32 %r0, [%out];";
    for (gpu, driver, version, target, body, code, log) in [
        ("k520", "", "6.0", "sm_30", "", 0, ""),
        ("sm_120", "", "6.0", "sm_30", "", 0, ""),
        ("gt730", "", "6.5", "sm_35", read_only, 0, ""),
        (
            "gt730",
            "",
            "7.0",
            "sm_35",
            "",
            218,
            "current version is '6.5'",
        ),
        (
            "k80",
            "",
            "7.8",
            "sm_35",
            "",
            222,
            "current version is '7.4'",
        ),
        ("h100", "", "6.0", "sm_75", "", 218, "needs .version 6.3"),
        (
            "quadro-m",
            "",
            "6.0",
            "sm_52",
            "",
            209,
            "does not run on sm_50",
        ),
        (
            "sm_120",
            "",
            "8.0",
            "sm_90a",
            "",
            209,
            "does not run on sm_120",
        ),
        (
            "h100",
            "",
            "6.0",
            "sm_30",
            read_only,
            218,
            "line 9: ld.global.nc.u32: requires .target sm_32",
        ),
        (
            "h100",
            "",
            "6.0",
            "sm_30",
            "activemask.b32 %r0;",
            218,
            ".version 6.2",
        ),
        (
            "h100",
            "",
            "6.0",
            "sm_35",
            "lop3.b32 %r0, 1, 2, 3, 4;",
            218,
            "sm_50",
        ),
        (
            "h100",
            "11.4",
            "6.0",
            "sm_30",
            "",
            209,
            "cannot compile for sm_90",
        ),
        (
            "k80",
            "12.2",
            "6.0",
            "sm_30",
            "",
            209,
            "cannot compile for sm_37",
        ),
    ] {
        simulate(
            &[("TRIPOD_SIM_GPUS", gpu), ("TRIPOD_SIM_DRIVER", driver)],
            || {
                open(0);
                let found = load(&module(version, target, body))
                    .err()
                    .unwrap_or_default();
                assert!(found.0 == code && found.1.contains(log), "{found:?}");
            },
        );
    }
    simulate(&[("CUDA_DISABLE_PTX_JIT", "1")], || {
        open(0);
        assert_eq!(load(&module("6.0", "sm_30", "")).unwrap_err().0, 223);
    });
}

#[test]
fn what_is_not_understood_does_not_load() {
    simulate(&[], || {
        open(0);
        for (body, log) in [
            ("frobnicate.u32 %r0, %r1;", "does not know this instruction"),
            ("add.cc.u32 %r0, 1, 2;", "'.cc' is unknown"),
            ("div.f32 %r0, %r1, %r2;", "a rounding modifier is required"),
            ("add.u32 %r0, 1;", "operands"),
            ("add.u32 %r0, %out, 1;", "'%out' has the wrong width"),
            ("mov.u32 %r4, 1;", "'%r4' is not declared"),
            (
                "{ .reg .b32 inner; } mov.u32 inner, 1;",
                "'inner' is not declared",
            ),
            ("bra nowhere;", "'nowhere' is not declared"),
            ("again: again:", "declared twice"),
            (
                ".shared .b8 big[49153]; ld.shared.u8 %r0, [big];",
                "too much Shared",
            ),
            ("// café", "ASCII"),
            ("red.global.min.u64 [%out], 1;", "requires .target sm_32"),
            ("red.shared.xor.b64 [tile], 1;", "requires .target sm_32"),
            (
                "red.global.add.s64 [%out], 1;",
                "does not know this instruction",
            ),
            ("ld.global.v4.u64 {%a, %a, %a, %a}, [%out];", "operands"),
            ("shfl.sync.idx.b64 %a, %a, 0, 31, -1;", ".b32 is required"),
            ("cvt.f32.f64 %r0, %a;", "a rounding modifier is required"),
        ] {
            let (code, found) = load(&module("6.0", "sm_30", body)).unwrap_err();
            assert!(
                code == 218 && found.contains("line 9") && found.contains(log),
                "{found}"
            );
        }
        // 999 would be a panic.
        let whole = module(
            "6.0",
            "sm_30",
            "@!%p shfl.sync.up.b32 %r0|%q, %t, 1, 0, -1;",
        );
        for at in 0..whole.len() {
            let text = std::ffi::CString::new([&whole[..at], &whole[at + 1..]].concat()).unwrap();
            let code = cu!(cuModuleLoadDataEx(
                &mut 0usize,
                text.as_ptr(),
                0,
                0usize,
                0usize
            ));
            assert!(matches!(code, 0 | 218), "{code}: {text:?}");
        }
    });
}

#[test]
fn launches_are_checked() {
    simulate(&[], || {
        open(0);
        let (function, out) = (load(&module("6.0", "sm_30", "")).unwrap(), allocate(64));
        assert_eq!(get!(i32, cuFuncGetAttribute(0, function)), 64);
        assert_eq!(launch(function, [1; 3], [32, 2, 1], &[out]), 1);
        assert_eq!(launch(function, [0, 1, 1], [64, 1, 1], &[out]), 1);
        assert_eq!(launch(function, [1, 65_536, 1], [64, 1, 1], &[out]), 1);
        assert_eq!(launch(function + 1, [1; 3], [64, 1, 1], &[out]), 400);
        let (function, size) = (
            load(&module("6.0", "sm_30", "mov.u32 %r0, 3;")).unwrap(),
            8usize,
        );
        let extra = [
            1,
            (&raw const out).expose_provenance(),
            2,
            (&raw const size).expose_provenance(),
            0,
        ];
        ok!(cuLaunchKernel(
            function,
            1,
            1,
            1,
            64,
            1,
            1,
            0,
            DEFAULT_STREAM,
            0usize,
            extra.as_ptr()
        ));
        assert_eq!(download(out, 64), [3; 64]);
    });
}

#[test]
fn faults_are_late_sticky_and_explained() {
    for (body, code, explanation) in [
        ("ld.global.u32 %r0, [%out+256];", 700, "out of bounds"),
        ("ld.u32 %r0, [%out+-4];", 700, "out of bounds"),
        (
            "st.shared.u32 [tile+256], 1; st.shared.u32 [next], 1;",
            700,
            "Shared",
        ),
        ("ld.local.u32 %r0, [own+4];", 700, "Local"),
        ("ld.const.u32 %r0, [table+12];", 700, "Const"),
        ("ld.param.u32 %r0, [out+8];", 700, "Param"),
        ("ld.global.v2.u32 {%r0, %r1}, [%out+4];", 716, "misaligned"),
        ("ld.shared.v2.u32 {%r0, %r1}, [tile];", 716, "misaligned"),
        ("forever: bra forever;", 702, "step limit"),
        (
            "setp.lt.u32 %p, %t, 5; @%p bar.sync 0;",
            719,
            "never arrive",
        ),
        (
            "setp.lt.u32 %p, %t, 32; @%p ret; bar.sync 0;",
            719,
            "never arrive",
        ),
        (
            "setp.lt.u32 %p, %t, 32; @%p bar.sync 0; @!%p bar.sync 0;",
            719,
            "never arrive",
        ),
        (
            "setp.lt.u32 %p, %t, 5; @%p bar.warp.sync -1; bar.sync 0;",
            719,
            "never arrive",
        ),
        (
            "bar.warp.sync 1;",
            719,
            "thread 1 is not in its own member mask",
        ),
        (
            "mad.wide.u32 %a, %t, 4, %out; st.global.u32 [%a+4], 1;",
            700,
            "thread 63 is out of bounds",
        ),
        (
            "mad.wide.u32 %a, %t, 2, %out; ld.global.u32 %r0, [%a];",
            716,
            "thread 1 is misaligned",
        ),
        ("ld.global.u64 %a, [%out+4];", 716, "misaligned"),
        ("trap;", 719, "trap"),
    ] {
        let stderr = simulate(&[("TRIPOD_SIM_STEP_LIMIT", "10000")], || {
            open(0);
            start(body);
            assert_eq!(cu!(cuCtxSynchronize()), code, "{body}");
            assert_eq!(cu!(cuMemAlloc_v2(&mut 0u64, 4usize)), code);
        });
        if let Some(stderr) = stderr {
            assert!(
                stderr.contains("PTX line 9") && stderr.contains(explanation),
                "{stderr}"
            );
        }
    }
}

#[test]
fn a_missing_barrier_shows() {
    simulate(&[], || {
        open(0);
        for (barrier, expected) in [("", POISON), ("bar.sync 0;", 63)] {
            let out = start(&format!(
                "mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; st.shared.u32 [%r1], %t;
                {barrier} ld.shared.u32 %r0, [tile+252];"
            ));
            assert_eq!(download(out, 1), [expected]);
        }
    });
}

/// The expected values are worked out from the PTX manual's descriptions.
#[test]
fn corners_follow_ptx() {
    const ONE: u32 = 0x3f80_0000;
    simulate(&[], || {
        open(0);
        for (body, expected) in [
            ("", POISON),
            ("ld.local.u32 %r0, [own];", POISON),
            ("ld.const.u32 %r0, [table+4];", 8),
            ("ld.const.u32 %r0, [table+8];", 0),
            (
                "mov.u64 %a, out; ld.param.u32 %r0, [%a]; and.b32 %r0, %r0, 255;",
                0,
            ),
            (
                "st.local.u32 [own], 0x8000; ld.local.s8 %r0, [own+1];",
                0xffff_ff80,
            ),
            ("div.u32 %r0, 7, 0;", !0),
            ("rem.s32 %r0, 7, 0;", !0),
            ("div.s32 %r0, -2147483648, -1;", !0),
            ("shl.b32 %r0, 1, 33;", 0),
            ("shr.u32 %r0, -1, 32;", 0),
            ("shr.s32 %r0, -8, 100;", !0),
            ("add.sat.s32 %r0, 2147483647, 1;", 0x7fff_ffff),
            ("bfe.s32 %r0, 0x80000000, 28, 8;", 0xffff_fff8),
            ("bfe.s32 %r0, 0xf0, 4, 4;", !0),
            ("bfe.s32 %r0, -1, 4, 0;", 0),
            ("bfe.u32 %r0, 0xabcd0000, 24, 32;", 0xab),
            ("bfi.b32 %r0, 0xff, 1, 28, 8;", 0xf000_0001),
            ("bfind.u32 %r0, 0;", !0),
            ("bfind.s32 %r0, -9;", 3),
            ("bfind.shiftamt.u32 %r0, 1;", 31),
            ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a),
            ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741;", 0xff77_4411),
            ("dp4a.s32.u32 %r0, 0x01ff, 0x03ff, 300;", 48),
            ("cvt.rzi.s32.f32 %r0, 1e20;", 0x7fff_ffff),
            ("cvt.rzi.u32.f32 %r0, -5.0;", 0),
            ("cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0),
            ("cvt.rpi.ftz.s32.f32 %r0, 0f00000001;", 0),
            ("cvt.sat.u8.s32 %r0, 300;", 255),
            ("cvt.sat.f32.f32 %r0, 0f7FC00000;", 0),
            ("cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5f00_0001),
            ("cvt.rn.f16.f32 %h, 65520.0; cvt.u32.u16 %r0, %h;", 0x7c00),
            ("cvt.rz.f16.f32 %h, 1e9; cvt.u32.u16 %r0, %h;", 0x7bff),
            ("cvt.rp.f16.f32 %h, 1e-20; cvt.u32.u16 %r0, %h;", 1),
            (
                "mov.b16 %h, 0x3e00; fma.rn.f16 %h, %h, %h, %h; mov.b32 %r0, {%h, %h};",
                0x4380_4380,
            ),
            // 1 + 2^-11 + 2^-40, which rounding to f32 first would make a tie.
            (
                "cvt.rn.f16.f64 %h, 0d3FF0020000001000; cvt.u32.u16 %r0, %h;",
                0x3c01,
            ),
            ("cvt.rn.f16.s64 %h, -2049; cvt.u32.u16 %r0, %h;", 0xe800),
            (
                "mov.b16 %h, 0xbc00; cvt.f64.f16 %a, %h; mov.b64 {%r1, %r0}, %a;",
                0xbff0_0000,
            ),
            ("cvt.rzi.s16.f64 %r0, -1e9;", 0xffff_8000),
            ("cvt.rzi.s32.f64 %r0, 0d7FF8000000000000;", 1 << 31),
            ("mov.u32 %r1, 0x18000; cvt.s32.s16 %r0, %r1;", 0xffff_8000),
            ("mov.u32 %r1, -1; cvt.u16.u32 %r0, %r1;", 0xffff),
            ("cvt.u64.s32 %a, -2; mov.b64 {%r1, %r0}, %a;", !0),
            ("shl.b64 %a, 1, 64; cvt.u32.u64 %r0, %a;", 0),
            ("div.u64 %a, 7, 0; cvt.u32.u64 %r0, %a;", !0),
            ("bfind.s64 %r0, -0x100000001;", 32),
            (
                "st.local.v2.u16 [own], {1, 0x8002}; ld.local.v2.s16 {%r1, %r0}, [own];",
                0xffff_8002,
            ),
            ("add.f32 %r0, 0f7FC00000, 1.0;", 0x7fff_ffff),
            ("add.rm.f32 %r0, 1.0, -1.0;", 1 << 31),
            ("add.rp.f32 %r0, 1.0, 1e-30;", ONE + 1),
            ("add.rz.f32 %r0, 1.0, -1e-30;", ONE - 1),
            ("mul.ftz.f32 %r0, 0f00400000, 4.0;", 0),
            ("mul.sat.f32 %r0, 3.0, 4.0;", ONE),
            // Rounding to f64 and then to f32 would take this for a tie.
            (
                "fma.rn.f32 %r0, 0f3F800800, 0f3F800800, 1e-30;",
                0x3f80_1001,
            ),
            ("div.approx.f32 %r0, 0f7F000000, 0f7F000000;", 0),
            // 2 ULP of 1 below it, which is four floats.
            ("div.full.f32 %r0, 0f7F000000, 0f7F000000;", ONE - 4),
            ("min.f32 %r0, 0f7FC00000, 1.0;", ONE),
            ("min.f32 %r0, 0.0, -0.0;", 1 << 31),
            ("max.NaN.f32 %r0, 0f7FC00000, 1.0;", 0x7fff_ffff),
            ("set.ne.u32.f32 %r0, 0f7FC00000, 1.0;", 0),
            ("set.neu.f32.f32 %r0, 0f7FC00000, 1.0;", ONE),
            ("slct.u32.s32 %r0, 1, 2, -1;", 2),
            (
                "testp.subnormal.f32 %p, 0f00000001; selp.u32 %r0, 1, 2, %p;",
                1,
            ),
            (
                "mov.pred %p, 1; @%p setp.lt.and.s32 %p|%q, 2, 1, %p; selp.u32 %r0, 1, 2, %q;",
                1,
            ),
            ("setp.lt.u32 %p, %t, 3; @%p activemask.b32 %r0;", 7),
            (
                "setp.lt.u32 %p, %t, 2; @%p shfl.sync.idx.b32 %r0, %t, 5, 31, 3;",
                POISON,
            ),
        ] {
            let found = download(start(body), 1)[0];
            assert_eq!(found, expected, "{body} gave {found:#x}");
        }
    });
}
