//! Finds every kernel in the repository, so that no list of them has to be maintained.
//!
//! There are three sources: each call of `kernels!`, read with the macro's own parser; each `.wgsl`
//! file that is whole by itself; and each Rust string that is. A call that cannot be read or
//! compiled is an error, and so is a file that no kernel has. To those it adds a sample of
//! the kernels that are generated at run time.

mod dry_run;
mod generated;
#[expect(dead_code, reason = "only the macro needs the rest")]
#[path = "../../../core/macros/src/input.rs"]
mod input;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use proc_macro2::{TokenStream, TokenTree};
use tripod_compiler::{CompileError, Module, Source};
use tripod_core::{Error, Kernel, Wgsl};

pub use dry_run::DryRun;

/// Each kernel, with where it was found.
pub static KERNELS: LazyLock<Vec<(String, Kernel)>> = LazyLock::new(find);

fn find() -> Vec<(String, Kernel)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap();
    let (mut files, mut search) = (Vec::new(), Search::default());
    walk(root, &mut files);
    let with_extension = |it: &'static str| {
        files
            .iter()
            .filter(move |file| file.extension() == Some(it.as_ref()))
    };
    for file in with_extension("rs") {
        let text = fs::read_to_string(file).unwrap();
        for code in std::iter::once(text.clone()).chain(doctests(&text)) {
            search.tokens(file, code.parse().unwrap());
        }
    }
    let generated = generated::kernels();
    for (name, _) in generated.iter().flat_map(|it| it.files().files()) {
        let file = root.join("tensor/kernels").join(name);
        search.parts.extend(file.canonicalize());
    }
    for file in with_extension("wgsl") {
        let mut source = Source::default();
        source.push_file(&file.display().to_string(), file).unwrap();
        // A renderer's shaders are no kernels.
        if source.text().contains("@vertex") && !source.text().contains("@compute") {
            continue;
        }
        if let Err(error) = search.add(file, Module::parse(source), &[]) {
            let is_part = search.parts.contains(&file.canonicalize().unwrap());
            assert!(
                is_part,
                "neither `kernels!` nor a generated kernel uses this file, and alone it gives: {error}"
            );
        }
    }
    for kernel in generated {
        let origin = format!("`{}`, which is generated", kernel.name());
        let program = kernel.program().unwrap().to_string();
        search.found.entry(program).or_insert((origin, kernel));
    }
    search.found.into_values().collect()
}

/// The examples in a file's doc comments that are compiled.
fn doctests(text: &str) -> Vec<String> {
    let lines = text.lines().map(str::trim_start);
    let docs = lines.filter_map(|line| line.strip_prefix("///").or(line.strip_prefix("//!")));
    let docs = Vec::from_iter(docs).join("\n");
    let blocks = docs.split("```").skip(1).step_by(2);
    let code = blocks.filter_map(|block| block.split_once('\n'));
    let compiled = code.filter(|(kind, _)| ["", "rust", "no_run"].contains(kind));
    compiled.map(|(_, code)| code.to_owned()).collect()
}

fn walk(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name());
        let is_output = name == "target" || path.join("CACHEDIR.TAG").exists();
        if entry.file_type().unwrap().is_file() {
            files.push(path);
        } else if entry.file_type().unwrap().is_dir()
            && !is_output
            && !name.to_string_lossy().starts_with('.')
        {
            walk(&path, files);
        }
    }
}

#[derive(Default)]
struct Search {
    /// By the IR's text, so that a kernel that is found twice is compiled once.
    found: BTreeMap<String, (String, Kernel)>,
    /// The files that a `kernels!` names, or that a generated kernel has.
    parts: BTreeSet<PathBuf>,
}

impl Search {
    fn add(
        &mut self,
        origin: &Path,
        module: Result<Module, CompileError>,
        overrides: &[(String, f64)],
    ) -> Result<(), Error> {
        let (name, module) = (
            origin.display().to_string(),
            module.map_err(Error::compile)?,
        );
        let mut wgsl = Wgsl::new().text(&name, module.source().text());
        for (key, value) in overrides {
            wgsl = wgsl.set(key, *value);
        }
        let entries = module.entry_points_and_refusals().into_iter();
        for (entry, _) in entries.filter(|(_, refusal)| refusal.is_none()) {
            let kernel = Kernel::from_wgsl(wgsl.clone().entry(entry))?;
            let origin = format!("`{entry}` in {name}");
            self.found
                .insert(kernel.program()?.to_string(), (origin, kernel));
        }
        Ok(())
    }

    fn tokens(&mut self, file: &Path, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        for (at, token) in tokens.iter().enumerate() {
            match (&tokens[..at], token) {
                ([.., TokenTree::Ident(name), TokenTree::Punct(bang)], TokenTree::Group(call))
                    if name == "kernels" && bang.as_char() == '!' =>
                {
                    self.call(file, &call.stream());
                }
                (_, TokenTree::Group(group)) => self.tokens(file, group.stream()),
                (_, TokenTree::Literal(literal)) => {
                    if let syn::Lit::Str(text) = syn::Lit::new(literal.clone())
                        && text.value().contains("@compute")
                    {
                        // Many strings are templates, or are meant to be refused.
                        let module = Module::parse(Source::new("string", &text.value()));
                        let _ = self.add(file, module, &[]);
                    }
                }
                _ => {}
            }
        }
    }

    fn call(&mut self, file: &Path, arguments: &TokenStream) {
        let arguments = arguments.to_string();
        // That is the definition of `tripod::kernels!`.
        if arguments.replace(' ', "").starts_with("$crate;") {
            return;
        }
        let call: input::Input =
            syn::parse_str(&format!("tripod; {arguments}")).unwrap_or_else(|error| {
                panic!("cannot read a `kernels!` in {}: {error}", file.display())
            });
        let package = file
            .ancestors()
            .find(|it| it.join("Cargo.toml").exists())
            .unwrap();
        for module in call.modules {
            let mut source = Source::default();
            for part in &module.files {
                let path = package.join(part.value());
                if let Err(error) = source.push_file(&part.value(), &path) {
                    panic!(
                        "cannot read {}, which {} names: {error}",
                        path.display(),
                        file.display()
                    );
                }
                self.parts.insert(path.canonicalize().unwrap());
            }
            for (name, ty) in &module.aliases {
                source.push_alias(name, ty);
            }
            self.add(file, Module::parse_library(source), &module.overrides)
                .unwrap();
        }
    }
}

#[test]
fn the_search_finds_files_calls_and_strings() {
    println!("{} kernels", KERNELS.len());
    for origin in ["`saxpy`", "`scale`", "`double`", "`map_add`"] {
        let found = KERNELS.iter().any(|it| it.0.starts_with(origin));
        assert!(found, "{origin}");
    }
}
