//! From source text to a checked module, and from one of its entry points to IR.

use naga::ShaderStage;
use naga::valid::ModuleInfo;

use crate::diagnostic::{Diagnostic, choices};
use crate::interface::Interface;
use crate::lower::Compiled;
use crate::passes::{Goal, Observer};
use crate::source::{CompileError, Source};
use crate::{constants, depth, dialect, limits, lower, overrides, passes, rules, split};

/// WGSL that has passed every check that does not depend on the entry point or the overrides.
#[derive(Debug)]
pub struct Module {
    pub(crate) source: Source,
    pub(crate) module: naga::Module,
    pub(crate) info: ModuleInfo,
}

impl Module {
    /// Parses and checks `source`.
    pub fn parse(source: Source) -> Result<Self, CompileError> {
        let (module, info) = guarded(&source, || parse(source.text()))?;
        Ok(Self {
            source,
            module,
            info,
        })
    }

    /// The text that was parsed.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The names of the compute entry points. There is at least one.
    pub fn entry_points(&self) -> impl Iterator<Item = &str> {
        let entries = self.module.entry_points.iter();
        entries
            .filter(|entry| entry.stage == ShaderStage::Compute)
            .map(|entry| entry.name.as_str())
    }

    /// Compiles `entry`, which may be left out if there is only one. Overrides are given by name
    /// or by `@id`.
    pub fn compile(
        &self,
        entry: Option<&str>,
        overrides: &[(String, f64)],
    ) -> Result<Compiled, CompileError> {
        self.compile_for(self.speed(), entry, overrides, &mut |_, _| {})
    }

    /// Like [`Self::compile`], for a program that only [`crate::ptx`] can take. It differs only if it
    /// has cooperative matrices, which are kept for the tensor cores.
    pub fn compile_for_ptx(
        &self,
        entry: Option<&str>,
        overrides: &[(String, f64)],
    ) -> Result<Compiled, CompileError> {
        self.compile_with(self.speed(), true, entry, overrides, &mut |_, _| {})
    }

    fn speed(&self) -> Goal {
        match self.source.forbids_contraction {
            true => Goal::SpeedWithoutContraction,
            false => Goal::Speed,
        }
    }

    /// Like [`Self::compile`], for any goal and with an observer of the passes.
    pub fn compile_for(
        &self,
        goal: Goal,
        entry: Option<&str>,
        overrides: &[(String, f64)],
        observer: Observer<'_>,
    ) -> Result<Compiled, CompileError> {
        self.compile_with(goal, false, entry, overrides, observer)
    }

    fn compile_with(
        &self,
        goal: Goal,
        is_for_gpu: bool,
        entry: Option<&str>,
        overrides: &[(String, f64)],
        observer: Observer<'_>,
    ) -> Result<Compiled, CompileError> {
        guarded(&self.source, || {
            let (text, entry) = (self.source.text(), self.choose(entry)?);
            let overrides = overrides::resolve(&self.module, overrides)?;
            let (module, info) =
                dialect::fix_overrides(text, (&self.module, &self.info), entry, &overrides)?;
            let options = lower::Options {
                allows_tf32: dialect::enables_tf32(text),
                is_for_gpu,
            };
            let mut compiled = lower::lower(&module, &info, options)?;
            compiled.interface.overrides = overrides;
            compiled.program = passes::optimise(compiled.program, goal, is_for_gpu, observer);
            let (bytes, limit) = (compiled.program.private_bytes(), limits::PRIVATE_BYTES);
            if bytes > limit {
                return Err(Diagnostic::new(format!(
                    "each invocation of `{}` needs {bytes} bytes for its arrays; the limit is {limit}",
                    compiled.program.name,
                )));
            }
            Ok(compiled)
        })
    }

    /// The source of an entry point that was compiled, rewritten as [`split`] describes.
    pub fn source_for_parts(&self, interface: &Interface) -> Source {
        split::source(&self.source, &self.module, interface)
    }

    fn choose<'a>(&'a self, wanted: Option<&'a str>) -> Result<&'a str, Diagnostic> {
        let names: Vec<&str> = self.entry_points().collect();
        match (wanted, &names[..]) {
            (None, [only]) => Ok(only),
            (None, _) => Err(Diagnostic::new(format!(
                "there are several entry points, so one must be named; {}",
                choices("", names)
            ))),
            (Some(name), _) if names.contains(&name) => Ok(name),
            (Some(name), _) => Err(
                match self
                    .module
                    .entry_points
                    .iter()
                    .find(|entry| entry.name == name)
                {
                    Some(entry) => not_compute(entry),
                    None => Diagnostic::new(format!(
                        "there is no entry point `{name}`; {}",
                        choices(name, names)
                    )),
                },
            ),
        }
    }
}

fn parse(text: &str) -> Result<(naga::Module, ModuleInfo), Diagnostic> {
    if text.len() > limits::SOURCE_BYTES {
        let (size, limit) = (text.len(), limits::SOURCE_BYTES);
        return Err(Diagnostic::new(format!(
            "the source has {size} bytes; the limit is {limit}"
        )));
    }
    depth::check(text)?;
    constants::check(text)?;
    let (module, info) = dialect::parse(text)?;
    if !module
        .entry_points
        .iter()
        .any(|entry| entry.stage == ShaderStage::Compute)
    {
        let none = Diagnostic::new("there is no entry point")
            .note("mark a function with `@compute @workgroup_size(...)`");
        return Err(module.entry_points.first().map_or(none, not_compute));
    }
    rules::check(text, &module, &info)?;
    Ok((module, info))
}

fn not_compute(entry: &naga::EntryPoint) -> Diagnostic {
    let stage = format!("{:?}", entry.stage).to_lowercase();
    let first_statement = entry
        .function
        .body
        .span_iter()
        .next()
        .map(|(_, span)| *span);
    Diagnostic::new(format!(
        "`{}` is a {stage} shader; only `@compute` shaders run",
        entry.name
    ))
    .label(first_statement.unwrap_or_default(), "")
}

fn guarded<T: Send>(
    source: &Source,
    work: impl FnOnce() -> Result<T, Diagnostic> + Send,
) -> Result<T, CompileError> {
    let outcome = depth::on_large_stack(source.text(), work)
        .unwrap_or_else(|cause| Err(Diagnostic::new(cause.to_string())));
    outcome.map_err(|diagnostic| source.error(&diagnostic))
}
