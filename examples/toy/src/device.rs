//! A device that keeps its buffers in vectors, and finishes all work inside the call. In place of
//! hardware of its own, it sends each launch's data to Tripod's CPU backend.

use std::fs::File;
use std::io::Write as _;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tripod::backend::{Device, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod::{BindingKind, DeviceInfo, DeviceKind, Error, Kernel, Result};

use crate::flaw;

pub(crate) struct Toy {
    info: DeviceInfo,
    engine: Arc<dyn Device>,
    is_flawed: bool,
    log: Option<File>,
}

struct ToyKernel {
    name: String,
    code: RawKernel,
    kinds: Vec<BindingKind>,
}

impl Toy {
    pub(crate) fn open(name: &str, is_flawed: bool) -> Result<Self> {
        let engine = tripod::open("cpu")?.backend().clone();
        let mut info = DeviceInfo::new(name, "the manual's example", DeviceKind::Simulated);
        info.limits = engine.info().limits;
        info.capabilities = engine.info().capabilities;
        info.cooperative_matrices = engine.info().cooperative_matrices.clone();
        info.declared_defects.extend(is_flawed.then(flaw::defect));

        let append = |path| File::options().create(true).append(true).open(path);
        let log = std::env::var_os("TOY_LOG").map(append).transpose();
        let log = log.map_err(|error| Error::Unavailable {
            device: name.to_owned(),
            reason: format!("cannot open the file that TOY_LOG names: {error}"),
        })?;
        Ok(Self {
            info,
            engine,
            is_flawed,
            log,
        })
    }

    /// Lends the bytes of a region. The handle has checked it, but a caller may bypass the handle.
    fn with_bytes<T>(&self, region: Region<'_>, work: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        let memory = region.buffer.get::<Mutex<Vec<u8>>>()?;
        let mut memory = memory.lock().unwrap_or_else(PoisonError::into_inner);
        let rest = memory.get_mut(region.offset as usize..);
        let bytes = rest.and_then(|rest| rest.get_mut(..region.bytes as usize));
        bytes.map(work).ok_or_else(|| {
            Error::invalid_argument(&self.info.name, "use a range", "it lies outside its buffer")
        })
    }

    fn log(&self, kernel: &str) -> Result<()> {
        let Some(mut log) = self.log.as_ref() else {
            return Ok(());
        };
        let line = format!("{} {kernel}\n", self.info.name);
        log.write_all(line.as_bytes())
            .map_err(|error| Error::Backend {
                device: self.info.name.clone(),
                reason: format!("cannot write its log: {error}"),
            })
    }
}

impl Device for Toy {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, bytes: u64) -> Result<RawBuffer> {
        let mut memory = Vec::new();
        memory
            .try_reserve_exact(bytes as usize)
            .map_err(|error| Error::OutOfMemory {
                device: self.info.name.clone(),
                bytes,
                reason: error.to_string(),
            })?;
        memory.resize(bytes as usize, 0u8);
        Ok(RawBuffer::new(Mutex::new(memory)))
    }

    fn write(&self, _: &RawStream, to: Region<'_>, data: &[u8]) -> Result<()> {
        self.with_bytes(to, |bytes| bytes.copy_from_slice(data))
    }

    fn read(&self, _: &RawStream, from: Region<'_>, data: &mut [u8]) -> Result<()> {
        self.with_bytes(from, |bytes| data.copy_from_slice(bytes))
    }

    fn copy(&self, stream: &RawStream, from: Region<'_>, to: Region<'_>) -> Result<()> {
        self.write(stream, to, &self.with_bytes(from, |bytes| bytes.to_vec())?)
    }

    fn fill(&self, _: &RawStream, to: Region<'_>, word: u32) -> Result<()> {
        self.with_bytes(to, |bytes| bytes.as_chunks_mut().0.fill(word.to_ne_bytes()))
    }

    fn load(&self, kernel: &Kernel) -> Result<RawKernel> {
        let kinds = kernel
            .interface()
            .bindings
            .iter()
            .map(|it| it.kind)
            .collect();
        let code = match self.is_flawed {
            true => self.engine.load(&flaw::miscompile(kernel)?)?,
            false => self.engine.load(kernel)?,
        };
        let name = kernel.name().to_owned();
        Ok(RawKernel::new(ToyKernel { name, code, kinds }))
    }

    fn launch(
        &self,
        stream: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        groups: [u32; 3],
    ) -> Result<()> {
        let (ToyKernel { name, code, kinds }, engine) = (kernel.get()?, &self.engine);
        self.log(name)?;
        let mut copies = Vec::new();
        for (at, argument) in arguments.iter().enumerate() {
            if let RawArgument::Buffer(ours) = *argument {
                copies.push((at, ours, engine.alloc(ours.bytes)?));
            }
        }
        let (mut sent, mut results) = (arguments.to_vec(), Vec::new());
        for (at, ours, buffer) in &copies {
            let theirs = Region {
                buffer,
                offset: 0,
                bytes: ours.bytes,
            };
            self.with_bytes(*ours, |bytes| engine.write(stream, theirs, bytes))??;
            sent[*at] = RawArgument::Buffer(theirs);
            if kinds[*at] == BindingKind::ReadWrite {
                results.push((theirs, *ours));
            }
        }
        engine.launch(stream, code, &sent, groups)?;
        for (theirs, ours) in results {
            self.with_bytes(ours, |bytes| engine.read(stream, theirs, bytes))??;
        }
        Ok(())
    }

    // No work is ever in flight, so an event is just a time and nothing has to wait.

    fn stream(&self) -> Result<RawStream> {
        self.engine.stream()
    }

    fn record(&self, _: &RawStream) -> Result<RawEvent> {
        Ok(RawEvent::new(Instant::now()))
    }

    fn elapsed(&self, start: &RawEvent, end: &RawEvent) -> Result<Duration> {
        Ok(end
            .get::<Instant>()?
            .saturating_duration_since(*start.get()?))
    }

    fn is_done(&self, _: &RawEvent) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self, _: &RawStream, _: &RawEvent) -> Result<()> {
        Ok(())
    }

    fn synchronize_event(&self, _: &RawEvent) -> Result<()> {
        Ok(())
    }

    fn synchronize(&self, _: &RawStream) -> Result<()> {
        Ok(())
    }
}
