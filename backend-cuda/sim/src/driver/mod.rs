//! The driver's state: devices, their primary contexts, and what handles stand for.

pub mod pinned;
pub mod streams;
pub mod work;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};
use std::thread::ThreadId;
use std::time::Instant;

use crate::code::{Code, Result};
use crate::machine::heap::Heap;
use crate::machine::kernel::Kernel;
use crate::profile::{Gpu, Profile};
use crate::ptx::Module;
use pinned::Pinned;
use streams::Stream;
use work::Mark;

/// What callers hold for a context, stream, event, module or function. It is never used twice.
pub type Handle = usize;

const FIRST_CONTEXT: Handle = 0x100;
const FIRST_HANDLE: Handle = 0x1000;

thread_local! {
    static CONTEXT_STACK: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

/// Works on this thread's stack of contexts, which is gone once the thread has begun to end.
pub fn context_stack<T>(action: impl FnOnce(&mut Vec<Handle>) -> T) -> Result<T> {
    let result = CONTEXT_STACK.try_with(|stack| action(&mut stack.borrow_mut()));
    result.or(Err(Code::INVALID_CONTEXT))
}

pub struct Event {
    pub timed: bool,
    pub recorded: Option<(Mark, Arc<OnceLock<Instant>>)>,
}

pub struct Function {
    pub module: Handle,
    pub kernel: Arc<Kernel>,
    pub max_dynamic_shared: usize,
}

pub struct Context {
    retains: u32,
    /// A sticky error. It survives the context's release, since only a new process clears one.
    sticky: Option<Code>,
    default_stream: Handle,
    thread_streams: HashMap<ThreadId, Handle>,
    pub heap: Heap,
    pub events: BTreeMap<Handle, Event>,
    pub modules: BTreeMap<Handle, Module>,
    pub functions: BTreeMap<Handle, Function>,
}

#[derive(Default)]
pub struct Driver {
    pub profile: Profile,
    misconfigured: bool,
    /// One for each GPU, once `cuInit` has succeeded.
    pub contexts: Vec<Context>,
    pub pinned: Pinned,
    /// The `mma.sync` instructions that warps have taken, on all GPUs.
    pub mma_count: u64,
    streams: BTreeMap<Handle, Stream>,
    submissions: u64,
    handles: usize,
    /// What has happened since a test last asked. Nothing is kept until it first does.
    pub log: Option<Vec<String>>,
}

impl Driver {
    pub fn from_environment() -> Self {
        let profile = Profile::read(|name| std::env::var(name).ok())
            .inspect_err(|error| crate::report(error));
        Self {
            misconfigured: profile.is_err(),
            profile: profile.unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn note(&mut self, entry: impl ToString) {
        if let Some(log) = &mut self.log {
            log.push(entry.to_string());
        }
    }

    /// Applies the injected failures to a call of `function`.
    pub fn intercept(&mut self, function: &str) -> Result {
        self.note(function);
        let injections = self.profile.injections.iter_mut();
        let outcomes = injections.map(|injection| injection.intercept(function));
        // Each must count the call, even after another has failed it.
        let outcome = outcomes.fold(Ok(()), Result::and);
        if let Err(code) = outcome
            && code.is_sticky()
            && let Ok(context) = self.context()
        {
            context.sticky = Some(code);
        }
        outcome
    }

    pub fn initialise(&mut self) -> Result {
        if self.misconfigured {
            return Err(Code::INVALID_VALUE);
        }
        if self.profile.gpus.is_empty() {
            return Err(Code::NO_DEVICE);
        }
        for device in self.contexts.len()..self.profile.gpus.len() {
            self.contexts.push(Context {
                retains: 0,
                sticky: None,
                default_stream: 0,
                thread_streams: HashMap::new(),
                heap: Heap::new(device, self.profile.memory),
                events: BTreeMap::new(),
                modules: BTreeMap::new(),
                functions: BTreeMap::new(),
            });
        }
        Ok(())
    }

    pub fn device_count(&self) -> Result<usize> {
        match self.contexts.len() {
            0 => Err(Code::NOT_INITIALIZED),
            count => Ok(count),
        }
    }

    pub fn device(&self, ordinal: i32) -> Result<usize> {
        let count = self.device_count()?;
        let device = usize::try_from(ordinal).ok();
        device
            .filter(|&device| device < count)
            .ok_or(Code::INVALID_DEVICE)
    }

    pub fn gpu(&self, ordinal: i32) -> Result<&Gpu> {
        Ok(&self.profile.gpus[self.device(ordinal)?])
    }

    pub fn device_of(&self, context: Handle) -> Result<usize> {
        let device = context.wrapping_sub(FIRST_CONTEXT);
        (device < self.device_count()?)
            .then_some(device)
            .ok_or(Code::INVALID_CONTEXT)
    }

    /// The device whose context is current on this thread, if that context is usable.
    pub fn current(&self) -> Result<usize> {
        let top = context_stack(|stack| stack.last().copied())?;
        let device = self.device_of(top.unwrap_or(0))?;
        match self.contexts[device] {
            Context { retains: 0, .. } => Err(Code::CONTEXT_IS_DESTROYED),
            Context { sticky, .. } => sticky.map_or(Ok(device), Err),
        }
    }

    pub fn context(&mut self) -> Result<&mut Context> {
        let device = self.current()?;
        Ok(&mut self.contexts[device])
    }

    pub fn new_handle(&mut self) -> Handle {
        self.handles += 1;
        FIRST_HANDLE + self.handles
    }

    pub fn create_stream(&mut self, device: usize, blocking: bool) -> Handle {
        let handle = self.new_handle();
        self.streams.insert(handle, Stream::new(device, blocking));
        handle
    }

    pub fn retain(&mut self, ordinal: i32) -> Result<Handle> {
        let device = self.device(ordinal)?;
        self.contexts[device].sticky.map_or(Ok(()), Err)?;
        if self.contexts[device].retains == 0 {
            self.contexts[device].default_stream = self.create_stream(device, true);
        }
        self.contexts[device].retains += 1;
        Ok(FIRST_CONTEXT + device)
    }

    /// The last release destroys all that the context holds, and its unfinished work.
    pub fn release(&mut self, ordinal: i32) -> Result {
        let device = self.device(ordinal)?;
        let context = &mut self.contexts[device];
        context.retains = context
            .retains
            .checked_sub(1)
            .ok_or(Code::INVALID_CONTEXT)?;
        if context.retains == 0 {
            context.heap.free_all();
            context.events.clear();
            context.thread_streams.clear();
            context.modules.clear();
            context.functions.clear();
            self.streams.retain(|_, stream| stream.device != device);
        }
        Ok(())
    }
}
