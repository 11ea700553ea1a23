//! Runs random kernels on several devices, and compares what they write. **Internal**: it is here
//! for the `tripod` command.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tripod::{BindingKind, Capability, Device, Kernel, Wgsl};
use tripod_random_kernels::GUARDED;
pub use tripod_random_kernels::{Extensions, Sample};

use crate::case::message;

/// What each writable binding holds after a launch, or why there was none.
pub type Answer = Result<Vec<(&'static str, Vec<u32>)>, String>;

/// A kernel that did not give one answer on every device.
#[derive(Debug)]
pub struct Disagreement {
    /// The kernel.
    pub sample: Sample,
    /// Each different answer, with the devices that gave it.
    groups_by_answer: Vec<(Vec<String>, Answer)>,
}

/// The extensions that all of `devices` have.
pub fn common_extensions(devices: &[Device]) -> Extensions {
    let all_have = |capability| {
        devices
            .iter()
            .all(|it| it.info().capabilities.has(capability))
    };
    // With 16-bit or 64-bit integers, a kernel may have more buffers than WebGPU's default of 8.
    let has_bindings = devices
        .iter()
        .all(|it| it.info().limits.storage_bindings >= 15);
    Extensions {
        f16: all_have(Capability::F16),
        f64: all_have(Capability::F64),
        i16: all_have(Capability::I16) && has_bindings,
        i64: all_have(Capability::I64) && has_bindings,
        i64_atomics: all_have(Capability::I64Atomics),
        subgroups: all_have(Capability::Subgroups),
    }
}

/// Runs `sample` on every device. If they disagree, gives the smallest kernel on which the same
/// ones still do.
pub fn compare(sample: &Sample, devices: &[Device]) -> Option<Disagreement> {
    Disagreement::smallest(sample, |sample| {
        let named = |device: &Device| (device.name().to_owned(), answer(sample, device));
        devices.iter().map(named).collect()
    })
}

/// Compiles `sample` at run time, and runs it.
pub fn answer(sample: &Sample, device: &Device) -> Answer {
    let capabilities = &device.info().capabilities;
    let guarded = capabilities.finds_bugs || !capabilities.checked_indexes;
    attempt(|| {
        let kernel = Kernel::from_wgsl(Wgsl::from(&*sample.wgsl).set(GUARDED, guarded))?;
        launch(&kernel, sample, device)
    })
}

/// Runs `kernel`, which `kernels!` built from `sample`.
pub fn built_answer(kernel: &Kernel, sample: &Sample, device: &Device) -> Answer {
    attempt(|| launch(kernel, sample, device))
}

fn attempt<T>(run: impl FnOnce() -> tripod::Result<T>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(run)) {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(panic) => Err(format!("panicked: {}", message(&*panic))),
    }
}

fn launch(
    kernel: &Kernel,
    sample: &Sample,
    device: &Device,
) -> tripod::Result<Vec<(&'static str, Vec<u32>)>> {
    let (stream, mut buffers) = (device.stream()?, Vec::new());
    let mut call = kernel.call();
    for (name, words) in &sample.bindings {
        let mut used = kernel.interface().bindings.iter();
        match used.find(|it| it.name == *name).map(|it| it.kind) {
            Some(BindingKind::Uniform) => call = call.values(name, words),
            // Bytes suit a binding of any type.
            Some(kind) => buffers.push((
                *name,
                kind,
                stream.upload(tripod::bytemuck::cast_slice::<_, u8>(words))?,
            )),
            None => {}
        }
    }
    for (name, kind, buffer) in &mut buffers {
        call = match kind {
            BindingKind::Read => call.bind(name, &*buffer),
            _ => call.bind(name, buffer),
        };
    }
    stream.launch(call.groups(sample.groups))?;
    let written = buffers.iter().filter(|it| it.1 != BindingKind::Read);
    let word = |bytes: &[u8]| tripod::bytemuck::pod_read_unaligned(bytes);
    written
        .map(|(name, _, buffer)| {
            Ok((
                *name,
                stream.download(buffer)?.chunks(4).map(word).collect(),
            ))
        })
        .collect()
}

impl Disagreement {
    /// `None` if all gave the same answer. Every sample is valid, so an error is never agreement.
    pub fn among(
        sample: &Sample,
        answers: impl IntoIterator<Item = (String, Answer)>,
    ) -> Option<Self> {
        let mut groups_by_answer: Vec<(Vec<String>, Answer)> = Vec::new();
        for (name, answer) in answers {
            match groups_by_answer.iter_mut().find(|group| group.1 == answer) {
                Some(group) => group.0.push(name),
                None => groups_by_answer.push((vec![name], answer)),
            }
        }
        let agreed = matches!(groups_by_answer[..], [(_, Ok(_))]);
        (!agreed).then(|| Self {
            sample: sample.clone(),
            groups_by_answer,
        })
    }

    /// The same for any source of answers, after shrinking.
    pub fn smallest(
        sample: &Sample,
        answers: impl Fn(&Sample) -> Vec<(String, Answer)>,
    ) -> Option<Self> {
        let examine = |sample: &Sample| Self::among(sample, answers(sample));
        let first = examine(sample)?;
        let is_alike = |other: Self| other.outline().eq(first.outline());
        let smallest = sample
            .clone()
            .shrink(|it| examine(it).is_some_and(is_alike));
        // A fault that comes and goes may not show again.
        examine(&smallest).or(Some(first))
    }

    /// Which devices agree, and which fail. Shrinking preserves this, so that it stays on one fault.
    fn outline(&self) -> impl Iterator<Item = (&[String], bool)> {
        self.groups_by_answer
            .iter()
            .map(|(names, answer)| (&names[..], answer.is_ok()))
    }

    /// The first binding and word on which the devices that ran it differ.
    fn first_difference(&self) -> Option<(usize, usize)> {
        let mut answers = self
            .groups_by_answer
            .iter()
            .filter_map(|group| group.1.as_ref().ok());
        let (a, b) = (answers.next()?, answers.next()?);
        a.iter().zip(b).enumerate().find_map(|(binding, (a, b))| {
            Some((binding, a.1.iter().zip(&b.1).position(|(a, b)| a != b)?))
        })
    }
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Sample {
            seed, wgsl, groups, ..
        } = &self.sample;
        write!(f, "// Seed {seed}, on {groups:?} workgroups.\n{wgsl}")?;
        for (names, answer) in &self.groups_by_answer {
            write!(f, "\n{}: ", names.join(", "))?;
            match (answer, self.first_difference()) {
                (Err(error), _) => f.write_str(error)?,
                (Ok(_), None) => f.write_str("ran it")?,
                (Ok(bindings), Some((binding, at))) => {
                    let (name, words) = &bindings[binding];
                    write!(f, "word {at} of `{name}` is {:#010x}", words[at])?;
                }
            }
        }
        Ok(())
    }
}
