//! A device that passes every call on to a real one, counts the calls, and fails those it is told to.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tripod::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod::{Device, DeviceInfo, Error, Execution, Kernel, Limits, Result};

use crate::check::Check;
use crate::rig::Rig;

/// A method of [`backend::Device`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Stream,
    Alloc,
    Load,
    Launch,
    LaunchIndirect,
    Write,
    Read,
    Copy,
    Fill,
    Record,
    Wait,
    IsDone,
    SynchronizeEvent,
    Elapsed,
    Synchronize,
}

pub(crate) struct Proxy {
    inner: Arc<dyn backend::Device>,
    info: DeviceInfo,
    calls: Mutex<Vec<Method>>,
    failures: Mutex<Vec<(Method, Error)>>,
    /// How many more polls are told that their event is not done.
    pub(crate) pending_polls: Mutex<u32>,
    /// Whether a kernel that has a host routine is reported as native, so that its launch can be split.
    pub(crate) hides_host_routines: Mutex<bool>,
}

impl Proxy {
    /// A proxy for the rig's device, and a rig on the proxy.
    pub(crate) fn of(rig: &Rig) -> Check<(Arc<Self>, Rig)> {
        Self::with_limits(rig, rig.device.info().limits)
    }

    pub(crate) fn with_limits(rig: &Rig, limits: Limits) -> Check<(Arc<Self>, Rig)> {
        Self::with_info(rig, |info| info.limits = limits)
    }

    pub(crate) fn with_info(
        rig: &Rig,
        change: impl FnOnce(&mut DeviceInfo),
    ) -> Check<(Arc<Self>, Rig)> {
        let (inner, mut info) = (rig.device.backend().clone(), rig.device.info().clone());
        change(&mut info);
        let (calls, failures, pending_polls, hides_host_routines) = Default::default();
        let proxy = Arc::new(Self {
            inner,
            info,
            calls,
            failures,
            pending_polls,
            hides_host_routines,
        });
        Ok((proxy.clone(), rig.on(&Device::new(proxy))?))
    }

    /// A proxy that claims to be asynchronous, so that the handle takes its paths for such a device.
    pub(crate) fn asynchronous(rig: &Rig) -> Check<(Arc<Self>, Rig)> {
        Self::with_info(rig, |info| info.capabilities.asynchronous = true)
    }

    /// How many calls have waited for the device.
    pub(crate) fn waits(&self) -> usize {
        let waiting = [Method::Read, Method::Synchronize, Method::SynchronizeEvent];
        waiting.map(|it| self.count(it)).iter().sum()
    }

    pub(crate) fn count(&self, method: Method) -> usize {
        self.calls.lock().iter().filter(|&&it| it == method).count()
    }

    /// Makes one more call of `method` fail.
    pub(crate) fn fail(&self, method: Method, error: &Error) {
        self.failures.lock().push((method, error.clone()));
    }

    fn pass(&self, method: Method) -> Result<&dyn backend::Device> {
        self.calls.lock().push(method);
        let mut failures = self.failures.lock();
        match failures.iter().position(|it| it.0 == method) {
            Some(at) => Err(failures.remove(at).1),
            None => Ok(&*self.inner),
        }
    }
}

impl backend::Device for Proxy {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn stream(&self) -> Result<RawStream> {
        self.pass(Method::Stream)?.stream()
    }

    fn alloc(&self, bytes: u64) -> Result<RawBuffer> {
        self.pass(Method::Alloc)?.alloc(bytes)
    }

    fn load(&self, kernel: &Kernel) -> Result<RawKernel> {
        self.pass(Method::Load)?.load(kernel)
    }

    fn execution(&self, kernel: &RawKernel) -> Execution {
        match self.inner.execution(kernel) {
            Execution::Twin if *self.hides_host_routines.lock() => Execution::Native,
            execution => execution,
        }
    }

    fn launch(
        &self,
        stream: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        groups: [u32; 3],
    ) -> Result<()> {
        self.pass(Method::Launch)?
            .launch(stream, kernel, arguments, groups)
    }

    fn launch_indirect(
        &self,
        stream: &RawStream,
        kernel: &RawKernel,
        arguments: &[RawArgument<'_>],
        max_groups: [u32; 3],
        groups: Option<Region<'_>>,
    ) -> Result<()> {
        self.pass(Method::LaunchIndirect)?
            .launch_indirect(stream, kernel, arguments, max_groups, groups)
    }

    fn write(&self, stream: &RawStream, to: Region<'_>, data: &[u8]) -> Result<()> {
        self.pass(Method::Write)?.write(stream, to, data)
    }

    fn read(&self, stream: &RawStream, from: Region<'_>, data: &mut [u8]) -> Result<()> {
        self.pass(Method::Read)?.read(stream, from, data)
    }

    fn start_read(&self, stream: &RawStream, from: Region<'_>) -> Result<Option<RawEvent>> {
        self.inner.start_read(stream, from)
    }

    fn finish_read(&self, event: &RawEvent, data: &mut [u8]) -> Result<()> {
        self.inner.finish_read(event, data)
    }

    fn copy(&self, stream: &RawStream, from: Region<'_>, to: Region<'_>) -> Result<()> {
        self.pass(Method::Copy)?.copy(stream, from, to)
    }

    fn fill(&self, stream: &RawStream, to: Region<'_>, word: u32) -> Result<()> {
        self.pass(Method::Fill)?.fill(stream, to, word)
    }

    fn record(&self, stream: &RawStream) -> Result<RawEvent> {
        self.pass(Method::Record)?.record(stream)
    }

    fn wait(&self, stream: &RawStream, event: &RawEvent) -> Result<()> {
        self.pass(Method::Wait)?.wait(stream, event)
    }

    fn is_done(&self, event: &RawEvent) -> Result<bool> {
        let is_done = self.pass(Method::IsDone)?.is_done(event)?;
        let mut left = self.pending_polls.lock();
        let is_pending = *left > 0;
        *left -= u32::from(is_pending);
        Ok(is_done && !is_pending)
    }

    fn synchronize_event(&self, event: &RawEvent) -> Result<()> {
        self.pass(Method::SynchronizeEvent)?
            .synchronize_event(event)
    }

    fn elapsed(&self, start: &RawEvent, end: &RawEvent) -> Result<Duration> {
        self.pass(Method::Elapsed)?.elapsed(start, end)
    }

    fn synchronize(&self, stream: &RawStream) -> Result<()> {
        self.pass(Method::Synchronize)?.synchronize(stream)
    }
}
