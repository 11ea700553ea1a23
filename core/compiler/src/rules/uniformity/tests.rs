use std::time::{Duration, Instant};

use crate::rules::testing::{assert_pairs, check, lines, validate};

const BARRIER: &str = "workgroupBarrier";

const GLOBALS: &str = "
    alias F = ptr<function, u32>;
    @group(0) @binding(0) var<uniform> u: u32;
    @group(0) @binding(1) var<storage> input: array<u32>;
    @group(0) @binding(2) var<storage, read_write> output: array<u32>;
    @group(0) @binding(3) var fixed: texture_storage_2d<r32uint, read>;
    @group(0) @binding(4) var canvas: texture_storage_2d<r32uint, read_write>;
    var<immediate> pushed: u32;
    var<workgroup> tile: array<u32, 4>;
    var<workgroup> counter: atomic<u32>;
    var<private> mine: u32;
    override size = 4u;";

/// `text` is the body of an entry point, after any functions and `---`. `SYNC` is a barrier.
fn program(text: &str) -> String {
    let (functions, body) = text.split_once("---").unwrap_or(("", text));
    format!(
        "{GLOBALS} {functions}
        @compute @workgroup_size(4)
        fn main(@builtin(local_invocation_index) id: u32, @builtin(workgroup_id) group: vec3u) {{ {body} }}"
    )
    .replace("SYNC", "workgroupBarrier();")
}

/// Each case leaves a value in `x` that is uniform only in the first program, because of `id`.
fn assert_x_varies(cases: &[&str]) {
    let labels: &[&str] = &[BARRIER, "x > 9", "id"];
    let cases: Vec<_> = cases.iter().map(|&case| (case, labels)).collect();
    assert_pairs(
        |text| program(&format!("{text} if x > 9 {{ SYNC }}")),
        &cases,
    );
}

/// Each case has a barrier that the condition `id > 0` makes divergent only in the second program.
fn assert_diverges(cases: &[&str]) {
    let labels: &[&str] = &[BARRIER, "id > 0", "id"];
    let cases: Vec<_> = cases.iter().map(|&case| (case, labels)).collect();
    assert_pairs(program, &cases);
}

#[test]
fn sources() {
    let cases = [
        ("group.x", "id", "id"),
        ("u + size + pushed", "mine", "mine"),
        ("input[u]", "input[id]", "id"),
        ("input[0]", "output[0]", "output[0]"),
        ("arrayLength(&output)", "tile[0]", "tile[0]"),
        (
            "workgroupUniformLoad(&tile[u])",
            "atomicLoad(&counter)",
            "atomicLoad",
        ),
        ("u", "atomicAdd(&counter, 1u)", "atomicAdd"),
        ("u", "subgroupAdd(u)", "subgroupAdd"),
        ("clamp(u, 1u, u)", "clamp(u, 1u, id)", "id"),
        ("select(1u, 2u, u > 0)", "select(1u, 2u, id > 0)", "id"),
        ("vec2(u, u).x", "vec2(u, id).x", "id"),
        (
            "textureDimensions(canvas).x",
            "bitcast<u32>(-f32(id))",
            "id",
        ),
        (
            "textureLoad(fixed, vec2(u)).x",
            "textureLoad(canvas, vec2(u)).x",
            "textureLoad",
        ),
    ];
    for (uniform, varying, source) in cases {
        let pair = format!("let x = «{uniform}¦{varying}»; if x > 9 {{ SYNC }}");
        assert_pairs(program, &[(&pair, &[BARRIER, "x > 9", source])]);
    }
}

#[test]
fn entry_points() {
    assert_pairs(|text| text.replace("SYNC", "workgroupBarrier();"), &[
        ("struct In { @builtin(workgroup_id) a: vec3u, @builtin(«num_workgroups¦global_invocation_id») b: vec3u }
          @compute @workgroup_size(4) fn main(all: In) { if all.a.x > 0 { SYNC } }", &[BARRIER, "all.a.x > 0", "all"]),
        ("struct In { @builtin(local_invocation_id) a: vec3u }
          fn f(s: In) { if s.a.x > 0 { SYNC } }
          @compute @workgroup_size(4) fn main(all: In) { f(«In()¦all»); }", &[BARRIER, "f(all)", "s.a.x > 0", "all"]),
        ("@compute @workgroup_size(4) fn first() { SYNC }
          @compute @workgroup_size(4) fn second(@builtin(«subgroup_size¦subgroup_id») n: u32) { if n > 0 { SYNC } }", &[BARRIER, "n > 0", "n"]),
    ]);
}

#[test]
fn branches() {
    assert_diverges(&[
        "if id > 0 { «} {¦» SYNC }",
        "if «u¦id» > 0 {} else { SYNC }",
        "if «u¦id» > 0 { if u > 1 { SYNC } }",
        "if id > 0 { «¦return;» } SYNC",
        "if id > 0 { «return;¦» SYNC }",
        "if u > 0 { return; } else if id > 0 { «¦return;» } SYNC",
        "if «u¦id» > 0 {} else if u > 1 { return; } SYNC",
        "if u > 0 {} else { if id > 0 { «¦return;» } if u > 1 {} } SYNC",
        "if id > 0 {} else { «return;¦» if u > 1 { SYNC } }",
        "switch u { case 0, 1 { if id > 0 { «break¦return»; } } default {} } SYNC",
        "switch u { case 0 { if id > 0 { break; } «} case 1 {¦» SYNC } default {} }",
        "switch u { case 0 { if id > 0 { break; } } default { «¦return;» } } SYNC",
    ]);
    assert_pairs(
        program,
        &[
            (
                "switch «u¦id» % 2 { case 0 { storageBarrier(); } default {} }",
                &["storageBarrier", "id % 2", "id"],
            ),
            (
                "var far = «u¦id» > 0; if far { SYNC }",
                &[BARRIER, "var far = id > 0", "id"],
            ),
        ],
    );
}

#[test]
fn loops() {
    assert_diverges(&[
        "while «u¦id» > 0 { SYNC }",
        "loop { if id > 0 { «break¦return»; } if u > 0 { break; } } SYNC",
        "loop { SYNC if id > 0 { break; } «break;¦» }",
        "loop { SYNC continuing { break if «u¦id» > 0; } }",
        "loop { if «u¦id» > 0 { continue; } continuing { SYNC break if u > 1; } }",
        "loop { if id > 0 { «break¦return»; } break; } SYNC",
        "loop { «break;¦if u > 0 { break; }» continuing { if id > 0 { SYNC } } }",
        "while u > 0 { SYNC «while¦if» id > 0 { break; } }",
        "while u > 0 { switch u { default { if id > 0 { «break¦continue»; } } } SYNC }",
    ]);
}

#[test]
fn assignments() {
    assert_x_varies(&[
        "var x = id; x «=¦+=» 1;",
        "var x = id; let p = &«x¦mine»; *p = 1;",
        "var v = vec2(id); «v = vec2(1)¦v.x = 1; v.y = 1»; let x = v.x;",
        "var a: array<u32, 2>; a[«u¦id»] = 1; let x = a[0];",
        "var a: array<u32, 2>; var i = «u¦id»; let p = &a[i]; i = «id¦u»; let x = *p;",
        "var x = 0u; if «u¦id» > 0 { x = 1; }",
        "var x = id; if u > 0 { x = 1; } «else { x = 2; }¦»",
        "var x = id; if u > 0 { «x = 1;¦» } else { x = 2; }",
        "var x = id; if u > 0 { x = 1; } else if u > 1 { «x = 2;¦» } else { x = 3; }",
        "var x = 0u; if u > 0 { x = id; «return;¦» }",
        "var x = 0u; var y = 0u; if u > 0 { y = id; «} else {¦» x = y; }",
        "var x = id; switch u { case 0, 1 { x = 1; } default { «x = 2;¦» } }",
        "var x = 0u; switch u { default { x = id; «¦if u > 0 { break; }» x = 1; } }",
    ]);
}

#[test]
fn assignments_in_loops() {
    assert_x_varies(&[
        "var x = 0u; while x < «u¦id» { x++; }",
        "var x = id; loop { «x = 1;¦» if u > 0 { break; } x = 2; }",
        "var x = 0u; loop { «x = 1;¦» if u > 0 { break; } x = id; }",
        "var x = 0u; var y = 0u; while u > 0 { x = y; y = id; «break;¦» }",
        "var x = 0u; while u > 0 { x = id; «¦if u > 1 { continue; }» x = 1; }",
        "var x = 0u; loop { x = id; continuing { «x = 1;¦» break if u > 0; } }",
        "var x = id; loop { if u > 0 { x = 1; break; } if u > 1 { «x = 2;¦» break; } }",
        "var x = 0u; var y = 0u; while u > 0 { «var y: u32;¦» x = y; while u > 1 { y = id; } }",
        "fn put(p: F, v: u32) { *p = v; } --- var x = 0u; var y = 0u; while u > 0 { x = y; put(&y, «u¦id»); }",
    ]);
}

#[test]
fn short_circuits() {
    assert_pairs(
        |text| {
            program(&format!(
                "fn f() -> bool {{ SYNC return true; }} --- {text}"
            ))
        },
        &[
            (
                "_ = (id > 0) «&¦&&» f();",
                &[BARRIER, "f()", "id > 0", "id"],
            ),
            (
                "_ = «f() || id > 0¦id > 0 || f()»;",
                &[BARRIER, "f()", "id > 0 || f()", "id"],
            ),
            (
                "if «u¦id» > 0 && u > 1 { SYNC }",
                &[BARRIER, "id > 0 && u > 1", "id"],
            ),
            (
                "if u > 0 || «u¦id» > 1 { SYNC }",
                &[BARRIER, "u > 0 || id > 1", "id"],
            ),
        ],
    );
}

#[test]
fn what_callees_need() {
    assert_pairs(
        program,
        &[
            (
                "fn g() { SYNC } fn f() { g(); } --- if «u¦id» > 0 { f(); }",
                &[BARRIER, "f()", "id > 0", "id"],
            ),
            (
                "fn g(a: u32, b: u32) { if b > 0 { SYNC } } fn f(a: u32, b: u32) { g(b, a); } --- f(«u, id¦id, u»);",
                &[BARRIER, "f(id, u)", "b > 0", "id"],
            ),
            (
                "fn f(p: F) { «*p = 1;¦» if *p > 0 { SYNC } «¦*p = 1;» } --- var x = id; f(&x);",
                &[BARRIER, "f(&x)", "*p > 0", "id"],
            ),
            (
                "fn f(p: F) { if *p > 0 { SYNC } } --- var a: array<u32, 4>; f(&a[«u¦id»]);",
                &[BARRIER, "f(&a[id])", "*p > 0", "id"],
            ),
            (
                "fn never_called() { if «u¦mine» > 0 { SYNC } } ---",
                &[BARRIER, "mine > 0", "mine"],
            ),
            (
                "fn f(i: u32) { _ = workgroupUniformLoad(&tile[i]); } --- f(«u¦id»);",
                &["workgroupUniformLoad", "f(id)", "id"],
            ),
            (
                "if «u¦id» > 0 { _ = workgroupUniformLoad(&tile); }",
                &["workgroupUniformLoad", "id > 0", "id"],
            ),
        ],
    );
    assert_diverges(&["fn f(a: u32) { if a > 0 { return; } } --- f(id); if «u¦id» > 0 { SYNC }"]);
}

#[test]
fn what_callees_hand_back() {
    assert_x_varies(&[
        "fn f(a: u32, b: u32) -> u32 { return «a¦b»; } --- let x = f(u, id);",
        "fn f(a: u32) -> u32 { if a > 0 { «¦return 1;» } return 1; } --- let x = f(id);",
        "fn f(p: F) -> u32 { return *p; } --- var y = «u¦id»; let x = f(&y);",
        "fn f(p: F) { *p «=¦+=» 1; } --- var x = id; f(&x);",
        "fn f(p: F) { *p = 1; } --- var x = 0u; if «u¦id» > 0 { f(&x); }",
        "fn f(p: F) { «¦if u > 0 { return; }» *p = 1; } --- var x = id; f(&x);",
        "fn f(p: F) { *p = 1; } --- var a = array(«u¦id», u); f(&a[1]); let x = a[0];",
        "fn f(p: F, v: u32) { switch u { default { *p = v; break; } } } --- var x = 0u; f(&x, «u¦id»);",
        "fn swap(p: F, q: F) { let t = *p; *p = *q; *q = t; } --- var x = «id¦u»; var y = «u¦id»; swap(&y, &x);",
    ]);
    assert_pairs(
        program,
        &[
            (
                "fn f() -> u32 { return «input¦output»[0]; } --- if f() > 0 { SYNC }",
                &[BARRIER, "f() > 0", "output[0]"],
            ),
            (
                "fn f(p: F) { *p = «u¦mine»; } --- var x = 0u; f(&x); if x > 0 { SYNC }",
                &[BARRIER, "x > 0", "mine"],
            ),
            (
                "fn f(p: ptr<private, u32>) { *p = 1; if «u¦*p» > 0 { SYNC } } ---",
                &[BARRIER, "*p > 0", "p"],
            ),
        ],
    );
}

#[test]
fn the_wording() {
    let diagnostic = check(&program("fn f() { SYNC } --- if tile[0] > 0 { f(); }")).unwrap_err();
    assert_eq!(
        diagnostic.message,
        "`workgroupBarrier` must be called in uniform control flow"
    );
    let remarks: Vec<_> = diagnostic.labels.iter().map(|(_, remark)| remark).collect();
    assert_eq!(
        remarks,
        [
            "some invocations of a workgroup may not get here with the others",
            "it is reached through this call",
            "control flow diverges on this condition",
            "a value read from workgroup memory can differ between invocations",
        ]
    );
    assert!(diagnostic.notes[0].starts_with("move the call out of the branch"));

    let diagnostic = check(&program("_ = workgroupUniformLoad(&tile[id]);")).unwrap_err();
    assert_eq!(
        diagnostic.message,
        "`workgroupUniformLoad` must be given a uniform pointer"
    );
}

#[test]
fn large_programs_take_little_time() {
    const N: usize = 5000;
    let variables = lines(N + 1, |i| format!("var v{i} = 0u;")) + "v0 = id;";
    let step = |i| format!("v{} = v{i};", i + 1);
    let with_variables = |body: String| format!("{variables} {body} let x = v{N};");
    let programs = [
        lines(40, |i| {
            format!("fn f{i}(p: F) {{ f{0}(p); f{0}(p); }}", i + 1)
        }) + "fn f40(p: F) { SYNC *p += 1; } --- var x = id; f0(&x);",
        "fn f0(a: u32) -> u32 { return a; }".to_owned()
            + &lines(N, |i| {
                format!("fn f{}(a: u32) -> u32 {{ return f{i}(a); }}", i + 1)
            })
            + &format!("--- let x = f{N}(id);"),
        format!(
            "let e0 = id; {} let x = e{N};",
            lines(N, |i| format!("let e{} = e{i} + e{i};", i + 1))
        ),
        with_variables(lines(N, |i| format!("if u > 0 {{ {} SYNC }}", step(i)))),
        with_variables(lines(N, |i| format!("while u > 0 {{ {} }}", step(i)))),
        with_variables(format!(
            "loop {{ {} }}",
            lines(N, |i| step(i) + "if u > 0 { break; }")
        )),
        with_variables(lines(N, |i| step(i) + "if u > 0 { return; }")),
    ];
    for (index, text) in programs.iter().enumerate() {
        let source = program(&format!("{text} if x > 9 {{ storageBarrier(); }}"));
        let (module, info) = validate(&source);
        let start = Instant::now();
        let diagnostic = crate::rules::check(&source, &module, &info).unwrap_err();
        let elapsed = start.elapsed();
        assert!(
            elapsed < Duration::from_secs(2),
            "program {index} took {elapsed:?}"
        );
        assert_eq!(&source[diagnostic.labels[0].0.clone()], "storageBarrier");
    }
}
