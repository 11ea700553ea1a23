//! Input above a device's binding limit.

use std::sync::Arc;
use std::time::Duration;

use tripod::backend::{self, RawArgument, RawBuffer, RawEvent, RawKernel, RawStream, Region};
use tripod::{DeviceInfo, Kernel, Result};
use tripod_tensor::{Device, Tensor};
use tripod_tsne::{Descent, Init, Method, Neighbours};

use crate::harness::clusters;
use crate::reference;
use crate::stages::{affinities, points};

/// The CPU with other limits, which the handle then enforces.
struct Limited {
    inner: Arc<dyn backend::Device>,
    info: DeviceInfo,
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $ty),*) -> Result<$result> {
            self.inner.$name($($argument),*)
        }
    )*};
}

impl backend::Device for Limited {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    forward! {
        stream() -> RawStream;
        alloc(bytes: u64) -> RawBuffer;
        load(kernel: &Kernel) -> RawKernel;
        launch(on: &RawStream, kernel: &RawKernel, with: &[RawArgument<'_>], grid: [u32; 3]) -> ();
        write(on: &RawStream, to: Region<'_>, data: &[u8]) -> ();
        read(on: &RawStream, from: Region<'_>, data: &mut [u8]) -> ();
        copy(on: &RawStream, from: Region<'_>, to: Region<'_>) -> ();
        fill(on: &RawStream, to: Region<'_>, word: u32) -> ();
        record(on: &RawStream) -> RawEvent;
        wait(on: &RawStream, event: &RawEvent) -> ();
        is_done(event: &RawEvent) -> bool;
        synchronize_event(event: &RawEvent) -> ();
        elapsed(start: &RawEvent, end: &RawEvent) -> Duration;
        synchronize(on: &RawStream) -> ();
    }
}

fn binding_at_most(bytes: u64) -> Device {
    let cpu = tripod::open("cpu").unwrap();
    let (inner, mut info) = (cpu.backend().clone(), cpu.info().clone());
    info.limits.storage_binding_bytes = bytes;
    Device::new(&tripod::Device::new(Arc::new(Limited { inner, info }))).unwrap()
}

#[test]
fn a_small_limit_changes_nothing() {
    let mut rows = clusters(700, 60, 3);
    // Ties between the blocks.
    (rows[350], rows[699]) = (rows[0].clone(), rows[0].clone());
    let (small, points) = (binding_at_most(16 << 10), points(&rows));
    assert!(Tensor::from_slice(&small, points.values(), [700, 60]).is_err());

    let found = Neighbours::find(&small, &points, 30).unwrap().found;
    let wanted = (0..700).flat_map(|point| reference::nearest(&rows, point, 30));
    assert!(
        found
            .iter()
            .map(|it| (it.0.into(), it.1 as usize))
            .eq(wanted)
    );

    let map = |device: &Device| {
        let (affinities, start) = (affinities(device, &rows, 10), Init::Pca.map(&points, 0));
        let mut descent = Descent::new(device, &affinities, &start, Method::Tree).unwrap();
        (0..30).for_each(|_| descent.step(4.0, 100.0).unwrap());
        (descent.divergence().unwrap(), descent.map().unwrap())
    };
    assert_eq!(map(&small), map(&Device::open("cpu").unwrap()));
}

#[test]
fn blocks_may_hold_fewer_points_than_k() {
    let rows = clusters(21, 1000, 1);
    let found = Neighbours::find(&binding_at_most(16 << 10), &points(&rows), 20).unwrap();
    let wanted = (0..21).flat_map(|point| reference::nearest(&rows, point, 20));
    assert!(
        found
            .found
            .iter()
            .map(|it| (it.0.into(), it.1 as usize))
            .eq(wanted)
    );
}

#[test]
fn a_point_above_the_limit_is_an_error_that_names_it() {
    let points = points(&clusters(5, 5000, 1));
    let error = Neighbours::find(&binding_at_most(16 << 10), &points, 3).err();
    let error = error.unwrap().to_string();
    assert!(error.contains("storage_binding_bytes"), "{error}");
}
