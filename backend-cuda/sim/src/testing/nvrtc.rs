//! NVIDIA's compiler from CUDA C to PTX, as a source of PTX that Tripod did not write.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, NulError, c_char, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, i32, Strings, Strings) -> i32;
type Compile = unsafe extern "C" fn(Program, i32, Strings) -> i32;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> i32;
type GetText = unsafe extern "C" fn(Program, *mut u8) -> i32;
type Destroy = unsafe extern "C" fn(*mut Program) -> i32;

/// Why NVRTC gave no PTX.
#[derive(Debug, thiserror::Error)]
pub enum NvrtcError {
    /// The library or one of its functions is missing.
    #[error("cannot load NVRTC: {0}")]
    Load(#[from] libloading::Error),
    /// The source or an option is not a C string.
    #[error(transparent)]
    Nul(#[from] NulError),
    /// NVRTC's result and its log.
    #[error("NVRTC failed with {0}:\n{1}")]
    Compile(i32, String),
}

/// A loaded NVRTC.
pub struct Nvrtc {
    library: Library,
    _builtins: Library,
}

impl Nvrtc {
    /// Opens one of the `nvrtc-*` folders that `scripts/fetch-nvidia-tools` makes.
    pub fn open(folder: &Path) -> Result<Self, NvrtcError> {
        // SAFETY: loading NVIDIA's compiler has no effect on the rest of the process.
        let open = |name| unsafe { Library::new(folder.join(name)) };
        Ok(Self {
            // NVRTC asks for its builtins by soname, and so finds them once they are open.
            _builtins: open("libnvrtc-builtins.so")?,
            library: open("libnvrtc.so")?,
        })
    }

    /// Compiles CUDA C to PTX, with options such as `-arch=compute_35`.
    pub fn compile(&self, source: &str, options: &[&str]) -> Result<String, NvrtcError> {
        let source = CString::new(source)?;
        let options: Vec<_> = options
            .iter()
            .copied()
            .map(CString::new)
            .collect::<Result<_, _>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the types are those of nvrtc.h, the strings outlive the calls, and NVRTC refuses
        // the null program that a failed creation leaves.
        unsafe {
            let create = self.library.get::<Create>("nvrtcCreateProgram")?;
            let compile = self.library.get::<Compile>("nvrtcCompileProgram")?;
            let destroy = self.library.get::<Destroy>("nvrtcDestroyProgram")?;
            create(&mut program, source.as_ptr(), null(), 0, null(), null());
            let outcome = match compile(program, options.len() as i32, options.as_ptr()) {
                0 => self.text(program, "nvrtcGetPTX"),
                code => (self.text(program, "nvrtcGetProgramLog"))
                    .and_then(|log| Err(NvrtcError::Compile(code, log))),
            };
            destroy(&mut program);
            outcome
        }
    }

    /// # Safety
    /// `program` is null or live, and `getter` is one of NVRTC's functions that copy out a text.
    unsafe fn text(&self, program: Program, getter: &str) -> Result<String, NvrtcError> {
        let mut size = 0;
        // SAFETY: the types are those of nvrtc.h.
        unsafe {
            self.library
                .get::<GetSize>(format!("{getter}Size").as_str())?(program, &mut size)
        };
        let mut bytes = vec![0; size];
        // SAFETY: as above, and the buffer has the size that NVRTC asked for.
        unsafe { self.library.get::<GetText>(getter)?(program, bytes.as_mut_ptr()) };
        let text = CStr::from_bytes_until_nul(&bytes).unwrap_or_default();
        Ok(text.to_string_lossy().into_owned())
    }
}
