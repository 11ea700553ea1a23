use crate::rules::testing::assert_pairs;
use crate::{Module, Source};

/// `text` is the body of an entry point, after any declarations and `---`.
fn program(text: &str) -> String {
    let (declarations, body) = text.split_once("---").unwrap_or(("", text));
    format!(
        "enable f16; enable wgpu_cooperative_matrix;
alias Half = f16; alias L = coop_mat8x8<Half, A>; alias R = coop_mat8x8<f16, B>; alias S = coop_mat8x8<f32, C>;
@group(0) @binding(0) var<storage> halves: array<f16>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
{declarations}
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) id: u32, @builtin(subgroup_id) sub: u32) {{
{body}
}}"
    )
}

#[test]
fn the_whole_subgroup_takes_part_with_the_same_operands() {
    let cases: &[(&str, &[&str])] = &[
        (
            "if «sub¦id» > 0 { coopStore(S(), &out[0]); }",
            &["coopStore", "id > 0", "id"],
        ),
        (
            "if «sub¦id» > 0 { return; } _ = coopLoad<L>(&halves[0]);",
            &["coopLoad<L>", "id > 0", "id"],
        ),
        (
            "var s = S(); for (var i = «sub¦id»; i < 9; i++) { _ = coopMultiplyAdd(L(), R(), s); }",
            &["coopMultiplyAdd", "i < 9", "id"],
        ),
        (
            "_ = coopLoadT<L>(&halves[«sub¦id / 32»]);",
            &["coopLoadT<L>", "id"],
        ),
        (
            "coopStoreT(S(), &out[0], 8 + «sub¦id»);",
            &["coopStoreT", "id"],
        ),
        (
            "coopStore(S(), &out[«subgroupBroadcastFirst(id)¦subgroupShuffle(id, id)»]);",
            &["coopStore", "subgroupShuffle"],
        ),
        (
            "coopStore(S(), &out[«subgroupMax¦subgroupInclusiveAdd»(id)]);",
            &["coopStore", "subgroupInclusiveAdd"],
        ),
        (
            "var s = S(); _ = s * f32(«sub¦id»);",
            &["s * f32(id)", "id"],
        ),
        (
            "var all: array<S, 2>; coopStore(all[«sub¦id»], &out[0]);",
            &["coopStore", "id"],
        ),
        (
            "var<private> p: S; --- if «sub¦id» > 0 { p = S(); } coopStore(p, &out[0]);",
            &["p = S()", "id > 0", "id"],
        ),
        (
            "struct P { s: S, n: u32 } var<private> p: P; ---
             p.n = id; if «sub¦id» > 0 { p = P(); } coopStore(p.s, &out[0]);",
            &["p = P()", "id > 0", "id"],
        ),
        (
            "fn put(at: u32) { coopStore(S(), &out[at]); } --- put(«sub¦id»);",
            &["coopStore", "put(id)", "id"],
        ),
        // A barrier still needs the whole workgroup.
        (
            "if sub > 0 { coopStore(S(), &out[0]); «¦workgroupBarrier();» }",
            &["workgroupBarrier", "sub > 0", "sub"],
        ),
    ];
    assert_pairs(program, cases);
}

#[test]
fn a_matrix_starts_at_an_element_of_a_shared_array() {
    let cases: &[(&str, &[&str])] = &[
        (
            "var<«workgroup¦private»> v: array<f32, 64>; --- coopStore(S(), &v[0]);",
            &["v[0]"],
        ),
        (
            "var<workgroup> v: array<«vec4f¦vec3f», 64>; --- coopStore(S(), &v[sub]);",
            &["v[sub]"],
        ),
        (
            "var<workgroup> v: array<«vec2f¦mat2x2f», 64>; --- _ = coopLoad<S>(&v[1]);",
            &["v[1]"],
        ),
    ];
    assert_pairs(program, cases);
}

#[test]
fn each_refusal_shows_its_place() {
    let refusal = |text: &str| {
        let module = Module::parse(Source::new("tiles.wgsl", text));
        let outcome = module.and_then(|it| it.compile(None, &[]));
        outcome.expect_err(text).to_string()
    };
    let mut all = [
        "_ = coopMultiplyAdd(L(), coop_mat16x16<f16, B>(), S());",
        "_ = coopMultiplyAdd(L(), coop_mat8x8<f32, B>(), S());",
        "_ = coopMultiplyAdd(coop_mat8x8<f32, A>(), coop_mat8x8<f32, B>(), coop_mat8x8<f16, C>());",
        "_ = coopLoad<L>(&halves[0], 8.5);",
        "_ = coopLoad<S>(&halves[0]);",
        "_ = coopLoadT<L>(&out[0]);",
        "_ = coopLoad<L>(&halves[id]);",
        "_ = coopLoad<L>(&halves[0], id);",
        "if id == 0 { coopStore(S(), &out[0]); }",
        "var x = 1.0; coopStore(S(), &x);",
        "var<workgroup> s: S; --- s = S();",
    ]
    .map(|it| refusal(&program(it)))
    .to_vec();
    let narrow =
        program("coopStore(coopLoad<S>(&out[0]), &out[64]);").replace("size(64)", "size(48)");
    all.push(refusal(&narrow));
    insta::assert_snapshot!(all.join("\n\n"));
}

#[test]
fn only_the_shapes_that_an_entry_point_reaches_are_needed() {
    let needs = |body: &str| {
        let text = program(&format!(
            "fn unused() {{ coopStore(coop_mat16x16<f32, C>(), &out[0]); }}
             fn used() {{ coopStore(coopMultiplyAdd(L(), R(), S()), &out[0]); }} --- {body}"
        ));
        let module = Module::parse(Source::new("tiles.wgsl", &text)).unwrap();
        let tiles = module.compile(None, &[]).unwrap().interface.tiles;
        Vec::from_iter(tiles.iter().map(ToString::to_string))
    };
    assert_eq!(
        needs("used();"),
        ["8x8 f16 into f32", "8x8 f16", "8x8 into f32"]
    );
    assert!(needs("").is_empty());
}

/// naga's module then has no type of matrix, either at once or when it has lost its unused aliases.
#[test]
fn a_matrix_counts_though_only_a_load_names_its_type() {
    for (declarations, ty) in [
        ("", "coop_mat8x8<f32, C>"),
        ("alias S = coop_mat8x8<f32, C>; override N = 1;", "S"),
    ] {
        let compile = |index: &str| {
            let text = format!(
                "enable wgpu_cooperative_matrix; {declarations}
                 @group(0) @binding(0) var<storage, read_write> out: array<f32>;
                 @compute @workgroup_size(64)
                 fn main(@builtin(local_invocation_index) id: u32, @builtin(subgroup_id) sub: u32) {{
                     if sub == 0 {{ coopStore(coopLoad<{ty}>(&out[{index}]), &out[64]); }}
                 }}"
            );
            Module::parse(Source::new("tiles.wgsl", &text))?.compile(None, &[])
        };
        let compiled = compile("0").unwrap();
        assert_eq!(compiled.interface.tiles.len(), 1, "{ty}");
        assert!(compiled.program.has_tiles, "{ty}");
        let refusal = compile("id").unwrap_err().to_string();
        assert!(refusal.contains("the same pointer"), "{refusal}");
    }
}
