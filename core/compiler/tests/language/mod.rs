//! Valid WGSL that naga refuses, and the errors that must outlive its repair.

use std::fmt::Write as _;

use tripod_compiler::{Module, Source, dialect};

use super::{compile, ir, kernel, refusal};

fn first_line(declarations: &str, body: &str) -> String {
    let message = refusal(&kernel(declarations, body));
    message.lines().next().unwrap().to_owned()
}

#[track_caller]
fn assert_refusals(cases: &[(&str, &str, &str)]) {
    let found = cases.iter().map(|it| first_line(it.0, it.1));
    let wrong = found.zip(cases).filter(|(found, it)| found != it.2);
    assert_eq!(Vec::from_iter(wrong), []);
}

#[test]
fn constant_calls_have_their_exact_values_and_types() {
    let facts = [
        "mix(1, 3, 0.25) == 1.5",
        "mix(1h, 3, 0.25) == 1.5h",
        "all(mix(vec2(0, 8), vec2(4, 0), vec2(0.25, 0.5)) == vec2(1.0, 4.0))",
        "all(mix(vec2f(), vec2(4), 0.5) == vec2f(2))",
        "smoothstep(4, 0, 1) == 0.84375",
        "ldexp(1, 1000) == 0x1p1000",
        "ldexp(0x1p-1000, 2000) == 0x1p1000",
        "ldexp(1.5, 2i) == 6f",
        "frexp(0x1p-1030).exp == -1029",
        "frexp(-6h).fract == -0.75h",
        "frexp(0.0).exp == 0",
        "modf(-1.5f).whole == -1f",
        "determinant(mat2x2(1, 2, 3, 4)) == -2",
        "determinant(mat4x4f()) == 0",
        "transpose(mat3x2(1, 2, 3, 4, 5, 6))[1][2] == 6",
        "bitcast<i32>(0x80000000u) == -2147483647 - 1",
        "bitcast<u32>(0xffffffff) == 0xffffffffu",
        "bitcast<u32>(-0f) == 0x80000000u",
        "bitcast<u32>(bitcast<f32>(1u)) == 1",
        "bitcast<u32>(vec2(1h, -2h)) == 0xc0003c00u",
        "bitcast<vec4<f16>>(vec2(0x3c000001u, 0u)).x == 0x1p-24",
        "bitcast<u64>(-1li) == 0xfffffffffffffffflu",
        "bitcast<u32>(array<i32, 2>(1, 2)[1]) == 2",
        "unpack2x16snorm(0x80007fffu).y == -1",
        "unpack2x16unorm(0xffff0000u).y == 1",
        "unpack4x8unorm(0x33u).x == 0.2f",
        "pack4xU8(vec4(257, 2, 3, 4)) == 0x04030201",
        "mix(PAIR.low, PAIR.high, 0.5) == 2",
        "COPY.whole == 2",
        "bitcast<u32>(-2147483648) == 0x80000000u",
        "bitcast<u64>(9007199254740993) == 9007199254740993lu",
        "vec4(vec2f(), 1, 2).y == 0",
        "vec3(array<vec2<bool>, 2>()[1], true).z",
        "select(vec3(vec2(1, 2), 3), vec3(4), vec3(false, true, false)).z == 3",
        "3--1 == mix(--4, 0, 0)",
    ];
    for fact in facts {
        let declarations = |fact| {
            format!(
                "enable f16; struct Pair {{ low: f32, high: f32 }} const low = 9;
                const PAIR = Pair(1, 3); const COPY = PARTS; const PARTS = modf(2.5);
                const_assert {fact};"
            )
        };
        let accepted = compile(&kernel(&declarations(fact.to_owned()), ""), None, &[]);
        assert!(accepted.is_ok(), "{}", accepted.unwrap_err());
        let denial = first_line(&declarations(format!("!({fact})")), "");
        assert!(denial.contains("const_assert"), "{fact}: {denial}");
    }
}

#[test]
fn a_call_folds_with_the_constants_that_are_in_scope() {
    let declarations = "const A = 2; fn smoothstep(a: f32, b: f32, c: f32) -> f32 { return 70; }
        fn twice(A: f32) -> f32 { return mix(A, 0, -1); }";
    let body = "{ const A = mix(A, 4, 2); out[0] = u32(mix(A, 0, -1)); }
        for (var A = 5f; A < 6; A += 1) { out[1] = u32(mix(A, 0, -1)); }
        out[2] = u32(mix(A, 0, -1));
        out[3] = u32(twice(4) + smoothstep(0, 1, 1));";
    let plain = "out[0] = 12; out[1] = 10; out[2] = 4; out[3] = 78;";
    assert_eq!(ir(declarations, body), ir("", plain));
}

#[test]
fn true_errors_stay_errors() {
    let not_finite = |name| format!("`{name}` of these constants has no finite value");
    let ends = "the function can end without returning a value";
    assert_refusals(&[
        (
            "",
            "let zero = 0u; out[0] = i / zero + 7 / 0;",
            "division by zero",
        ),
        (
            "",
            "let zero = 0u; out[0] = i / zero + i / 0;",
            "division by zero",
        ),
        (
            "",
            "const zero = 0u; let copy = zero; out[0] = i / copy + i % zero;",
            "division by zero",
        ),
        (
            "override Z = 0u;",
            "out[0] = 1 / Z;",
            "with these overrides: division by zero",
        ),
        (
            "",
            "var a: array<u32, 2>; let far = 2; a[far] = a[3];",
            "the constant index 3 is out of bounds",
        ),
        (
            "const X = smoothstep(1, 1, 2);",
            "",
            &not_finite("smoothstep"),
        ),
        (
            "const X = bitcast<f32>(0x7f800000u);",
            "",
            &not_finite("bitcast"),
        ),
        (
            "const X = pack2x16float(vec2(1e9));",
            "",
            &not_finite("pack2x16float"),
        ),
        ("const X = ldexp(1f, 128);", "", &not_finite("ldexp")),
        ("const X = mix(1, 2, 1 / 0);", "", "division by zero"),
        (
            "const X = mix(X, 2, 1);",
            "",
            "declaration of `X` is recursive",
        ),
        ("fn f() -> u32 { loop { break; } }", "", ends),
        ("fn f() -> u32 { while true { return 1; } }", "", ends),
        (
            "fn f() -> u32 { loop { continuing { break if true; } } }",
            "",
            ends,
        ),
        (
            "fn f(x: bool) -> u32 { if x { loop { return 1; } } }",
            "",
            ends,
        ),
        (
            "",
            "out[0] = subgroupBroadcast(i, i32(i));",
            "invocation id must be a const-expression",
        ),
        (
            "",
            "out[0] = subgroupShuffle(i, 1.5);",
            "the subgroup function does not take an argument of this type",
        ),
    ]);
}

#[test]
fn a_const_stays_one_after_a_let_has_copied_it() {
    let body = "const N = 4u; let n = N; var a: array<u32, N>; a[3] = n; out[0] = a[3];";
    assert_eq!(ir("", body), ir("", "out[0] = 4;"));
    let body = "const N = 4u; for (let n = N; out[0] < n;) { out[0] += n; } var a: array<u32, N>;";
    assert_eq!(ir("", body), ir("", "for (; out[0] < 4;) { out[0] += 4; }"));
}

#[test]
fn calls_of_plain_numbers_are_abstract_where_naga_takes_them() {
    for value in [
        "ldexp(1.0, 200) * ldexp(1.0, -200)",
        "(ldexp(1.0, 30) + 1) - ldexp(1.0, 30)",
        "2 * modf(1073741824.5).fract",
        "(frexp(1073741825.0).fract - 0.5) * 0x1p31",
        "(mix(1.0, 2.0, 0x1p-30) - 1) * 0x1p30",
        "(smoothstep(0.0, 1.0, 0.5 + 0x1p-30) - 0.5) * 0x1p30",
        "determinant(mat2x2(1073741825.0, 1073741824.0, 1.0, 1.0))",
        "transpose(mat2x2(1073741825.0, 1, 1, 1))[0].x - 1073741824.0",
    ] {
        let body = format!("out[0] = u32({value});");
        assert_eq!(ir("", &body), ir("", "out[0] = 1;"), "{value}");
    }
}

#[test]
fn a_call_that_is_skipped_needs_no_finite_value() {
    let skipped = "const N = 0; const G = N != 0 && smoothstep(0, N, 1) > 0;";
    let body = "out[0] = u32(mix(3, 9, f32(G)));";
    assert_eq!(ir(skipped, body), ir("", "out[0] = 3;"));
}

#[test]
fn a_let_that_is_partly_constant_is_no_constant() {
    for (operator, last, wanted) in [("/", 0, 7), ("%", 0, 0), ("<<", 33, 14)] {
        let body = format!("let v = vec2(i, {last}); out[0] = (vec2(7u) {operator} v).y;");
        assert_eq!(ir("", &body), ir("", &format!("out[0] = {wanted};")));
    }
}

#[test]
fn a_repair_leaves_the_users_fault_to_be_blamed() {
    let declarations = "var<workgroup> w: array<u32, 4>; fn f(p: ptr<workgroup, u32>) { *p = 1; }";
    // `#` marks the place of the error.
    for (body, wanted) in [
        (
            "const G = false && smoothstep(0, 0, 1) > 0; out[0] = #typo;",
            "no definition",
        ),
        ("_ = 1 / bitcast<f32>(0u); out[0] = #typo;", "no definition"),
        ("_ = #ldexp(1.0, 2000);", "no finite value"),
        ("_ = mix(0, #smoothstep(1, 1, 2), 1);", "no finite value"),
        (
            "var a: array<u32, 1--1>; a[1--0]-- #out[0] = 1;",
            "expected `;`",
        ),
        ("#mix(0, 1, 0.5);", "unused return value"),
        ("f(&#w[f32(i)]);", "an index must be an integer"),
        (
            "let z = 0u; out[0] = #subgroupBroadcast(i, z) / z;",
            "const-expression",
        ),
        ("out[0] = #subgroupBroadcast(i, i);", "const-expression"),
    ] {
        let message = refusal(&kernel(declarations, &body.replace('#', "")));
        let place = format!("test.wgsl:5:{}\n", body.find('#').unwrap() + 1);
        assert!(
            message.contains(wanted) && message.contains(&place),
            "{message}"
        );
    }
}

#[test]
fn an_infinity_from_bits_is_still_left_to_run_time() {
    let body = "out[0] = u32(bitcast<f32>(0x7f800000u) > 1);";
    assert_eq!(ir("const X = mix(0, 1, 1);", body), ir("", body));
}

const POINTERS: &str = "var<workgroup> a: array<u32, 4>; var<workgroup> b: array<u32, 4>;
    var<workgroup> n: atomic<u32>;
    alias P = ptr<workgroup, u32>;
    fn copy(to: P, source: P) { *to = *source; }
    fn bump(p: ptr<workgroup, atomic<u32>>) { atomicAdd(p, atomicLoad(&n)); }
    fn agreed(p: P) -> u32 { return workgroupUniformLoad(p); }
    fn wait(p: P) { if *p > 0 { workgroupBarrier(); } }";

#[test]
fn the_rules_hold_through_pointer_parameters() {
    let pointers = POINTERS.replace("if *p > 0", "");
    compile(
        &kernel(&pointers, "copy(&a[i], &b[0]); out[0] = agreed(&a[1]);"),
        None,
        &[],
    )
    .unwrap();
    assert_refusals(&[
        (
            POINTERS,
            "copy(&a[0], &a[1]);",
            "a pointer argument of `copy` aliases `a`",
        ),
        (
            POINTERS,
            "bump(&n);",
            "a pointer argument of `bump` aliases `n`",
        ),
        (
            POINTERS,
            "out[0] = agreed(&a[i]);",
            "`workgroupUniformLoad` must be given a uniform pointer",
        ),
        (
            POINTERS,
            "wait(&a[0]);",
            "`workgroupBarrier` must be called in uniform control flow",
        ),
        (
            POINTERS,
            "copy(&a[0]);",
            "the function takes 2 arguments, not 1",
        ),
        (
            POINTERS,
            "copy(&a[4], &b[0]);",
            "the constant index 4 is out of bounds",
        ),
    ]);
    for wrong in [
        "copy(&a, &b[0]);",
        "var x = 1u; copy(&x, &b[0]);",
        "copy(&out[0], &b[0]);",
        "copy(1u, &b[0]);",
    ] {
        refusal(&kernel(POINTERS, wrong));
    }
}

#[test]
fn a_function_with_a_pointer_parameter_may_use_a_texture() {
    let graphics = "@group(0) @binding(1) var image: texture_2d<f32>;
        @group(0) @binding(2) var linear: sampler;
        @group(0) @binding(3) var<uniform> places: array<vec4f, 2>;
        fn colour(p: ptr<uniform, vec4f>, level: f32) -> vec4f {
            return textureSampleLevel(image, linear, dpdx(p.xy), level)
                + textureLoad(image, textureDimensions(image, u32(level)), i32(level));
        }
        @fragment fn shade() -> @location(0) vec4f { return colour(&places[1], 1); }";
    compile(&kernel(graphics, "out[i] = i;"), None, &[]).unwrap();
}

#[test]
fn repairs_are_bounded() {
    // Each level doubles the members that a pointer can lead to.
    let mut nest =
        "alias S0 = u32; fn f0(p: ptr<workgroup, S0>) {} var<workgroup> all: S20;".to_owned();
    for (inner, outer) in (0..20).zip(1..) {
        let _ = write!(
            nest,
            "struct S{outer} {{ a: S{inner}, b: S{inner} }}
            fn f{outer}(p: ptr<workgroup, S{outer}>) {{ f{inner}(&p.a); f{inner}(&p.b); }}"
        );
    }
    let message = first_line(&nest, "f20(&all);");
    assert_eq!(
        message,
        "the kernel passes the limit of 16384 copies of functions"
    );

    let members = String::from_iter((0..500).map(|at| format!("m{at}: u32,")));
    let calls = String::from_iter((0..500).map(|at| format!("f(&all.m{at});")));
    for body in [
        String::from_iter((0..5000).map(|at| format!("var v{at}: u32;"))),
        format!("let {} = *p;", "x".repeat(1 << 18)),
        format!(
            "let x = *p; {}",
            format!("_ = array({});", "x,".repeat(2000)).repeat(30)
        ),
    ] {
        let copied = format!(
            "struct S {{ {members} }} var<workgroup> all: S; fn f(p: ptr<workgroup, u32>) {{ {body} }}"
        );
        let message = refusal(&kernel(&copied, &calls));
        assert!(message.contains("= a function is copied for each"));
    }

    let long = format!("const {0} = 1; const A = {0};", "x".repeat(1 << 18));
    let message = first_line(&long, &"_ = mix(A, 2, 3);".repeat(40));
    assert!(
        message.contains("bytes of constants that are read again"),
        "{message}"
    );

    let link = |at| format!("const C{at} = mix(C{}, 0, 0);", at + 1);
    let chain = String::from_iter((0..2000).map(link)) + "const C2000 = 7;";
    assert_eq!(ir(&chain, "out[0] = u32(C0);"), ir("", "out[0] = 7;"));
}

#[test]
fn places_refer_to_the_users_text_after_edits() {
    let before = "const É = mix(0, 1, /* é */ 0.123456789); fn f() -> u32 { loop { return 1; } }";
    let start = "let z = 0u; out[0] = subgroupShuffle(i, 1) / z + u32(mix(1, 2, 3));";
    // One for each stage: parsing, validation and the rules.
    for (fault, rest) in [
        ("missing", " = 1;"),
        ("workgroupBarrier", "();"),
        ("out[1] = vec2u()", ";"),
    ] {
        let text = kernel(before, &format!("{start} if i > 0 {{ {fault}{rest} }}"));
        let message = refusal(&text);
        let column = message
            .lines()
            .nth(1)
            .unwrap()
            .strip_prefix(" --> test.wgsl:5:");
        let shown = &text.lines().nth(4).unwrap()[column.unwrap().parse::<usize>().unwrap() - 1..];
        assert!(format!("{fault}{rest} }}").ends_with(shown), "{message}");
    }

    let text = kernel(before, &format!("{start} out[2] = 5;"));
    let (module, _) = dialect::parse(&text).unwrap();
    let spans = module.entry_points[0].function.body.span_iter();
    let last = spans.filter_map(|it| it.1.to_range()).last().unwrap();
    assert_eq!(text[last].trim_end_matches(';'), "out[2] = 5");
}

#[test]
fn naga_alone_takes_the_repaired_text() {
    let text = kernel(
        "enable subgroups; const X = bitcast<u32>(1f); fn f() -> u32 { loop { return X; } }",
        "let zero = 0u; out[0] = subgroupShuffle(f(), 1) / zero;",
    );
    let module = naga::front::wgsl::parse_str(&dialect::for_naga(&text)).unwrap();
    let mut validator =
        naga::valid::Validator::new(Default::default(), naga::valid::Capabilities::all());
    validator.validate(&module).unwrap();
    let plain = kernel("", "let one = 1u; out[0] = u32(mix(0f, 1f, 0.5)) / one;");
    assert_eq!(dialect::for_naga(&plain), plain);
}

#[test]
fn valid_wgsl_that_is_refused_says_so() {
    for (declarations, body) in [
        ("", "var v = vec4u(); v.xy = vec2u();"),
        (
            "@group(0) @binding(1) var<uniform> u: array<u32, 4>;",
            "out[0] = u[0];",
        ),
        (
            "override A = 1f; override B = mix(A, 2, 3);",
            "out[0] = u32(B);",
        ),
        ("const ALL = array(modf(1.5), modf(2.5));", ""),
        ("", "@diagnostic(off, derivative_uniformity) { }"),
        ("", "let u32 = 3; out[0] = subgroupShuffle(i, 0);"),
        ("", "let vec2 = 1; const V = unpack2x16float(0);"),
        (
            "fn vec2(a: f32, b: f32) -> f32 { return a; }",
            "_ = ldexp(vec3(1).xy, vec3(1).xy);",
        ),
        ("const R = modf(1.5);", "let modf = 2; let r = R;"),
        ("const N = 0;", "if N != 0 && 8 / N > 1 {}"),
        ("const N = 0;", "if N == 0 || smoothstep(0, N, 1) > 0 {}"),
        (
            "const A = true;",
            "switch i { case u32(A && A) {} default {} }",
        ),
    ] {
        let message = refusal(&kernel(declarations, body));
        assert!(message.contains("this is valid WGSL"), "{message}");
    }
    for body in [
        "const C = true && 8 / 0 > 1;",
        "if true && typo {}",
        "_ = 8 / 0;",
    ] {
        let message = refusal(&kernel("", body));
        assert!(!message.contains("valid WGSL"), "{message}");
    }
}

/// Whether the words of a message, outside its excerpts, have a handle, a struct or a variant.
fn shows_debug_output(message: &str) -> bool {
    let mut lines = message
        .lines()
        .filter(|it| !it.contains(" | ") || it.contains('^'));
    lines.any(|line| {
        let line = [
            "WGSL",
            "AbstractInt",
            "AbstractFloat",
            "LHS",
            "RHS",
            "NaN",
            "F16",
            "I8",
            "U8",
        ]
        .iter()
        .fold(line.to_owned(), |line, it| line.replace(it, ""));
        line.as_bytes().windows(3).any(|it| match *it {
            [b'[', b'0'..=b'9', _] | [b' ', b'{', b' '] => true,
            [before, b' ' | b'(', b'A'..=b'Z'] => before != b'.',
            _ => false,
        })
    })
}

#[test]
fn no_message_shows_debug_output() {
    assert!(shows_debug_output("it is Scalar") && shows_debug_output("of [12]"));
    let declarations = "struct s { a: u32 } var<private> g: s; var<workgroup> n: atomic<u32>;
        @group(0) @binding(1) var t: texture_2d<f32>; fn f(x: u32) -> u32 { return x; }";
    let values = [
        "i",
        "1.5",
        "5lu",
        "true",
        "vec2f()",
        "mat2x2f()",
        "g",
        "array(1, 2)",
        "&g",
        "&n",
        "t",
        "out",
    ];
    let statements = [
        "_ = # * i;",
        "_ = vec3u() + #;",
        "_ = # < #;",
        "_ = # && #;",
        "_ = i << #;",
        "_ = -#;",
        "_ = (#)[9];",
        "_ = out[#];",
        "out[0] = #;",
        "g = #;",
        "if # {}",
        "switch # { default {} }",
        "_ = f(#);",
        "_ = f(#, 1);",
        "_ = u32(#);",
        "_ = vec3f(#);",
        "_ = s(#);",
        "_ = select(#, #, #);",
        "_ = all(#);",
        "_ = dot(#, #);",
        "_ = arrayLength(#);",
        "_ = atomicAdd(#, #);",
        "_ = atomicAdd(&n, #);",
        "_ = subgroupAnd(#);",
        "_ = subgroupBallot(#);",
        "_ = workgroupUniformLoad(#);",
        "_ = bitcast<u32>(#);",
        "_ = dpdx(#);",
        "_ = textureLoad(t, #, #);",
        "var v = #;",
        "return #;",
        "const c = transpose(#);",
    ];
    let bodies = statements
        .iter()
        .flat_map(|it| values.map(|value| it.replace('#', value)));
    let mut texts = Vec::from_iter(bodies.map(|it| kernel(declarations, &it)));
    let types = [
        "bool",
        "array<u32>",
        "atomic<f16>",
        "array<array<u32>, 2>",
        "ptr<function, array<u32>>",
        "sampler",
        "s",
        "vec3f",
    ];
    let uses = [
        "@group(1) @binding(0) var<uniform> v: #;",
        "@group(1) @binding(0) var<storage> v: #;",
        "var<storage> v: #;",
        "var<workgroup> v: # = #();",
        "var<private> v: #;",
        "var<immediate> v: #;",
        "override v: #;",
        "struct r { a: #, b: # }",
        "fn h(p: #) -> # { return p; }",
        "fn h() { var v: #; }",
        "@compute @workgroup_size(1) fn h(@builtin(position) p: #) {}",
        "@compute @workgroup_size(1) fn h(@builtin(workgroup_id) p: #, @location(0) q: #) {}",
    ];
    let more = uses
        .iter()
        .flat_map(|it| types.map(|ty| it.replace('#', ty)));
    texts.extend(more.map(|it| kernel(&format!("enable f16; {declarations} {it}"), "")));

    let messages = texts
        .iter()
        .filter_map(|it| Module::parse(Source::new("test.wgsl", it)).err());
    let messages = Vec::from_iter(messages.map(|it| it.to_string()));
    assert!(messages.len() > 350, "only {} are refused", messages.len());

    let wrong = messages
        .iter()
        .filter(|it| shows_debug_output(it) || it.contains("panicked"));
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

/// WGSL wants a `const` here, but 0.1 took this.
#[test]
fn a_let_that_copies_a_constant_still_names_a_lane() {
    let copied =
        "const LANE = 1u; let a = LANE; let b = a; out[0] = subgroupBroadcast(i, u32(b),);";
    let direct = "out[0] = subgroupBroadcast(i, 1u);";
    assert_eq!(ir("", copied), ir("", direct));
}

#[test]
fn only_the_vectors_that_naga_misreads_are_evaluated_again() {
    // To read this name again for each of 200 uses would pass the limit.
    let long = "N".repeat(100_000);
    let declarations = format!(
        "const {long} = 2u; const TABLE = array(vec3u(1), vec3u({long}));
         const LATE = vec4(NONE, 1, 2); const NONE = ZERO; const ZERO = vec2u();
         const PICKED = select(MIXED, vec3(4), vec3(false, true, false));
         const MIXED = vec3(vec2(1, 2), 3);
         const_assert LATE.y == 0 && PICKED.z == 3;"
    );
    let uses = "out[0] = vec4u(TABLE[1], 1).x;".repeat(200);
    assert_eq!(
        ir(&declarations, &uses),
        ir("", &"out[0] = 2u;".repeat(200))
    );
}
