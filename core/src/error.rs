//! Everything that can go wrong.

use std::fmt::{Display, Write as _};
use std::path::PathBuf;

/// The result of anything that can fail in Tripod.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What failed, on which device, and what to do about it.
///
/// A backend can build each error that it returns: the variant either has fixed fields, or a
/// constructor such as [`Error::compile`].
/// The manual's page "Troubleshooting" lists the messages, with their causes.
///
/// ```
/// let error = tripod::open("tpu").unwrap_err();
/// assert!(matches!(error, tripod::Error::UnknownDevice { .. }));
/// assert!(error.to_string().starts_with("there is no device `tpu`; available: cpu"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields hold")]
pub enum Error {
    /// No device has this name or index.
    #[error("there is no device `{name}`; available: {}", .available.join(", "))]
    UnknownDevice {
        name: String,
        available: Vec<String>,
    },

    /// The backend is not in this build, or has no driver or no device on this machine.
    #[error("{device} is unavailable: {reason}")]
    Unavailable { device: String, reason: String },

    /// Every device in a preference list failed to open.
    #[error("no device in `{names}` could be opened:{}", bullets(.causes))]
    #[non_exhaustive]
    NoDevice { names: String, causes: Vec<Error> },

    /// The request failed even with the pool released. The device is still usable. `bytes` is 0
    /// where a driver ran out while doing something of its own.
    #[error("{device} cannot allocate {}: {reason}", amount(*.bytes))]
    OutOfMemory {
        device: String,
        bytes: u64,
        reason: String,
    },

    /// The device is gone. It returns this same error from now on.
    #[error("{device} was lost: {reason}")]
    DeviceLost { device: String, reason: String },

    /// The backend or its driver failed, perhaps in work that was queued earlier.
    #[error("{device} failed: {reason}")]
    Backend { device: String, reason: String },

    /// `cpu:check` found a bug in a kernel. The finding shows the line and the invocations. The
    /// buffers that the launch writes hold unspecified values, and the device is still usable.
    #[error("{device} found a bug in kernel `{kernel}`: {finding}")]
    KernelBug {
        device: String,
        kernel: String,
        finding: String,
    },

    /// The WGSL was refused. The message shows the file and the line.
    #[error("{message}")]
    #[non_exhaustive]
    Compile { message: String },

    /// A WGSL file could not be read.
    #[error("cannot read {}: {reason}", .path.display())]
    #[non_exhaustive]
    Read { path: PathBuf, reason: String },

    /// A kernel or a binding is more than the device takes. `limit` is a field of
    /// [`crate::Limits`], or names a limit of the backend's own.
    #[error("{what} needs {needed}, but the limit `{limit}` of {device} is {allowed}")]
    #[non_exhaustive]
    LimitExceeded {
        device: String,
        what: String,
        limit: &'static str,
        needed: u64,
        allowed: u64,
    },

    /// A kernel uses a part of WGSL that the device does not have.
    #[error(
        "kernel `{kernel}` needs the capability `{capability}`, which {device} does not have; use another device, such as `cpu`"
    )]
    #[non_exhaustive]
    MissingCapability {
        device: String,
        kernel: String,
        capability: crate::Capability,
    },

    /// A kernel uses a shape of cooperative matrix that the device does not have.
    #[error(
        "kernel `{kernel}` needs cooperative matrices of {shape}, but {device} has only {}",
        .available.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    )]
    #[non_exhaustive]
    MissingMatrixShape {
        device: String,
        kernel: String,
        shape: String,
        available: Vec<crate::CooperativeMatrix>,
    },

    /// A launch gave nothing for a binding that the kernel uses.
    #[error("kernel `{kernel}` needs binding `{binding}` ({type_name}), which was not given")]
    #[non_exhaustive]
    MissingBinding {
        kernel: String,
        binding: String,
        type_name: String,
    },

    /// A launch named a binding that the kernel does not use.
    #[error("kernel `{kernel}` uses no binding `{binding}`; {hint}")]
    #[non_exhaustive]
    UnknownBinding {
        kernel: String,
        binding: String,
        hint: String,
    },

    /// What was given for a binding has the wrong type, size, access or alignment, or is aliased.
    #[error("binding `{binding}` of kernel `{kernel}` on {device} {problem}")]
    #[non_exhaustive]
    BadBinding {
        device: String,
        kernel: String,
        binding: String,
        problem: String,
    },

    /// A buffer or an event was used with a device that did not make it.
    #[error("{what} belongs to {owner}, but was used on another device ({device})")]
    #[non_exhaustive]
    WrongDevice {
        what: String,
        owner: String,
        device: String,
    },

    /// A range, length, shape or grid does not fit, or the call is not allowed now.
    #[error("cannot {operation} on {device}: {problem}")]
    #[non_exhaustive]
    InvalidArgument {
        device: String,
        operation: &'static str,
        problem: String,
    },
}

fn amount(bytes: u64) -> String {
    match bytes {
        0 => "memory".to_owned(),
        _ => format!("{bytes} bytes"),
    }
}

fn bullets(causes: &[Error]) -> String {
    causes.iter().fold(String::new(), |mut text, cause| {
        let _ = write!(text, "\n  - {cause}");
        text
    })
}

/// For a backend, the variants that may gain fields.
impl Error {
    /// An [`Error::Compile`], as when a backend's own compiler refuses a kernel in `load`. The message
    /// should name the device and the kernel.
    pub fn compile(message: impl Display) -> Self {
        Self::Compile {
            message: message.to_string(),
        }
    }

    /// An [`Error::LimitExceeded`]. `what` is the subject of its sentence, such as "the kernel".
    pub fn limit_exceeded(
        device: &str,
        what: impl Display,
        limit: &'static str,
        needed: u64,
        allowed: u64,
    ) -> Self {
        Self::LimitExceeded {
            device: device.to_owned(),
            what: what.to_string(),
            limit,
            needed,
            allowed,
        }
    }

    /// An [`Error::MissingCapability`].
    pub fn missing_capability(device: &str, kernel: &str, capability: crate::Capability) -> Self {
        Self::MissingCapability {
            device: device.to_owned(),
            kernel: kernel.to_owned(),
            capability,
        }
    }

    /// An [`Error::BadBinding`]. `problem` starts with a verb, as in "is not aligned to 512 bytes".
    pub fn bad_binding(device: &str, kernel: &str, binding: &str, problem: impl Display) -> Self {
        Self::BadBinding {
            device: device.to_owned(),
            kernel: kernel.to_owned(),
            binding: binding.to_owned(),
            problem: problem.to_string(),
        }
    }

    /// An [`Error::WrongDevice`]: `what`, such as "the buffer", came from `owner` and was given to `device`.
    pub fn wrong_device(device: &str, what: impl Display, owner: &str) -> Self {
        Self::WrongDevice {
            what: what.to_string(),
            owner: owner.to_owned(),
            device: device.to_owned(),
        }
    }

    /// An [`Error::InvalidArgument`]. `operation` follows "cannot", as in "copy a buffer".
    pub fn invalid_argument(device: &str, operation: &'static str, problem: impl Display) -> Self {
        Self::InvalidArgument {
            device: device.to_owned(),
            operation,
            problem: problem.to_string(),
        }
    }
}
