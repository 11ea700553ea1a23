//! The CPU behind lazy streams, with one injected fault.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tripod::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod::{
    DeclaredDefect, Defect, Device, DeviceInfo, DeviceKind, Execution, Kernel, Result, Wgsl,
};

use crate::queues::{Point, Queues, Work};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    DropsLastWorkgroup,
    IgnoresThirdAxis,
    LaunchesTwice,
    DirtyNewMemory,
    FillsWithOneByte,
    ReordersCopies,
    ReordersWrites,
    IgnoresWaits,
    ReadsWithoutWaiting,
    TimesNothing,
    BindsAtPooledLength,
    BindsOneWordMore,
    IgnoresBindingOffsets,
    IgnoresCopyOffsets,
    StaleUniforms,
    IgnoresOverrides,
    /// Replaces the first text with the second in every kernel.
    Miscompiles(&'static str, &'static str),
    /// It interprets every kernel that has a binding.
    InterpretsSome,
    Panics,
    ListsDefect,
}

struct Faulty {
    fault: Fault,
    info: DeviceInfo,
    cpu: Arc<dyn backend::Device>,
    cpu_stream: RawStream,
    queues: Mutex<Queues>,
}

pub fn open(fault: Fault) -> Device {
    declaring(fault, Vec::new())
}

pub fn declaring(fault: Fault, defects: Vec<DeclaredDefect>) -> Device {
    let cpu = tripod::open("cpu").unwrap().backend().clone();
    let mut info = cpu.info().clone();
    if fault != Fault::InterpretsSome {
        info.kind = DeviceKind::Simulated;
    }
    info.declared_defects = defects;
    info.defects
        .extend((fault == Fault::ListsDefect).then_some(Defect::LongLoopsEndEarly));
    let (cpu_stream, queues) = (cpu.stream().unwrap(), Mutex::default());
    Device::new(Arc::new(Faulty {
        fault,
        info,
        cpu,
        cpu_stream,
        queues,
    }))
}

struct Memory {
    cpu: RawBuffer,
    capacity: u64,
}

struct Loaded {
    cpu: RawKernel,
    /// The uniforms of its first launch.
    first_values: OnceLock<Vec<Option<Vec<u8>>>>,
    is_interpreted: bool,
}

struct Event {
    point: Point,
    time: Arc<OnceLock<Instant>>,
}

/// A region of the CPU's memory, which can wait in a queue.
struct Held {
    buffer: RawBuffer,
    offset: u64,
    bytes: u64,
}

impl Held {
    fn new(
        Region {
            buffer,
            offset,
            bytes,
        }: Region<'_>,
    ) -> Result<Self> {
        Ok(Self {
            buffer: buffer.get::<Memory>()?.cpu.clone(),
            offset,
            bytes,
        })
    }

    fn region(&self) -> Region<'_> {
        Region {
            buffer: &self.buffer,
            offset: self.offset,
            bytes: self.bytes,
        }
    }
}

impl Faulty {
    fn queue(
        &self,
        stream: &RawStream,
        jumps_ahead: bool,
        work: impl FnOnce(&dyn backend::Device, &RawStream) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (cpu, cpu_stream) = (self.cpu.clone(), self.cpu_stream.clone());
        let mut queues = self.queues.lock();
        let pending = queues.pending(*stream.get()?);
        let at = pending.len().saturating_sub(jumps_ahead.into());
        pending.insert(at, Work::Run(Box::new(move || work(&*cpu, &cpu_stream))));
        Ok(())
    }

    fn bind(&self, region: Region<'_>) -> Result<Held> {
        let (mut held, capacity) = (Held::new(region)?, region.buffer.get::<Memory>()?.capacity);
        match self.fault {
            Fault::BindsAtPooledLength => held.bytes = capacity - held.offset,
            Fault::BindsOneWordMore => held.bytes = (held.bytes + 4).min(capacity - held.offset),
            Fault::IgnoresBindingOffsets => held.offset = 0,
            _ => {}
        }
        Ok(held)
    }
}

impl backend::Device for Faulty {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn stream(&self) -> Result<RawStream> {
        Ok(RawStream::new(self.queues.lock().add()))
    }

    fn alloc(&self, bytes: u64) -> Result<RawBuffer> {
        let cpu = self.cpu.alloc(bytes)?;
        self.cpu.fill(
            &self.cpu_stream,
            Region {
                buffer: &cpu,
                offset: 0,
                bytes,
            },
            0xdead_beef,
        )?;
        Ok(RawBuffer::new(Memory {
            cpu,
            capacity: bytes,
        }))
    }

    fn load(&self, kernel: &Kernel) -> Result<RawKernel> {
        let recompile = |source: &str, overrides: &[(String, f64)]| {
            let wgsl = Wgsl::from(source).entry(kernel.name());
            Kernel::from_wgsl(
                overrides
                    .iter()
                    .fold(wgsl, |wgsl, (name, value)| wgsl.set(name, *value)),
            )
        };
        let (source, overrides) = (kernel.source(), &kernel.interface().overrides[..]);
        let kernel = match self.fault {
            Fault::Miscompiles(right, wrong) => {
                recompile(&source.replace(right, wrong), overrides)?
            }
            Fault::IgnoresOverrides => recompile(source, &[])?,
            _ => kernel.clone(),
        };
        Ok(RawKernel::new(Loaded {
            cpu: self.cpu.load(&kernel)?,
            first_values: OnceLock::new(),
            is_interpreted: self.fault == Fault::InterpretsSome
                && !kernel.interface().bindings.is_empty(),
        }))
    }

    fn execution(&self, kernel: &RawKernel) -> Execution {
        match kernel.get::<Loaded>().unwrap() {
            loaded if loaded.is_interpreted => Execution::Interpreted("of the fault".to_owned()),
            loaded => self.cpu.execution(&loaded.cpu),
        }
    }

    fn launch(
        &self,
        stream: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        mut groups: [u32; 3],
    ) -> Result<()> {
        let (mut buffers, mut values) = (Vec::new(), Vec::new());
        for argument in arguments {
            values.push(match *argument {
                RawArgument::Buffer(region) => {
                    buffers.push(self.bind(region)?);
                    None
                }
                RawArgument::Value(bytes) => Some(bytes.to_vec()),
                other => panic!("{other:?} is a new kind of argument"),
            });
        }
        let (
            Loaded {
                cpu: kernel,
                first_values,
                ..
            },
            mut times,
        ) = (kernel.get()?, 1);
        match self.fault {
            Fault::DropsLastWorkgroup => groups[0] = (groups[0] - 1).max(1),
            Fault::IgnoresThirdAxis => groups[2] = 1,
            Fault::LaunchesTwice => times = 2,
            Fault::StaleUniforms => values = first_values.get_or_init(|| values).clone(),
            Fault::Panics => panic!("the driver gave up"),
            _ => {}
        }
        let kernel = kernel.clone();
        self.queue(stream, false, move |cpu, stream| {
            let mut buffers = buffers.iter().map(Held::region);
            let arguments = Vec::from_iter(values.iter().map(|value| match value {
                Some(bytes) => RawArgument::Value(bytes),
                None => RawArgument::Buffer(buffers.next().unwrap()),
            }));
            (0..times).try_for_each(|_| cpu.launch(stream, &kernel, &arguments, groups))
        })
    }

    fn write(&self, stream: &RawStream, to: Region<'_>, data: &[u8]) -> Result<()> {
        let (to, data) = (Held::new(to)?, data.to_vec());
        self.queue(
            stream,
            self.fault == Fault::ReordersWrites,
            move |cpu, stream| cpu.write(stream, to.region(), &data),
        )
    }

    fn read(&self, stream: &RawStream, from: Region<'_>, data: &mut [u8]) -> Result<()> {
        if self.fault != Fault::ReadsWithoutWaiting {
            self.synchronize(stream)?;
        }
        self.cpu
            .read(&self.cpu_stream, Held::new(from)?.region(), data)
    }

    fn copy(&self, stream: &RawStream, from: Region<'_>, to: Region<'_>) -> Result<()> {
        let (mut from, to) = (Held::new(from)?, Held::new(to)?);
        if self.fault == Fault::IgnoresCopyOffsets {
            from.offset = 0;
        }
        self.queue(
            stream,
            self.fault == Fault::ReordersCopies,
            move |cpu, stream| cpu.copy(stream, from.region(), to.region()),
        )
    }

    fn fill(&self, stream: &RawStream, to: Region<'_>, word: u32) -> Result<()> {
        let word = match self.fault {
            Fault::DirtyNewMemory if word == 0 => return Ok(()),
            Fault::FillsWithOneByte => u32::from_ne_bytes([word as u8; 4]),
            _ => word,
        };
        let to = Held::new(to)?;
        self.queue(stream, false, move |cpu, stream| {
            cpu.fill(stream, to.region(), word)
        })
    }

    fn record(&self, stream: &RawStream) -> Result<RawEvent> {
        let time = Arc::new(OnceLock::new());
        let stamp = time.clone();
        self.queue(stream, false, move |_, _| {
            stamp.get_or_init(Instant::now);
            Ok(())
        })?;
        Ok(RawEvent::new(Event {
            point: self.queues.lock().end(*stream.get()?),
            time,
        }))
    }

    fn wait(&self, stream: &RawStream, event: &RawEvent) -> Result<()> {
        if self.fault != Fault::IgnoresWaits {
            let work = Work::WaitFor(event.get::<Event>()?.point);
            self.queues.lock().pending(*stream.get()?).push_back(work);
        }
        Ok(())
    }

    /// Runs the event's work, but answers as of before that, so that a caller has to poll again.
    fn is_done(&self, event: &RawEvent) -> Result<bool> {
        let was_done = event.get::<Event>()?.time.get().is_some();
        self.synchronize_event(event).map(|()| was_done)
    }

    fn synchronize_event(&self, event: &RawEvent) -> Result<()> {
        self.queues.lock().run_to(event.get::<Event>()?.point)
    }

    fn elapsed(&self, start: &RawEvent, end: &RawEvent) -> Result<Duration> {
        let time = |event: &RawEvent| event.get::<Event>().map(|it| *it.time.get().unwrap());
        let start = if self.fault == Fault::TimesNothing {
            end
        } else {
            start
        };
        Ok(time(end)?.saturating_duration_since(time(start)?))
    }

    fn synchronize(&self, stream: &RawStream) -> Result<()> {
        let mut queues = self.queues.lock();
        let end = queues.end(*stream.get()?);
        queues.run_to(end)
    }
}
