//! What the code from `kernels!` is built on. **Internal**: it changes with the compiler.

mod atomics;

pub use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

pub use tripod_compiler::ir::{AtomicOp, Binary, SubgroupOp, Unary};

pub use crate::__native_kernel as native_kernel;
use crate::InstructionSet;
pub use crate::grid::Groups;
use crate::instruction_set::has_ice_lake_avx512;
use crate::memory::Words;
pub use atomics::{Privatised, Word};
pub(crate) use atomics::{update, update_pair};

/// What every workgroup of a launch sees.
pub struct Frame<'a> {
    pub(crate) bindings: &'a [Words<'a>],
    /// `num_workgroups`.
    pub groups: [u32; 3],
}

impl Frame<'_> {
    /// The start of a binding.
    #[inline]
    pub fn words(&self, binding: usize) -> *mut u32 {
        self.bindings[binding].start()
    }

    /// Privatises this thread's atomics on a binding.
    ///
    /// # Safety
    ///
    /// `scratch` must be `PRIVATISED_WORDS` words that nothing else uses while the result lives.
    pub unsafe fn privatise(
        &self,
        binding: usize,
        op: AtomicOp,
        scratch: *mut u32,
    ) -> Privatised<'_> {
        // SAFETY: the caller vouches for the same.
        unsafe { Privatised::new(self.bindings[binding], op, scratch) }
    }

    /// The length of the run-time array at `offset` in a binding. It is below 2^31, unless the
    /// stride is half a word.
    #[inline]
    pub fn array_length(&self, binding: usize, offset: u32, stride: u32) -> u32 {
        self.bindings[binding].array_length(offset, stride)
    }
}

/// Runs workgroups, with the thread's scratch space.
pub type Entry = unsafe fn(&Frame<'_>, Groups<'_>, *mut u32);

/// One kernel, compiled for each instruction set.
pub struct Code {
    avx512: Option<Entry>,
    avx2: Option<Entry>,
    baseline: Entry,
    /// Whether the JIT has a faster form for AVX-512, AVX2 and NEON. This code is then its fallback.
    is_outdone: [bool; 3],
    min_bytes: &'static [u64],
    scratch_words: usize,
    cost: u64,
}

impl Code {
    /// # Safety
    ///
    /// On a processor with its instruction set, and given bindings of at least `min_bytes` and
    /// `scratch_words` of scratch space, each entry must follow the rules in `memory.rs`.
    pub const unsafe fn new(
        (avx512, avx2, baseline): (Option<Entry>, Option<Entry>, Entry),
        is_outdone: [bool; 3],
        min_bytes: &'static [u64],
        scratch_words: usize,
        cost: u64,
    ) -> Self {
        Self {
            avx512,
            avx2,
            baseline,
            is_outdone,
            min_bytes,
            scratch_words,
            cost,
        }
    }
}

/// Compiles a function for the baseline, and for the modules of `simd` that `sets` names.
#[doc(hidden)]
#[macro_export]
macro_rules! __native_kernel {
    (sets: [$avx2:ident $($avx512:ident)?], is_outdone: $outdone:expr, min_bytes: $bytes:expr, scratch_words: $words:expr, cost: $cost:expr, $run:item) => {{
        const ENTRIES: (Option<$crate::native::Entry>, Option<$crate::native::Entry>, $crate::native::Entry) = (
            $crate::__native_kernel!(@avx512 [$($avx512)?] $run),
            $crate::__native_kernel!(@x86 __with_avx2 $avx2 $run),
            $crate::__native_kernel!(@entry __with_baseline baseline $run),
        );
        // SAFETY: the compiler wrote the function and these figures together.
        unsafe { $crate::native::Code::new(ENTRIES, $outdone, &$bytes, $words, $cost) }
    }};
    (@avx512 [$set:ident] $run:item) => { $crate::__native_kernel!(@x86 __with_avx512 $set $run) };
    (@avx512 [] $run:item) => { None };
    (@x86 $with:ident $set:ident $run:item) => {{
        #[cfg(target_arch = "x86_64")]
        let entry = Some($crate::__native_kernel!(@entry $with $set $run));
        #[cfg(not(target_arch = "x86_64"))]
        let entry = None;
        entry
    }};
    (@entry $with:ident $set:ident $run:item) => {{
        mod $set {
            use $crate::{native as rt, simd::$set as v};
            $crate::$with! { $run }
        }
        $set::run as $crate::native::Entry
    }};
}

/// What `kernels!` made of one kernel.
pub enum Generated {
    /// Native code.
    Compiled(Code),
    /// Nothing, because rustc would be slow, or make slow code. The JIT compiles it.
    Deferred,
}

impl Generated {
    /// The code for an instruction set that the processor has, and whether to prefer it to the JIT's.
    pub(crate) fn load(&'static self, set: InstructionSet) -> Option<(Loaded, bool)> {
        let Self::Compiled(code) = self else {
            return None;
        };
        let (entry, is_best) = match (set, code.avx512) {
            (InstructionSet::Avx512, Some(entry)) if has_ice_lake_avx512() => (Some(entry), true),
            (InstructionSet::Avx512, avx512) => {
                (code.avx2, avx512.is_none() && !code.is_outdone[0])
            }
            (InstructionSet::Avx2, _) => (code.avx2, !code.is_outdone[1]),
            (InstructionSet::Baseline, _) => {
                (None, cfg!(target_arch = "x86_64") || !code.is_outdone[2])
            }
        };
        let entry = entry.unwrap_or(code.baseline);
        Some((Loaded { code, entry }, is_best))
    }
}

/// Native code that this processor can run.
pub(crate) struct Loaded {
    code: &'static Code,
    entry: Entry,
}

/// The same, with bindings that are large enough for it.
pub(crate) struct Ready<'a>(&'a Loaded, &'a Frame<'a>);

impl Loaded {
    pub(crate) fn with<'a>(&'a self, frame: &'a Frame<'a>) -> Option<Ready<'a>> {
        let (given, least) = (frame.bindings, self.code.min_bytes);
        let fits =
            given.len() == least.len() && given.iter().zip(least).all(|(a, b)| a.bytes() >= *b);
        fits.then_some(Ready(self, frame))
    }
}

impl Ready<'_> {
    pub(crate) fn cost(&self) -> u64 {
        self.0.code.cost
    }

    pub(crate) fn scratch_words(&self) -> usize {
        self.0.code.scratch_words
    }

    /// Runs `groups`, with scratch space that only this thread uses.
    pub(crate) fn run(&self, groups: Groups<'_>, scratch: Words<'_>) -> Option<()> {
        let scratch = scratch.part(0, self.scratch_words() as u64 * 4)?;
        // SAFETY: `load` chose an instruction set that the processor has, `with` checked the
        // bindings, and the scratch space was checked just now: all that `Code::new` asks.
        unsafe { (self.0.entry)(self.1, groups, scratch.start()) };
        Some(())
    }
}

/// What a load of up to four words reads in place of an address that is out of range. Being cold
/// makes the check a predicted branch, where a conditional move would delay the load.
#[cold]
#[inline]
pub fn zeros() -> *mut u32 {
    static ZEROS: [u32; 4] = [0; 4];
    ZEROS.as_ptr().cast_mut()
}
