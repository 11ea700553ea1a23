//! `kernels!` in a user's crate that depends on `tripod` alone, in a plain debug build.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

const README: &str = include_str!("../README.md");

/// Runs two kernels on a thread with the default stack, and prints how they ran.
const LARGE_KERNELS: &str = r#"
tripod::kernels!(mod large = "kernels/large.wgsl"; mod huge = "kernels/huge.wgsl");

fn run() -> tripod::Result<()> {
    let stream = tripod::open("cpu")?.stream()?;
    for kernel in [large::main::kernel(), huge::main::kernel()] {
        let mut values = stream.upload(&[1u32; 64])?;
        stream.launch(kernel.call().bind("values", &mut values).groups(1))?;
        println!("{} {}", stream.download(&values)?[63], stream.device().load(kernel)?);
    }
    Ok(())
}

fn main() -> tripod::Result<()> {
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap()
}
"#;

const KERNELS: [(&str, &str); 7] = [
    ("found.wgsl", include_str!("kernels/found.wgsl")),
    (
        "types.wgsl",
        "struct Inner { x: T }
         struct Outer { first: u32, inner: Inner }
         struct List { items: array<T> }
         struct Flag { is_set: bool }",
    ),
    (
        "add.wgsl",
        "@group(0) @binding(0) var<uniform> n: u32;
         @group(0) @binding(1) var<storage, read_write> sum: u32;
         @compute @workgroup_size(1) fn add() { sum += n; }",
    ),
    (
        "blur.wgsl",
        "var<private> p: vec2u; fn f() {} @group(1) @binding(0) var picture: texture_2d<f32>;
         @compute @workgroup_size(1) fn blur() { p = textureDimensions(picture); }",
    ),
    ("shade.wgsl", "@fragment fn shade() { discard; }"),
    ("wide.wgsl", "@compute @workgroup_size(64, 64) fn wide() {}"),
    ("forgot.wgsl", "fn main() {}"),
];

struct UserCrate(PathBuf);

impl UserCrate {
    /// The crates share a target folder, so the dependencies are built once.
    fn new(name: &str, main: &str) -> Self {
        let user = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
        let tripod = env!("CARGO_MANIFEST_DIR");
        let manifest = format!(
            "[package]\nname = {name:?}\nedition = \"2021\"\n\n[workspace]\n\n\
             [dependencies]\ntripod = {{ path = {tripod:?}, default-features = false }}\n"
        );
        user.write("Cargo.toml", &manifest);
        user.write(
            "Cargo.lock",
            &fs::read_to_string(Path::new(tripod).join("Cargo.lock")).unwrap(),
        );
        user.write(
            "src/main.rs",
            &format!("#![forbid(unsafe_code)]\n#![deny(warnings)]\n{main}"),
        );
        user
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.0.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Standard output and standard error.
    fn cargo(&self, arguments: &[&str]) -> (String, String) {
        let output = Command::new(env!("CARGO"))
            .args(arguments)
            .args([
                "--quiet",
                "--offline",
                "--color=never",
                "--target-dir=../user-target",
            ])
            .current_dir(&self.0)
            .output()
            .unwrap();
        [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8(bytes).unwrap())
            .into()
    }

    fn run(&self) -> (String, String) {
        self.cargo(&["run"])
    }

    fn with_kernels(name: &str, main: &str) -> Self {
        let user = Self::new(name, main);
        KERNELS
            .iter()
            .for_each(|(file, text)| user.write(file, text));
        user
    }
}

/// Builds a program of `start` and then one line for each case, and checks the errors of each line.
/// An error in rustc's own words is given by its code.
fn assert_errors(name: &str, start: &str, cases: &[(&str, &[&str])]) {
    let lines = Vec::from_iter(cases.iter().map(|case| case.0));
    let main = format!("{}\n{start}\nfn main() {{}}", lines.join("\n"));
    let (out, _) = UserCrate::with_kernels(name, &main).cargo(&["build", "--message-format=json"]);
    let mut errors = Vec::new();
    for line in out.lines() {
        let error = &serde_json::from_str::<Value>(line).unwrap()["message"];
        let mut spans = error["spans"].as_array().into_iter().flatten();
        if let Some(mut span) = spans.find(|it| it["is_primary"] == true) {
            while span["expansion"].is_object() {
                span = &span["expansion"]["span"];
            }
            let code = span["text"][0]["text"].as_str().unwrap().to_owned();
            errors.push((
                code,
                error["code"]["code"].clone(),
                error["message"].clone(),
            ));
        }
    }
    for (line, wanted) in cases {
        let mut got = Vec::from_iter(errors.extract_if(.., |it| it.0 == *line));
        for wanted in *wanted {
            let at = got.iter().position(|it| it.1 == *wanted || it.2 == *wanted);
            got.remove(at.unwrap_or_else(|| panic!("{line}\ngave {got:#?}\nbut not {wanted}")));
        }
        assert_eq!(got, []);
    }
    assert_eq!(errors, []);
}

fn readme_block(language: &str) -> &'static str {
    let (_, rest) = README.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

/// A stale build product would make an edit to a kernel seem to have no effect.
#[test]
fn the_readme_runs_and_editing_its_kernel_rebuilds_it() {
    let user = UserCrate::new("readme", readme_block("rust"));
    let kernel = readme_block("wgsl");

    user.write("kernels/saxpy.wgsl", kernel);
    let (out, errors) = user.run();
    assert_eq!((&*out, &*errors), ("[12.0, 24.0, 36.0]\n", ""));

    let as_notepad_saves = kernel.replace("+ y[", "- y[").replace('\n', "\r\n");
    user.write("kernels/saxpy.wgsl", &format!("\u{feff}{as_notepad_saves}"));
    assert_eq!(user.run().0, "[-8.0, -16.0, -24.0]\n");

    user.write("kernels/saxpy.wgsl", &kernel.replace("a * x", "b * x"));
    let (out, errors) = user.run();
    assert_eq!(out, "");
    assert!(
        errors.contains("no definition in scope for identifier: `b`"),
        "{errors}"
    );
    assert!(errors.contains("--> kernels/saxpy.wgsl:8:19"), "{errors}");
}

#[test]
fn large_kernels_are_native_and_fit_a_small_stack() {
    let user = UserCrate::new("large", LARGE_KERNELS);
    // Each step is two operations.
    let [large, huge] = [("large", 1990), ("huge", 6000)].map(|(name, steps)| {
        let text = format!(
            "@group(0) @binding(0) var<storage, read_write> values: array<u32>;
             @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
                 var x = values[i]; {} values[i] = x;
             }}",
            "x = x * 3u + i;".repeat(steps)
        );
        user.write(&format!("kernels/{name}.wgsl"), &text);
        (0..steps).fold(1u32, |x, _| x.wrapping_mul(3).wrapping_add(63))
    });
    let (out, errors) = user.run();
    assert_eq!(
        (out, errors),
        (format!("{large} native\n{huge} native\n"), String::new())
    );
}

#[test]
fn a_backend_that_was_left_out_says_what_is_available() {
    let main = r#"fn main() {
        for name in ["cuda:1", "wgpu"] { println!("{}", tripod::open(name).unwrap_err()); }
    }"#;
    let (out, errors) = UserCrate::new("left_out", main).run();
    let expected = [("cuda:1", "cuda"), ("wgpu", "wgpu")].map(|(name, feature)| {
        format!(
            "{name} is unavailable: this program was built without the `{feature}` feature of \
             `tripod`; available: cpu\n"
        )
    });
    assert_eq!(out, expected.concat(), "{errors}");
}

#[test]
fn a_struct_can_come_from_another_crate_or_be_the_users_own() {
    let main = r#"
        use tripod::bytemuck::{Pod, Zeroable};

        #[derive(Clone, Copy, Debug, Pod, Zeroable)]
        #[bytemuck(crate = "tripod::bytemuck")]
        #[repr(C)]
        pub struct Star { position: [f32; 3], mass: f32 }
        impl tripod::Element for Star {}

        tripod::kernels! {
            mod theirs = "found.wgsl" { use ::sharing::search::Found; };
            mod own = "found.wgsl" { use crate::Star as Particle; struct Found };
        }

        fn main() -> tripod::Result<()> {
            let stream = tripod::open("cpu")?.stream()?;
            let particles = stream.upload(&[sharing::search::Particle::new([1.0; 3], 2.0)])?;
            let mut found = tripod::RuntimeSizedBuffer::<sharing::search::Found>::alloc(stream.device(), 1)?;
            stream.launch(theirs::heavy(&particles, &mut found).over(1))?;
            println!("{:?}", stream.download(found.header()?)?);

            let stars = particles.cast::<Star>()?;
            let mut found = tripod::RuntimeSizedBuffer::alloc(stream.device(), 1)?;
            stream.launch(own::heavy(&stars, &mut found).over(1))?;
            println!("{:?}", stream.download(found.items()?)?);
            Ok(())
        }"#;
    let user = UserCrate::with_kernels("sharing", main);
    user.write(
        "src/lib.rs",
        r#"tripod::kernels!(pub mod search = "found.wgsl" { struct Found; });"#,
    );
    let wanted = "[Found { count: 1 }]\n[Star { position: [1.0, 1.0, 1.0], mass: 2.0 }]\n";
    assert_eq!(user.run(), (wanted.to_owned(), String::new()));
}

#[test]
fn a_faulty_invocation_says_what_is_wrong() {
    let texture = format!("a texture is not supported{TEXTURE}");
    assert_errors(
        "invocations",
        "",
        &[
            (
                r#"tripod::kernels!(mod a = "add.wgsl" { let N = 1; });"#,
                &["expected `alias`, `override`, `struct`, `const` or `use`"],
            ),
            (
                r#"tripod::kernels!(mod k = "add.wgsl" { const N; });"#,
                &["the WGSL has no constant `N` that is a scalar or a vector; there are none"],
            ),
            (
                r#"tripod::kernels!(mod b = "found.wgsl" { struct Fund; });"#,
                &[
                    "the WGSL has no struct `Fund` that a buffer can hold; did you mean `Found`? Available: `Found`, `Particle`",
                ],
            ),
            (
                r#"tripod::kernels!(mod c = "types.wgsl" { alias T = u32; use x::Flag; });"#,
                &[
                    "the WGSL has no struct `Flag` that a buffer can hold; available: `Inner`, `List`, `Outer`",
                ],
            ),
            (
                r#"tripod::kernels!(mod d = "found.wgsl" { use {x::Found, y::Lost as Found}; });"#,
                &["`Found` is shared twice"],
            ),
            (
                r#"tripod::kernels!(mod e = "found.wgsl" { use crate::types::*; });"#,
                &[
                    "`*` works only on an earlier module of the same `kernels!`, as in `use super::types::*;`; for any other, list the structs",
                ],
            ),
            (
                r#"tripod::kernels!(mod f = ["shade.wgsl", "blur.wgsl"]);"#,
                &[&texture],
            ),
            (
                r#"tripod::kernels!(mod g = ["shade.wgsl", "found.wgsl", "blur.wgsl", "wide.wgsl"]);"#,
                &["`wide` has 4096 invocations in a workgroup; the limit is 1024\n --> shade.wgsl"],
            ),
            (
                r#"tripod::kernels!(mod h = ["types.wgsl", "shade.wgsl"] { alias T = u32; });"#,
                &[SHADE],
            ),
            (
                r#"tripod::kernels!(mod i = "forgot.wgsl");"#,
                &[
                    "there is no entry point\n --> forgot.wgsl\n  = mark a function with `@compute @workgroup_size(...)`",
                ],
            ),
            (
                r#"tripod::kernels!(mod j = "types.wgsl" { alias T = u32; override N = 1; });"#,
                &["the kernel has no override `N`; there are none\n --> types.wgsl"],
            ),
        ],
    );
}

const TEXTURE: &str = "
 --> blur.wgsl:1:56
  |
1 | var<private> p: vec2u; fn f() {} @group(1) @binding(0) var picture: texture_2d<f32>;
  |                                                        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  = kernels work on buffers: use `var<storage>`";

const SHADE: &str = "`shade` is a fragment shader; only `@compute` shaders run
 --> shade.wgsl:1:24
  |
1 | @fragment fn shade() { discard; }
  |                        ^^^^^^^^";

#[test]
fn a_misuse_of_a_module_does_not_compile() {
    let start = r#"
        use tripod::{Buffer, RuntimeSizedBuffer};
        tripod::kernels! {
            mod words = "types.wgsl" { alias T = u32; };
            mod pairs = "types.wgsl" { alias T = vec2u; };
            mod search = "found.wgsl" { struct Found; };
            mod m = ["add.wgsl", "blur.wgsl", "shade.wgsl"];
        }"#;
    let blur = format!("`blur` cannot run: a texture is not supported{TEXTURE}");
    assert_errors(
        "misuse",
        start,
        &[
            (
                r#"tripod::kernels!(mod a = "types.wgsl" { alias T = f32; use super::words::{Outer, List}; });"#,
                &[
                    "the shared `Inner` has `u32` in `x`, but this module's WGSL has `f32`",
                    "the shared `List` has `u32` in `items`, but this module's WGSL has `array<f32>`",
                ],
            ),
            (
                r#"tripod::kernels!(mod b = "types.wgsl" { alias T = array<u32, 2>; use super::pairs::Outer; });"#,
                &[
                    "evaluation panicked: the shared `Outer` does not have `inner` at byte 4, as this module's WGSL does",
                    "evaluation panicked: the shared `Outer` does not have a size of 12 bytes, as this module's WGSL does",
                ],
            ),
            (
                "fn missing(sum: &mut Buffer<u32>) { let _ = m::add::Args { sum }.call(); }",
                &["E0063"],
            ),
            (
                "fn twice(sum: &mut Buffer<u32>) { let _ = m::add::Args { n: 1, n: 2, sum }.call(); }",
                &["E0062"],
            ),
            (
                "fn misspelt(sum: &mut Buffer<u32>) { let _ = m::add::Args { n: 1, sum, m: 1 }.call(); }",
                &["E0560"],
            ),
            (
                "fn not_mut(sum: &Buffer<u32>) { let _ = m::add::Args { n: 1, sum }.call(); }",
                &["E0277"],
            ),
            (
                "fn float(n: &Buffer<f32>, sum: &mut Buffer<u32>) { let _ = m::add::Args { n, sum }.call(); }",
                &["E0277"],
            ),
            (
                "fn buffered(n: &Buffer<u32>, sum: &mut Buffer<u32>) { let _ = m::add::Args { n, sum }.call(); }",
                &[],
            ),
            (
                "fn bytes(a: &Buffer<search::Particle>, b: &mut Buffer<u8>) { let _ = search::heavy(a, b); }",
                &["E0308"],
            ),
            (
                "fn other(a: &Buffer<search::Particle>, b: &mut RuntimeSizedBuffer<words::List>) { let _ = search::heavy(a, b); }",
                &["E0308"],
            ),
            ("fn blur() { let _ = m::blur().over(1); }", &[&blur]),
            (
                "fn blur_by_name() { let _ = m::blur::Args {}.call(); }",
                &[&blur, "E0071"],
            ),
            ("fn shade() { let _ = m::shade::kernel(); }", &["E0433"]),
        ],
    );
}
