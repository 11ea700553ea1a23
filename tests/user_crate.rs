//! `kernels!` in a user's crate that depends on `tripod` alone, in a plain debug build.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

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
    fn run(&self) -> (String, String) {
        let output = Command::new(env!("CARGO"))
            .args([
                "run",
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
