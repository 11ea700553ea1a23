//! The driver's result codes, each with its usual cause and what to do.

use std::fmt;

pub(crate) const OUT_OF_MEMORY: u32 = 2;
pub(crate) const NOT_INITIALISED: u32 = 3;
pub(crate) const STUB: u32 = 34;
pub(crate) const NO_DEVICE: u32 = 100;
pub(crate) const NOT_READY: u32 = 600;

/// A call that did not succeed.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    function: &'static str,
    pub(crate) code: u32,
    /// What the driver's compiler said, if it was involved.
    pub(crate) log: String,
}

pub(crate) fn check(function: &'static str, code: u32) -> Result<(), Failure> {
    match code {
        0 => Ok(()),
        _ => Err(Failure::new(function, code)),
    }
}

impl Failure {
    pub(crate) fn new(function: &'static str, code: u32) -> Self {
        Self {
            function,
            code,
            log: String::new(),
        }
    }

    /// Whether the context is unusable from now on, until the process ends.
    pub(crate) fn is_sticky(&self) -> bool {
        matches!(
            self.code,
            214 | 220 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721 | 810 | 911
        )
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cause, remedy) = meaning(self.code);
        let Self {
            function,
            code,
            log,
        } = self;
        write!(f, "{cause} (error {code} from {function}). {remedy}")?;
        if self.is_sticky() {
            f.write_str(". The process must restart to use this GPU again")?;
        }
        if !log.is_empty() {
            write!(f, ". The compiler's log: \"{log}\"")?;
        }
        Ok(())
    }
}

const REPORT: &str = "This is probably a bug in Tripod: please report it";
const UPDATE: &str = "Update the NVIDIA driver";
const HARDWARE: &str = "Look for `Xid` lines in the system's log, and run `nvidia-smi -q`";

fn meaning(code: u32) -> (&'static str, &'static str) {
    match code {
        1 => ("the driver refused an argument", REPORT),
        OUT_OF_MEMORY => (
            "the GPU is out of memory",
            "Use less, or stop other programs that hold some; `nvidia-smi` lists them",
        ),
        NOT_INITIALISED => (
            "the driver is not initialised",
            "CUDA does not survive `fork`: start a new process instead",
        ),
        4 => (
            "the driver is shutting down",
            "Finish with the device before the process exits",
        ),
        STUB => (
            "the library is the CUDA toolkit's stub, not a driver",
            "Take the stub's folder, usually called `stubs`, off LD_LIBRARY_PATH, and install the \
             NVIDIA driver if there is none",
        ),
        36 | 222 => ("the driver is too old for this code", UPDATE),
        46 => (
            "the GPU is busy or closed to computing",
            "Check its compute mode with `nvidia-smi`, stop the program that holds it, or name \
             another GPU, as in `cuda:0,cuda:1`",
        ),
        NO_DEVICE => (
            "the driver found no GPU",
            "Check that `nvidia-smi` lists one, that CUDA_VISIBLE_DEVICES does not hide it, and \
             that a container was given it (`docker run --gpus all`)",
        ),
        101 => (
            "the driver does not know this GPU",
            "Check CUDA_VISIBLE_DEVICES",
        ),
        102 => (
            "the GPU has no licence for computing",
            "Check the vGPU licence",
        ),
        200 | 218 | 500 => ("the driver could not compile a kernel's PTX", REPORT),
        201 | 709 => (
            "the GPU's context is gone",
            "Find the library in this process that resets the device",
        ),
        209 => (
            "the driver cannot make code for this GPU",
            "Install a driver that supports it: Kepler needs release 470 or older, and a new GPU \
             a new driver",
        ),
        214 | 220 | 226 => ("the GPU had a hardware fault", HARDWARE),
        221 => (
            "the driver's PTX compiler is missing",
            "Install libnvidia-ptxjitcompiler of the same release as the driver, or add it to the \
             container",
        ),
        223 => (
            "the driver's PTX compiler is switched off",
            "Unset CUDA_DISABLE_PTX_JIT and CUDA_DISABLE_JIT",
        ),
        304 => (
            "the operating system refused a call of the driver's",
            "Check that a sandbox or a container allows the use of the GPU",
        ),
        700 | 710 | 714..=719 | 721 => (
            "a kernel made an illegal access or failed",
            "Tripod checks its kernels' indexes, so suspect other CUDA code in this process, or a \
             suspend and resume; otherwise please report it",
        ),
        701 => (
            "the kernel needs more registers or memory than the GPU has",
            "Use a smaller workgroup or smaller arrays",
        ),
        702 => (
            "a kernel ran too long, and was stopped",
            "A GPU that drives a display allows a few seconds: split the work, and look for an \
             endless loop",
        ),
        802 => (
            "the system is not ready",
            "On a server with NVSwitch, start nvidia-fabricmanager",
        ),
        803 => (
            "the driver's library and its kernel module differ in version",
            "Reboot if the driver was just upgraded, or remove the stale library",
        ),
        804 => (
            "a forward-compatibility library is in use, which this GPU does not support",
            "Take the `compat` folder off the library path, or update the host's driver",
        ),
        805..=812 => (
            "the Multi-Process Service failed",
            "Restart its server, and read its log",
        ),
        999 => (
            "the driver failed without saying why",
            "This is common after a suspend: reload the module nvidia_uvm, or reboot",
        ),
        _ => (
            "the driver failed",
            "Look the number up under CUresult in NVIDIA's driver API reference",
        ),
    }
}
