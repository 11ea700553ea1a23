//! The one place that names every backend.

use std::fmt;
use std::sync::Arc;

use tripod_backend_cpu::{Cpu, InstructionSet, Printer};
use tripod_core::backend::{self, Backend};
use tripod_core::{Device, DeviceInfo, Error, Result};

/// Opens a device by name.
///
/// | Name | Device |
/// | --- | --- |
/// | `cpu` | this processor, with its fastest instruction set |
/// | `cpu:avx512`, `cpu:avx2`, `cpu:baseline` | the same, with that [`InstructionSet`] |
/// | `cpu:interpreter` | the same, with every kernel interpreted: slow, and independent of the code generators |
/// | `cpu:check` | an interpreter on which a race, an index out of range or an endless loop is an error, and a kernel can [print](Options::on_print) and assert |
/// | `cpu:check:finite` | the same, and so is making a NaN or an infinity |
/// | `cpu:check:subgroup=8` | either of those, with subgroups of 4, 8, 16, 32, 64 or 128 invocations in place of 32 |
/// | `wgpu` | the best Vulkan, Metal or DirectX 12 adapter; hardware comes before software |
/// | `cuda` | the first NVIDIA GPU |
/// | `wgpu:N`, `cuda:N` | the one with that index |
/// | `cuda,wgpu,cpu` | the first that opens, with a warning for each that was passed over |
///
/// Letter case and spaces do not matter. A backend that is not tried is not loaded or probed.
pub fn open(name: &str) -> Result<Device> {
    Options::new().open(name)
}

/// Opens devices with settings, or from backends outside Tripod.
///
/// ```
/// let device = tripod::Options::new().threads(1).open("cpu")?;
/// # Ok::<(), tripod::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    cpu: Cpu,
    added: Vec<Arc<dyn Backend>>,
}

/// One backend's devices, from [`Options::devices`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackendDevices {
    /// The backend's name.
    pub backend: String,
    /// Its devices, or why it has none.
    pub devices: Result<Vec<DeviceInfo>>,
}

/// The backends that can be left out of a build, with how to get each.
const OPTIONAL: &[(&str, &str)] = &[
    (
        "wgpu",
        "this program was built without the `wgpu` feature of `tripod`",
    ),
    (
        "cuda",
        "this program was built without the `cuda` feature of `tripod`",
    ),
];

impl Options {
    /// The defaults, which [`open`] uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the CPU's threads, the calling one included. The default is the variable
    /// `TRIPOD_THREADS`, or else one per core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.cpu.threads = Some(threads);
        self
    }

    /// Sets the instruction set of `cpu`. The default is the fastest that the processor has.
    pub fn instruction_set(mut self, set: InstructionSet) -> Self {
        self.cpu.instruction_set = Some(set);
        self
    }

    /// Sets how many loop iterations, in total, `cpu:check` allows one workgroup. The default is
    /// ten million.
    pub fn loop_budget(mut self, iterations: u64) -> Self {
        self.cpu.loop_budget = Some(iterations);
        self
    }

    /// Gives `hook` each line that a kernel prints on `cpu:check`, in place of standard error.
    ///
    /// It runs on the launching thread before the launch returns, while the launch's buffers are
    /// locked, so it must not use them.
    ///
    /// ```
    /// let kernel = tripod::Kernel::from_wgsl(
    ///     r#"@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
    ///            //@print("half is {}", f32(i) / 2)
    ///        }"#,
    /// )?;
    /// let (sender, lines) = std::sync::mpsc::channel();
    /// let options = tripod::Options::new().on_print(move |line| _ = sender.send(line.to_owned()));
    /// options.open("cpu:check")?.stream()?.launch(kernel.call().groups(1))?;
    /// assert_eq!(
    ///     lines.try_iter().last().unwrap(),
    ///     "kernel.wgsl:2: invocation [1, 0, 0] of workgroup [0, 0, 0]: half is 0.5"
    /// );
    /// # Ok::<(), tripod::Error>(())
    /// ```
    pub fn on_print(mut self, hook: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.cpu.printer = Printer::new(hook);
        self
    }

    /// Sets whether the CPU runs [host routines](crate::host), such as those of tripod-tensor's
    /// matrix product and convolution, in place of WGSL. By default it does, except on `cpu:check`.
    #[doc(alias = "host routine")]
    pub fn twins(mut self, allowed: bool) -> Self {
        self.cpu.without_host_routines = !allowed;
        self
    }

    /// Sets whether the CPU may make machine code at run time, which it does by default. Without that,
    /// it interprets each kernel that `kernels!` did not compile.
    pub fn jit(mut self, allowed: bool) -> Self {
        self.cpu.without_jit = !allowed;
        self
    }

    /// Adds a backend. It takes the place of any other with the same name.
    pub fn backend(mut self, backend: impl Backend + 'static) -> Self {
        self.added.push(Arc::new(backend));
        self
    }

    /// Opens a device, named as for [`open`].
    pub fn open(&self, name: &str) -> Result<Device> {
        let backends = self.backends();
        backend::open(
            name,
            &backends.iter().map(|it| &**it).collect::<Vec<_>>(),
            OPTIONAL,
        )
    }

    /// Lists the devices of every backend. Unlike opening one, this loads every driver.
    pub fn devices(&self) -> Vec<BackendDevices> {
        let list = |name: String| BackendDevices {
            devices: self.devices_of(&name),
            backend: name,
        };
        let mut names = self.names();
        for (name, _) in OPTIONAL {
            if !names.iter().any(|present| present == name) {
                names.push((*name).to_owned());
            }
        }
        names.into_iter().map(list).collect()
    }

    /// Lists the devices of one backend, such as `wgpu`, and loads no other's driver.
    pub fn devices_of(&self, backend: &str) -> Result<Vec<DeviceInfo>> {
        let backend = &*backend.trim().to_lowercase();
        if let Some(present) = self.backends().iter().find(|it| it.name() == backend) {
            return present.devices();
        }
        Err(match OPTIONAL.iter().find(|(name, _)| *name == backend) {
            Some(&(_, reason)) => Error::Unavailable {
                device: backend.to_owned(),
                reason: reason.to_owned(),
            },
            None => Error::UnknownDevice {
                name: backend.to_owned(),
                available: self.names(),
            },
        })
    }

    fn names(&self) -> Vec<String> {
        let backends = self.backends();
        backends.iter().map(|it| it.name().to_owned()).collect()
    }

    fn backends(&self) -> Vec<Arc<dyn Backend>> {
        let mut backends: Vec<Arc<dyn Backend>> = vec![
            Arc::new(self.cpu.clone()),
            #[cfg(feature = "cuda")]
            Arc::new(tripod_backend_cuda::Cuda::new()),
            #[cfg(feature = "wgpu")]
            Arc::new(tripod_backend_wgpu::Wgpu::new()),
        ];
        for added in &self.added {
            backends.retain(|backend| backend.name() != added.name());
            backends.push(added.clone());
        }
        backends
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let added: Vec<&str> = self.added.iter().map(|backend| backend.name()).collect();
        f.debug_struct("Options")
            .field("cpu", &self.cpu)
            .field("added", &added)
            .finish()
    }
}
