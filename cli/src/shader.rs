//! The WGSL file, entry point and overrides that `run` and `emit` take.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use tripod::{Kernel, Wgsl};
use tripod_compiler::{Compiled, Module, Source};
use tripod_npy::Number;

#[derive(clap::Args)]
pub struct Shader {
    /// The kernel's source
    #[arg(value_name = "FILE.wgsl")]
    file: PathBuf,
    /// The entry point, where there are several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Set an override, by its name or its @id
    #[arg(long = "set", value_name = "OVERRIDE=VALUE", value_parser = setting)]
    overrides: Vec<(String, f64)>,
}

impl Shader {
    pub fn compile(&self) -> Result<(Module, Compiled)> {
        let (name, mut source) = (self.file.display().to_string(), Source::default());
        source
            .push_file(&name, &self.file)
            .with_context(|| format!("cannot read {name}"))?;
        let module = Module::parse(source)?;
        let compiled = module.compile(self.entry.as_deref(), &self.overrides)?;
        Ok((module, compiled))
    }
}

/// The same kernel, for a device. The file is not read again, since it may be a pipe.
pub fn kernel(module: &Module, compiled: &Compiled) -> tripod::Result<Kernel> {
    let mut wgsl = Wgsl::new().entry(&compiled.interface.entry);
    for (name, text) in module.source().files() {
        wgsl = wgsl.text(name, text);
    }
    for (name, value) in &compiled.interface.overrides {
        wgsl = wgsl.set(name, *value);
    }
    Kernel::from_wgsl(wgsl)
}

/// Splits `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, &str)> {
    match text.split_once('=').map(|(a, b)| (a.trim(), b.trim())) {
        Some((name, value)) if !name.is_empty() && !value.is_empty() => Ok((name.into(), value)),
        _ => bail!("write a name, `=` and a value"),
    }
}

fn setting(text: &str) -> Result<(String, f64)> {
    let (name, value) = assignment(text)?;
    let value = match value.parse()? {
        Number::Integer(integer) => integer as f64,
        Number::Float(float) => float,
    };
    Ok((name.trim_start_matches('@').to_owned(), value))
}
