//! The `Device` trait for the CPU.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tripod_compiler::directives::{self, Checked};
use tripod_core::backend::{
    Device, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region, check_limits, warn,
};
use tripod_core::{BindingKind, Capability, DeviceInfo, Error, Execution, Kernel, Limits, Result};

use crate::check::{Checker, Settings};
use crate::cost::{CostHistory, launch_class};
use crate::foreign::Staged;
use crate::grid::Threads;
use crate::host::{Resources, Routine};
use crate::instruction_set::InstructionSet;
use crate::interpreter::{Events, Plan, SUBGROUP_SIZE};
use crate::jit::{self, Unavailable};
use crate::locks::{Access, Buffer, Memory, has_aliased_write, with_locks};
use crate::memory::{HostBuffer, Words, with_scratch};
use crate::native::{self, Frame, Generated};
use crate::transfer;

/// The largest kernel from `kernels!` whose subgroups are a gang's usual size. A larger one has those of
/// a run-time kernel.
const NATIVE_SUBGROUP_STATEMENTS: usize = 4000;

/// How a device runs its kernels.
pub(crate) enum Mode {
    Native {
        uses_host_routines: bool,
        uses_jit: bool,
    },
    Interpreter,
    Checking(Settings),
}

pub(crate) struct CpuDevice {
    info: DeviceInfo,
    instruction_set: InstructionSet,
    threads: Threads,
    mode: Mode,
    /// The scratch buffers of host routines, kept between launches.
    workspace: Mutex<Vec<HostBuffer>>,
}

/// What a `RawKernel` of this backend holds.
struct Loaded {
    code: CpuKernel,
    /// What it does to each binding, and what the binding's address must be a multiple of.
    accesses: Vec<(Access, usize)>,
    history: CostHistory,
}

enum CpuKernel {
    Native(native::Loaded),
    Jit(jit::Code),
    Host(Arc<Routine>),
    Interpreted {
        plan: Plan,
        reason: String,
    },
    Checked {
        plan: Plan,
        checked: Box<Checked>,
        settings: Settings,
    },
}

impl CpuDevice {
    pub(crate) fn new(
        info: DeviceInfo,
        instruction_set: InstructionSet,
        threads: Threads,
        mode: Mode,
    ) -> Self {
        Self {
            info,
            instruction_set,
            threads,
            mode,
            workspace: Mutex::default(),
        }
    }

    #[cold]
    fn failure(&self, reason: &str) -> Error {
        Error::Backend {
            device: self.info.name.clone(),
            reason: reason.to_owned(),
        }
    }

    #[inline]
    fn words<'a>(&self, region: Region<'a>) -> Result<(&'a Buffer, Words<'a>)> {
        let buffer = region.buffer.get::<Buffer>()?;
        let part = match &buffer.memory {
            Memory::Own(memory) => memory.all().part(region.offset, region.bytes),
            Memory::Foreign(memory) if !memory.start().cast::<u32>().is_aligned() => {
                let problem = "it starts halfway through a word, so only a launch can use it";
                return Err(Error::invalid_argument(
                    &self.info.name,
                    "use adopted memory",
                    problem,
                ));
            }
            Memory::Foreign(memory) => memory.words(region.offset, region.bytes),
        };
        let part = part.ok_or_else(|| self.failure("a range lies outside its buffer"))?;
        Ok((buffer, part))
    }

    /// A copy for each adopted argument that the kernel cannot take in place, with its position.
    #[inline]
    fn stage(
        &self,
        kernel: &Loaded,
        arguments: &[RawArgument<'_>],
    ) -> Result<Vec<(usize, Staged)>> {
        let mut staged = Vec::new();
        let numbered = arguments.iter().zip(&kernel.accesses).enumerate();
        for (at, (argument, &(access, alignment))) in numbered {
            if let RawArgument::Buffer(region) = *argument
                && let Memory::Foreign(memory) = region.buffer.get::<Buffer>()?.memory
                && let Some(part) = memory.part(region.offset, region.bytes)
                && !part.is_words(alignment)
            {
                let copy = Staged::new(part, access);
                staged.push((at, copy.ok_or_else(|| self.out_of_memory(region.bytes))?));
            }
        }
        Ok(staged)
    }

    #[cold]
    fn out_of_memory(&self, bytes: u64) -> Error {
        Error::OutOfMemory {
            device: self.info.name.clone(),
            bytes,
            reason: "the system is out of memory".to_owned(),
        }
    }

    fn transfer(
        &self,
        region: Region<'_>,
        access: Access,
        work: impl FnOnce(Words<'_>),
    ) -> Result<()> {
        let (buffer, words) = self.words(region)?;
        with_locks(&mut [(buffer, access)], |_| work(words));
        Ok(())
    }

    fn load_checked(kernel: &Kernel, settings: &Settings) -> Result<CpuKernel> {
        let interface = kernel.interface();
        if let Err(excess) = check_limits("WebGPU by default", &Limits::default(), interface) {
            warn(format_args!(
                "{excess}, so it may not load on other devices"
            ));
        }
        let checked = directives::compile(kernel.files(), interface, settings.finite)
            .map_err(Error::compile)?;
        let size = settings.subgroup_size_for(&checked.program);
        if let Some(wanted) = settings.subgroup_size.filter(|&it| it != size) {
            warn(format_args!(
                "kernel `{}` has cooperative matrices, so it runs in subgroups of {size}, not {wanted}",
                kernel.name()
            ));
        }
        Ok(CpuKernel::Checked {
            plan: Plan::new(&checked.program, settings.events(), size),
            checked: Box::new(checked),
            settings: settings.clone(),
        })
    }

    fn interpret(kernel: &Kernel, reason: String) -> Result<CpuKernel> {
        let plan = Plan::new(&*kernel.program()?, Events::None, SUBGROUP_SIZE);
        Ok(CpuKernel::Interpreted { plan, reason })
    }

    fn load_native(&self, kernel: &Kernel, uses_jit: bool) -> Result<CpuKernel> {
        static WARNING: Once = Once::new();
        let generated = kernel
            .native()
            .and_then(|it| it.downcast_ref::<Generated>());
        let fallback = match generated.and_then(|it| it.load(self.instruction_set)) {
            Some((code, is_best)) if is_best || !uses_jit => return Ok(CpuKernel::Native(code)),
            other => other.map(|it| it.0),
        };
        // A kernel from `kernels!` has the same subgroups in every build.
        let program = kernel.program()?;
        let is_built = generated.is_some() && program.body.size() <= NATIVE_SUBGROUP_STATEMENTS;
        let subgroup_size = (!is_built).then_some(SUBGROUP_SIZE as u32);
        let compiled = match uses_jit {
            true => jit::Code::compile(&program, self.instruction_set, subgroup_size),
            false => Err(Unavailable::TurnedOff),
        };
        match (compiled, fallback) {
            (Ok(code), _) => Ok(CpuKernel::Jit(code)),
            (Err(_), Some(code)) => Ok(CpuKernel::Native(code)),
            (Err(reason), None) => {
                match reason {
                    Unavailable::TurnedOff => {}
                    Unavailable::TooLarge => warn(format_args!(
                        "kernel `{}` is interpreted on the CPU, because {reason}",
                        kernel.name()
                    )),
                    _ => WARNING.call_once(|| {
                        warn(format_args!("some kernels are interpreted on the CPU, and so are slow, because {reason}"));
                    }),
                }
                Self::interpret(kernel, reason.to_string())
            }
        }
    }

    /// The caller must hold the locks of `uses`, which are all the buffers in the frame.
    fn run(
        &self,
        kernel: &Loaded,
        frame: &Frame<'_>,
        values: Words<'_>,
        uses: &[(&Buffer, Access)],
    ) -> Result<()> {
        let history = (&kernel.history, |groups| {
            launch_class(groups, frame.bindings, values)
        });
        let misfit = || self.failure("the bindings do not fit the kernel");
        let finished = match &kernel.code {
            CpuKernel::Host(routine) => {
                if has_aliased_write(uses) {
                    return Err(self.failure("a buffer that may be written is given twice"));
                }
                let resources = Resources {
                    device: &self.info.name,
                    instruction_set: self.instruction_set,
                    threads: &self.threads,
                    workspace: &self.workspace,
                };
                // SAFETY: the locks keep other threads out, and no written buffer is bound twice.
                // Values are copies that belong to this launch.
                return unsafe { routine.run(resources, frame.bindings, frame.groups) };
            }
            CpuKernel::Native(code) => {
                let code = code.with(frame).ok_or_else(misfit)?;
                self.threads
                    .run_measured(frame.groups, code.cost(), history, |groups| {
                        with_scratch(code.scratch_words(), |scratch| code.run(groups, scratch))
                    })
            }
            CpuKernel::Jit(code) => {
                let ready = code.with(frame).ok_or_else(misfit)?;
                self.threads
                    .run_measured(frame.groups, code.cost, history, |groups| {
                        with_scratch(code.scratch_words(), |scratch| ready.run(groups, scratch))
                    })
            }
            CpuKernel::Interpreted { plan, .. } => {
                self.threads
                    .run_measured(frame.groups, plan.cost, history, |groups| {
                        with_scratch(plan.scratch_words(), |scratch| {
                            plan.run(self.instruction_set, frame, groups, scratch, None)
                        })
                    })
            }
            CpuKernel::Checked {
                plan,
                checked,
                settings,
            } => {
                let checker = Mutex::new(Checker::new(checked, settings));
                let finished = self.threads.run(frame.groups, plan.cost, |groups| {
                    with_scratch(plan.scratch_words(), |scratch| {
                        plan.run(
                            self.instruction_set,
                            frame,
                            groups,
                            scratch,
                            Some(&mut *checker.lock()),
                        )
                    })
                });
                let (checker, name) = (checker.into_inner(), &checked.program.name);
                settings.printer.print(name, checker.output);
                if let Some(finding) = checker.finding {
                    return Err(Error::KernelBug {
                        device: self.info.name.clone(),
                        kernel: name.clone(),
                        finding: checked.source.error(&finding).to_string(),
                    });
                }
                finished
            }
        };
        match finished {
            true => Ok(()),
            false => {
                Err(self
                    .failure("there is no memory for the kernel's private and workgroup variables"))
            }
        }
    }
}

impl Device for CpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn stream(&self) -> Result<RawStream> {
        Ok(RawStream::new(()))
    }

    fn alloc(&self, bytes: u64) -> Result<RawBuffer> {
        HostBuffer::new(bytes)
            .map(|memory| RawBuffer::new(Buffer::new(Memory::Own(memory))))
            .ok_or_else(|| self.out_of_memory(bytes))
    }

    fn load(&self, kernel: &Kernel) -> Result<RawKernel> {
        let code = match (&self.mode, Routine::of(kernel)) {
            (Mode::Checking(settings), _) => Self::load_checked(kernel, settings)?,
            (Mode::Interpreter, _) => {
                Self::interpret(kernel, "the device is `cpu:interpreter`".to_owned())?
            }
            (
                Mode::Native {
                    uses_host_routines, ..
                },
                Some(routine),
            ) if *uses_host_routines => CpuKernel::Host(routine),
            (Mode::Native { uses_jit, .. }, _) => self.load_native(kernel, *uses_jit)?,
        };
        let bindings = kernel.interface().bindings.iter();
        let has_long_atomics = (kernel.interface().requires).contains(&Capability::I64Atomics);
        let accesses = Vec::from_iter(bindings.map(|it| match it.kind {
            BindingKind::ReadWrite
                if has_long_atomics && it.scalar.is_none_or(|it| it.bytes() == 8) =>
            {
                (Access::Write, 8)
            }
            BindingKind::ReadWrite => (Access::Write, 4),
            _ => (Access::Read, 4),
        }));
        Ok(RawKernel::new(Loaded {
            code,
            accesses,
            history: CostHistory::default(),
        }))
    }

    fn execution(&self, kernel: &RawKernel) -> Execution {
        match kernel.get::<Loaded>().map(|it| &it.code) {
            Ok(CpuKernel::Interpreted { reason, .. }) => Execution::Interpreted(reason.clone()),
            Ok(CpuKernel::Checked { .. }) => {
                Execution::Interpreted("it is being checked".to_owned())
            }
            Ok(CpuKernel::Host(_)) => Execution::Twin,
            _ => Execution::Native,
        }
    }

    fn launch(
        &self,
        _: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        groups: [u32; 3],
    ) -> Result<()> {
        // Values come at any alignment, and kernels read aligned words.
        let mut values = SmallVec::<[AtomicU32; 64]>::new();
        for argument in arguments {
            if let RawArgument::Value(bytes) = argument {
                values.extend(
                    bytes
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&word| u32::from_ne_bytes(word).into()),
                );
            }
        }
        let kernel: &Loaded = kernel.get()?;
        let staged = self.stage(kernel, arguments)?;
        let mut rest = &values[..];
        let mut bindings = SmallVec::<[Words<'_>; 8]>::new();
        let mut uses = SmallVec::<[(&Buffer, Access); 8]>::new();
        for (argument, &(access, _)) in arguments.iter().zip(&kernel.accesses) {
            bindings.push(match *argument {
                RawArgument::Buffer(region) => {
                    let (buffer, words) = match staged.iter().find(|it| it.0 == bindings.len()) {
                        Some((_, copy)) => (region.buffer.get()?, copy.words()),
                        None => self.words(region)?,
                    };
                    uses.push((buffer, access));
                    words
                }
                RawArgument::Value(bytes) => {
                    rest.split_off(..bytes.len() / 4).unwrap_or_default().into()
                }
                _ => return Err(self.failure("it was given an unknown kind of argument")),
            });
        }
        let bindings = &bindings;
        with_locks(&mut uses, |uses| {
            staged.iter().for_each(|it| it.1.copy_in());
            self.run(kernel, &Frame { bindings, groups }, values[..].into(), uses)?;
            staged.iter().for_each(|it| it.1.copy_out());
            Ok(())
        })
    }

    fn write(&self, _: &RawStream, to: Region<'_>, data: &[u8]) -> Result<()> {
        self.transfer(to, Access::Write, |to| {
            transfer::write(&self.threads, to, data)
        })
    }

    fn read(&self, _: &RawStream, from: Region<'_>, data: &mut [u8]) -> Result<()> {
        self.transfer(from, Access::Read, |from| {
            transfer::read(&self.threads, from, data)
        })
    }

    fn copy(&self, _: &RawStream, from: Region<'_>, to: Region<'_>) -> Result<()> {
        let ((source, from), (target, to)) = (self.words(from)?, self.words(to)?);
        let uses = &mut [(source, Access::Read), (target, Access::Write)];
        with_locks(uses, |_| transfer::copy(&self.threads, from, to));
        Ok(())
    }

    fn fill(&self, _: &RawStream, to: Region<'_>, word: u32) -> Result<()> {
        self.transfer(to, Access::Write, |to| {
            transfer::fill(&self.threads, to, word)
        })
    }

    fn record(&self, _: &RawStream) -> Result<RawEvent> {
        Ok(RawEvent::new(Instant::now()))
    }

    fn wait(&self, _: &RawStream, _: &RawEvent) -> Result<()> {
        Ok(())
    }

    fn is_done(&self, _: &RawEvent) -> Result<bool> {
        Ok(true)
    }

    fn synchronize_event(&self, _: &RawEvent) -> Result<()> {
        Ok(())
    }

    fn elapsed(&self, start: &RawEvent, end: &RawEvent) -> Result<Duration> {
        Ok(end
            .get::<Instant>()?
            .saturating_duration_since(*start.get()?))
    }

    fn synchronize(&self, _: &RawStream) -> Result<()> {
        Ok(())
    }
}
