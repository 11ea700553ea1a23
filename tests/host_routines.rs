//! The hook for host routines: who runs them, what they are given, and how they fail.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use tripod::backend::{RawArgument, Region};
use tripod::half::f16;
use tripod::host::{self, Context};
use tripod::{Error, Execution, InstructionSet, Kernel, Options, Result};

tripod::kernels!(mod blas = "bench/saxpy.wgsl");

/// A cost at which every task is worth another thread.
const HIGH_COST: u64 = 1 << 24;

fn with(routine: impl Fn(&Context) -> Result<()> + Send + Sync + 'static) -> Kernel {
    host::attach(blas::saxpy::kernel(), "test", routine)
}

/// The WGSL gives `[1, 2, 3, 0]`.
fn launch(device: &tripod::Device, kernel: &Kernel) -> Result<Vec<f32>> {
    let stream = device.stream()?;
    let (x, mut y) = (stream.upload(&[2.0, 4.0, 6.0, 8.0])?, device.alloc(4)?);
    stream.launch(
        blas::saxpy(&x, &mut y, 3)
            .with_kernel(kernel)
            .groups([1, 1, 1]),
    )?;
    stream.download(&y)
}

#[test]
fn load_and_the_profile_tell_which_form_ran() -> Result<()> {
    // It differs from the WGSL on purpose.
    let kernel = with(|context| {
        let (x, y) = (context.input::<f32>("x")?, context.output::<f32>("y")?);
        y.copy_from_slice(x);
        y[0] = context.value::<u32>("n")? as f32;
        Ok(())
    });
    for (options, name, is_routine) in [
        (Options::new(), "cpu", true),
        (Options::new().twins(false), "cpu", false),
        (Options::new(), "cpu:check", false),
    ] {
        let (expected, label) = match is_routine {
            true => ([3.0, 4.0, 6.0, 8.0], "saxpy by test"),
            false => ([1.0, 2.0, 3.0, 0.0], "saxpy"),
        };
        let device = options.open(name)?;
        let (execution, profiler) = (device.load(&kernel)?, device.profiler()?);
        assert_eq!(launch(&device, &kernel)?, expected);
        assert_eq!(execution == Execution::Twin, is_routine);
        let profile = profiler.finish()?;
        let row = profile.rows().iter().find(|it| it.name == "saxpy").unwrap();
        assert_eq!((&*row.label, &row.execution), (label, &Some(execution)));
    }
    Ok(())
}

#[test]
fn a_routine_that_was_made_for_other_bindings_does_not_run() -> Result<()> {
    let wgsl = blas::saxpy::kernel().source();
    let writes_x = Kernel::from_wgsl(wgsl.replace("storage, read>", "storage, read_write>"))?;
    let other = host::attach(&writes_x, "other", |it| it.output::<f32>("x").map(drop));
    let routine = other.host_routine().unwrap().clone();
    let kernel = blas::saxpy::kernel().with_host_routine("other", routine);
    let device = tripod::open("cpu")?;
    assert_ne!(device.load(&kernel)?, Execution::Twin);
    assert_eq!(launch(&device, &kernel)?, [1.0, 2.0, 3.0, 0.0]);
    Ok(())
}

#[test]
fn a_routine_gets_the_devices_threads_and_separate_scratch_memory() -> Result<()> {
    let kernel = with(|context| {
        assert_eq!(context.threads(), 2);
        assert_eq!(context.instruction_set(), InstructionSet::Baseline);
        assert_eq!(context.groups(), [1, 1, 1]);
        let (y, both) = (context.output::<f32>("y")?, Barrier::new(2));
        context.with_scratch(100, |shared: &mut [f32]| {
            shared.fill(10.0);
            context.with_scratch(7, |nested: &mut [f16]| {
                assert_eq!((nested.len(), nested.as_ptr().addr() % 64), (7, 0));
                nested.fill(f16::NAN);
                Ok(())
            })?;
            context.for_each_chunk(y, 3, HIGH_COST, |index, chunk| {
                context.with_thread_scratch(1, |own: &mut [f32]| {
                    own[0] = index as f32;
                    both.wait();
                    chunk.fill(shared[0] + own[0]);
                    Ok(())
                })
            })
        })
    });
    let options = Options::new().threads(2);
    let device = options
        .instruction_set(InstructionSet::Baseline)
        .open("cpu")?;
    assert_eq!(launch(&device, &kernel)?, [10.0, 10.0, 10.0, 11.0]);
    Ok(())
}

#[test]
fn every_failure_is_the_launchs_error() -> Result<()> {
    type Routine = fn(&Context) -> Result<()>;
    let cases: [(Routine, &str); 12] = [
        (|it| Err(it.error("n is odd")), "n is odd"),
        (|it| it.input::<f32>("z").map(drop), "there is no input `z`"),
        (|it| it.input::<f32>("y").map(drop), "there is no input `y`"),
        (
            |it| it.output::<f32>("x").map(drop),
            "there is no output `x`",
        ),
        (
            |it| it.input::<u32>("x").map(drop),
            "`x` has type array<f32>, not u32",
        ),
        (
            |it| it.value::<[u32; 5]>("n").map(drop),
            "`n` has 4 bytes, not 20",
        ),
        (
            |it| it.input::<[f32; 0]>("x").map(drop),
            "[f32; 0] is empty, or needs more alignment",
        ),
        (
            |it| it.output::<f32>("y").and(it.output::<f32>("y")).map(drop),
            "it asked for the output `y` twice",
        ),
        (
            |it| it.for_each_chunk(&mut [0], 0, 1, |_, _| Ok(())),
            "it asked for chunks of no elements",
        ),
        (
            |it| it.for_each(9, HIGH_COST, |_| Err(it.error("a task failed"))),
            "a task failed",
        ),
        (|_| panic!("on the calling thread"), "it panicked"),
        (
            |it| {
                let both = Barrier::new(2);
                it.for_each(2, HIGH_COST, |_| {
                    both.wait();
                    panic!("on both threads")
                })
            },
            "it panicked",
        ),
    ];
    let device = Options::new().threads(2).open("cpu")?;
    for (routine, problem) in cases {
        assert_eq!(
            launch(&device, &with(routine)).unwrap_err().to_string(),
            format!("cpu failed: host routine `test` of kernel `saxpy`: {problem}")
        );
    }
    Ok(())
}

#[test]
fn a_routine_without_scratch_memory_is_tried_once_more() -> Result<()> {
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = runs.clone();
    let kernel = with(move |context| {
        counter.fetch_add(1, Ordering::Relaxed);
        context.with_scratch::<f32, _>(usize::MAX, |_| Ok(()))
    });
    let error = launch(&tripod::open("cpu")?, &kernel).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    assert_eq!(runs.load(Ordering::Relaxed), 2);
    Ok(())
}

/// The backend's methods are safe to call without the handle, which would refuse this.
#[test]
fn an_output_never_aliases_an_input() -> Result<()> {
    let device = tripod::open("cpu")?;
    let backend = device.backend();
    let (kernel, buffer) = (backend.load(&with(|_| Ok(())))?, &backend.alloc(16)?);
    let region = RawArgument::Buffer(Region {
        buffer,
        offset: 0,
        bytes: 16,
    });
    let arguments = [region, region, RawArgument::Value(&[0; 4])];
    let outcome = backend.launch(&backend.stream()?, &kernel, &arguments, [1; 3]);
    assert!(outcome.unwrap_err().to_string().contains("given twice"));
    Ok(())
}
