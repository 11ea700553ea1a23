//! `//@print` and `//@assert`.

use std::sync::mpsc;

use tripod::{Error, Kernel, Options, Result, Wgsl};

tripod::kernels! {
    mod built = ["tests/kernels/scale_settings.wgsl", "tests/kernels/prints.wgsl"] {
        alias T = f32;
        override FACTOR = -3;
    };
}

const PRELUDE: &str = "enable f16, wgpu_f64, wgpu_int16, wgpu_cooperative_matrix;
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@group(0) @binding(1) var<storage, read_write> count: atomic<u32>;
struct Particle { at: vec3f, ids: array<i16, 2>, is_alive: bool }
var<private> calls: u32;
fn counted() -> u32 { calls++; return calls; }
fn bump(p: ptr<function, u32>) -> u32 { *p += 1; return *p; }
fn next(x: u32) -> u32 { var y = x; return bump(&y); }
@compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u) {
let i = id.x; var value = 5u; out[i] = i;
";

/// `body` starts on line 11.
fn kernel(body: &str) -> Kernel {
    Kernel::from_wgsl(format!("{PRELUDE}{body}\n}}")).unwrap()
}

/// The lines that a launch prints, and how it ends.
fn launch(device: &str, kernel: &Kernel, groups: u32) -> (Vec<String>, Result<()>) {
    let (sender, lines) = mpsc::channel();
    let options = Options::new().on_print(move |line| sender.send(line.to_owned()).unwrap());
    let stream = options.open(device).unwrap().stream().unwrap();
    let bindings = &kernel.interface().bindings;
    let alloc = |_| stream.device().alloc::<u32>(2 * groups as usize).unwrap();
    let mut buffers = Vec::from_iter(bindings.iter().map(alloc));
    let pairs = bindings.iter().zip(&mut buffers);
    let call = pairs.fold(kernel.call(), |call, (it, buffer)| {
        call.bind(&it.name, buffer)
    });
    let outcome = stream.launch(call.groups(groups));
    (lines.try_iter().collect(), outcome)
}

/// The messages of the second invocation.
#[track_caller]
fn printed(body: &str) -> Vec<String> {
    let (lines, outcome) = launch("cpu:check", &kernel(body), 1);
    outcome.unwrap_or_else(|error| panic!("{body}\n{error}"));
    let second = |line: &String| {
        Some(
            line.split_once("[1, 0, 0] of workgroup [0, 0, 0]: ")?
                .1
                .to_owned(),
        )
    };
    lines.iter().filter_map(second).collect()
}

#[test]
fn lines_come_in_order_with_their_place_and_their_invocation() {
    let body = "for (var k = 0u; k < i % 2 + 1; k++) { //@print(\"k = {}\", k)\n}\nif i == 2 { //@print()\n}";
    let wanted = [
        "kernel.wgsl:11: invocation [0, 0, 0] of workgroup [0, 0, 0]: k = 0",
        "kernel.wgsl:11: invocation [1, 0, 0] of workgroup [0, 0, 0]: k = 0",
        "kernel.wgsl:11: invocation [1, 0, 0] of workgroup [0, 0, 0]: k = 1",
        "kernel.wgsl:11: invocation [0, 0, 0] of workgroup [1, 0, 0]: k = 0",
        "kernel.wgsl:11: invocation [1, 0, 0] of workgroup [1, 0, 0]: k = 0",
        "kernel.wgsl:11: invocation [1, 0, 0] of workgroup [1, 0, 0]: k = 1",
        "kernel.wgsl:13: invocation [0, 0, 0] of workgroup [1, 0, 0]",
    ];
    assert_eq!(
        launch("cpu:check", &kernel(body), 2),
        (wanted.map(String::from).into(), Ok(()))
    );
}

#[test]
fn values_of_every_type_are_printed() {
    #[rustfmt::skip]
    let table = [
        (r#""{} {} {} {}", i, -i32(i), i == 1, f32(i) / 10"#, "1 -1 true 0.1"),
        (r#""{} {} {}", 0xffffffffu, 1, 1e30"#, "4294967295 1 1e30"),
        (r#""{} {} {}", -i64(i) << 40, ~u64(i), f64(i) / 3"#, "-1099511627776 18446744073709551614 0.3333333333333333"),
        (r#""{} {} {}", -i16(i), ~u16(i), vec3h(f16(i), 0.5, -2)"#, "-1 65534 (1.0, 0.5, -2.0)"),
        (r#""{} {}", f32(i) / f32(i - 1), id > vec3u()"#, "inf (true, false, false)"),
        (r#""{}", mat2x3f(1, 2, 3, 4, 5, 6) * f32(i)"#, "((1.0, 2.0, 3.0), (4.0, 5.0, 6.0))"),
        (r#""{}", array<vec2<u32>, 2>(id.xy, vec2(7, 8))"#, "[(1, 0), (7, 8)]"),
        (r#""{}", Particle(vec3f(id), array(i16(i), i16(-2)), true)"#, "Particle { at: (1.0, 0.0, 0.0), ids: [1, -2], is_alive: true }"),
        (r#""{}", Particle()"#, "Particle { at: (0.0, 0.0, 0.0), ids: [0, 0], is_alive: false }"),
        (r#""{:x} {:x} {:x}", f32(i), vec2(-i16(i)), u64(i)"#, "0x3f800000 (0xffff, 0xffff) 0x0000000000000001"),
        (r#""{{é}} \"a, b)\" \\ // %d {}", out[i],"#, r#"{é} "a, b)" \ // %d 1"#),
        ("value, min(i, 9), i < 2 && next(i) == 2", "value = 5, min(i, 9) = 1, i < 2 && next(i) == 2 = true"),
        ("subgroupAdd(i + 1), calls", "subgroupAdd(i + 1) = 3, calls = 0"),
    ];
    let body = table.map(|(arguments, _)| format!("//@print({arguments}); // a remark"));
    assert_eq!(printed(&body.join("\n")), table.map(|it| it.1));
}

#[test]
fn other_comments_stay_comments() {
    let body = "// print(i)\n// @print(i)\n/// //@print(i)\n//@printer(i)\n//@group(0)
        //@print the result
//@assert: i is small
//@print-helpers
//@print
        /* /* */\n//@print(i)\n*/ // /*\n//@print(i + 1)";
    assert_eq!(printed(body), ["i + 1 = 2"]);
}

#[test]
fn a_directive_takes_no_name_from_the_kernel() {
    let names = "var tripod_0_0 = 3u; var tripod_1_0 = 4u; let bool = 1u; // tripod_2_0
        out[i] = tripod_0_0 + tripod_1_0;\n";
    assert!(printed(names).is_empty());
    let body = format!("{names}//@assert(bool == 1)\n//@print(\"{{}} {{}}\", out[i], tripod_0_0)");
    assert_eq!(printed(&body), ["7 3"]);
}

#[test]
fn a_directive_stands_wherever_a_statement_can() {
    let body = "switch i { case 0: { //@print(0)\n} default: { //@print(1)\n} }
        loop { //@print(2)\n continuing { //@print(3)\n break if true; } }
        if i == 0 { return; } //@print(4)\n helper(); //@print(6)\n }
        fn helper() { //@print(5)";
    assert_eq!(
        printed(body),
        Vec::from_iter((1..=6).map(|it| format!("{it} = {it}")))
    );
}

#[test]
fn each_call_of_a_function_prints_its_own_values() {
    let body = "show(vec2(i)); show(vec2u()); show(vec2(value)); } fn show(v: vec2u) { //@print(v)";
    assert_eq!(printed(body), ["v = (1, 1)", "v = (0, 0)", "v = (5, 5)"]);
}

#[test]
fn directives_survive_the_rewriting_of_what_naga_refuses() {
    let body = "let zero = 0u; _ = peek(&out[i]) + SIZE / zero; //@print(SIZE / zero)
        } override SIZE = 6u;
        fn peek(p: ptr<storage, u32, read_write>) -> u32 { loop { //@print(*p)\n return *p; } }
        fn unused(p: ptr<storage, u32, read_write>) { //@print(*p)";
    assert_eq!(printed(body), ["*p = 1", "SIZE / zero = 6"]);
}

#[test]
fn joined_files_aliases_and_overrides_work_from_the_macro_too() {
    let line =
        "tests/kernels/prints.wgsl:3: invocation [0, 0, 0] of workgroup [0, 0, 0]: -3 of 7.0";
    assert_eq!(
        launch("cpu:check", built::main::kernel(), 1),
        (vec![line.to_owned()], Ok(()))
    );

    let wgsl = Wgsl::new()
        .text("a.wgsl", "\nfn f() {\r\n//@print(1)\r\n}")
        .text(
            "b.wgsl",
            "@compute @workgroup_size(1) fn main() { f(); //@print(2)\n f(); }",
        );
    let (lines, _) = launch("cpu:check", &Kernel::from_wgsl(wgsl).unwrap(), 1);
    let places = Vec::from_iter(lines.iter().map(|it| &it[..8]));
    assert_eq!(places, ["a.wgsl:3", "b.wgsl:1", "a.wgsl:3"]);
}

#[test]
fn a_failed_assertion_ends_the_launch_after_what_was_printed() {
    let body = "//@print(i)\n  //@assert(i < 3, \"{} is past {}\", i, value - 2)\n//@print(i)";
    let (lines, outcome) = launch("cpu:check", &kernel(body), 3);
    assert_eq!(lines.len(), 6);
    assert!(matches!(outcome, Err(Error::KernelBug { .. })));
    let wanted = r#"cpu:check found a bug in kernel `main`: assertion `i < 3` failed: 3 is past 3
  --> kernel.wgsl:12:3
   |
12 |   //@assert(i < 3, "{} is past {}", i, value - 2)
   |   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ in invocation [1, 0, 0] of workgroup [1, 0, 0]"#;
    assert_eq!(outcome.unwrap_err().to_string(), wanted);

    for (body, wanted) in [
        ("//@assert(false)", "assertion `false` failed\n"),
        (
            "//@assert(i == 0, id)",
            "assertion `i == 0` failed: id = (1, 0, 0)\n",
        ),
        // The values of one that holds are not evaluated, and other findings keep their places.
        (
            "//@assert(i < 2, out[i + 9])\nout[i + 2] = 0;",
            "kernel.wgsl:12:1",
        ),
        ("//@print(i, out[i + 9])", "kernel.wgsl:11:13"),
    ] {
        let error = launch("cpu:check", &kernel(body), 1).1.unwrap_err();
        assert!(error.to_string().contains(wanted), "{error}");
    }
}

#[test]
fn other_devices_get_the_same_code_as_without_directives() {
    let with = kernel("//@print(atomicLoad(&count), f64(i))\n//@assert(false)\n//@print(nonsense");
    let without = kernel("");
    assert_eq!(with.interface(), without.interface());
    let [a, b] = [&with, &without].map(|it| it.program_for_ptx().unwrap().to_string());
    assert_eq!(a, b);
    for device in ["cpu", "cpu:interpreter"] {
        assert_eq!(launch(device, &with, 1), (Vec::new(), Ok(())));
    }
}

#[test]
fn output_is_capped_but_assertions_go_on() {
    let (lines, outcome) = launch(
        "cpu:check",
        &kernel("//@print(i)\n//@assert(i < 10011)"),
        5006,
    );
    assert!(lines[9999].ends_with("i = 9999"));
    let last =
        "kernel `main` printed 12 more after these 10000 lines; print under an `if` to see others";
    assert_eq!(lines[10_000..], [last]);
    assert!(
        outcome
            .unwrap_err()
            .to_string()
            .contains("workgroup [5005, 0, 0]")
    );

    let long = format!("//@print(\"{}\")", "x".repeat(1 << 20));
    assert_eq!(launch("cpu:check", &kernel(&long), 10).0.len(), 16 + 1);
}

#[test]
fn a_binding_must_be_used_outside_directives() {
    let print = "//@print(i, atomicLoad(&count))";
    let wanted = "only a directive uses `count`, so a launch of `main` does not bind it
  --> kernel.wgsl:11:13
   |
11 | //@print(i, atomicLoad(&count))
   |             ^^^^^^^^^^
  = put `_ = &count;` in `main`, which then takes it on every device
  = only `cpu:check` compiles `//@print` and `//@assert`";
    assert_eq!(
        launch("cpu:check", &kernel(print), 1)
            .1
            .unwrap_err()
            .to_string(),
        wanted
    );

    let mended = kernel(&format!("_ = &count;\n{print}"));
    assert_eq!(mended.interface().bindings.len(), 2);
    tripod::open("cpu:check").unwrap().load(&mended).unwrap();
}

#[test]
fn a_faulty_directive_is_refused_at_its_own_column() {
    let misplaced = "a directive must stand between the statements of a function";
    let effect = "a directive cannot have a side effect";
    #[rustfmt::skip]
    let table = [
        ("//@print(i", "expected `,` or `)` in this directive", "11:11"),
        ("//@print(i); out[0] = 1;", "expected the end of the line in this directive", "11:14"),
        ("//@print(i; })", "expected `,` or `)` in this directive", "11:11"),
        ("//@print(i /* )\n", "expected `,` or `)` in this directive", "11:12"),
        ("//@print(i, , i)", "expected an expression in this directive", "11:13"),
        ("//@assert()", "expected an expression in this directive", "11:11"),
        ("//@print(\"é)", "expected the closing `\"` in this directive", "11:13"),
        ("//@print(\"{i}\")", "expected `{}`, `{:x}`, `{{` or `}}` in this directive", "11:11"),
        ("//@print(\"\\n\")", "expected `\\\"` or `\\\\` in this directive", "11:11"),
        ("//@print(\"{} {}\", i)", "the format has 2 `{}` for 1 value", "11:1"),
        ("//@print(\"%d\", i, i)", "the format has 0 `{}` for 2 values", "11:1"),
        ("//@print(i)\n//@print(\"é {} {}\", i, 1 + j)", "no definition in scope for identifier: `j`", "12:28"),
        ("//@print(i +)", "expected expression, found \")\"", "11:10"),
        ("//@assert(i)", "automatic conversions cannot convert elements of `u32` to `bool`", "11:11"),
        ("//@print(count)", "direct access to atomic variable is not allowed", "11:10"),
        ("//@print(array<u32, 1025>())", "a value of over 4096 bytes cannot be printed; print a part of it", "11:10"),
        ("//@print(coop_mat8x8<f32, C>())", "a cooperative matrix cannot be printed; store it to an array first", "11:10"),
        ("//@print(1 + counted())", effect, "11:14"),
        ("//@print(bump(&value))", effect, "11:10"),
        ("//@assert(i > 0 || atomicAdd(&count, 1) > 0)", effect, "11:20"),
        ("} //@print(1)\nfn other() {", misplaced, "11:3"),
        ("} struct S { //@print(1)\na: u32 } fn other() {", misplaced, "11:14"),
        ("value = //@print(1)\n1;", misplaced, "11:9"),
        ("for (; //@print(1)\nfalse;) {}", misplaced, "11:8"),
        ("if true {} //@print(1)\nelse {}", misplaced, "11:12"),
        ("switch i { //@print(1)\ndefault: {} }", misplaced, "11:12"),
        ("return; //@print(1)", "a directive after `return`, `break` or `continue` would never run", "11:9"),
    ];
    let device = tripod::open("cpu:check").unwrap();
    let mut wrong = String::new();
    for (body, message, place) in table {
        let error = device.load(&kernel(body)).unwrap_err();
        let start = format!("{message}\n  --> kernel.wgsl:{place}\n");
        if !matches!(error, Error::Compile { .. }) || !error.to_string().starts_with(&start) {
            wrong += &format!("wanted {start}got {error}\n\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    for body in ["//@print(&value)", "//@print(out)"] {
        let error = device.load(&kernel(body)).unwrap_err().to_string();
        assert!(error.contains("--> kernel.wgsl:11:10\n"), "{error}");
    }
}
