use std::sync::Arc;
use std::time::{Duration, Instant};

use tripod_core::backend::Backend;
use tripod_core::{Defect, Device, DeviceKind, Error, Kernel};
use wgpu::DeviceType;

use super::{adapter, open};
use crate::Wgpu;
use crate::adapters::order;

#[test]
fn every_listed_device_opens_by_its_name_and_the_first_is_the_default() {
    let Some(_) = adapter() else { return };
    let listed = Wgpu::new().devices().unwrap();
    assert_eq!(Wgpu::new().open(None).unwrap().info(), &listed[0]);
    for (index, info) in listed.iter().enumerate() {
        assert_eq!(info.name, format!("wgpu:{index}"));
        let opened = Wgpu::new().open(Some(&index.to_string())).unwrap();
        assert_eq!(opened.info(), info);
        if info.description.contains("llvmpipe") {
            assert_eq!(info.kind, DeviceKind::Software);
            assert_eq!(info.limits.workgroup_invocations, 1024);
        }
    }
}

#[test]
fn a_wrong_index_lists_the_devices() {
    let Some(_) = adapter() else { return };
    let listed = Wgpu::new().devices().unwrap();
    let available: Vec<_> = listed.into_iter().map(|it| it.name).collect();
    for variant in [&*available.len().to_string(), "-1", "vulkan", ""] {
        let (name, available) = (format!("wgpu:{variant}"), available.clone());
        let expected = Error::UnknownDevice { name, available };
        assert_eq!(Wgpu::new().open(Some(variant)).err(), Some(expected));
    }
}

#[test]
fn hardware_comes_first_whatever_order_the_system_gives() {
    let info = |(device_type, bus): (DeviceType, &str)| wgpu::AdapterInfo {
        device_pci_bus_id: bus.to_owned(),
        ..wgpu::AdapterInfo::new(device_type, wgpu::Backend::Vulkan)
    };
    let expected = [
        (DeviceType::DiscreteGpu, "0000:17:00.0"),
        (DeviceType::DiscreteGpu, "0000:65:00.0"),
        (DeviceType::IntegratedGpu, "0000:00:02.0"),
        (DeviceType::Cpu, ""),
    ];
    let mut found = expected;
    found.reverse();
    found.sort_by_key(|it| order(info(*it)));
    assert_eq!(found, expected);
}

#[test]
fn the_loop_defect_is_listed_exactly_when_long_loops_go_wrong() {
    let Some((device, stream)) = open() else {
        return;
    };
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: u32;
        @compute @workgroup_size(1) fn main() {
            for (var i = 0u; i < 200000u; i++) { x = (x * 3u) ^ i; }
        }";
    let kernel = Kernel::from_wgsl(source).unwrap();
    let mut x = stream.upload(&[1u32]).unwrap();
    let launch = kernel.call().bind("x", &mut x).groups(1);
    stream.launch(launch).unwrap();
    let expected = (0..200_000).fold(1u32, |x, i| x.wrapping_mul(3) ^ i);
    let is_wrong = stream.download(&x).unwrap() != [expected];
    let is_listed = device.info().defects.contains(&Defect::LongLoopsEndEarly);
    assert_eq!(is_listed, is_wrong);
}

#[test]
fn both_clocks_measure_real_time() {
    const PAUSE: Duration = Duration::from_millis(40);
    let Some(adapter) = adapter() else { return };
    for device_timing in [adapter.info().capabilities.device_timing, false] {
        let mut info = adapter.info();
        info.capabilities.device_timing = device_timing;
        let device = Device::new(Arc::new(adapter.open_as(info, adapter.quirks()).unwrap()));
        let stream = device.stream().unwrap();
        let began = Instant::now();
        let start = stream.record().unwrap();
        while !start.is_done().unwrap() {}
        std::thread::sleep(PAUSE);
        let end = stream.record().unwrap();
        let elapsed = end.elapsed_since(&start).unwrap();
        let plausible = PAUSE * 9 / 10..began.elapsed() * 11 / 10;
        assert!(plausible.contains(&elapsed), "{elapsed:?}");
        assert_eq!(start.elapsed_since(&end).unwrap(), Duration::ZERO);
    }
}
