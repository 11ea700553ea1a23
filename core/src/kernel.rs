//! Kernels, and the source that they are made from.

use std::any::Any;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use tripod_compiler::ir::Program;
use tripod_compiler::layout::Layout;
use tripod_compiler::{Module, Source, split};

use crate::device::Holders;
use crate::{Call, Error, Interface, Result};

/// WGSL for [`Kernel::from_wgsl`]: files joined in order, with an entry point and overrides.
///
/// A string converts to it. Byte-order marks and Windows line ends are fine.
///
/// ```
/// use tripod::{Kernel, Wgsl};
///
/// let source = "
///     override WIDTH: u32;
///     @group(0) @binding(0) var<storage, read_write> x: array<T>;
///     @compute @workgroup_size(WIDTH) fn clear(@builtin(global_invocation_id) id: vec3u) {
///         x[id.x] = T();
///     }";
/// let wgsl = Wgsl::new().text("clear.wgsl", source).alias("T", "vec4f").set("WIDTH", 128);
/// assert_eq!(Kernel::from_wgsl(wgsl)?.interface().workgroup_size, [128, 1, 1]);
/// # Ok::<(), tripod::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Wgsl {
    source: Source,
    entry: Option<String>,
    overrides: Vec<(String, f64)>,
}

impl Wgsl {
    /// No source yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends source text. `name` appears in error messages.
    pub fn text(mut self, name: &str, text: &str) -> Self {
        self.source.push(name, text);
        self
    }

    /// Appends a file.
    pub fn file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        match self.source.push_file(&name, path.as_ref()) {
            Ok(()) => Ok(self),
            Err(error) => Err(Error::Read {
                path: path.as_ref().to_owned(),
                reason: error.to_string(),
            }),
        }
    }

    /// Appends `alias name = ty;`.
    pub fn alias(mut self, name: &str, ty: &str) -> Self {
        self.source.push_alias(name, ty);
        self
    }

    /// Chooses the entry point, which is needed only where there are several.
    pub fn entry(mut self, name: &str) -> Self {
        self.entry = Some(name.to_owned());
        self
    }

    /// For the tensor library: on the CPU, only `fma` fuses a product with a sum.
    #[doc(hidden)]
    pub fn without_contraction(mut self) -> Self {
        self.source.forbids_contraction = true;
        self
    }

    /// Sets an override, given by its name or its `@id`. The value must fit its type exactly.
    pub fn set(mut self, name: &str, value: impl Into<f64>) -> Self {
        self.overrides.push((name.to_owned(), value.into()));
        self
    }
}

impl From<&str> for Wgsl {
    fn from(text: &str) -> Self {
        Self::new().text("kernel.wgsl", text)
    }
}

impl From<&String> for Wgsl {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Wgsl {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

/// The source, entry point and overrides that made a kernel.
impl From<&Kernel> for Wgsl {
    fn from(kernel: &Kernel) -> Self {
        let Interface {
            entry, overrides, ..
        } = kernel.interface();
        let source = kernel.0.source.clone();
        Self {
            source,
            entry: Some(entry.clone()),
            overrides: overrides.clone(),
        }
    }
}

/// A checked compute entry point that any device can run. Clones are cheap.
///
/// It belongs to no device: each prepares it at its first launch there. `tripod::host::attach` gives
/// it a Rust implementation for the CPU.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<KernelData>);

#[derive(Clone)]
pub(crate) struct KernelData {
    source: Source,
    /// The Rust module that `kernels!` wrote it in.
    module: Option<&'static str>,
    interface: Interface,
    /// The IR, and the type of each binding.
    lowered: OnceLock<(Arc<Program>, Vec<Arc<Layout>>)>,
    for_parts: OnceLock<Kernel>,
    native: Option<&'static (dyn Any + Send + Sync)>,
    /// Its name for profiles, and the routine in a type that only the CPU backend knows.
    host_routine: Option<(String, Arc<dyn Any + Send + Sync>)>,
    pub(crate) holders: Holders,
}

impl Kernel {
    /// Checks and compiles WGSL at run time. The CPU compiles it to machine code at its first launch,
    /// and frees that when the last clone of the kernel is dropped.
    pub fn from_wgsl(wgsl: impl Into<Wgsl>) -> Result<Self> {
        let Wgsl {
            source,
            entry,
            overrides,
        } = wgsl.into();
        let module = Module::parse(source.clone()).map_err(Error::compile)?;
        let compiled = module
            .compile(entry.as_deref(), &overrides)
            .map_err(Error::compile)?;
        let lowered = OnceLock::from((Arc::new(compiled.program), compiled.layouts));
        Ok(Self(Arc::new(KernelData {
            source,
            module: None,
            interface: compiled.interface,
            lowered,
            for_parts: OnceLock::new(),
            native: None,
            host_routine: None,
            holders: Holders::default(),
        })))
    }

    /// The entry point's name.
    pub fn name(&self) -> &str {
        &self.0.interface.entry
    }

    /// Its bindings, workgroup size and overrides.
    pub fn interface(&self) -> &Interface {
        &self.0.interface
    }

    /// Its WGSL, with all files joined.
    pub fn source(&self) -> &str {
        self.0.source.text()
    }

    /// The same as this release's naga and wgpu take it: without the directives that they refuse, and
    /// with most of the valid WGSL that they refuse rewritten. It parses the source, so keep the result.
    pub fn source_for_naga(&self) -> std::borrow::Cow<'_, str> {
        tripod_compiler::dialect::for_naga(self.source())
    }

    /// Starts a launch whose bindings are given by name.
    ///
    /// ```
    /// let kernel = tripod::Kernel::from_wgsl(
    ///     "@group(0) @binding(0) var<uniform> factor: f32;
    ///      @group(0) @binding(1) var<storage, read_write> x: array<f32>;
    ///      @compute @workgroup_size(64) fn scale(@builtin(global_invocation_id) id: vec3u) {
    ///          if id.x < arrayLength(&x) { x[id.x] *= factor; }
    ///      }",
    /// )?;
    /// let stream = tripod::open("cpu")?.stream()?;
    /// let mut x = stream.upload(&[1.0f32, 2.0])?;
    /// stream.launch(kernel.call().value("factor", 3.0f32).bind("x", &mut x).over(2))?;
    /// assert_eq!(stream.download(&x)?, [3.0, 6.0]);
    /// # Ok::<(), tripod::Error>(())
    /// ```
    #[inline]
    pub fn call(&self) -> Call<'_> {
        Call::new(self)
    }

    /// The same kernel with one more uniform, which says where in a larger grid the launch lies.
    pub(crate) fn for_parts(&self) -> Result<&Self> {
        if let Some(kernel) = self.0.for_parts.get() {
            return Ok(kernel);
        }
        let module = Module::parse(self.0.source.clone()).map_err(Error::compile)?;
        let source = module.source_for_parts(self.interface());
        let kernel = Self::from_wgsl(
            Wgsl {
                source,
                ..self.into()
            }
            .entry(split::ENTRY),
        )?;
        Ok(self.0.for_parts.get_or_init(|| kernel))
    }

    /// For the code that `kernels!` writes, which has made every check already. `path` is that of the
    /// entry point's own module.
    #[doc(hidden)]
    pub fn from_parts(
        path: &'static str,
        files: &[(&str, &str)],
        interface: Interface,
        native: &'static (dyn Any + Send + Sync),
    ) -> Self {
        let mut source = Source::default();
        files
            .iter()
            .for_each(|(name, text)| source.push(name, text));
        Self(Arc::new(KernelData {
            source,
            module: path.rsplit_once("::").map(|(module, _)| module),
            interface,
            lowered: OnceLock::new(),
            for_parts: OnceLock::new(),
            native: Some(native),
            host_routine: None,
            holders: Holders::default(),
        }))
    }

    /// For Tripod's own backends: the same kernel, carrying a host routine.
    #[doc(hidden)]
    #[must_use]
    pub fn with_host_routine(&self, name: &str, routine: Arc<dyn Any + Send + Sync>) -> Self {
        Self(Arc::new(KernelData {
            host_routine: Some((name.to_owned(), routine)),
            ..KernelData::clone(&self.0)
        }))
    }

    /// For Tripod's own backends: the host routine that it carries.
    #[doc(hidden)]
    pub fn host_routine(&self) -> Option<&Arc<dyn Any + Send + Sync>> {
        self.0.host_routine.as_ref().map(|(_, routine)| routine)
    }

    /// The module of `kernels!` that it is in, or else the name of its last file.
    pub(crate) fn module(&self) -> &str {
        let files = self.0.source.files().filter(|(name, _)| *name != "aliases");
        self.0
            .module
            .or_else(|| Some(files.last()?.0))
            .unwrap_or_default()
    }

    pub(crate) fn host_routine_name(&self) -> Option<&str> {
        self.0.host_routine.as_ref().map(|(name, _)| &**name)
    }

    /// For Tripod's own backends: what `kernels!` made for the CPU.
    #[doc(hidden)]
    pub fn native(&self) -> Option<&'static (dyn Any + Send + Sync)> {
        self.0.native
    }

    /// For Tripod's own backends: the source, with the names of its files.
    #[doc(hidden)]
    pub fn files(&self) -> &Source {
        &self.0.source
    }

    /// For Tripod's own backends: the IR.
    #[doc(hidden)]
    pub fn program(&self) -> Result<Arc<Program>> {
        Ok(self.lowered()?.0.clone())
    }

    /// For Tripod's own backends and bindings: the type of each of the interface's bindings.
    #[doc(hidden)]
    pub fn layouts(&self) -> Result<&[Arc<Layout>]> {
        Ok(&self.lowered()?.1)
    }

    fn lowered(&self) -> Result<&(Arc<Program>, Vec<Arc<Layout>>)> {
        match self.0.lowered.get() {
            Some(lowered) => Ok(lowered),
            None => {
                let lowered = Self::from_wgsl(self)?.lowered()?.clone();
                Ok(self.0.lowered.get_or_init(|| lowered))
            }
        }
    }

    /// For Tripod's own backends: the IR to write PTX from, which keeps its cooperative matrices.
    #[doc(hidden)]
    pub fn program_for_ptx(&self) -> Result<Arc<Program>> {
        let interface = self.interface();
        if interface.tiles.is_empty() {
            return self.program();
        }
        let module = Module::parse(self.0.source.clone()).map_err(Error::compile)?;
        let compiled = module.compile_for_ptx(Some(&interface.entry), &interface.overrides);
        Ok(Arc::new(compiled.map_err(Error::compile)?.program))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.name()).finish()
    }
}
