use super::ranges::{Checks, Range};
use super::{Slot, Target, write};
use crate::ir::{Binary, Program};
use crate::zeroing;
use crate::{Module, Source};

fn compile(wgsl: &str) -> Program {
    let mut source = Source::default();
    source.push("test.wgsl", wgsl);
    let module = Module::parse(source).unwrap();
    module.compile(None, &[]).unwrap().program
}

/// A kernel of 64 invocations round `body`.
fn kernel(body: &str) -> Program {
    compile(&format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
         @group(0) @binding(1) var<storage, read_write> other: array<u32>;
         @group(0) @binding(2) var<uniform> n: u32;
         var<workgroup> tile: array<u32, 64>;
         var<workgroup> large: array<u32, 4000>;
         @compute @workgroup_size(64)
         fn main(@builtin(local_invocation_index) lane: u32) {{ {body} }}"
    ))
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
    let writes = write(&kernel("data[lane] += 1;"), newest).text;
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

fn keeps_a_check(body: &str) -> bool {
    let program = kernel(body);
    let (checks, mut kept) = (Checks::new(&program), false);
    program.body.walk(&mut |stmt| {
        let mut indexes = stmt.address().into_iter().flat_map(|it| &it.indexes);
        kept |= indexes.any(|index| !checks.cannot_fail(index));
    });
    kept
}

#[test]
fn a_check_is_dropped_only_if_it_cannot_fail() {
    // Each has a twin that differs as little as possible, and can go out of range.
    for (safe, unsafe_twin) in [
        ("tile[63 - lane] = 1;", "tile[62 - lane] = 1;"),
        ("tile[n & 63] = 1;", "tile[n & 64] = 1;"),
        ("tile[n % 64] = 1;", "tile[i32(n) % 64] = 1;"),
        (
            "tile[clamp(i32(n), 0, 63)] = 1;",
            "tile[min(i32(n), 63)] = 1;",
        ),
        (
            "if lane < 32 { tile[lane + 32] = 1; }",
            "if lane <= 32 { tile[lane + 32] = 1; }",
        ),
        (
            "if lane > 0 { tile[lane - 1] = 1; }",
            "if n > 0 { tile[lane - 1] = 1; }",
        ),
        (
            "if n >= 64 { return; } tile[n] = 1;",
            "if n >= 64 { data[0] = 1; } tile[n] = 1;",
        ),
        (
            "if n >= 64 || lane < 9 { return; } tile[n] = 1;",
            "if n >= 64 && lane < 9 { return; } tile[n] = 1;",
        ),
        (
            "if n < 64 && lane < 9 { tile[n] = 1; }",
            "if n < 64 || lane < 9 { tile[n] = 1; }",
        ),
        (
            "if n >= 64 { if lane < 9 { data[0] = 1; } return; } tile[n] = 1;",
            "if n >= 64 { if lane < 9 { return; } } tile[n] = 1;",
        ),
        (
            "let i = i32(n); if i >= 0 && i < 64 { tile[i] = 1; }",
            "let i = i32(n); if i < 64 { tile[i] = 1; }",
        ),
        (
            "if n < arrayLength(&data) { data[n] = 1; }",
            "if n < arrayLength(&other) { data[n] = 1; }",
        ),
        (
            "if n >= arrayLength(&data) { return; } data[n] = 1;",
            "if n > arrayLength(&data) { return; } data[n] = 1;",
        ),
        (
            "for (var i = i32(lane); i < 4000; i += 64) { large[i] = 1; }",
            "for (var i = i32(lane); i < 4000; i -= 64) { large[i] = 1; }",
        ),
        (
            "for (var i = lane; i > n; i >>= 1) { tile[i] = 1; }",
            "for (var i = lane; i > n; i <<= 1) { tile[i] = 1; }",
        ),
        (
            "var a = 63u; var b = 63u; while data[0] > 0 { tile[a] = 1; a = b; b = 9; }",
            "var a = 63u; var b = 63u; while data[0] > 0 { tile[a] = 1; a = b; b = 64; }",
        ),
    ] {
        assert!(!keeps_a_check(safe), "{safe}");
        assert!(keeps_a_check(unsafe_twin), "{unsafe_twin}");
    }
}

#[test]
fn a_range_holds_every_result() {
    let edges = [0, 1, 2, 5, 31, 32, 1 << 16, (1 << 31) - 1, 1 << 31, !1, !0];
    let within = |Range(low, high)| {
        edges
            .into_iter()
            .filter(move |it| (low..=high).contains(it))
    };
    let ranges = edges.map(|low| within(Range(low, !0)).map(move |high| Range(low, high)));
    let ranges: Vec<Range> = ranges.into_iter().flatten().collect();
    for &op in Binary::ALL {
        for (&a, &b) in ranges
            .iter()
            .flat_map(|a| ranges.iter().map(move |b| (a, b)))
        {
            let Range(low, high) = Range::of(op, a, b);
            for (x, y) in within(a).flat_map(|x| within(b).map(move |y| (x, y))) {
                assert!(
                    (low..=high).contains(&op.eval(x, y)),
                    "{op:?} {a:?} {b:?} {x} {y}"
                );
            }
        }
    }
}

#[test]
fn zeroing_is_skipped_only_if_it_cannot_be_seen() {
    let zeroes = |body: &str| {
        let body = body
            .replace("WAIT", "workgroupBarrier();")
            .replace("READ", "data[lane] = tile[n];");
        !zeroing::seen_before_written(&kernel(&body)).is_empty()
    };
    for (unseen, seen_twin) in [
        ("tile[lane] = 1; WAIT READ", "tile[lane] = 1; READ WAIT"),
        ("tile[lane] = 1; WAIT READ", "WAIT tile[lane] = 1; READ"),
        ("tile[lane] = 1; WAIT READ", "tile[lane] += 1; WAIT READ"),
        (
            "tile[63 - lane] = 1; WAIT READ",
            "tile[64 - lane] = 1; WAIT READ",
        ),
        (
            "tile[lane ^ 1] = 1; WAIT READ",
            "tile[lane ^ n] = 1; WAIT READ",
        ),
        (
            "if lane < 32 { tile[lane] = 1; tile[lane + 32] = 1; } WAIT READ",
            "if lane < 31 { tile[lane] = 1; tile[lane + 32] = 1; } WAIT READ",
        ),
        (
            "if lane < n { tile[lane] = data[lane]; } else { tile[lane] = 0; } WAIT READ",
            "if lane < n { tile[lane] = data[lane]; } WAIT READ",
        ),
        (
            "for (var i = 0u; i < n; i++) { tile[lane] = i; WAIT READ WAIT }",
            "for (var i = 0u; i < n; i++) { tile[lane] = i; WAIT } WAIT READ",
        ),
        (
            "tile[lane] = 1; if n > 0 { WAIT READ }",
            "tile[lane] = 1; if n > 0 { WAIT } READ",
        ),
        (
            "for (var i = lane; i < 4000; i += 64) { large[i] = 1; } WAIT data[0] = large[n];",
            "for (var i = lane; i < 4000; i += 64) { if i == n { break; } large[i] = 1; }
             WAIT data[0] = large[n];",
        ),
    ] {
        assert!(!zeroes(unseen), "{unseen}");
        assert!(zeroes(seen_twin), "{seen_twin}");
    }
    assert!(zeroes(
        "loop { tile[0] = 1; if lane > 99 { break; } } WAIT READ"
    ));
}

#[test]
fn a_short_loop_with_an_early_exit_is_unrolled_if_its_count_divides() {
    let copies = |head: &str, leave: &str| {
        let program = kernel(&format!("for ({head}) {{ if data[i] == 0 {{ {leave} }} }}"));
        let text = write(&program, Target::default()).text;
        text.matches("ld.global").count()
    };
    assert_eq!(copies("var i = 0; i < 800; i++", "break;"), 8);
    assert_eq!(copies("var i = 2; i < 800; i += 3", "break;"), 2);
    assert_eq!(copies("var i = 0; i < 801; i++", "break;"), 1);
    assert_eq!(copies("var i = 0; i < 801; i += 2", "break;"), 1);
    assert_eq!(copies("var i = 0u; i < n; i++", "break;"), 1);
    assert_eq!(copies("var i = 0; i < 800; i++", "other[i] = 1;"), 1);
}
