//! Compiles each compute shader under a folder to PTX, and reports what is refused.
//!
//! ```text
//! cargo run --release --package tripod-compiler --example survey -- FOLDER [--all]
//! ```
//!
//! A shader is a `.wgsl` file with `@compute` in it. It is accepted if all its compute entry points
//! compile. `--all` prints every refusal in full.

use std::collections::BTreeMap;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tripod_compiler::{Module, Source, depth, ptx};

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let outcome = match &arguments[..] {
        [folder] => survey(folder.as_ref(), false),
        [folder, flag] if flag == "--all" => survey(folder.as_ref(), true),
        _ => Err(io::Error::other("usage: survey FOLDER [--all]")),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn survey(folder: &Path, prints_all: bool) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let (mut shaders, mut accepted) = (0, 0);
    let mut kinds = BTreeMap::<String, Vec<PathBuf>>::new();
    for path in files(folder)? {
        let mut source = Source::default();
        (source.push_file(&path.to_string_lossy(), &path)).map_err(|it| about(&path, &it))?;
        if !source.text().contains("@compute") {
            continue;
        }
        shaders += 1;
        let Err(message) = compile(source) else {
            accepted += 1;
            continue;
        };
        if prints_all {
            writeln!(out, "{message}\n")?;
        }
        kinds.entry(kind(&message)).or_default().push(path);
    }
    let share = 100.0 * f64::from(accepted) / f64::from(shaders).max(1.0);
    writeln!(out, "accepted {accepted} of {shaders} ({share:.1}%)")?;
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|(_, paths)| std::cmp::Reverse(paths.len()));
    for (kind, paths) in kinds {
        let (count, first) = (paths.len(), paths[0].display());
        writeln!(out, "{count:6}  {kind}\n        such as {first}")?;
    }
    Ok(())
}

fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut waiting, mut found) = (vec![folder.to_owned()], Vec::new());
    while let Some(folder) = waiting.pop() {
        for entry in folder.read_dir().map_err(|it| about(&folder, &it))? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                waiting.push(entry.path());
            } else if entry.path().extension().is_some_and(|it| it == "wgsl") {
                found.push(entry.path());
            }
        }
    }
    found.sort();
    Ok(found)
}

fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::other(format!("cannot read {}: {error}", path.display()))
}

fn compile(source: Source) -> Result<(), String> {
    let module = Module::parse(source).map_err(|it| it.to_string())?;
    for entry in module.entry_points() {
        let mut overrides = Vec::new();
        let program = loop {
            let message = match module.compile_for_ptx(Some(entry), &overrides) {
                Ok(compiled) => break compiled.program,
                Err(error) => error.to_string(),
            };
            // An override with no default is no fault of the shader's. Every type can hold 1.
            match message.split('`').collect::<Vec<_>>()[..] {
                ["override ", name, rest, ..] if rest.starts_with(" has no default") => {
                    overrides.push((name.to_owned(), 1.0));
                }
                _ => return Err(message),
            }
        };
        let write = || drop(ptx::write(&program, ptx::Target::default()));
        depth::on_large_stack(module.source().text(), write).map_err(|it| it.to_string())?;
    }
    Ok(())
}

/// The first line of a message, with each number as `N`.
fn kind(message: &str) -> String {
    let words = message.lines().next().unwrap_or_default().split(' ');
    let words = words.map(|it| if it.parse::<i64>().is_ok() { "N" } else { it });
    Vec::from_iter(words).join(" ")
}
