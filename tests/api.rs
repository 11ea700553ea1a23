//! Properties of the public types that users rely on, and that a change could remove unnoticed.

use std::fmt::Debug;
use std::hash::Hash;

use tripod::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod::*;

tripod::kernels!(mod clashes = "tests/kernels/clashes.wgsl");

fn shareable<T: Debug + Send + Sync + ?Sized>() {}
fn cloneable<T: Debug + Send + Sync + Clone>() {}
fn key<T: Debug + Send + Sync + Clone + Eq + Hash>() {}

macro_rules! each {
    ($check:ident: $($type:ty),+) => { $($check::<$type>();)+ };
}

#[test]
fn types_have_the_common_traits() {
    each!(shareable: Stream, Buffer<f32>, ViewMut<'_, f32>, Argument<'_>, Call<'_>, Launch<'_>,
        Profiler, dyn backend::Device);
    each!(cloneable: Options, BackendDevices, DeviceInfo, Limits, Capabilities, MemoryStats, Event,
        SharedBuffer<f32>, View<'_, f32>, Kernel, Wgsl, Interface, Binding, Profile, ProfileRow, Error,
        RawStream, RawBuffer, RawKernel, RawEvent, Region<'_>, RawArgument<'_>);
    each!(key: Device, DeviceKind, Defect, Execution, InstructionSet, Capability, Scalar, BindingKind);
}

#[test]
fn a_name_in_wgsl_may_be_a_pattern_in_rust() -> Result<()> {
    let stream = open("cpu")?.stream()?;
    let mut area = stream.device().alloc(1)?;
    stream.launch(clashes::measure(clashes::Size::new(10, 100), &mut area).groups(1))?;
    assert_eq!(stream.download(&area)?, [1105]);
    let by_name = clashes::measure::Args {
        area: &mut area,
        None: clashes::Size::new(20, 100),
    };
    stream.launch(by_name.call().groups(1))?;
    assert_eq!(stream.download(&area)?, [2105]);

    let [large, small] = [9, 2].map(clashes::Args::new);
    stream.launch(clashes::kernel(&mut area, &stream.upload(&[large])?, small).groups(1))?;
    assert_eq!(stream.download(&area)?, [7]);
    Ok(())
}

#[test]
fn a_constant_that_was_not_asked_for_takes_no_name() {
    tripod::kernels!(mod plain = "tests/kernels/clashes.wgsl");
    tripod::kernels!(mod asked = "tests/kernels/clashes.wgsl" { const height; const width; });
    use plain::*;

    let height = width;
    assert_eq!((height, asked::height, asked::other), (3, 0.5, 7));
}

#[test]
fn a_header_may_be_larger_than_the_stack() -> Result<()> {
    tripod::kernels!(mod large = "tests/kernels/large_header.wgsl" { struct Grid; });
    let stream = tripod::open("cpu")?.stream()?;
    let mut grid = tripod::RuntimeSizedBuffer::alloc(stream.device(), 5)?;
    stream.launch(large::count_items(&mut grid).groups(1))?;
    assert_eq!(stream.download(grid.member(|it| &it.used)?)?, [5]);
    Ok(())
}
