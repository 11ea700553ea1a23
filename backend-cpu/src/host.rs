//! Host routines: Rust functions that run in place of a kernel's WGSL. `tripod::host` has an example.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tripod_core::{Binding, BindingKind, Element, Error, Interface, Kernel, Result};

use crate::grid::Threads;
use crate::instruction_set::InstructionSet;
use crate::memory::{HostBuffer, Words, with_scratch};

/// Returns a copy of `kernel` that the CPU runs by calling `routine` once for each launch.
///
/// The routine must give the same answers as the WGSL. Profiles show it by `name`. Keep the result,
/// because each device loads each kernel once.
///
/// An error from the routine is the launch's error, and so is a panic. The launch's buffers are
/// locked while it runs, so it must not pass them to Tripod.
#[must_use]
#[doc(alias = "twin")]
pub fn attach(
    kernel: &Kernel,
    name: &str,
    routine: impl Fn(&Context<'_>) -> Result<()> + Send + Sync + 'static,
) -> Kernel {
    let routine = Routine {
        name: name.to_owned(),
        interface: kernel.interface().clone(),
        run: Box::new(routine),
    };
    kernel.with_host_routine(name, Arc::new(routine))
}

type Function = dyn Fn(&Context<'_>) -> Result<()> + Send + Sync;

/// What `attach` stores in a kernel.
pub(crate) struct Routine {
    name: String,
    interface: Interface,
    run: Box<Function>,
}

/// What a device lends to its routines.
pub(crate) struct Resources<'a> {
    pub(crate) device: &'a str,
    pub(crate) instruction_set: InstructionSet,
    pub(crate) threads: &'a Threads,
    /// Scratch buffers that are not in use. Nested borrows take them in stack order.
    pub(crate) workspace: &'a Mutex<Vec<HostBuffer>>,
}

impl Routine {
    /// The routine that was attached to `kernel`. One that was made for other bindings does not
    /// count, since the launch locks and checks its buffers by the kernel's.
    pub(crate) fn of(kernel: &Kernel) -> Option<Arc<Self>> {
        let routine: Arc<Self> = kernel.host_routine()?.clone().downcast().ok()?;
        (routine.interface.bindings == kernel.interface().bindings).then_some(routine)
    }

    /// # Safety
    ///
    /// Until this returns, nothing else may write any of `arguments`, or read one that is for a
    /// `read_write` binding. Such an argument must not overlap another.
    pub(crate) unsafe fn run(
        &self,
        resources: Resources<'_>,
        arguments: &[Words<'_>],
        groups: [u32; 3],
    ) -> Result<()> {
        let context = Context {
            routine: self,
            resources,
            arguments,
            is_borrowed: arguments.iter().map(|_| false.into()).collect(),
            groups,
        };
        context.catching(|| (self.run)(&context))
    }
}

/// One launch's arguments, and the device's threads and scratch memory, for a host routine.
///
/// Bindings have their names in the WGSL. Asking for one that the kernel does not use, or as
/// another kind or type than it has, is an error.
pub struct Context<'a> {
    routine: &'a Routine,
    resources: Resources<'a>,
    arguments: &'a [Words<'a>],
    /// Whether `output` has returned each argument.
    is_borrowed: SmallVec<[AtomicBool; 16]>,
    groups: [u32; 3],
}

impl<'a> Context<'a> {
    /// The value of a uniform or an immediate.
    pub fn value<T: Element>(&self, name: &str) -> Result<T> {
        let (_, words) = self.argument::<T>(name, "value", BindingKind::is_value)?;
        // As in a launch, a struct may be padded to 16 bytes.
        let (size, given) = (size_of::<T>() as u64, words.bytes());
        if !(given..=given.next_multiple_of(16)).contains(&size.next_multiple_of(4)) {
            return Err(self.error(format_args!("`{name}` has {given} bytes, not {size}")));
        }
        let mut value = T::zeroed();
        words.read(bytemuck::bytes_of_mut(&mut value));
        Ok(value)
    }

    /// The whole elements in a `read` storage binding.
    pub fn input<T: Element>(&self, name: &str) -> Result<&'a [T]> {
        let (_, words) = self.argument::<T>(name, "input", |it| it == BindingKind::Read)?;
        // SAFETY: the caller of `Routine::run` guarantees that nothing writes it.
        Ok(unsafe { &*self.elements(words)? })
    }

    /// The whole elements in a `read_write` storage binding. It can be taken once in a launch.
    pub fn output<T: Element>(&self, name: &str) -> Result<&'a mut [T]> {
        let (at, words) = self.argument::<T>(name, "output", |it| it == BindingKind::ReadWrite)?;
        let elements = self.elements(words)?;
        if self.is_borrowed[at].swap(true, Ordering::Relaxed) {
            return Err(self.error(format_args!("it asked for the output `{name}` twice")));
        }
        // SAFETY: the caller of `Routine::run` guarantees that nothing else uses it, and the flag
        // makes this the only reference.
        Ok(unsafe { &mut *elements })
    }

    /// The workgroups that the launch asked for, along each axis.
    pub fn groups(&self) -> [u32; 3] {
        self.groups
    }

    /// The device's instruction set, which the processor is known to have.
    pub fn instruction_set(&self) -> InstructionSet {
        self.resources.instruction_set
    }

    /// The device's threads, the calling one included. For a run to repeat bit for bit, the order
    /// of a sum must not depend on this.
    pub fn threads(&self) -> usize {
        self.resources.threads.count()
    }

    /// Calls `task` with each index below `count`, on the device's threads.
    ///
    /// `cost` is about how many simple operations one task does. It decides how many threads are
    /// worth waking. If a task fails, others may be skipped and an error is returned.
    pub fn for_each(
        &self,
        count: usize,
        cost: u64,
        task: impl Fn(usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = u32::try_from(count)
            .map_err(|_| self.error(format_args!("{count} tasks are more than 2^32 - 1")))?;
        let failure = OnceLock::new();
        self.resources.threads.run([count, 1, 1], cost, |mut ids| {
            // A panic that left a worker thread would abort the process.
            let outcome = self.catching(|| ids.try_for_each(|[id, ..]| task(id as usize)));
            outcome.map_err(|error| failure.get_or_init(|| error)).ok()
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// [`Self::for_each`] with a task for each chunk of `len` elements of `data`, which gets the
    /// chunk's index and the chunk. The last one may be shorter.
    pub fn for_each_chunk<T: Send>(
        &self,
        data: &mut [T],
        len: usize,
        cost: u64,
        task: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        if len == 0 {
            return Err(self.error("it asked for chunks of no elements"));
        }
        let count = data.len().div_ceil(len);
        let chunks = Mutex::new(data.chunks_mut(len).enumerate());
        self.for_each(count, cost, |_| {
            let next = chunks.lock().next();
            next.map_or(Ok(()), |(index, chunk)| task(index, chunk))
        })
    }

    /// Lends `len` elements with arbitrary values, aligned to 64 bytes. The device keeps the memory
    /// for later launches, outside its pool. Calls may nest.
    ///
    /// After [`Error::OutOfMemory`] the device releases its pool and runs the routine once more, so
    /// a routine that updates a buffer in place must call this before it starts to.
    pub fn with_scratch<T: Element, R>(
        &self,
        len: usize,
        work: impl FnOnce(&mut [T]) -> Result<R>,
    ) -> Result<R> {
        let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
        let kept = self.resources.workspace.lock().pop();
        let memory = kept
            .filter(|it| it.all().bytes() >= bytes)
            .or_else(|| HostBuffer::new(bytes))
            .ok_or_else(|| Error::OutOfMemory {
                device: self.resources.device.to_owned(),
                bytes,
                reason: "the system is out of memory".to_owned(),
            })?;
        // SAFETY: this call owns the memory until it puts it back.
        let outcome = work(&mut unsafe { &mut *self.elements(memory.all())? }[..len]);
        self.resources.workspace.lock().push(memory);
        outcome
    }

    /// [`Self::with_scratch`] for a task's small blocks. Each thread keeps its own, so they stay in
    /// its core's cache. Running out of this memory does not run the routine again.
    pub fn with_thread_scratch<T: Element, R>(
        &self,
        len: usize,
        work: impl FnOnce(&mut [T]) -> Result<R>,
    ) -> Result<R> {
        let words = len.saturating_mul(size_of::<T>()).div_ceil(4);
        let outcome = with_scratch(words, |memory| {
            // SAFETY: `with_scratch` lends the memory to this call alone.
            let elements = self.elements(memory).map(|it| unsafe { &mut *it });
            Some(elements.and_then(|it| work(&mut it[..len])))
        });
        outcome
            .unwrap_or_else(|| Err(self.error("there is no memory for a thread's scratch space")))
    }

    /// An error for the routine to return, which names it, the kernel and the device.
    #[cold]
    pub fn error(&self, problem: impl fmt::Display) -> Error {
        let (name, kernel) = (&self.routine.name, &self.routine.interface.entry);
        Error::Backend {
            device: self.resources.device.to_owned(),
            reason: format!("host routine `{name}` of kernel `{kernel}`: {problem}"),
        }
    }

    /// The index and the memory of a binding that is of the right kind and holds `T`s.
    fn argument<T: Element>(
        &self,
        name: &str,
        kind: &str,
        is_kind: fn(BindingKind) -> bool,
    ) -> Result<(usize, Words<'a>)> {
        let mut all = self.routine.interface.bindings.iter().zip(self.arguments);
        let at = all.position(|(it, _)| it.name == name && is_kind(it.kind));
        let at = at.ok_or_else(|| self.error(format_args!("there is no {kind} `{name}`")))?;
        let Binding {
            scalar, type_name, ..
        } = &self.routine.interface.bindings[at];
        if scalar.zip(T::SCALAR).is_some_and(|(a, b)| a != b) {
            let asked = std::any::type_name::<T>();
            return Err(self.error(format_args!("`{name}` has type {type_name}, not {asked}")));
        }
        Ok((at, self.arguments[at]))
    }

    /// The memory as whole, aligned elements. They are valid, since every word is initialised and
    /// an `Element` allows any bits.
    fn elements<T: Element>(&self, words: Words<'_>) -> Result<*mut [T]> {
        let (start, name) = (words.start().cast::<T>(), std::any::type_name::<T>());
        match (words.data_bytes() as usize).checked_div(size_of::<T>()) {
            Some(len) if start.is_aligned() => Ok(std::ptr::slice_from_raw_parts_mut(start, len)),
            _ => Err(self.error(format_args!("{name} is empty, or needs more alignment"))),
        }
    }

    fn catching(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(self.error("it panicked")))
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.routine.name).finish()
    }
}
