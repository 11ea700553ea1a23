use crate::rules::testing::{assert_pairs, check, lines};

fn program(text: &str) -> String {
    format!(
        "alias F = ptr<function, u32>;
        alias P = ptr<private, u32>;
        var<private> g: u32;
        var<private> h: u32;
        fn copy(to: F, src: F) {{ *to = *src; }}
        fn sum(a: F, b: F) -> u32 {{ return *a + *b; }}
        fn put(p: P) {{ *p = 1; }}
        {text}"
    )
}

#[test]
fn two_arguments() {
    assert_pairs(program, &[
        ("fn f() { var a = 1u; var b = 1u; copy(&a, &«b¦a»); }", &["copy(&a, &a)", "var a = 1u"]),
        ("fn f() { var a = 1u; «_ = sum¦copy»(&a, &a); }", &["copy(&a, &a)", "var a = 1u"]),
        ("fn f() { var a: array<u32, 2>; var b = a; copy(&a[0], &«b¦a»[1]); }", &["copy(&a[0], &a[1])", "var a: array<u32, 2>"]),
        ("fn f() { var a = 1u; var b = 1u; let p = &«b¦a»; copy(p, &a); }", &["copy(p, &a)", "var a = 1u"]),
        ("fn f(p: F, q: F) { copy(p, «q¦p»); }", &["copy(p, p)", "p"]),
        ("fn w(p: F, q: F, r: F) { var x = 0u; copy(«&x¦r», q); }
          fn f() { var a = 1u; var b = 1u; w(&a, &b, &a); }", &["w(&a, &b, &a)", "var a = 1u"]),
        ("@compute @workgroup_size(1) fn f() {
            var a = 1u; var b = 1u;
            loop { continuing { switch a { default { if a > 0 {} else { copy(&a, &«b¦a»); } } } break if true; } }
          }", &["copy(&a, &a)", "var a = 1u"]),
    ]);
}

#[test]
fn an_argument_and_a_global() {
    let labels: &[&str] = &["w(&g)", "var<private> g: u32;"];
    let cases = [
        "fn w(p: P) { *p = «h¦g»; }",
        "fn w(p: P) { *p = 1; «h¦g» = 2; }",
        "fn w(p: P) { «h¦g» = *p; }",
        "fn w(p: P) { «_¦g» = *p + g; }",
        "fn w(p: P) { g = «1¦*p»; }",
        "fn r() -> u32 { return «h¦g»; } fn w(p: P) { put(p); _ = r(); }",
        "fn r(q: P) -> u32 { return *q; } fn w(p: P) { put(&«h¦g»); _ = r(p); }",
    ];
    assert_pairs(
        |text| program(&format!("{text} fn f() {{ w(&g); }}")),
        &cases.map(|case| (case, labels)),
    );
}

#[test]
fn the_message_names_both_routes() {
    let diagnostic = check(&program("fn w(p: P) { g = *p; } fn f() { w(&g); }")).unwrap_err();
    assert_eq!(diagnostic.message, "a pointer argument of `w` aliases `g`");
    assert_eq!(
        diagnostic.labels[0].1,
        "this call writes `g` directly, and also reaches it through `p`"
    );
}

#[test]
fn a_doubling_call_graph_over_many_globals() {
    let globals = lines(200, |i| format!("var<private> v{i}: u32;"));
    let calls = lines(40, |i| {
        format!("fn f{i}(p: P) {{ f{0}(p); f{0}(p); }}", i + 1)
    });
    assert_pairs(
        |text| {
            program(&format!(
                "{globals} {calls} fn f40(p: P) {{ *p = v130; }} {text}"
            ))
        },
        &[(
            "fn f() { f0(&«v66¦v130»); }",
            &["f0(&v130)", "var<private> v130: u32;"],
        )],
    );
}
