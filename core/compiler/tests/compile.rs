//! What the compiler says about bad kernels, and what it makes of good ones.

mod language;

use std::fmt::Write as _;

use tripod_compiler::{Capability, CompileError, Compiled, Module, Source, rust};

const OUT: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;\n";

fn compile(text: &str, entry: Option<&str>, set: &[(&str, f64)]) -> Result<Compiled, CompileError> {
    let set: Vec<_> = set
        .iter()
        .map(|&(name, value)| (name.to_owned(), value))
        .collect();
    Module::parse(Source::new("test.wgsl", text))?.compile(entry, &set)
}

fn refusal(text: &str) -> String {
    compile(text, None, &[])
        .expect_err("it should be refused")
        .to_string()
}

/// A kernel of 64 invocations, with `i` as the local index.
fn kernel(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}\n{OUT}@compute @workgroup_size(64)\n\
         fn main(@builtin(local_invocation_index) i: u32) {{\n{body}\n}}"
    )
}

fn ir(declarations: &str, body: &str) -> String {
    compile(&kernel(declarations, body), None, &[])
        .unwrap()
        .program
        .to_string()
}

#[test]
fn a_syntax_error_shows_the_file_the_line_and_a_caret() {
    insta::assert_snapshot!(refusal(&kernel("", "\tout[i] = 1u +;")));
}

#[test]
fn a_type_error_shows_its_cause() {
    insta::assert_snapshot!(refusal(&kernel("", "    out[i] = u32(f32(i) * i);")));
}

#[test]
fn a_fault_in_a_later_file_counts_lines_from_that_file() {
    let mut source = Source::new("first.wgsl", "\u{feff}const A = 1;\r\nconst B = 2;");
    source.push("second.wgsl", "\u{feff}// é\r\nconst é = missing;\r\n");
    insta::assert_snapshot!(Module::parse(source).unwrap_err());
}

#[test]
fn a_file_that_ends_early_is_blamed_at_its_end() {
    insta::assert_snapshot!(refusal("@compute @workgroup_size(1)\nfn main() {\n\n"));
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let texture = "@group(0) @binding(1) var image: texture_2d<f32>;";
    let cases = [
        (
            kernel(texture, "out[i] = textureDimensions(image).x;"),
            "a texture is not supported",
        ),
        (
            "@vertex fn draw() -> @builtin(position) vec4f { return vec4f(); }".to_owned(),
            "`draw` is a vertex shader; only `@compute` shaders run",
        ),
        (String::new(), "there is no entry point"),
    ];
    for (text, first_line) in cases {
        let message = refusal(&text);
        assert_eq!(message.lines().next(), Some(first_line));
        assert!(message.contains("--> test.wgsl"), "{message}");
    }
}

#[test]
fn graphics_beside_the_entry_point_are_no_obstacle() {
    let graphics = "@group(0) @binding(1) var image: texture_2d<f32>;
        @fragment fn shade() -> @location(0) vec4f { return textureLoad(image, vec2i(), 0); }";
    let compiled = compile(&kernel(graphics, "out[i] = i;"), None, &[]).unwrap();
    assert_eq!(compiled.interface.bindings.len(), 1);
}

#[test]
fn a_barrier_that_not_all_reach_is_refused() {
    assert!(refusal(&kernel("", "if i < 3u { workgroupBarrier(); }")).contains("uniform"));
}

#[test]
fn the_entry_point_must_be_clear() {
    let two =
        "@compute @workgroup_size(1) fn first() {} @compute @workgroup_size(2) fn second() {}";
    let first_line = |entry| {
        compile(two, entry, &[])
            .unwrap_err()
            .to_string()
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        first_line(None),
        "there are several entry points, so one must be named; available: `first`, `second`"
    );
    assert_eq!(
        first_line(Some("secnod")),
        "there is no entry point `secnod`; did you mean `second`? Available: `first`, `second`"
    );
    assert_eq!(
        compile(two, Some("second"), &[])
            .unwrap()
            .interface
            .workgroup_size,
        [2, 1, 1]
    );
}

#[test]
fn overrides_are_checked_and_not_rounded() {
    let text = kernel(
        "@id(7) override COUNT: u32; override ON = true;",
        "out[i] = COUNT * u32(ON);",
    );
    for key in ["COUNT", "7"] {
        let compiled = compile(&text, None, &[(key, 3.0)]).unwrap();
        assert_eq!(compiled.interface.overrides, [("7".to_owned(), 3.0)]);
    }
    let cases: [(&[(&str, f64)], &str); 6] = [
        (
            &[],
            "override `COUNT` has no default, so it must be given a value",
        ),
        (
            &[("COUNT", 2.7)],
            "override `COUNT` takes a whole number that fits a u32, not 2.7",
        ),
        (
            &[("COUNT", -1.0)],
            "override `COUNT` takes a whole number that fits a u32, not -1",
        ),
        (&[("ON", 2.0)], "override `ON` takes true or false, not 2"),
        (
            &[("COUNT", 1.0), ("7", 2.0)],
            "override `COUNT` is set twice",
        ),
        (
            &[("count", 1.0)],
            "the kernel has no override `count`; did you mean `COUNT`? Available: `COUNT`, `ON`",
        ),
    ];
    for (set, first_line) in cases {
        let message = compile(&text, None, set).unwrap_err().to_string();
        assert_eq!(message.lines().next(), Some(first_line));
    }
}

#[test]
fn kernels_past_the_limits_are_refused() {
    let mut doubling = "fn f0(x: u32) -> u32 { return x + 1u; }\n".to_owned();
    for n in 1..=40 {
        writeln!(
            doubling,
            "fn f{n}(x: u32) -> u32 {{ return f{0}(f{0}(x)); }}",
            n - 1
        )
        .unwrap();
    }
    let cases = [
        (
            kernel(&doubling, "out[i] = f40(i);"),
            "limit of 2000000 operations",
        ),
        (
            kernel(
                "",
                "var a: array<u32, 100000>; a[i] = 1u; out[i] = a[i + 1u];",
            ),
            "needs 400000 bytes",
        ),
        (
            kernel(
                "",
                "var a: array<u32, 100000000>; let b = a; out[i] = b[i];",
            ),
            "limit",
        ),
        (
            "@compute @workgroup_size(64, 64) fn main() {}".to_owned(),
            "4096 invocations",
        ),
        (" ".repeat(5 << 20), "the limit is 4194304"),
    ];
    for (text, cause) in cases {
        let message = refusal(&text);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn constants_that_double_are_refused_in_any_order_and_scope() {
    let doubling = (1..=40).map(|n| format!("const a{n} = array(a{0}, a{0});", n - 1));
    let (forwards, backwards) = (
        String::from_iter(doubling.clone()),
        String::from_iter(doubling.rev()),
    );
    let shadowing = "{ const a0 = array(a0, a0);".repeat(40) + &"}".repeat(40);
    for text in [
        kernel(&format!("const a0 = 1u; {forwards}"), ""),
        kernel(&format!("{backwards} const a0 = 1u;"), ""),
        kernel("const a0 = 1u;", &forwards),
        kernel("const a0 = 1u;", &shadowing),
    ] {
        assert!(refusal(&text).contains("expands past the limit"));
    }
    let sums = (1..=40).map(|n| format!("const a{n} = a{0} + a{0};", n - 1));
    compile(
        &kernel(&format!("const a0 = 1; {}", String::from_iter(sums)), ""),
        None,
        &[],
    )
    .unwrap();
}

#[test]
fn nesting_and_long_expressions_never_overflow_the_stack() {
    let depth = 200_000;
    let bodies = [
        format!("out[i] = {}i{};", "(".repeat(depth), ")".repeat(depth)),
        format!("out[i] = {}i;", "~".repeat(depth)),
        format!("out[i] = i{};", "+array<u32, 1>()[0]".repeat(depth)),
        format!("out[i] = i{};", "+i".repeat(4 * depth)),
        format!("{}{}", "{".repeat(depth), "}".repeat(depth)),
        format!("if i == 0u {{}} {}", "else if i == 1u {}".repeat(depth)),
    ];
    for body in bodies {
        let message = refusal(&kernel("", &body));
        assert!(message.contains("limit"), "{message}");
    }
}

#[test]
fn a_chain_of_lets_that_continuing_uses_counts_as_one_expression() {
    let chain = |length: usize| {
        let lets = (1..=length).map(|n| format!("let a{n} = a{} ^ i;", n - 1));
        let body = format!(
            "let a0 = i; loop {{ if out[i] > 0 {{ continue; }} {}
                continuing {{ out[i] = a{length}; break if true; }} }}",
            String::from_iter(lets)
        );
        kernel("", &body)
    };
    compile(&chain(4000), None, &[]).unwrap();
    assert!(refusal(&chain(30_000)).contains("4096 operators in one expression"));
}

#[test]
fn chains_just_inside_the_limits_compile() {
    let calls = |count: usize| {
        let link = |n| format!("fn f{n}(x: u32) -> u32 {{ return f{}(x); }}\n", n + 1);
        (0..count).map(link).collect::<String>()
            + &format!("fn f{count}(x: u32) -> u32 {{ return x; }}")
    };
    let comment = format!("/* {0} /* nested */ {0} */ // {0}", "-".repeat(5000));
    let table = format!("const TABLE = array({});", "-(-1.5),".repeat(2000));
    for text in [
        kernel(&comment, &format!("out[i] = i{};", "+i".repeat(4000))),
        kernel(&table, "out[i] = u32(TABLE[i]);"),
        kernel(
            "",
            &format!(
                "if i == 0u {{}} {}",
                "else if i == out[i] { out[0] = 1u; }".repeat(1000)
            ),
        ),
        kernel("", &"if i == out[i] { out[0] = 1u; }".repeat(2000)),
        kernel(&calls(1000), "out[i] = f0(i);"),
        kernel(&calls(16_000), "out[i] = i;"),
    ] {
        compile(&text, None, &[]).unwrap();
    }
    assert!(
        refusal(&kernel(&calls(2000), "out[i] = f0(i);")).contains("1024 nested blocks and calls")
    );
    assert!(refusal(&kernel(&calls(20_000), "")).contains("16384 declarations"));
}

#[test]
fn unrolling_turns_an_array_into_values() {
    let body = "var a: array<u32, 3>; for (var k = 0u; k < 3u; k++) { a[k] = i << k; } out[i] = a[1] + a[2];";
    insta::assert_snapshot!(ir("", body));
}

#[test]
fn edge_rules_are_spelt_out() {
    insta::assert_snapshot!(ir("", "out[i] = u32(i32(f32(i)) / i32(out[0])) >> i;"));
}

#[test]
fn a_kernel_requires_the_widths_that_it_uses() {
    use Capability::{F16, F64, I16, I64, I64Atomics};
    let all = "enable f16; enable wgpu_f64; enable wgpu_int16; var<workgroup> sum: atomic<u64>;";
    for (body, wanted) in [
        ("out[i] = i;", &[][..]),
        ("out[i] = u32(f16(i));", &[F16]),
        ("out[i] = u32(f64(i));", &[F64]),
        ("out[i] = u32(i16(i));", &[I16]),
        ("out[i] = u32(u64(i) + 1lu);", &[I64]),
        ("out[i] = u32(atomicLoad(&sum));", &[I64, I64Atomics]),
    ] {
        let compiled = compile(&kernel(all, body), None, &[]).unwrap();
        assert_eq!(compiled.interface.requires, wanted, "{body}");
    }
}

#[test]
fn native_code_splits_at_a_barrier() {
    let body = "let mine = out[i]; tile[i] = mine; workgroupBarrier(); if i < 32u { out[i] = tile[i + 32u] + mine; }";
    let compiled = compile(
        &kernel("var<workgroup> tile: array<u32, 64>;", body),
        None,
        &[],
    )
    .unwrap();
    insta::assert_snapshot!(rust::write(&compiled.program).unwrap());
}
