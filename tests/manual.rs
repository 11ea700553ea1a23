//! Each error message that the manual lists is in the source, and each kind of error is listed.

use std::fs;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// A Rust file with its strings as they are printed, but without backticks.
fn unwrapped(path: impl AsRef<Path>) -> String {
    let text = read(path).replace('`', "");
    text.split("\\\n").map(str::trim_start).collect()
}

fn sources(folder: &Path) -> String {
    let entries = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let text = |path: std::path::PathBuf| match path.extension() {
        None if path.is_dir() => sources(&path),
        Some(ending) if ending == "rs" => unwrapped(&path),
        _ => String::new(),
    };
    entries.map(text).collect()
}

/// The messages in the first column of the manual's tables, except those of other programs.
fn listed() -> Vec<String> {
    let page = read("docs/troubleshooting.md");
    let (ours, _) = page.split_once("## Messages that are not").unwrap();
    let cells = ours.lines().filter_map(|line| line.split('|').nth(1));
    let quoted = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    quoted.map(str::to_owned).collect()
}

#[test]
fn each_listed_message_is_in_the_source() {
    let crates =
        ". core core/compiler core/macros backend-cpu backend-cuda backend-wgpu tensor".split(' ');
    let source = String::from_iter(crates.map(|it| sources(&Path::new(ROOT).join(it).join("src"))));
    let mut listed = listed();
    assert!(listed.len() > 100);
    listed.retain(|message| !message.split('…').all(|it| source.contains(it.trim())));
    assert_eq!(listed, [""; 0]);
}

#[test]
fn each_kind_of_error_and_each_cuda_code_is_listed() {
    let errors = unwrapped("core/src/error.rs") + &unwrapped("tensor/src/error.rs");
    let formats = errors.split("#[error(").skip(1);
    let formats = formats.filter_map(|it| it.trim_start().strip_prefix('"')?.split('"').next());
    let failures = unwrapped("backend-cuda/src/failure.rs");
    let (_, meanings) = failures.split_once("fn meaning").unwrap();
    let causes = meanings.split("=>").skip(1);
    let causes = causes.filter_map(|arm| arm.split('"').nth(1));

    let (listed, mut messages) = (listed(), Vec::from_iter(formats.chain(causes)));
    assert!(messages.len() > 40);
    // These only frame a problem, and each problem is listed by itself.
    messages.retain(|it| !it.ends_with("{problem}") && *it != "{message}");
    let covers =
        |entry: &str, message: &str| entry.split('…').all(|it| message.contains(it.trim()));
    messages.retain(|message| !listed.iter().any(|entry| covers(entry, message)));
    assert_eq!(messages, [""; 0]);
}
