//! Checks the interpreter on PTX that NVIDIA's compiler wrote, against plain Rust.

#[macro_use]
mod common;

use common::*;
use tripod_cuda_sim::testing::{Nvrtc, nvidia_tool, simulate};

type Compile<'a> = &'a dyn Fn(&str) -> usize;

/// Runs a test with an old compiler for an old GPU, and with a new one for a new GPU.
fn with_each_compiler(test: impl Fn(Compile)) {
    for (tool, arch) in [
        ("nvrtc-11.8", "-arch=compute_35"),
        ("nvrtc-12.9", "-arch=compute_90"),
    ] {
        simulate(&[], || {
            let Some(folder) = nvidia_tool(tool) else {
                return;
            };
            let nvrtc = Nvrtc::open(&folder).unwrap();
            open(0);
            test(&|source| {
                let prelude =
                    "typedef unsigned u32; typedef unsigned long long u64; typedef long long i64;
                    #define ENTRY extern \"C\" __global__ void entry\n";
                let ptx = nvrtc
                    .compile(&format!("{prelude}{source}"), &[arch])
                    .unwrap();
                load(&ptx).unwrap_or_else(|(_, log)| panic!("{log}\n{ptx}"))
            });
        });
    }
}

fn scramble(index: u32) -> u32 {
    let mixed = (index + 1).wrapping_mul(0x9e37_79b9);
    (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b)
}

/// A CUDA C expression in `a` and `b`, and the same in Rust.
type Case<T, R> = (&'static str, fn(T, T) -> R);

/// Evaluates every expression on every pair of values. `ty` is the C type of `a`, `b` and the result,
/// and `W` is the unsigned integer of its size.
fn evaluate<T: Copy, R, W: Copy + Default>(
    compile: Compile,
    ty: &str,
    cases: &[Case<T, R>],
    values: &[W],
    check: impl Fn(&Case<T, R>, W, W, W),
) {
    let count = values.len();
    let stores: String = (cases.iter().enumerate())
        .map(|(index, case)| format!("out[{index} * {count} * {count} + i] = {};\n", case.0))
        .collect();
    let function = compile(&format!(
        "ENTRY(const {ty}* __restrict__ in, {ty}* out) {{
            {ty} a = in[blockIdx.x], b = in[threadIdx.x];
            u32 i = blockIdx.x * blockDim.x + threadIdx.x;
            {stores}
        }}"
    ));
    let total = cases.len() * count * count;
    let (out, size) = (allocate(total * size_of::<W>() / 4), [count as u32, 1, 1]);
    assert_eq!(launch(function, size, size, &[upload(values), out]), 0);
    for (index, found) in download_as(out, total).into_iter().enumerate() {
        let (a, b) = (values[index / count % count], values[index % count]);
        check(&cases[index / count / count], a, b, found);
    }
}

#[test]
fn integers() {
    fn wide(a: u32, b: u32) -> u64 {
        (u64::from(a) << 32) | u64::from(b)
    }
    let cases: &[Case<u32, u32>] = &[
        ("a * b + a - b", |a, b| {
            a.wrapping_mul(b).wrapping_add(a).wrapping_sub(b)
        }),
        ("(a & b) ^ (~a | 5)", |a, b| (a & b) ^ (!a | 5)),
        ("b ? a / b + a % b : 0", |a, b| {
            a.checked_div(b).map_or(0, |q| q + a % b)
        }),
        ("(int)b > 0 ? (int)a / (int)b : 0", |a, b| {
            if b as i32 > 0 {
                (a as i32 / b as i32) as u32
            } else {
                0
            }
        }),
        ("(int)b > 0 ? (int)a % (int)b : 0", |a, b| {
            if b as i32 > 0 {
                (a as i32 % b as i32) as u32
            } else {
                0
            }
        }),
        ("a / 7 + (int)b / 10", |a, b| {
            (a / 7).wrapping_add((b as i32 / 10) as u32)
        }),
        ("a << (b & 31) ^ a >> (b & 31)", |a, b| {
            (a << (b & 31)) ^ (a >> (b & 31))
        }),
        ("(int)a >> (b & 31)", |a, b| (a as i32 >> (b & 31)) as u32),
        ("min(a, b) ^ max((int)a, (int)b)", |a, b| {
            a.min(b) ^ (a as i32).max(b as i32) as u32
        }),
        ("abs((int)a | 1)", |a, _| (a as i32 | 1).unsigned_abs()),
        ("__umulhi(a, b)", |a, b| {
            ((u64::from(a) * u64::from(b)) >> 32) as u32
        }),
        ("__mulhi(a, b)", |a, b| {
            ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32
        }),
        ("__popc(a) + 64 * __clz(b)", |a, b| {
            a.count_ones() + 64 * b.leading_zeros()
        }),
        ("__ffs(a)", |a, _| (a.trailing_zeros() + 1) % 33),
        ("__brev(a)", |a, _| a.reverse_bits()),
        ("__usad(a, b, 3)", |a, b| a.abs_diff(b).wrapping_add(3)),
        ("__byte_perm(a, 0, 0x0123)", |a, _| a.swap_bytes()),
        ("__funnelshift_l(a, a, b)", |a, b| a.rotate_left(b)),
        ("__funnelshift_rc(a, b, a)", |a, b| {
            (wide(b, a) >> a.min(32)) as u32
        }),
        ("(signed char)a + (unsigned short)b", |a, b| {
            (i32::from(a as i8) + i32::from(b as u16)) as u32
        }),
        ("(a < b) + 2 * ((int)a <= (int)b && a != 1)", |a, b| {
            u32::from(a < b) + 2 * u32::from(a as i32 <= b as i32 && a != 1)
        }),
        ("((u64)a << 32 | b) % ((u64)b + 1)", |a, b| {
            (wide(a, b) % (u64::from(b) + 1)) as u32
        }),
        ("(i64)((u64)a << 32 | b) / 1000 >> 9", |a, b| {
            ((wide(a, b) as i64 / 1000) >> 9) as u32
        }),
        ("__umul64hi((u64)a << 32 | b, ~(u64)b)", |a, b| {
            ((u128::from(wide(a, b)) * u128::from(!u64::from(b))) >> 64) as u32
        }),
        ("__clzll((u64)a << 32 | b)", |a, b| {
            wide(a, b).leading_zeros()
        }),
        ("__float_as_uint(a)", |a, _| (a as f32).to_bits()),
        ("__float_as_uint((i64)((u64)a << 32 | b))", |a, b| {
            (wide(a, b) as i64 as f32).to_bits()
        }),
        ("__float_as_uint(__int2float_rd(a))", |a, _| {
            below(f64::from(a as i32)).to_bits()
        }),
    ];
    let edges = [0, 1, 2, 31, 32, 33, 255, !0, !1, 1 << 31, !0 >> 1];
    let values: Vec<_> = edges.into_iter().chain((0..30).map(scramble)).collect();
    assert_exact("u32", cases, &values);
}

fn assert_exact<W: Copy + Default + PartialEq + std::fmt::Debug>(
    ty: &str,
    cases: &[Case<W, W>],
    values: &[W],
) {
    with_each_compiler(|compile| {
        evaluate(compile, ty, cases, values, |(text, rust), a, b, found| {
            assert_eq!(found, rust(a, b), "{text} with {a:#x?}, {b:#x?}");
        });
    });
}

fn scramble_64(index: u32) -> u64 {
    (u64::from(scramble(index)) << 32) | u64::from(scramble(index + 1000))
}

#[test]
fn integers_of_64_bits() {
    let cases: &[Case<u64, u64>] = &[
        ("a * b + a - b", |a, b| {
            a.wrapping_mul(b).wrapping_add(a).wrapping_sub(b)
        }),
        ("(a & b) ^ (~a | 5)", |a, b| (a & b) ^ (!a | 5)),
        ("b ? a / b ^ a % b : 0", |a, b| {
            a.checked_div(b).map_or(0, |q| q ^ (a % b))
        }),
        (
            "(i64)b > 0 ? (i64)a / (i64)b ^ (i64)a % (i64)b : 0",
            |a, b| match (a as i64, b as i64) {
                (a, b @ 1..) => ((a / b) ^ (a % b)) as u64,
                _ => 0,
            },
        ),
        ("a << (b & 63) ^ a >> (b & 63)", |a, b| {
            (a << (b & 63)) ^ (a >> (b & 63))
        }),
        ("(i64)a >> (b & 63)", |a, b| (a as i64 >> (b & 63)) as u64),
        ("min(a, b) ^ max((i64)a, (i64)b)", |a, b| {
            a.min(b) ^ (a as i64).max(b as i64) as u64
        }),
        ("abs((i64)a | 1)", |a, _| (a as i64 | 1).unsigned_abs()),
        ("__mul64hi(a, b)", |a, b| {
            ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64
        }),
        ("__popcll(a) + 128 * __clzll(b)", |a, b| {
            (a.count_ones() + 128 * b.leading_zeros()).into()
        }),
        ("__ffsll(a)", |a, _| ((a.trailing_zeros() + 1) % 65).into()),
        ("__brevll(a)", |a, _| a.reverse_bits()),
        ("a < b ? a : (i64)a < (i64)b ? b : 7", |a, b| {
            match (a < b, (a as i64) < b as i64) {
                (true, _) => a,
                (_, true) => b,
                _ => 7,
            }
        }),
        ("(i64)(short)a * (int)b", |a, b| {
            (i64::from(a as i16) * i64::from(b as i32)) as u64
        }),
        ("__double_as_longlong(a)", |a, _| (a as f64).to_bits()),
        ("__double_as_longlong((i64)a)", |a, _| {
            (a as i64 as f64).to_bits()
        }),
        ("__float_as_uint(a)", |a, _| (a as f32).to_bits().into()),
    ];
    let edges = [
        0,
        1,
        63,
        64,
        65,
        1 << 32,
        (1 << 53) + 1,
        !0,
        1 << 63,
        !0 >> 1,
    ];
    let values = Vec::from_iter(edges.into_iter().chain((0..20).map(scramble_64)));
    assert_exact("u64", cases, &values);
}

#[test]
fn integers_of_16_bits() {
    let cases: &[Case<u16, u16>] = &[
        ("(u32)a * b + a - b", |a, b| {
            a.wrapping_mul(b).wrapping_add(a).wrapping_sub(b)
        }),
        ("b ? a / b ^ a % b : 0", |a, b| {
            a.checked_div(b).map_or(0, |q| q ^ (a % b))
        }),
        ("(short)a / 7", |a, _| (a as i16 / 7) as u16),
        ("(short)a >> (b & 15)", |a, b| (a as i16 >> (b & 15)) as u16),
        ("(short)a < (short)b ? a : b", |a, b| {
            (a as i16).min(b as i16) as u16
        }),
        ("(float)(short)a * 0.5f + 16384", |a, _| {
            (f32::from(a as i16) * 0.5 + 16384.0) as u16
        }),
    ];
    let edges = [0, 1, 15, 16, !0, 1 << 15, !0 >> 1, 255];
    let values = Vec::from_iter(
        edges
            .into_iter()
            .chain((0..20).map(|at| scramble(at) as u16)),
    );
    assert_exact("unsigned short", cases, &values);
}

#[test]
fn doubles() {
    let cases: &[Case<f64, f64>] = &[
        ("__dadd_rn(a, b)", |a, b| a + b),
        ("__dsub_rn(a, b)", |a, b| a - b),
        ("__dmul_rn(a, b)", |a, b| a * b),
        ("fma(a, b, -a)", |a, b| a.mul_add(b, -a)),
        ("a / b", |a, b| a / b),
        ("sqrt(fabs(a))", |a, _| a.abs().sqrt()),
        ("fmin(a, b) + 1", |a, b| a.min(b) + 1.0),
        ("fmax(a, b) + 1", |a, b| a.max(b) + 1.0),
        ("floor(a)", |a, _| a.floor()),
        ("ceil(a)", |a, _| a.ceil()),
        ("trunc(a)", |a, _| a.trunc()),
        ("rint(a)", |a, _| a.round_ties_even()),
        ("a < b ? 1 : a >= b ? 2 : 3", |a, b| {
            match a.partial_cmp(&b) {
                Some(order) if order.is_lt() => 1.0,
                Some(_) => 2.0,
                None => 3.0,
            }
        }),
        ("(float)a", |a, _| (a as f32).into()),
        ("__double2float_rd(a)", |a, _| below(a).into()),
        ("a == a ? __double2ll_rz(a) : 0", |a, _| a as i64 as f64),
        ("a == a ? __double2ull_rz(a) : 0", |a, _| a as u64 as f64),
        ("a == a ? __double2int_rz(a) : 0", |a, _| (a as i32).into()),
        (
            "__hiloint2double(__double2hiint(a), __double2loint(b))",
            |a, b| f64::from_bits((a.to_bits() >> 32 << 32) | u64::from(b.to_bits() as u32)),
        ),
    ];
    let edges = [
        0.0,
        -0.0,
        0.1,
        -1.5,
        2.5,
        1e-310,
        3e9,
        -1e19,
        1e300,
        f64::INFINITY,
        f64::NAN,
    ];
    let ordinary = (0..19).map(|index| scramble_64(index) as i64 as f64 / 1e17);
    let values = Vec::from_iter(edges.into_iter().chain(ordinary).map(f64::to_bits));
    with_each_compiler(|compile| {
        evaluate(
            compile,
            "double",
            cases,
            &values,
            |(text, rust), a, b, found| {
                let [a, b, found] = [a, b, found].map(f64::from_bits);
                let expected = rust(a, b);
                let same =
                    found.to_bits() == expected.to_bits() || (found.is_nan() && expected.is_nan());
                assert!(same, "{text} with {a}, {b}: {found}, not {expected}");
            },
        );
    });
}

/// The greatest `f32` that is not above `exact`.
fn below(exact: f64) -> f32 {
    let nearest = exact as f32;
    if f64::from(nearest) > exact {
        nearest.next_down()
    } else {
        nearest
    }
}

fn floats() -> Vec<u32> {
    let edges = [
        0.0,
        -0.0,
        0.5,
        1.0,
        -1.5,
        2.5,
        1e-40,
        3e9,
        -1e30,
        f32::MAX,
        f32::INFINITY,
        f32::NAN,
    ];
    let ordinary = (0..28).map(|index| scramble(index) as i32 as f32 / 1e8);
    edges
        .into_iter()
        .chain(ordinary)
        .map(f32::to_bits)
        .collect()
}

#[test]
fn exact_floats() {
    let cases: &[Case<f32, f32>] = &[
        ("__fadd_rn(a, b)", |a, b| a + b),
        ("__fsub_rn(a, b)", |a, b| a - b),
        ("__fmul_rn(a, b)", |a, b| a * b),
        ("__fmul_rd(a, b)", |a, b| below(f64::from(a) * f64::from(b))),
        ("__fmul_ru(a, b)", |a, b| {
            -below(-f64::from(a) * f64::from(b))
        }),
        ("fmaf(a, b, -a)", |a, b| a.mul_add(b, -a)),
        ("a / b", |a, b| a / b),
        ("1.0f / sqrtf(fabsf(a))", |a, _| 1.0 / a.abs().sqrt()),
        ("fmodf(a, b)", |a, b| a % b),
        ("fminf(a, b) + 1", |a, b| a.min(b) + 1.0),
        ("fmaxf(a, b) + 1", |a, b| a.max(b) + 1.0),
        ("copysignf(a, b)", f32::copysign),
        ("floorf(a)", |a, _| a.floor()),
        ("ceilf(a)", |a, _| a.ceil()),
        ("truncf(a)", |a, _| a.trunc()),
        ("rintf(a)", |a, _| a.round_ties_even()),
        ("roundf(a)", |a, _| a.round()),
        (
            "__saturatef(a)",
            |a, _| if a > 0.0 { a.min(1.0) } else { 0.0 },
        ),
        ("__float2int_rz(a)", |a, _| a as i32 as f32),
        ("__float2uint_ru(a)", |a, _| a.ceil() as u32 as f32),
        ("a < b ? 1 : a >= b ? 2 : 3", |a, b| {
            match a.partial_cmp(&b) {
                Some(order) if order.is_lt() => 1.0,
                Some(_) => 2.0,
                None => 3.0,
            }
        }),
        ("sqrt((double)a * b) / 3.1", |a, b| {
            ((f64::from(a) * f64::from(b)).sqrt() / 3.1) as f32
        }),
    ];
    with_each_compiler(|compile| {
        evaluate(
            compile,
            "float",
            cases,
            &floats(),
            |(text, rust), a, b, found| {
                let [a, b, found] = [a, b, found].map(f32::from_bits);
                let expected = rust(a, b);
                let same =
                    found.to_bits() == expected.to_bits() || (found.is_nan() && expected.is_nan());
                assert!(same, "{text} with {a}, {b}: {found}, not {expected}");
            },
        );
    });
}

/// NVIDIA's library functions are long, and lean on rounding modes, tables and local memory.
#[test]
fn library_functions() {
    let cases: &[Case<f64, f64>] = &[
        ("expf(a)", |a, _| a.exp()),
        ("logf(a)", |a, _| a.ln()),
        ("sinf(a)", |a, _| a.sin()),
        ("cosf(a)", |a, _| a.cos()),
        ("tanhf(a)", |a, _| a.tanh()),
        ("atan2f(a, b)", f64::atan2),
        ("powf(a, b)", f64::powf),
        ("cbrtf(a)", |a, _| a.cbrt()),
        ("rsqrtf(a)", |a, _| 1.0 / a.sqrt()),
        ("__log2f(a)", |a, _| a.log2()),
        ("__sinf(fminf(fabsf(a), 1))", |a, _| a.abs().min(1.0).sin()),
        ("__cosf(fminf(fabsf(a), 1))", |a, _| a.abs().min(1.0).cos()),
    ];
    with_each_compiler(|compile| {
        evaluate(
            compile,
            "float",
            cases,
            &floats(),
            |(text, rust), a, b, found| {
                let [a, b, found] = [a, b, found].map(f32::from_bits);
                let expected = rust(a.into(), b.into()) as f32;
                // These are the bare instructions, whose error the manual states as an absolute one.
                let floor = if text.starts_with("__") {
                    (-20.5f32).exp2()
                } else {
                    1e-43
                };
                let close = (found - expected).abs() <= expected.abs() * 1e-6 + floor;
                let same = found == expected || (found.is_nan() && expected.is_nan());
                assert!(
                    same || (close && expected.is_finite()),
                    "{text} with {a}, {b}: {found}, not {expected}"
                );
            },
        );
    });
}

#[test]
fn warps_and_divergence() {
    let source = "ENTRY(u32* out) {
        u32 t = threadIdx.x, steps = 0;
        for (u32 n = t + 1; n != 1; steps++) n = n & 1 ? 3 * n + 1 : n / 2;
        out += 6 * t;
        out[0] = __shfl_xor_sync(~0u, steps, 5);
        out[1] = __shfl_up_sync(~0u, t, 3, 8);
        out[2] = __shfl_down_sync(~0u, t, 3, 16);
        out[3] = __shfl_sync(~0u, t, 2, 4);
        u32 thirds = __ballot_sync(~0u, t % 3 == 0);
        __syncwarp();
        out[4] = thirds;
        out[5] = t % 3 ? 0 : __all_sync(thirds, t < 40) + 2 * __any_sync(thirds, t == 33);
    }";
    let steps = |t: u32| {
        let next = |&n: &u32| (n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
        std::iter::successors(Some(t + 1), next).count() as u32 - 1
    };
    let expected = |t: u32| {
        let thirds = (0..32).filter(|lane| (t / 32 * 32 + lane).is_multiple_of(3));
        [
            steps(t ^ 5),
            if t % 8 < 3 { t } else { t - 3 },
            if t % 16 > 12 { t } else { t + 3 },
            t / 4 * 4 + 2,
            thirds.map(|lane| 1 << lane).sum(),
            if t.is_multiple_of(3) { 1 + t / 32 } else { 0 },
        ]
    };
    with_each_compiler(|compile| {
        let out = allocate(6 * 64);
        assert_eq!(launch(compile(source), [1; 3], [64, 1, 1], &[out]), 0);
        assert_eq!(
            download(out, 6 * 64),
            (0..64).flat_map(expected).collect::<Vec<_>>()
        );
    });
}

#[test]
fn tiled_matrix_product() {
    const N: usize = 128;
    let source = "ENTRY(const float* a, const float* b, float* c) {
        __shared__ float left[16][16], right[16][16];
        u32 n = gridDim.x * 16, x = threadIdx.x, y = threadIdx.y;
        u32 row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
        float sum = 0;
        for (u32 k = 0; k < n; k += 16) {
            left[y][x] = a[row * n + k + x];
            right[y][x] = b[(k + y) * n + column];
            __syncthreads();
            for (u32 i = 0; i < 16; i++) sum += left[y][i] * right[i][x];
            __syncthreads();
        }
        c[row * n + column] = sum;
    }";
    let element = |index: usize| (scramble(index as u32) >> 28) as f32;
    let matrix = |first: usize| {
        (first..first + N * N)
            .map(|index| element(index).to_bits())
            .collect::<Vec<_>>()
    };
    with_each_compiler(|compile| {
        let buffers = [upload(&matrix(0)), upload(&matrix(N * N)), allocate(N * N)];
        let tiles = N as u32 / 16;
        assert_eq!(
            launch(compile(source), [tiles, tiles, 1], [16, 16, 1], &buffers),
            0
        );
        for (index, found) in download(buffers[2], N * N).into_iter().enumerate() {
            let term = |k| element(index / N * N + k) * element(N * N + k * N + index % N);
            assert_eq!(f32::from_bits(found), (0..N).map(term).sum::<f32>());
        }
    });
}

#[test]
fn atomics() {
    let source = "ENTRY(const u32* in, u32* out) {
        extern __shared__ u32 bins[];
        u32 t = threadIdx.x, value = in[blockIdx.z * blockDim.x + t];
        if (t < 8) bins[t] = 0;
        __syncthreads();
        atomicAdd(&bins[value >> 29], 1);
        __syncthreads();
        if (t < 8) atomicAdd(&out[t], bins[t]);
        __threadfence();
        atomicMax(&out[8], value);
        atomicMin((int*)&out[9], value);
        atomicXor(&out[10], value);
        atomicAdd((float*)&out[11], 0.5f);
        atomicInc(&out[12], 6);
        atomicDec(&out[13], 6);
        u32 seen = *(volatile u32*)&out[14], assumed;
        do seen = atomicCAS(&out[14], assumed = seen, seen * 3 + 1); while (seen != assumed);
    }";
    let values: Vec<_> = (0..150).map(scramble).collect();
    let mut expected = [0; 15];
    for &value in &values {
        expected[value as usize >> 29] += 1;
        expected[8] = expected[8].max(value);
        expected[9] = (expected[9] as i32).min(value as i32) as u32;
        expected[10] ^= value;
        expected[14] = u32::wrapping_mul(expected[14], 3).wrapping_add(1);
    }
    expected[11..14].copy_from_slice(&[75f32.to_bits(), 150 % 7, 7 - 150 % 7]);
    with_each_compiler(|compile| {
        let buffers = [upload(&values), upload(&[0; 15])];
        assert_eq!(launch(compile(source), [1, 1, 3], [50, 1, 1], &buffers), 0);
        assert_eq!(download(buffers[1], 15), expected);
    });
}

#[test]
fn atomics_and_vectors_of_64_bits() {
    let source = "__constant__ u64 first[2] = {0, ~0ull};
    ENTRY(const ulonglong2* in, u64* out) {
        __shared__ u64 cells[2];
        u32 t = threadIdx.x;
        ulonglong2 pair = in[t];
        if (t < 2) cells[t] = first[t];
        __syncthreads();
        atomicAdd(&cells[0], pair.x);
        atomicMin(&cells[1], pair.y);
        __syncthreads();
        if (t < 2) atomicExch(&out[t], cells[t]);
        atomicMax((i64*)&out[2], (i64)pair.x);
        atomicXor(&out[3], pair.y);
        u64 seen = *(volatile u64*)&out[4], assumed;
        do seen = atomicCAS(&out[4], assumed = seen, seen * 3 + 1); while (seen != assumed);
    }";
    let pairs = Vec::from_iter((0..50).map(|at| [at, at + 50].map(scramble_64)));
    let mut expected = [0, u64::MAX, 0, 0, 0];
    for &[x, y] in &pairs {
        let [sum, min, max, xor, swapped] = expected;
        let max = (max as i64).max(x as i64) as u64;
        expected = [
            sum.wrapping_add(x),
            min.min(y),
            max,
            xor ^ y,
            swapped.wrapping_mul(3).wrapping_add(1),
        ];
    }
    with_each_compiler(|compile| {
        let buffers = [upload(&pairs), upload(&[0u64; 5])];
        assert_eq!(launch(compile(source), [1; 3], [50, 1, 1], &buffers), 0);
        assert_eq!(download_as::<u64>(buffers[1], 5), expected);
    });
}

#[test]
fn every_state_space() {
    let source = "__constant__ u32 primes[4] = {2, 3, 5, 7};
    __device__ short squares[4] = {0, -1, -4, -9};
    struct Arguments { uint4* out; };
    ENTRY(Arguments arguments) {
        __shared__ u32 common[8];
        u32 t = threadIdx.x, own[8];
        for (u32 i = 0; i < 8; i++) own[(i + t) % 8] = i;
        common[t] = 10 * t;
        __syncthreads();
        u32* either = t & 1 ? common : own;
        arguments.out[t] = make_uint4(primes[t % 4], squares[t % 4], own[primes[t % 4]], either[7 - t]);
    }";
    let expected = |t: u32| {
        let prime = [2, 3, 5, 7][t as usize % 4];
        let own = |index: u32| (index + 8 - t) % 8;
        let either = if t % 2 == 1 { 10 * (7 - t) } else { own(7 - t) };
        [prime, (t % 4).pow(2).wrapping_neg(), own(prime), either]
    };
    with_each_compiler(|compile| {
        let out = allocate(32);
        assert_eq!(launch(compile(source), [1; 3], [8, 1, 1], &[out]), 0);
        assert_eq!(
            download(out, 32),
            (0..8).flat_map(expected).collect::<Vec<_>>()
        );
    });
}
