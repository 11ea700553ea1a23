//! Asks a launch's arrays for their memory, checks it, and queues the kernel.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use smallvec::SmallVec;
use tripod::BindingKind;

use crate::array::{Array, View, has_buffer_protocol};
use crate::buffer::{Buffer, Storage};
use crate::call::{Argument, Call, Launch};
use crate::device::Opened;
use crate::dlpack::{self, Managed, Place};
use crate::error::Misfit;
use crate::invoke::Invoke as _;
use crate::kernel::Slot;
use crate::streams::cupy_of;
use crate::torch::Torch;

thread_local! {
    /// What `cpu:check` has printed during this thread's launch, which does not hold the GIL.
    static PRINTED: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(crate) fn print_later(line: &str) {
    PRINTED.with_borrow_mut(|text| text.extend([line, "\n"]));
}

/// One binding's checked argument.
enum Operand<'a> {
    Value(&'a [u8]),
    Buffer(&'a Storage),
    /// Its addresses, and what must outlive the work if that may outlast the launch.
    Foreign(Range<usize>, Option<Py<PyCapsule>>),
}

impl Operand<'_> {
    fn overlaps(&self, other: &Self) -> bool {
        let addresses = |operand: &Self| match operand {
            Self::Value(_) => None,
            Self::Buffer(storage) => storage.exported(),
            Self::Foreign(addresses, _) => Some(addresses.clone()),
        };
        match (self, other) {
            (Self::Buffer(a), Self::Buffer(b)) => std::ptr::eq(*a, *b) && a.bytes > 0,
            _ => (addresses(self).zip(addresses(other)))
                .is_some_and(|(a, b)| a.start.max(b.start) < a.end.min(b.end)),
        }
    }
}

/// What keeps an array's memory in place until the launch returns.
#[expect(dead_code, reason = "they are only held")]
enum Export<'py> {
    View(View<'py>),
    Managed(Managed),
}

/// Gathers the operands of one launch.
struct Gatherer<'py> {
    py: Python<'py>,
    device: &'static Opened,
    stream: usize,
    exports: SmallVec<[Export<'py>; 6]>,
}

fn is_written(slot: &Slot) -> bool {
    slot.binding.kind == BindingKind::ReadWrite
}

impl<'py> Gatherer<'py> {
    fn buffer<'a>(&self, slot: &Slot, buffer: &'a Buffer) -> Result<Operand<'a>, Misfit> {
        let owner = buffer.storage.device;
        if !std::ptr::eq(owner, self.device) {
            return Err(Misfit::Value(format!(
                "was given a buffer of {}, but the launch is on the device {}. Copy it with \
                 `device.upload(buffer.numpy())`",
                owner.name(),
                self.device.name()
            )));
        }
        let dtype = || Ok(buffer.dtype.bind(self.py).clone());
        slot.fit.check(&slot.binding.name, &buffer.array, dtype)?;
        if !buffer.array.bytes.is_multiple_of(4) {
            return Err(Misfit::Value(format!(
                "was given a tripod.Buffer of {} bytes, which is not a multiple of 4, as wgpu needs. Add an element",
                buffer.array.bytes
            )));
        }
        Ok(Operand::Buffer(&buffer.storage))
    }

    #[inline]
    fn array(
        &mut self,
        slot: &Slot,
        object: &Bound<'py, PyAny>,
        call: &Call,
    ) -> Result<Operand<'static>, Misfit> {
        let has_dlpack = || object.hasattr(intern!(self.py, "__dlpack__"));
        let is_on_host = self.device.place == Some(Place::Host);
        if has_buffer_protocol(object) && (is_on_host || !has_dlpack()?) {
            match View::of(object) {
                Ok((view, array)) => {
                    self.exports.push(Export::View(view));
                    return Ok(Operand::Foreign(self.check(slot, &array, object)?, None));
                }
                // An array on a GPU may have the protocol, and refuse it.
                Err(_) if dlpack::place_of(object)?.is_some_and(|it| it != Place::Host) => {}
                Err(error) => return Err(error.into()),
            }
        }
        // A producer on another device would misread the stream.
        if let Some(place) = dlpack::place_of(object)? {
            self.check_place(place)?;
        }
        let is_on_cuda = matches!(self.device.place, Some(Place::Cuda(_)));
        let managed = Managed::request(object, is_on_cuda.then_some(self.stream as isize))?;
        let addresses = self.check(slot, &managed.array()?, object)?;
        // CuPy reuses freed memory only in the order of its stream, as PyTorch does.
        if is_on_host || cupy_of(object, &call.arguments).is_some() {
            self.exports.push(Export::Managed(managed));
            return Ok(Operand::Foreign(addresses, None));
        }
        // Tripod drops this without the GIL, and pyo3 then puts off the deleter until it has that.
        let owner = PyCapsule::new_with_value(self.py, managed, c"tripod.import")?;
        Ok(Operand::Foreign(addresses, Some(owner.unbind())))
    }

    /// It need not outlive the launch, since PyTorch reuses freed memory only in the order of its stream.
    fn tensor(
        &mut self,
        slot: &Slot,
        torch: &Torch,
        tensor: &Bound<'py, PyAny>,
    ) -> Result<Operand<'static>, Misfit> {
        let managed = torch.export(tensor, self.device.place)?;
        let addresses = self.check(slot, &managed.array()?, tensor)?;
        if !addresses.is_empty() {
            Torch::check_storage(tensor, addresses.end)?;
        }
        self.exports.push(Export::Managed(managed));
        Ok(Operand::Foreign(addresses, None))
    }

    #[inline]
    fn check(
        &self,
        slot: &Slot,
        array: &Array,
        object: &Bound<'py, PyAny>,
    ) -> Result<Range<usize>, Misfit> {
        self.check_place(array.place)?;
        let dtype = || {
            let as_numpy = crate::dtype::numpy(self.py)?
                .invoke_method(intern!(self.py, "asarray"), (object,))?;
            as_numpy.getattr(intern!(self.py, "dtype"))
        };
        slot.fit.check(&slot.binding.name, array, dtype)?;
        if array.is_read_only && is_written(slot) {
            return Err(Misfit::Value(
                "is read_write, but was given a read-only array".to_owned(),
            ));
        }
        Ok(array.address..array.address + array.bytes)
    }

    #[inline]
    fn check_place(&self, given: Place) -> Result<(), Misfit> {
        let remedy = match (self.device.place, given) {
            (Some(own), _) if own == given => return Ok(()),
            (Some(Place::Cuda(_)), Place::Managed) => return Ok(()),
            (None, _) => {
                "That takes only its own buffers: copy the array with `device.upload(array)`"
            }
            (_, Place::Host) => {
                "Copy it with `device.upload(array)`, or with `.to(\"cuda\")` in PyTorch"
            }
            _ => "Nothing is copied unless you ask: move the array, or launch on its device",
        };
        let device = self.device.name();
        Err(Misfit::Value(format!(
            "was given an array {given}, but the launch is on the device {device}. {remedy}"
        )))
    }
}

pub(crate) fn launch(py: Python<'_>, device: &'static Opened, launch: &Launch) -> PyResult<()> {
    device.check_process()?;
    let call = launch.call.get();
    let (kernel, stream) = (
        call.kernel.get(),
        device.streams.current(py, &call.arguments)?,
    );
    let mut gatherer = Gatherer {
        py,
        device,
        stream: stream.handle,
        exports: SmallVec::new(),
    };
    let (mut operands, mut tensors) = (
        SmallVec::<[Operand<'_>; 6]>::new(),
        SmallVec::<[_; 6]>::new(),
    );
    let mut torch = None;
    for (slot, argument) in kernel.slots.iter().zip(&call.arguments) {
        let operand = match argument {
            Argument::Value(range) => Ok(Operand::Value(&call.values[range.clone()])),
            Argument::Buffer(buffer) => gatherer.buffer(slot, buffer.get()),
            Argument::Array(array) => gatherer.array(slot, array.bind(py), call),
            Argument::Tensor(tensor) => match torch.get_or_insert_with(|| Torch::imported(py)) {
                None => Err(Misfit::Type(
                    "was given a tensor, but torch is no longer imported".to_owned(),
                )),
                Some(torch) => {
                    tensors.push((operands.len(), slot, tensor.bind(py)));
                    let checked = torch.check(tensor.bind(py), is_written(slot));
                    checked.map(|()| Operand::Value(&[]))
                }
            },
        };
        operands.push(operand.map_err(|it| kernel.refuse(py, slot, it))?);
    }
    // An export does not stop a tensor from being resized, so these wait until others' Python has run.
    let torch = torch.flatten();
    if let Some(torch) = &torch {
        for &(at, slot, tensor) in &tensors {
            let operand = gatherer.tensor(slot, torch, tensor);
            operands[at] = operand.map_err(|it| kernel.refuse(py, slot, it))?;
        }
    }
    check_overlaps(py, call, &operands)?;

    // SAFETY: the gatherer's exports, or the operands' owners, keep the memory. See `queue`.
    let outcome = device.run(py, || unsafe {
        queue(device, &stream.stream, launch, &mut operands)
    });
    if let Some(torch) = &torch {
        let written = tensors.iter().filter(|it| is_written(it.1));
        written.for_each(|it| torch.note_write(it.2));
    }
    if device.inner.info().capabilities.finds_bugs {
        show_printed(py);
    }
    outcome
}

fn check_overlaps(py: Python<'_>, call: &Call, operands: &[Operand<'_>]) -> PyResult<()> {
    let kernel = call.kernel.get();
    let all = || kernel.slots.iter().zip(operands);
    for (slot, operand) in all().filter(|it| is_written(it.0)) {
        let mut others = all().filter(|it| !std::ptr::eq(it.0, slot));
        if let Some((other, _)) = others.find(|it| operand.overlaps(it.1)) {
            let problem = format!(
                "is read_write, but its memory overlaps that of binding `{}`. Copy one of them",
                other.binding.name
            );
            return Err(kernel.refuse(py, slot, Misfit::Value(problem)));
        }
    }
    Ok(())
}

/// # Safety
///
/// Each foreign operand is memory of this device that stays valid until the work is done, and is writable if
/// its binding is written. None that is written overlaps another. On CUDA its producer's work is ordered
/// before `stream`. Another Python thread may still race with the kernel, as with one of NumPy's own loops,
/// which gives unspecified numbers and no more: these kernels have no host routines.
unsafe fn queue(
    device: &Opened,
    stream: &tripod::Stream,
    launch: &Launch,
    operands: &mut [Operand<'_>],
) -> tripod::Result<()> {
    let (kernel, inner) = (launch.call.get().kernel.get(), &device.inner);
    let mut adopted = SmallVec::<[tripod::Buffer<u8>; 6]>::new();
    for operand in &mut *operands {
        if let Operand::Foreign(addresses, owner) = operand {
            let (start, bytes) = (addresses.start, addresses.len());
            // SAFETY: the caller's promise.
            adopted.push(unsafe {
                use tripod::{cpu::interop as cpu, cuda::interop as cuda};
                match (device.place, owner.take()) {
                    (Some(Place::Host), _) => {
                        cpu::adopt(inner, with_exposed_provenance_mut(start), bytes, ())
                    }
                    (_, Some(owner)) => cuda::adopt(inner, start as u64, bytes, owner),
                    (_, None) => cuda::adopt(inner, start as u64, bytes, ()),
                }?
            });
        }
    }
    let (mut call, mut foreign) = (kernel.inner.call(), adopted.iter_mut());
    for (slot, operand) in kernel.slots.iter().zip(&*operands) {
        let name = &slot.binding.name;
        match operand {
            Operand::Value(bytes) => call.push_values(name, bytes),
            Operand::Buffer(storage) => call.push_buffer(name, storage.view()?.into()),
            Operand::Foreign(..) => match foreign.next() {
                Some(buffer) if is_written(slot) => call.push_buffer(name, buffer.into()),
                Some(buffer) => call.push_buffer(name, (&*buffer).into()),
                None => {}
            },
        }
    }
    stream.launch(match launch.in_groups {
        true => call.groups(launch.grid),
        false => call.over(launch.grid),
    })
}

/// Through `sys.stderr`, so that a notebook shows it. A closed one is no reason to fail.
fn show_printed(py: Python<'_>) {
    let text = PRINTED.take();
    if !text.is_empty() {
        let stderr = py.import("sys").and_then(|it| it.getattr("stderr"));
        let _ = stderr.and_then(|it| it.invoke_method("write", (text,)));
    }
}
