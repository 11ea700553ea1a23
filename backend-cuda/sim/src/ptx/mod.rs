//! The simulated JIT: checks PTX text as the driver would, and decodes it for the machine.

mod approximate;
mod decode;
mod header;
mod lexer;
mod parser;
mod rounding;
mod syntax;
mod tensor_core;

use std::sync::Arc;

use header::Version;
pub use header::min_version;
use syntax::Variable;
pub use tensor_core::Element;

use crate::machine::heap::Heap;
use crate::machine::kernel::Kernel;
use crate::machine::types::Space;

/// Why a module does not load. Its text is the JIT's log.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("Unsupported .version {version}; current version is '{maximum}'")]
    VersionTooNew { version: Version, maximum: Version },
    #[error(".target sm_{target} needs .version {minimum} or later")]
    VersionTooOld { target: u32, minimum: Version },
    #[error("unknown .target sm_{target}")]
    UnknownTarget { target: u32 },
    #[error("code for .target sm_{target} does not run on sm_{sm}")]
    WrongTarget { target: u32, sm: u32 },
    #[error("this driver cannot compile for sm_{sm}")]
    UnknownGpu { sm: u32 },
    #[error("no room for the module's global variables")]
    OutOfMemory,
    #[error("line {line}: {message}")]
    Invalid { line: u32, message: String },
}

impl LoadError {
    fn at(line: u32, message: impl ToString) -> Self {
        let message = message.to_string();
        Self::Invalid { line, message }
    }
}

/// The GPU that a module is compiled for.
pub struct Hardware {
    pub sm: u32,
    /// The types of input for which `mma.sync` gives a wrong result.
    pub faulty_mma: Vec<Element>,
}

#[derive(Default)]
pub struct Module {
    pub kernels: Vec<Arc<Kernel>>,
    /// The allocations that hold its `.global` variables.
    globals: Vec<u64>,
}

impl Module {
    /// `driver` is what `cuDriverGetVersion` returns.
    pub fn load(
        text: &[u8],
        driver: u32,
        hardware: &Hardware,
        heap: &mut Heap,
    ) -> Result<Self, LoadError> {
        let syntax = parser::parse(&lexer::tokenize(text)?)?;
        syntax.header.check(driver, hardware.sm)?;
        let mut module = Self::default();
        match module.fill(&syntax, hardware, heap) {
            Ok(()) => Ok(module),
            Err(error) => {
                module.unload(heap);
                Err(error)
            }
        }
    }

    pub fn unload(self, heap: &mut Heap) {
        for address in self.globals {
            heap.free(address);
        }
    }

    fn fill(
        &mut self,
        syntax: &syntax::Module,
        hardware: &Hardware,
        heap: &mut Heap,
    ) -> Result<(), LoadError> {
        let mut variables = Vec::new();
        for variable in &syntax.variables {
            let address = (variable.space == Space::Global)
                .then(|| allocate(variable, heap).ok_or(LoadError::OutOfMemory))
                .transpose()?;
            self.globals.extend(address);
            variables.push((variable, address));
        }
        for entry in &syntax.entries {
            if self.kernels.iter().any(|kernel| kernel.name == entry.name) {
                let message = format!("'{}' is defined twice", entry.name);
                return Err(LoadError::at(entry.line, message));
            }
            let kernel = decode::kernel(entry, syntax.header, hardware, &variables)?;
            self.kernels.push(Arc::new(kernel));
        }
        Ok(())
    }
}

fn allocate(variable: &Variable, heap: &mut Heap) -> Option<u64> {
    let size = variable.size?;
    let address = heap.allocate(size)?;
    let (initial, rest) = heap
        .bytes(address, size)?
        .split_at_mut(variable.initial.len());
    initial.copy_from_slice(&variable.initial);
    rest.fill(0);
    Some(address)
}
