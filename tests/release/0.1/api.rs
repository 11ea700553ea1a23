// Written by tests/release/api.py. It stands for users' programs, so never edit it.

use {tripod::Argument as _, tripod_core::Argument as _};
const _: () = { fn check<'this, 'a>(a0: &'this (tripod::Argument<'a>)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::Argument<'a>)) -> &'this (impl ?Sized + std::convert::From<&'a mut tripod::Buffer<T>> + std::convert::From<&'a mut tripod::ViewMut<'this, T>> + std::convert::From<&'a tripod::Buffer<T>> + std::convert::From<&'a tripod::SharedBuffer<T>> + std::convert::From<&'a tripod::ViewMut<'this, T>> + std::convert::From<tripod::View<'a, T>> + std::convert::From<tripod::ViewMut<'a, T>>) { a0 } };

use {tripod::BackendDevices as _};
const _: () = { fn check(a0: &tripod::BackendDevices) { if let tripod::BackendDevices { backend: a0, devices: a1, .. } = a0 { let _: &std::string::String = a0;let _: &tripod::Result<std::vec::Vec<tripod::DeviceInfo>> = a1; } } };
const _: () = { fn check<'this>(a0: &'this (tripod::BackendDevices)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Binding as _, tripod_core::Binding as _};
const _: () = { fn check(a0: &tripod::Binding) { if let tripod::Binding { name: a0, group: a1, binding: a2, kind: a3, type_name: a4, scalar: a5, min_bytes: a6, element_bytes: a7, .. } = a0 { let _: &std::string::String = a0;let _: &u32 = a1;let _: &u32 = a2;let _: &tripod::BindingKind = a3;let _: &std::string::String = a4;let _: &std::option::Option<tripod::Scalar> = a5;let _: &u64 = a6;let _: &u64 = a7; } } };
const _: () = { fn check<'this>(a0: &'this (tripod::Binding)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::BindingKind as _, tripod_core::BindingKind as _};
const _: () = { fn check() -> tripod::BindingKind { tripod::BindingKind::Read } };
const _: () = { fn check() -> tripod::BindingKind { tripod::BindingKind::ReadWrite } };
const _: () = { fn check() -> tripod::BindingKind { tripod::BindingKind::Uniform } };
const _: () = { fn check() -> tripod::BindingKind { tripod::BindingKind::Immediate } };
const _: () = { fn check(a0: tripod::BindingKind) -> bool { <tripod::BindingKind>::is_value(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::BindingKind)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::hash::Hash + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Buffer as _, tripod_core::Buffer as _};
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::Buffer<T>) -> usize { <tripod::Buffer<T>>::len(a0) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::Buffer<T>) -> bool { <tripod::Buffer<T>>::is_empty(a0) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::Buffer<T>) -> &'this tripod::Device { <tripod::Buffer<T>>::device(a0) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::Buffer<T>) -> tripod::View<'this, T> { <tripod::Buffer<T>>::view(a0) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this mut tripod::Buffer<T>) -> tripod::ViewMut<'this, T> { <tripod::Buffer<T>>::view_mut(a0) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::Buffer<T>, a1: impl std::ops::RangeBounds<usize>) -> tripod::Result<tripod::View<'this, T>> { <tripod::Buffer<T>>::slice(a0, a1) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this mut tripod::Buffer<T>, a1: impl std::ops::RangeBounds<usize>) -> tripod::Result<tripod::ViewMut<'this, T>> { <tripod::Buffer<T>>::slice_mut(a0, a1) } };
const _: () = { fn check<T: tripod::Element, U: tripod::Element>(a0: tripod::Buffer<T>) -> tripod::Result<tripod::Buffer<U>> { <tripod::Buffer<T>>::cast::<U>(a0) } };
const _: () = { fn check<T: tripod::Element>(a0: tripod::Buffer<T>) -> tripod::SharedBuffer<T> { <tripod::Buffer<T>>::into_shared(a0) } };
const _: () = { fn check<'this, T>(a0: &'this (tripod::Buffer<T>)) -> &'this (impl ?Sized + std::marker::Send) where T: std::marker::Send { a0 } };
const _: () = { fn check<'this, T>(a0: &'this (tripod::Buffer<T>)) -> &'this (impl ?Sized + std::marker::Sync) where T: std::marker::Sync { a0 } };
const _: () = { fn check<'this, T>(a0: &'this (tripod::Buffer<T>)) -> &'this (impl ?Sized + std::marker::Unpin) where T: std::marker::Unpin { a0 } };
const _: () = { fn check<'this, T>(a0: &'this (tripod::Buffer<T>)) -> &'this (impl ?Sized + std::fmt::Debug) { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::Argument<'a>)) -> &'this (impl ?Sized + std::convert::From<&'a mut tripod::Buffer<T>> + std::convert::From<&'a tripod::Buffer<T>>) { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::convert::From<&'a tripod::Buffer<T>>) { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::ViewMut<'a, T>)) -> &'this (impl ?Sized + std::convert::From<&'a mut tripod::Buffer<T>>) { a0 } };

use {tripod::Call as _, tripod_core::Call as _};
const _: () = { fn check<'this, 'a>(a0: &'this tripod::Call<'a>) -> &'a tripod::Kernel { <tripod::Call<'a>>::kernel(a0) } };
const _: () = { fn check<'a>(a0: tripod::Call<'a>, a1: &'a tripod::Kernel) -> tripod::Call<'a> { <tripod::Call<'a>>::with_kernel(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod::Call<'a>, a1: &'a str, a2: impl std::convert::Into<tripod::Argument<'a>>) -> tripod::Call<'a> { <tripod::Call<'a>>::bind(a0, a1, a2) } };
const _: () = { fn check<'a, T: tripod::Element>(a0: tripod::Call<'a>, a1: &'a str, a2: T) -> tripod::Call<'a> { <tripod::Call<'a>>::value::<T>(a0, a1, a2) } };
const _: () = { fn check<'a, T: tripod::Element>(a0: tripod::Call<'a>, a1: &'a str, a2: & [T]) -> tripod::Call<'a> { <tripod::Call<'a>>::values::<T>(a0, a1, a2) } };
const _: () = { fn check<'a>(a0: tripod::Call<'a>, a1: impl tripod::Grid) -> tripod::Launch<'a> { <tripod::Call<'a>>::over(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod::Call<'a>, a1: impl tripod::Grid) -> tripod::Launch<'a> { <tripod::Call<'a>>::groups(a0, a1) } };
const _: () = { fn check<'this, 'a>(a0: &'this (tripod::Call<'a>)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::Capabilities as _, tripod_core::Capabilities as _};
const _: () = { fn check(a0: &tripod::Capabilities) { if let tripod::Capabilities { asynchronous: a0, device_timing: a1, host_memory: a2, checked_indexes: a3, non_finite_floats: a4, finds_bugs: a5, f16: a6, f32_atomics: a7, subgroups: a8, .. } = a0 { let _: &bool = a0;let _: &bool = a1;let _: &bool = a2;let _: &bool = a3;let _: &bool = a4;let _: &bool = a5;let _: &bool = a6;let _: &bool = a7;let _: &bool = a8; } } };
const _: () = { fn check<'this>(a0: &'this tripod::Capabilities, a1: tripod::Capability) -> bool { <tripod::Capabilities>::has(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Capabilities)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::default::Default + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Capability as _, tripod_core::Capability as _};
const _: () = { fn check() -> tripod::Capability { tripod::Capability::F16 } };
const _: () = { fn check() -> tripod::Capability { tripod::Capability::F32Atomics } };
const _: () = { fn check() -> tripod::Capability { tripod::Capability::Subgroups } };
const _: () = { fn check<'this>(a0: &'this (tripod::Capability)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::Ord + std::cmp::PartialEq + std::cmp::PartialOrd + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Defect as _, tripod_core::Defect as _};
const _: () = { fn check() -> tripod::Defect { tripod::Defect::LongLoopsEndEarly } };
const _: () = { fn check() -> tripod::Defect { tripod::Defect::PartialSubgroupIsNotCounted } };
const _: () = { fn check(a0: tripod::Defect) -> &'static str { <tripod::Defect>::name(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Defect)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Device as _, tripod_core::Device as _};
const _: () = { fn check(a0: std::sync::Arc<dyn tripod::backend::Device>) -> tripod::Device { <tripod::Device>::new(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Device) -> &'this tripod::DeviceInfo { <tripod::Device>::info(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Device) -> &'this str { <tripod::Device>::name(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Device) -> &'this [tripod::Error] { <tripod::Device>::passed_over(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Device) -> &'this std::sync::Arc<dyn tripod::backend::Device> { <tripod::Device>::backend(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Device) -> tripod::Result<tripod::Stream> { <tripod::Device>::stream(a0) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::Device, a1: usize) -> tripod::Result<tripod::Buffer<T>> { <tripod::Device>::alloc::<T>(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod::Device) -> tripod::MemoryStats { <tripod::Device>::memory_stats(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Device) { <tripod::Device>::release_pool(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Device, a1: & tripod::Kernel) -> tripod::Result<tripod::Execution> { <tripod::Device>::load(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod::Device) -> tripod::Result<tripod::Profiler> { <tripod::Device>::profiler(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Device)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::DeviceInfo as _, tripod_core::DeviceInfo as _};
const _: () = { fn check(a0: &tripod::DeviceInfo) { if let tripod::DeviceInfo { name: a0, description: a1, kind: a2, limits: a3, capabilities: a4, defects: a5, .. } = a0 { let _: &std::string::String = a0;let _: &std::string::String = a1;let _: &tripod::DeviceKind = a2;let _: &tripod::Limits = a3;let _: &tripod::Capabilities = a4;let _: &std::vec::Vec<tripod::Defect> = a5; } } };
const _: () = { fn check(a0: impl std::convert::Into<std::string::String>, a1: impl std::convert::Into<std::string::String>, a2: tripod::DeviceKind) -> tripod::DeviceInfo { <tripod::DeviceInfo>::new(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this (tripod::DeviceInfo)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::fmt::Display + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::DeviceKind as _, tripod_core::DeviceKind as _};
const _: () = { fn check() -> tripod::DeviceKind { tripod::DeviceKind::Cpu } };
const _: () = { fn check() -> tripod::DeviceKind { tripod::DeviceKind::Gpu } };
const _: () = { fn check() -> tripod::DeviceKind { tripod::DeviceKind::Software } };
const _: () = { fn check() -> tripod::DeviceKind { tripod::DeviceKind::Simulated } };
const _: () = { fn check<'this>(a0: &'this (tripod::DeviceKind)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Element as _, tripod_core::Element as _};
const _: () = { fn check<This: tripod::Element>() -> std::option::Option<tripod::Scalar> { This::SCALAR } };
const _: () = { fn check(a0: impl tripod::Element) -> impl tripod::bytemuck::Pod + std::marker::Send + std::marker::Sync { a0 } };
const _: () = { fn check<'this>(a0: &'this (f32)) -> &'this (impl ?Sized + tripod::Element) { a0 } };
const _: () = { fn check<'this>(a0: &'this (i32)) -> &'this (impl ?Sized + tripod::Element) { a0 } };
const _: () = { fn check<'this>(a0: &'this (u32)) -> &'this (impl ?Sized + tripod::Element) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod::half::f16)) -> &'this (impl ?Sized + tripod::Element) { a0 } };
const _: () = { fn check<'this>(a0: &'this (u8)) -> &'this (impl ?Sized + tripod::Element) { a0 } };
const _: () = { fn check<'this, T: tripod::Element, const N: usize>(a0: &'this ([T; N])) -> &'this (impl ?Sized + tripod::Element) { a0 } };

use {tripod::Error as _, tripod_core::Error as _};
const _: () = { fn check(a0: std::string::String, a1: std::vec::Vec<std::string::String>) -> tripod::Error { tripod::Error::UnknownDevice { name: a0, available: a1 } } };
const _: () = { fn check(a0: std::string::String, a1: std::string::String) -> tripod::Error { tripod::Error::Unavailable { device: a0, reason: a1 } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::NoDevice { names: a0, causes: a1, .. } = a0 { let _: &std::string::String = a0;let _: &std::vec::Vec<tripod::Error> = a1; } } };
const _: () = { fn check(a0: std::string::String, a1: u64, a2: std::string::String) -> tripod::Error { tripod::Error::OutOfMemory { device: a0, bytes: a1, reason: a2 } } };
const _: () = { fn check(a0: std::string::String, a1: std::string::String) -> tripod::Error { tripod::Error::DeviceLost { device: a0, reason: a1 } } };
const _: () = { fn check(a0: std::string::String, a1: std::string::String) -> tripod::Error { tripod::Error::Backend { device: a0, reason: a1 } } };
const _: () = { fn check(a0: std::string::String, a1: std::string::String, a2: std::string::String) -> tripod::Error { tripod::Error::KernelBug { device: a0, kernel: a1, finding: a2 } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::Compile { message: a0, .. } = a0 { let _: &std::string::String = a0; } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::Read { path: a0, reason: a1, .. } = a0 { let _: &std::path::PathBuf = a0;let _: &std::string::String = a1; } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::LimitExceeded { device: a0, what: a1, limit: a2, needed: a3, allowed: a4, .. } = a0 { let _: &std::string::String = a0;let _: &std::string::String = a1;let _: &&'static str = a2;let _: &u64 = a3;let _: &u64 = a4; } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::MissingCapability { device: a0, kernel: a1, capability: a2, .. } = a0 { let _: &std::string::String = a0;let _: &std::string::String = a1;let _: &tripod::Capability = a2; } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::MissingBinding { kernel: a0, binding: a1, type_name: a2, .. } = a0 { let _: &std::string::String = a0;let _: &std::string::String = a1;let _: &std::string::String = a2; } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::UnknownBinding { kernel: a0, binding: a1, hint: a2, .. } = a0 { let _: &std::string::String = a0;let _: &std::string::String = a1;let _: &std::string::String = a2; } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::BadBinding { device: a0, kernel: a1, binding: a2, problem: a3, .. } = a0 { let _: &std::string::String = a0;let _: &std::string::String = a1;let _: &std::string::String = a2;let _: &std::string::String = a3; } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::WrongDevice { what: a0, owner: a1, device: a2, .. } = a0 { let _: &std::string::String = a0;let _: &std::string::String = a1;let _: &std::string::String = a2; } } };
const _: () = { fn check(a0: &tripod::Error) { if let tripod::Error::InvalidArgument { device: a0, operation: a1, problem: a2, .. } = a0 { let _: &std::string::String = a0;let _: &&'static str = a1;let _: &std::string::String = a2; } } };
const _: () = { fn check<'this>(a0: &'this (tripod::Error)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::error::Error + std::fmt::Debug + std::fmt::Display + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Event as _, tripod_core::Event as _};
const _: () = { fn check<'this>(a0: &'this tripod::Event) -> &'this tripod::Device { <tripod::Event>::device(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Event) -> tripod::Result<bool> { <tripod::Event>::is_done(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Event) -> tripod::Result<()> { <tripod::Event>::synchronize(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Event, a1: & tripod::Event) -> tripod::Result<std::time::Duration> { <tripod::Event>::elapsed_since(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Event)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::Execution as _, tripod_core::Execution as _};
const _: () = { fn check() -> tripod::Execution { tripod::Execution::Native } };
const _: () = { fn check(a0: std::string::String) -> tripod::Execution { tripod::Execution::Interpreted(a0) } };
const _: () = { fn check() -> tripod::Execution { tripod::Execution::Twin } };
const _: () = { fn check<'this>(a0: &'this (tripod::Execution)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Grid as _, tripod_core::Grid as _};
const _: () = { fn check(_: &dyn tripod::Grid) {} };
const _: () = { fn check<'this>(a0: &'this (usize)) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([usize; 1])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([usize; 2])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([usize; 3])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this (u64)) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([u64; 1])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([u64; 2])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([u64; 3])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this (u32)) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([u32; 1])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([u32; 2])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([u32; 3])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this (i32)) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([i32; 1])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([i32; 2])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };
const _: () = { fn check<'this>(a0: &'this ([i32; 3])) -> &'this (impl ?Sized + tripod::Grid) { a0 } };

use {tripod::InstructionSet as _};
const _: () = { fn check() -> tripod::InstructionSet { tripod::InstructionSet::Avx512 } };
const _: () = { fn check() -> tripod::InstructionSet { tripod::InstructionSet::Avx2 } };
const _: () = { fn check() -> tripod::InstructionSet { tripod::InstructionSet::Baseline } };
const _: () = { fn check() -> std::vec::Vec<tripod::InstructionSet> { <tripod::InstructionSet>::available() } };
const _: () = { fn check<'this>(a0: &'this (tripod::InstructionSet)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Interface as _, tripod_core::Interface as _};
const _: () = { fn check(a0: &tripod::Interface) { if let tripod::Interface { entry: a0, overrides: a1, bindings: a2, workgroup_size: a3, workgroup_bytes: a4, requires: a5, .. } = a0 { let _: &std::string::String = a0;let _: &std::vec::Vec<(std::string::String, f64,)> = a1;let _: &std::vec::Vec<tripod::Binding> = a2;let _: &[u32; 3] = a3;let _: &u64 = a4;let _: &std::vec::Vec<tripod::Capability> = a5; } } };
const _: () = { fn check<'this>(a0: &'this (tripod::Interface)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::PartialEq + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Kernel as _, tripod_core::Kernel as _};
const _: () = { fn check(a0: impl std::convert::Into<tripod::Wgsl>) -> tripod::Result<tripod::Kernel> { <tripod::Kernel>::from_wgsl(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Kernel) -> &'this str { <tripod::Kernel>::name(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Kernel) -> &'this tripod::Interface { <tripod::Kernel>::interface(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Kernel) -> &'this str { <tripod::Kernel>::source(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Kernel) -> std::borrow::Cow<'this, str> { <tripod::Kernel>::source_for_naga(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Kernel) -> tripod::Call<'this> { <tripod::Kernel>::call(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Kernel)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod::Wgsl)) -> &'this (impl ?Sized + std::convert::From<&'this tripod::Kernel>) { a0 } };

use {tripod::Launch as _, tripod_core::Launch as _};
const _: () = { fn check<'this, 'a>(a0: &'this (tripod::Launch<'a>)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::Limits as _, tripod_core::Limits as _};
const _: () = { fn check(a0: &tripod::Limits) { if let tripod::Limits { buffer_bytes: a0, storage_binding_bytes: a1, uniform_binding_bytes: a2, immediate_bytes: a3, storage_bindings: a4, uniform_bindings: a5, bind_groups: a6, workgroup_size: a7, workgroup_invocations: a8, workgroup_bytes: a9, workgroups: a10, .. } = a0 { let _: &u64 = a0;let _: &u64 = a1;let _: &u64 = a2;let _: &u64 = a3;let _: &u32 = a4;let _: &u32 = a5;let _: &u32 = a6;let _: &[u32; 3] = a7;let _: &u32 = a8;let _: &u64 = a9;let _: &[u32; 3] = a10; } } };
const _: () = { fn check<'this>(a0: &'this (tripod::Limits)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::default::Default + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::MemoryStats as _, tripod_core::MemoryStats as _};
const _: () = { fn check(a0: &tripod::MemoryStats) { if let tripod::MemoryStats { used_bytes: a0, peak_bytes: a1, pooled_bytes: a2, allocations: a3, reuses: a4, .. } = a0 { let _: &u64 = a0;let _: &u64 = a1;let _: &u64 = a2;let _: &u64 = a3;let _: &u64 = a4; } } };
const _: () = { fn check<'this>(a0: &'this (tripod::MemoryStats)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::default::Default + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Options as _};
const _: () = { fn check() -> tripod::Options { <tripod::Options>::new() } };
const _: () = { fn check(a0: tripod::Options, a1: usize) -> tripod::Options { <tripod::Options>::threads(a0, a1) } };
const _: () = { fn check(a0: tripod::Options, a1: tripod::InstructionSet) -> tripod::Options { <tripod::Options>::instruction_set(a0, a1) } };
const _: () = { fn check(a0: tripod::Options, a1: u64) -> tripod::Options { <tripod::Options>::loop_budget(a0, a1) } };
const _: () = { fn check(a0: tripod::Options, a1: bool) -> tripod::Options { <tripod::Options>::twins(a0, a1) } };
const _: () = { fn check(a0: tripod::Options, a1: impl tripod::backend::Backend + 'static) -> tripod::Options { <tripod::Options>::backend(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod::Options, a1: & str) -> tripod::Result<tripod::Device> { <tripod::Options>::open(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod::Options) -> std::vec::Vec<tripod::BackendDevices> { <tripod::Options>::devices(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Options, a1: & str) -> tripod::Result<std::vec::Vec<tripod::DeviceInfo>> { <tripod::Options>::devices_of(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Options)) -> &'this (impl ?Sized + std::clone::Clone + std::default::Default + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::Profile as _, tripod_core::Profile as _};
const _: () = { fn check<'this>(a0: &'this tripod::Profile) -> std::string::String { <tripod::Profile>::trace_json(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Profile) -> &'this [tripod::ProfileRow] { <tripod::Profile>::rows(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Profile) -> std::time::Duration { <tripod::Profile>::device_time(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Profile) -> std::time::Duration { <tripod::Profile>::host_time(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Profile)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::fmt::Display + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::ProfileRow as _, tripod_core::ProfileRow as _};
const _: () = { fn check(a0: &tripod::ProfileRow) { if let tripod::ProfileRow { name: a0, label: a1, execution: a2, calls: a3, total: a4, longest: a5, bytes: a6, .. } = a0 { let _: &std::string::String = a0;let _: &std::string::String = a1;let _: &std::option::Option<tripod::Execution> = a2;let _: &u64 = a3;let _: &std::time::Duration = a4;let _: &std::time::Duration = a5;let _: &u64 = a6; } } };
const _: () = { fn check<'this>(a0: &'this (tripod::ProfileRow)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::Profiler as _, tripod_core::Profiler as _};
const _: () = { fn check(a0: tripod::Profiler) -> tripod::Result<tripod::Profile> { <tripod::Profiler>::finish(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Profiler)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::Result as _, tripod_core::Result as _};
const _: () = { fn check<T, E>(a0: tripod::Result<T, E>) -> std::result::Result<T, E> { a0 } };

use {tripod::Scalar as _, tripod_core::Scalar as _};
const _: () = { fn check() -> tripod::Scalar { tripod::Scalar::F32 } };
const _: () = { fn check() -> tripod::Scalar { tripod::Scalar::I32 } };
const _: () = { fn check() -> tripod::Scalar { tripod::Scalar::U32 } };
const _: () = { fn check() -> tripod::Scalar { tripod::Scalar::F16 } };
const _: () = { fn check(a0: tripod::Scalar) -> u32 { <tripod::Scalar>::bytes(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Scalar)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::SharedBuffer as _, tripod_core::SharedBuffer as _};
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::SharedBuffer<T>) -> tripod::ViewMut<'this, T> { <tripod::SharedBuffer<T>>::view_mut(a0) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::SharedBuffer<T>, a1: impl std::ops::RangeBounds<usize>) -> tripod::Result<tripod::ViewMut<'this, T>> { <tripod::SharedBuffer<T>>::slice_mut(a0, a1) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::SharedBuffer<T>, a1: & tripod::SharedBuffer<T>) -> bool { <tripod::SharedBuffer<T>>::ptr_eq(a0, a1) } };
const _: () = { fn check<T: tripod::Element>(a0: tripod::SharedBuffer<T>) -> tripod::Result<tripod::Buffer<T>, tripod::SharedBuffer<T>> { <tripod::SharedBuffer<T>>::try_into_buffer(a0) } };
const _: () = { fn check<'this, T>(a0: &'this (tripod::SharedBuffer<T>)) -> &'this (impl ?Sized + std::marker::Send + std::marker::Sync) where T: std::marker::Sync + std::marker::Send { a0 } };
const _: () = { fn check<'this, T>(a0: &'this (tripod::SharedBuffer<T>)) -> &'this (impl ?Sized + std::marker::Unpin + std::ops::Deref<Target = tripod::Buffer<T>>) { a0 } };
const _: () = { fn check<'this, T: std::clone::Clone>(a0: &'this (tripod::SharedBuffer<T>)) -> &'this (impl ?Sized + std::clone::Clone) { a0 } };
const _: () = { fn check<'this, T: std::fmt::Debug>(a0: &'this (tripod::SharedBuffer<T>)) -> &'this (impl ?Sized + std::fmt::Debug) { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::Argument<'a>)) -> &'this (impl ?Sized + std::convert::From<&'a tripod::SharedBuffer<T>>) { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::convert::From<&'a tripod::SharedBuffer<T>>) { a0 } };

use {tripod::Stream as _, tripod_core::Stream as _};
const _: () = { fn check<'this, T: tripod::Element, D: tripod::ndarray::Dimension>(a0: &'this tripod::Stream, a1: & tripod::ndarray::ArrayRef<T, D>) -> tripod::Result<tripod::Buffer<T>> { <tripod::Stream>::upload_array::<T, D>(a0, a1) } };
const _: () = { fn check<'this, 'a, T: tripod::Element, D: tripod::ndarray::Dimension>(a0: &'this tripod::Stream, a1: impl std::convert::Into<tripod::ViewMut<'a, T>>, a2: & tripod::ndarray::ArrayRef<T, D>) -> tripod::Result<()> { <tripod::Stream>::write_array::<T, D>(a0, a1, a2) } };
const _: () = { fn check<'this, 'a, T: tripod::Element, S: tripod::ndarray::IntoDimension>(a0: &'this tripod::Stream, a1: impl std::convert::Into<tripod::View<'a, T>>, a2: S) -> tripod::Result<tripod::ndarray::Array<T, <S as tripod::ndarray::IntoDimension>::Dim>> { <tripod::Stream>::download_array::<T, S>(a0, a1, a2) } };
const _: () = { fn check<'this, 'a, T: tripod::Element, D: tripod::ndarray::Dimension>(a0: &'this tripod::Stream, a1: impl std::convert::Into<tripod::View<'a, T>>, a2: & mut tripod::ndarray::ArrayRef<T, D>) -> tripod::Result<()> { <tripod::Stream>::read_array::<T, D>(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod::Stream) -> &'this tripod::Device { <tripod::Stream>::device(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Stream, a1: tripod::Launch<'_>) -> tripod::Result<()> { <tripod::Stream>::launch(a0, a1) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod::Stream, a1: & [T]) -> tripod::Result<tripod::Buffer<T>> { <tripod::Stream>::upload::<T>(a0, a1) } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this tripod::Stream, a1: impl std::convert::Into<tripod::View<'a, T>>) -> tripod::Result<std::vec::Vec<T>> { <tripod::Stream>::download::<T>(a0, a1) } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this tripod::Stream, a1: impl std::convert::Into<tripod::ViewMut<'a, T>>, a2: & [T]) -> tripod::Result<()> { <tripod::Stream>::write::<T>(a0, a1, a2) } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this tripod::Stream, a1: impl std::convert::Into<tripod::View<'a, T>>, a2: & mut [T]) -> tripod::Result<()> { <tripod::Stream>::read::<T>(a0, a1, a2) } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this tripod::Stream, a1: impl std::convert::Into<tripod::ViewMut<'a, T>>, a2: T) -> tripod::Result<()> { <tripod::Stream>::fill::<T>(a0, a1, a2) } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this tripod::Stream, a1: impl std::convert::Into<tripod::View<'a, T>>, a2: impl std::convert::Into<tripod::ViewMut<'a, T>>) -> tripod::Result<()> { <tripod::Stream>::copy::<T>(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod::Stream) -> tripod::Result<tripod::Event> { <tripod::Stream>::record(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod::Stream, a1: & tripod::Event) -> tripod::Result<()> { <tripod::Stream>::wait(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod::Stream) -> tripod::Result<()> { <tripod::Stream>::synchronize(a0) } };
const _: () = { fn check<'this, T, const N: usize>(a0: &'this tripod::Stream, a1: [tripod::Argument<'_>; N], a2: impl std::ops::FnOnce(& tripod::backend::RawStream, [std::option::Option<tripod::backend::Region<'_>>; N]) -> tripod::Result<T>) -> tripod::Result<T> { <tripod::Stream>::with_raw::<T, N>(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Stream)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::View as _, tripod_core::View as _};
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this tripod::View<'a, T>) -> usize { <tripod::View<'a, T>>::len(a0) } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this tripod::View<'a, T>) -> bool { <tripod::View<'a, T>>::is_empty(a0) } };
const _: () = { fn check<'a, T: tripod::Element>(a0: tripod::View<'a, T>, a1: impl std::ops::RangeBounds<usize>) -> tripod::Result<tripod::View<'a, T>> { <tripod::View<'a, T>>::slice(a0, a1) } };
const _: () = { fn check<'a, T: tripod::Element, U: tripod::Element>(a0: tripod::View<'a, T>) -> tripod::Result<tripod::View<'a, U>> { <tripod::View<'a, T>>::cast::<U>(a0) } };
const _: () = { fn check<'this, 'a, T>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::marker::Send) where T: std::marker::Send { a0 } };
const _: () = { fn check<'this, 'a, T>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::marker::Sync) where T: std::marker::Sync { a0 } };
const _: () = { fn check<'this, 'a, T>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::marker::Unpin) where T: std::marker::Unpin { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::Argument<'a>)) -> &'this (impl ?Sized + std::convert::From<tripod::View<'a, T>>) { a0 } };
const _: () = { fn check<'this, 'a, T: std::clone::Clone>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::clone::Clone) { a0 } };
const _: () = { fn check<'this, 'a, T: std::marker::Copy>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::marker::Copy) { a0 } };
const _: () = { fn check<'this, 'a, T: std::fmt::Debug>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::fmt::Debug) { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::convert::From<&'a tripod::Buffer<T>> + std::convert::From<&'a tripod::SharedBuffer<T>> + std::convert::From<&'a tripod::ViewMut<'this, T>>) { a0 } };

use {tripod::ViewMut as _, tripod_core::ViewMut as _};
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this tripod::ViewMut<'a, T>) -> usize { <tripod::ViewMut<'a, T>>::len(a0) } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this tripod::ViewMut<'a, T>) -> bool { <tripod::ViewMut<'a, T>>::is_empty(a0) } };
const _: () = { fn check<'a, T: tripod::Element>(a0: tripod::ViewMut<'a, T>, a1: impl std::ops::RangeBounds<usize>) -> tripod::Result<tripod::ViewMut<'a, T>> { <tripod::ViewMut<'a, T>>::slice(a0, a1) } };
const _: () = { fn check<'a, T: tripod::Element, U: tripod::Element>(a0: tripod::ViewMut<'a, T>) -> tripod::Result<tripod::ViewMut<'a, U>> { <tripod::ViewMut<'a, T>>::cast::<U>(a0) } };
const _: () = { fn check<'a, T: tripod::Element>(a0: tripod::ViewMut<'a, T>) -> tripod::ViewMut<'a, T> { <tripod::ViewMut<'a, T>>::overwritten(a0) } };
const _: () = { fn check<'this, 'a, T>(a0: &'this (tripod::ViewMut<'a, T>)) -> &'this (impl ?Sized + std::marker::Send) where T: std::marker::Send { a0 } };
const _: () = { fn check<'this, 'a, T>(a0: &'this (tripod::ViewMut<'a, T>)) -> &'this (impl ?Sized + std::marker::Sync) where T: std::marker::Sync { a0 } };
const _: () = { fn check<'this, 'a, T>(a0: &'this (tripod::ViewMut<'a, T>)) -> &'this (impl ?Sized + std::marker::Unpin) where T: std::marker::Unpin { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::Argument<'a>)) -> &'this (impl ?Sized + std::convert::From<&'a mut tripod::ViewMut<'this, T>> + std::convert::From<&'a tripod::ViewMut<'this, T>> + std::convert::From<tripod::ViewMut<'a, T>>) { a0 } };
const _: () = { fn check<'this, 'a, T: std::fmt::Debug>(a0: &'this (tripod::ViewMut<'a, T>)) -> &'this (impl ?Sized + std::fmt::Debug) { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::View<'a, T>)) -> &'this (impl ?Sized + std::convert::From<&'a tripod::ViewMut<'this, T>>) { a0 } };
const _: () = { fn check<'this, 'a, T: tripod::Element>(a0: &'this (tripod::ViewMut<'a, T>)) -> &'this (impl ?Sized + std::convert::From<&'a mut tripod::Buffer<T>> + std::convert::From<&'a mut tripod::ViewMut<'this, T>>) { a0 } };

use {tripod::Wgsl as _, tripod_core::Wgsl as _};
const _: () = { fn check() -> tripod::Wgsl { <tripod::Wgsl>::new() } };
const _: () = { fn check(a0: tripod::Wgsl, a1: & str, a2: & str) -> tripod::Wgsl { <tripod::Wgsl>::text(a0, a1, a2) } };
const _: () = { fn check(a0: tripod::Wgsl, a1: impl std::convert::AsRef<std::path::Path>) -> tripod::Result<tripod::Wgsl> { <tripod::Wgsl>::file(a0, a1) } };
const _: () = { fn check(a0: tripod::Wgsl, a1: & str, a2: & str) -> tripod::Wgsl { <tripod::Wgsl>::alias(a0, a1, a2) } };
const _: () = { fn check(a0: tripod::Wgsl, a1: & str) -> tripod::Wgsl { <tripod::Wgsl>::entry(a0, a1) } };
const _: () = { fn check(a0: tripod::Wgsl, a1: & str, a2: impl std::convert::Into<f64>) -> tripod::Wgsl { <tripod::Wgsl>::set(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this (tripod::Wgsl)) -> &'this (impl ?Sized + std::clone::Clone + std::convert::From<&'this std::string::String> + std::convert::From<&'this str> + std::convert::From<&'this tripod::Kernel> + std::convert::From<std::string::String> + std::default::Default + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::backend as _, tripod_core::backend as _};

use {tripod::backend::Backend as _, tripod_core::backend::Backend as _};
const _: () = { fn check<'this, This: tripod::backend::Backend>(a0: &'this This) -> &'this str { <This as tripod::backend::Backend>::name(a0) } };
const _: () = { fn check<'this, This: tripod::backend::Backend>(a0: &'this This) -> tripod::Result<std::vec::Vec<tripod::DeviceInfo>> { <This as tripod::backend::Backend>::devices(a0) } };
const _: () = { fn check<'this, This: tripod::backend::Backend>(a0: &'this This, a1: std::option::Option<& str>) -> tripod::Result<std::sync::Arc<dyn tripod::backend::Device>> { <This as tripod::backend::Backend>::open(a0, a1) } };
const _: () = { fn check(_: &dyn tripod::backend::Backend) {} };
const _: () = { fn check(a0: impl tripod::backend::Backend) -> impl std::marker::Send + std::marker::Sync { a0 } };
const _: () = { #[derive(Debug)] struct Mine; impl tripod::backend::Backend for Mine { fn name(self: & Self) -> & str { loop {} } fn devices(self: & Self) -> tripod::Result<std::vec::Vec<tripod::DeviceInfo>> { loop {} } fn open(self: & Self, variant: std::option::Option<& str>) -> tripod::Result<std::sync::Arc<dyn tripod::backend::Device>> { loop {} } } };

use {tripod::backend::Device as _, tripod_core::backend::Device as _};
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This) -> &'this tripod::DeviceInfo { <This as tripod::backend::Device>::info(a0) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This) -> tripod::Result<tripod::backend::RawStream> { <This as tripod::backend::Device>::stream(a0) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: u64) -> tripod::Result<tripod::backend::RawBuffer> { <This as tripod::backend::Device>::alloc(a0, a1) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::Kernel) -> tripod::Result<tripod::backend::RawKernel> { <This as tripod::backend::Device>::load(a0, a1) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawKernel) -> tripod::Execution { <This as tripod::backend::Device>::execution(a0, a1) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawStream, a2: & tripod::backend::RawKernel, a3: & [tripod::backend::RawArgument<'_>], a4: [u32; 3]) -> tripod::Result<()> { <This as tripod::backend::Device>::launch(a0, a1, a2, a3, a4) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawStream, a2: tripod::backend::Region<'_>, a3: & [u8]) -> tripod::Result<()> { <This as tripod::backend::Device>::write(a0, a1, a2, a3) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawStream, a2: tripod::backend::Region<'_>, a3: & mut [u8]) -> tripod::Result<()> { <This as tripod::backend::Device>::read(a0, a1, a2, a3) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawStream, a2: tripod::backend::Region<'_>, a3: tripod::backend::Region<'_>) -> tripod::Result<()> { <This as tripod::backend::Device>::copy(a0, a1, a2, a3) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawStream, a2: tripod::backend::Region<'_>, a3: u32) -> tripod::Result<()> { <This as tripod::backend::Device>::fill(a0, a1, a2, a3) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawStream) -> tripod::Result<tripod::backend::RawEvent> { <This as tripod::backend::Device>::record(a0, a1) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawStream, a2: & mut dyn std::ops::FnMut()) -> tripod::Result<[tripod::backend::RawEvent; 2]> { <This as tripod::backend::Device>::record_around(a0, a1, a2) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawStream, a2: & tripod::backend::RawEvent) -> tripod::Result<()> { <This as tripod::backend::Device>::wait(a0, a1, a2) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawEvent) -> tripod::Result<bool> { <This as tripod::backend::Device>::is_done(a0, a1) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawEvent) -> tripod::Result<()> { <This as tripod::backend::Device>::synchronize_event(a0, a1) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawEvent, a2: & tripod::backend::RawEvent) -> tripod::Result<std::time::Duration> { <This as tripod::backend::Device>::elapsed(a0, a1, a2) } };
const _: () = { fn check<'this, This: tripod::backend::Device>(a0: &'this This, a1: & tripod::backend::RawStream) -> tripod::Result<()> { <This as tripod::backend::Device>::synchronize(a0, a1) } };
const _: () = { fn check(_: &dyn tripod::backend::Device) {} };
const _: () = { fn check(a0: impl tripod::backend::Device) -> impl std::any::Any + std::marker::Send + std::marker::Sync { a0 } };
const _: () = { #[derive(Debug)] struct Mine; impl tripod::backend::Device for Mine { fn info(self: & Self) -> & tripod::DeviceInfo { loop {} } fn stream(self: & Self) -> tripod::Result<tripod::backend::RawStream> { loop {} } fn alloc(self: & Self, bytes: u64) -> tripod::Result<tripod::backend::RawBuffer> { loop {} } fn load(self: & Self, kernel: & tripod::Kernel) -> tripod::Result<tripod::backend::RawKernel> { loop {} } fn launch(self: & Self, stream: & tripod::backend::RawStream, kernel: & tripod::backend::RawKernel, arguments: & [tripod::backend::RawArgument<'_>], groups: [u32; 3]) -> tripod::Result<()> { loop {} } fn write(self: & Self, stream: & tripod::backend::RawStream, to: tripod::backend::Region<'_>, data: & [u8]) -> tripod::Result<()> { loop {} } fn read(self: & Self, stream: & tripod::backend::RawStream, from: tripod::backend::Region<'_>, data: & mut [u8]) -> tripod::Result<()> { loop {} } fn copy(self: & Self, stream: & tripod::backend::RawStream, from: tripod::backend::Region<'_>, to: tripod::backend::Region<'_>) -> tripod::Result<()> { loop {} } fn fill(self: & Self, stream: & tripod::backend::RawStream, to: tripod::backend::Region<'_>, word: u32) -> tripod::Result<()> { loop {} } fn record(self: & Self, stream: & tripod::backend::RawStream) -> tripod::Result<tripod::backend::RawEvent> { loop {} } fn wait(self: & Self, stream: & tripod::backend::RawStream, event: & tripod::backend::RawEvent) -> tripod::Result<()> { loop {} } fn is_done(self: & Self, event: & tripod::backend::RawEvent) -> tripod::Result<bool> { loop {} } fn synchronize_event(self: & Self, event: & tripod::backend::RawEvent) -> tripod::Result<()> { loop {} } fn elapsed(self: & Self, start: & tripod::backend::RawEvent, end: & tripod::backend::RawEvent) -> tripod::Result<std::time::Duration> { loop {} } fn synchronize(self: & Self, stream: & tripod::backend::RawStream) -> tripod::Result<()> { loop {} } } };

use {tripod::backend::RawArgument as _, tripod_core::backend::RawArgument as _};
const _: () = { fn check<'a>(a0: tripod::backend::Region<'a>) -> tripod::backend::RawArgument<'a> { tripod::backend::RawArgument::Buffer(a0) } };
const _: () = { fn check<'a>(a0: &'a [u8]) -> tripod::backend::RawArgument<'a> { tripod::backend::RawArgument::Value(a0) } };
const _: () = { fn check<'this, 'a>(a0: &'this (tripod::backend::RawArgument<'a>)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::backend::RawBuffer as _, tripod_core::backend::RawBuffer as _};
const _: () = { fn check(a0: impl std::any::Any + std::marker::Send + std::marker::Sync) -> tripod::backend::RawBuffer { <tripod::backend::RawBuffer>::new(a0) } };
const _: () = { fn check<'this, T: std::any::Any>(a0: &'this tripod::backend::RawBuffer) -> tripod::Result<&'this T> { <tripod::backend::RawBuffer>::get::<T>(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::backend::RawBuffer)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::backend::RawEvent as _, tripod_core::backend::RawEvent as _};
const _: () = { fn check(a0: impl std::any::Any + std::marker::Send + std::marker::Sync) -> tripod::backend::RawEvent { <tripod::backend::RawEvent>::new(a0) } };
const _: () = { fn check<'this, T: std::any::Any>(a0: &'this tripod::backend::RawEvent) -> tripod::Result<&'this T> { <tripod::backend::RawEvent>::get::<T>(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::backend::RawEvent)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::backend::RawKernel as _, tripod_core::backend::RawKernel as _};
const _: () = { fn check(a0: impl std::any::Any + std::marker::Send + std::marker::Sync) -> tripod::backend::RawKernel { <tripod::backend::RawKernel>::new(a0) } };
const _: () = { fn check<'this, T: std::any::Any>(a0: &'this tripod::backend::RawKernel) -> tripod::Result<&'this T> { <tripod::backend::RawKernel>::get::<T>(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::backend::RawKernel)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::backend::RawStream as _, tripod_core::backend::RawStream as _};
const _: () = { fn check(a0: impl std::any::Any + std::marker::Send + std::marker::Sync) -> tripod::backend::RawStream { <tripod::backend::RawStream>::new(a0) } };
const _: () = { fn check<'this, T: std::any::Any>(a0: &'this tripod::backend::RawStream) -> tripod::Result<&'this T> { <tripod::backend::RawStream>::get::<T>(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod::backend::RawStream)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::backend::Region as _, tripod_core::backend::Region as _};
const _: () = { fn check<'a>(a0: &'a tripod::backend::RawBuffer, a1: u64, a2: u64) -> tripod::backend::Region<'a> { tripod::backend::Region { buffer: a0, offset: a1, bytes: a2 } } };
const _: () = { fn check<'this, 'a>(a0: &'this (tripod::backend::Region<'a>)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod::backend::warn as _, tripod_core::backend::warn as _};
const _: () = { fn check(a0: impl std::fmt::Display) { tripod::backend::warn(a0) } };

use {tripod::bytemuck as _};

use {tripod::cuda as _};

use {tripod::cuda::interop as _};

use {tripod::cuda::interop::Handles as _};
const _: () = { fn check(a0: &tripod::cuda::interop::Handles) { if let tripod::cuda::interop::Handles { device: a0, context: a1, stream: a2, .. } = a0 { let _: &tripod::cuda::interop::cudarc::driver::sys::CUdevice = a0;let _: &tripod::cuda::interop::cudarc::driver::sys::CUcontext = a1;let _: &tripod::cuda::interop::cudarc::driver::sys::CUstream = a2; } } };
const _: () = { fn check<'this>(a0: &'this (tripod::cuda::interop::Handles)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Copy + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::cuda::interop::Span as _};
const _: () = { fn check(a0: &tripod::cuda::interop::Span) { if let tripod::cuda::interop::Span { address: a0, bytes: a1, .. } = a0 { let _: &tripod::cuda::interop::cudarc::driver::sys::CUdeviceptr = a0;let _: &usize = a1; } } };
const _: () = { fn check<'this>(a0: &'this (tripod::cuda::interop::Span)) -> &'this (impl ?Sized + std::clone::Clone + std::default::Default + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod::cuda::interop::cudarc as _};

use {tripod::cuda::interop::lend as _};
const _: () = { fn check<T, const N: usize>(a0: & tripod::Stream, a1: [tripod::Argument<'_>; N], a2: impl std::ops::FnOnce(tripod::cuda::interop::Handles, [tripod::cuda::interop::Span; N]) -> T) -> tripod::Result<T> { tripod::cuda::interop::lend::<T, N>(a0, a1, a2) } };

use {tripod::half as _};

use {tripod::kernels as _};

use {tripod::ndarray as _, tripod_tensor::ndarray as _};

use {tripod::open as _};
const _: () = { fn check(a0: & str) -> tripod::Result<tripod::Device> { tripod::open(a0) } };

use {tripod_conformance::Case as _};
const _: () = { fn check<'this>(a0: &'this tripod_conformance::Case) -> &'this str { <tripod_conformance::Case>::name(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_conformance::Case) -> &'this str { <tripod_conformance::Case>::group(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_conformance::Case, a1: & tripod::Device) -> tripod_conformance::Outcome { <tripod_conformance::Case>::run(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_conformance::Case)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_conformance::Outcome as _};
const _: () = { fn check() -> tripod_conformance::Outcome { tripod_conformance::Outcome::Passed } };
const _: () = { fn check(a0: std::string::String) -> tripod_conformance::Outcome { tripod_conformance::Outcome::Failed(a0) } };
const _: () = { fn check(a0: std::string::String) -> tripod_conformance::Outcome { tripod_conformance::Outcome::Skipped(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod_conformance::Outcome)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_conformance::assert_conforms as _};
const _: () = { fn check(a0: & tripod::Device) { tripod_conformance::assert_conforms(a0) } };

use {tripod_conformance::cases as _};
const _: () = { fn check() -> &'static [tripod_conformance::Case] { tripod_conformance::cases() } };

use {tripod_tensor::Axes as _};

use {tripod_tensor::Axis as _};
const _: () = { fn check<'this>(a0: &'this (i32)) -> &'this (impl ?Sized + tripod_tensor::Axis) { a0 } };
const _: () = { fn check<'this>(a0: &'this (isize)) -> &'this (impl ?Sized + tripod_tensor::Axis) { a0 } };
const _: () = { fn check<'this>(a0: &'this (usize)) -> &'this (impl ?Sized + tripod_tensor::Axis) { a0 } };

use {tripod_tensor::Conv2dOptions as _};
const _: () = { fn check(a0: tripod_tensor::Conv2dOptions, a1: impl tripod_tensor::Pair) -> tripod_tensor::Conv2dOptions { <tripod_tensor::Conv2dOptions>::stride(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::Conv2dOptions, a1: impl tripod_tensor::Pair) -> tripod_tensor::Conv2dOptions { <tripod_tensor::Conv2dOptions>::padding(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::Conv2dOptions, a1: impl tripod_tensor::Pair) -> tripod_tensor::Conv2dOptions { <tripod_tensor::Conv2dOptions>::dilation(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::Conv2dOptions, a1: usize) -> tripod_tensor::Conv2dOptions { <tripod_tensor::Conv2dOptions>::groups(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Conv2dOptions)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::default::Default + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::DType as _};
const _: () = { fn check() -> tripod_tensor::DType { tripod_tensor::DType::F32 } };
const _: () = { fn check() -> tripod_tensor::DType { tripod_tensor::DType::I32 } };
const _: () = { fn check() -> tripod_tensor::DType { tripod_tensor::DType::U32 } };
const _: () = { fn check() -> tripod_tensor::DType { tripod_tensor::DType::Bool } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::DType)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::fmt::Display + std::hash::Hash + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::Data as _};
const _: () = { fn check(_: &dyn tripod_tensor::Data) {} };

use {tripod_tensor::Device as _};
const _: () = { fn check(a0: & str) -> tripod_tensor::Result<tripod_tensor::Device> { <tripod_tensor::Device>::open(a0) } };
const _: () = { fn check(a0: & tripod::Device) -> tripod_tensor::Result<tripod_tensor::Device> { <tripod_tensor::Device>::new(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Device) -> &'this str { <tripod_tensor::Device>::name(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Device) -> &'this tripod::Device { <tripod_tensor::Device>::raw(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Device) -> &'this tripod::Stream { <tripod_tensor::Device>::stream(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Device, a1: tripod::Launch<'_>) -> tripod_tensor::Result<()> { <tripod_tensor::Device>::launch(a0, a1) } };
const _: () = { fn check<'this, T: tripod::Element>(a0: &'this tripod_tensor::Device, a1: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<tripod::Buffer<T>> { <tripod_tensor::Device>::alloc::<T>(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Device) -> tripod_tensor::Result<()> { <tripod_tensor::Device>::synchronize(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Device)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::fmt::Display + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::Error as _};
const _: () = { fn check(a0: tripod::Error) -> tripod_tensor::Error { tripod_tensor::Error::Device(a0) } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::ShapeMismatch { operation: a0, left: a1, right: a2, rule: a3, .. } = a0 { let _: &&'static str = a0;let _: &std::vec::Vec<usize> = a1;let _: &std::vec::Vec<usize> = a2;let _: &&'static str = a3; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::DeviceMismatch { operation: a0, left: a1, right: a2, .. } = a0 { let _: &&'static str = a0;let _: &std::string::String = a1;let _: &std::string::String = a2; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::WrongDType { operation: a0, expected: a1, found: a2, .. } = a0 { let _: &&'static str = a0;let _: &&'static str = a1;let _: &tripod_tensor::DType = a2; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::LimitExceeded { shape: a0, device: a1, limit: a2, needed: a3, allowed: a4, .. } = a0 { let _: &std::vec::Vec<usize> = a0;let _: &std::string::String = a1;let _: &&'static str = a2;let _: &u64 = a3;let _: &u64 = a4; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::IndexOutOfRange { operation: a0, index: a1, length: a2, .. } = a0 { let _: &&'static str = a0;let _: &i64 = a1;let _: &usize = a2; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::InvalidArgument { operation: a0, problem: a1, .. } = a0 { let _: &&'static str = a0;let _: &std::string::String = a1; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::Read { path: a0, reason: a1, .. } = a0 { let _: &std::path::PathBuf = a0;let _: &std::io::Error = a1; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::Write { path: a0, reason: a1, .. } = a0 { let _: &std::path::PathBuf = a0;let _: &std::io::Error = a1; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::BadFile { path: a0, problem: a1, .. } = a0 { let _: &std::path::PathBuf = a0;let _: &std::string::String = a1; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::WeightsMismatch { path: a0, mismatch: a1, .. } = a0 { let _: &std::path::PathBuf = a0;let _: &std::boxed::Box<tripod_tensor::safetensors::Mismatch> = a1; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::Diverged { step: a0, problem: a1, last_good: a2, .. } = a0 { let _: &u64 = a0;let _: &std::string::String = a1;let _: &std::option::Option<(std::path::PathBuf, u64,)> = a2; } } };
const _: () = { fn check(a0: &tripod_tensor::Error) { if let tripod_tensor::Error::Ranks { problem: a0, .. } = a0 { let _: &std::string::String = a0; } } };
const _: () = { fn check(a0: std::boxed::Box<dyn std::error::Error + std::marker::Send + std::marker::Sync>) -> tripod_tensor::Error { tripod_tensor::Error::Other(a0) } };
const _: () = { fn check(a0: impl std::convert::Into<std::boxed::Box<dyn std::error::Error + std::marker::Send + std::marker::Sync>>) -> tripod_tensor::Error { <tripod_tensor::Error>::other(a0) } };
const _: () = { fn check(a0: impl std::convert::Into<std::string::String>) -> tripod_tensor::Error { <tripod_tensor::Error>::ranks(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Error)) -> &'this (impl ?Sized + std::convert::From<tripod::Error> + std::error::Error + std::fmt::Debug + std::fmt::Display + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::Gradients as _};
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Gradients, a1: & impl tripod_tensor::Leaf) -> std::option::Option<&'this tripod_tensor::Tensor> { <tripod_tensor::Gradients>::get(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Gradients, a1: & impl tripod_tensor::Leaf) -> tripod_tensor::Result<&'this tripod_tensor::Tensor> { <tripod_tensor::Gradients>::of(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this mut tripod_tensor::Gradients, a1: & tripod_tensor::Parameter, a2: & tripod_tensor::Tensor) -> tripod_tensor::Result<()> { <tripod_tensor::Gradients>::insert(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this mut tripod_tensor::Gradients, a1: & impl tripod_tensor::Leaf) -> std::option::Option<tripod_tensor::Tensor> { <tripod_tensor::Gradients>::remove(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this mut tripod_tensor::Gradients, a1: tripod_tensor::Gradients) -> tripod_tensor::Result<()> { <tripod_tensor::Gradients>::accumulate(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Gradients)) -> &'this (impl ?Sized + std::clone::Clone + std::default::Default + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::Interpolation as _};
const _: () = { fn check() -> tripod_tensor::Interpolation { tripod_tensor::Interpolation::Nearest } };
const _: () = { fn check() -> tripod_tensor::Interpolation { tripod_tensor::Interpolation::Bilinear } };
const _: () = { fn check() -> tripod_tensor::Interpolation { tripod_tensor::Interpolation::BilinearAlignCorners } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Interpolation)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::Keep as _};
const _: () = { fn check<A>(a0: A) -> tripod_tensor::Keep<A> { tripod_tensor::Keep(a0) } };
const _: () = { fn check<'this, A>(a0: &'this (tripod_tensor::Keep<A>)) -> &'this (impl ?Sized + std::marker::Send) where A: std::marker::Send { a0 } };
const _: () = { fn check<'this, A>(a0: &'this (tripod_tensor::Keep<A>)) -> &'this (impl ?Sized + std::marker::Sync) where A: std::marker::Sync { a0 } };
const _: () = { fn check<'this, A>(a0: &'this (tripod_tensor::Keep<A>)) -> &'this (impl ?Sized + std::marker::Unpin) where A: std::marker::Unpin { a0 } };
const _: () = { fn check<'this, A>(a0: &'this (tripod_tensor::Keep<A>)) -> &'this (impl ?Sized + std::panic::UnwindSafe) where A: std::panic::UnwindSafe { a0 } };
const _: () = { fn check<'this, A>(a0: &'this (tripod_tensor::Keep<A>)) -> &'this (impl ?Sized + std::panic::RefUnwindSafe) where A: std::panic::RefUnwindSafe { a0 } };
const _: () = { fn check<'this, A: std::clone::Clone>(a0: &'this (tripod_tensor::Keep<A>)) -> &'this (impl ?Sized + std::clone::Clone) { a0 } };
const _: () = { fn check<'this, A: std::marker::Copy>(a0: &'this (tripod_tensor::Keep<A>)) -> &'this (impl ?Sized + std::marker::Copy) { a0 } };
const _: () = { fn check<'this, A: std::fmt::Debug>(a0: &'this (tripod_tensor::Keep<A>)) -> &'this (impl ?Sized + std::fmt::Debug) { a0 } };

use {tripod_tensor::Leaf as _};
const _: () = { fn check(_: &dyn tripod_tensor::Leaf) {} };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Tensor)) -> &'this (impl ?Sized + tripod_tensor::Leaf) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Parameter)) -> &'this (impl ?Sized + tripod_tensor::Leaf) { a0 } };

use {tripod_tensor::Operand as _};
const _: () = { fn check(_: &dyn tripod_tensor::Operand) {} };

use {tripod_tensor::Order as _};
const _: () = { fn check() -> tripod_tensor::Order { tripod_tensor::Order::Ascending } };
const _: () = { fn check() -> tripod_tensor::Order { tripod_tensor::Order::Descending } };
const _: () = { fn check(a0: tripod_tensor::Order) { let (tripod_tensor::Order::Ascending { .. } | tripod_tensor::Order::Descending { .. }) = a0; } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Order)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::Pair as _};
const _: () = { fn check(_: &dyn tripod_tensor::Pair) {} };

use {tripod_tensor::Parameter as _};
const _: () = { fn check(a0: & tripod_tensor::Tensor) -> tripod_tensor::Parameter { <tripod_tensor::Parameter>::new(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Parameter) -> tripod_tensor::Tensor { <tripod_tensor::Parameter>::tensor(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Parameter, a1: & tripod_tensor::Tensor) -> tripod_tensor::Result<()> { <tripod_tensor::Parameter>::set(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Parameter, a1: impl std::ops::FnOnce(tripod::ViewMut<'_, f32>) -> tripod_tensor::Result<()>) -> tripod_tensor::Result<()> { <tripod_tensor::Parameter>::update(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Parameter) -> bool { <tripod_tensor::Parameter>::is_frozen(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Parameter, a1: bool) { <tripod_tensor::Parameter>::set_frozen(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Parameter)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + tripod_tensor::Leaf) { a0 } };

use {tripod_tensor::Pool2dOptions as _};
const _: () = { fn check(a0: impl tripod_tensor::Pair) -> tripod_tensor::Pool2dOptions { <tripod_tensor::Pool2dOptions>::new(a0) } };
const _: () = { fn check(a0: tripod_tensor::Pool2dOptions, a1: impl tripod_tensor::Pair) -> tripod_tensor::Pool2dOptions { <tripod_tensor::Pool2dOptions>::stride(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::Pool2dOptions, a1: impl tripod_tensor::Pair) -> tripod_tensor::Pool2dOptions { <tripod_tensor::Pool2dOptions>::padding(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Pool2dOptions)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::REST as _};
const _: () = { const _: usize = tripod_tensor::REST; };

use {tripod_tensor::Result as _};
const _: () = { fn check<T, E>(a0: tripod_tensor::Result<T, E>) -> std::result::Result<T, E> { a0 } };

use {tripod_tensor::Rng as _};
const _: () = { fn check(a0: u64) -> tripod_tensor::Rng { <tripod_tensor::Rng>::new(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Rng) -> [u64; 2] { <tripod_tensor::Rng>::state(a0) } };
const _: () = { fn check(a0: [u64; 2]) -> tripod_tensor::Rng { <tripod_tensor::Rng>::from_state(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Rng, a1: u64) -> tripod_tensor::Rng { <tripod_tensor::Rng>::fork(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this mut tripod_tensor::Rng) -> u64 { <tripod_tensor::Rng>::bits(a0) } };
const _: () = { fn check<'this>(a0: &'this mut tripod_tensor::Rng) -> f32 { <tripod_tensor::Rng>::uniform(a0) } };
const _: () = { fn check<'this>(a0: &'this mut tripod_tensor::Rng, a1: usize) -> usize { <tripod_tensor::Rng>::below(a0, a1) } };
const _: () = { fn check<'this, T>(a0: &'this mut tripod_tensor::Rng, a1: & mut [T]) { <tripod_tensor::Rng>::shuffle::<T>(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Rng)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::RoiAlignOptions as _};
const _: () = { fn check(a0: impl tripod_tensor::Pair, a1: f32) -> tripod_tensor::RoiAlignOptions { <tripod_tensor::RoiAlignOptions>::new(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::RoiAlignOptions, a1: usize) -> tripod_tensor::RoiAlignOptions { <tripod_tensor::RoiAlignOptions>::samples(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::RoiAlignOptions, a1: bool) -> tripod_tensor::RoiAlignOptions { <tripod_tensor::RoiAlignOptions>::aligned(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::RoiAlignOptions)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::PartialEq + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::Tensor as _};
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::requires_grad(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Tensor { <tripod_tensor::Tensor>::detach(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> bool { <tripod_tensor::Tensor>::is_tracked(a0) } };
const _: () = { fn check<'a, const N: usize>(a0: tripod_tensor::Tensor, a1: [impl std::convert::Into<std::option::Option<&'a tripod_tensor::Tensor>>; N], a2: impl std::ops::Fn(& tripod_tensor::Tensor, [bool; N]) -> tripod_tensor::Result<[std::option::Option<tripod_tensor::Tensor>; N]> + std::marker::Send + std::marker::Sync + 'static) -> tripod_tensor::Tensor { <tripod_tensor::Tensor>::with_gradient::<N>(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Gradients> { <tripod_tensor::Tensor>::backward(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Gradients> { <tripod_tensor::Tensor>::backward_with(a0, a1) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: impl tripod_tensor::Data) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::new(a0, a1) } };
const _: () = { fn check<T: tripod_tensor::Value>(a0: & tripod_tensor::Device, a1: & [T], a2: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::from_slice::<T>(a0, a1, a2) } };
const _: () = { fn check<T: tripod_tensor::Value, D: tripod::ndarray::Dimension>(a0: & tripod_tensor::Device, a1: & tripod::ndarray::ArrayRef<T, D>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::from_array::<T, D>(a0, a1) } };
const _: () = { fn check<T: tripod_tensor::Value>(a0: & tripod_tensor::Device, a1: impl std::convert::AsRef<[usize]>, a2: T) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::full::<T>(a0, a1, a2) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::zeros(a0, a1) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::ones(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::zeros_like(a0) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: std::ops::Range<usize>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::arange(a0, a1) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: f32, a2: f32, a3: usize) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::linspace(a0, a1, a2, a3) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: usize) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::eye(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::relu(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: f32) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::leaky_relu(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::tanh(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::sigmoid(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::softplus(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::silu(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::gelu(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::softmax(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::log_softmax(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: f32, a2: & mut tripod_tensor::Rng) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::dropout(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: std::option::Option<& tripod_tensor::Tensor>, a3: tripod_tensor::Conv2dOptions) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::conv2d(a0, a1, a2, a3) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: std::option::Option<& tripod_tensor::Tensor>, a3: std::option::Option<& tripod_tensor::Tensor>, a4: tripod_tensor::Conv2dOptions) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::conv2d_relu(a0, a1, a2, a3, a4) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::add(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::sub(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::mul(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand, a2: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::mul_add(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::div(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::rem(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::pow(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::neg(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::square(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::recip(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::abs(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::sign(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::floor(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::ceil(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::round(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::trunc(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::sqrt(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::rsqrt(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::exp(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::expm1(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::log(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::log1p(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::sin(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::cos(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::erf(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: tripod_tensor::DType) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::cast(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::index_select(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: & tripod_tensor::Tensor, a3: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::index_add(a0, a1, a2, a3) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::gather(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: & tripod_tensor::Tensor, a3: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::scatter_add(a0, a1, a2, a3) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: & tripod_tensor::Tensor, a3: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::scatter(a0, a1, a2, a3) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::nonzero(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: usize) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::one_hot(a0, a1) } };
const _: () = { fn check(a0: & [impl std::borrow::Borrow<tripod_tensor::Tensor>], a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::cat(a0, a1) } };
const _: () = { fn check(a0: & [impl std::borrow::Borrow<tripod_tensor::Tensor>], a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::stack(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl std::convert::AsRef<[[usize; 2]]>, a2: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::pad(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: usize) -> tripod_tensor::Result<(tripod_tensor::Tensor, tripod_tensor::Tensor,)> { <tripod_tensor::Tensor>::knn(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: usize) -> tripod_tensor::Result<(tripod_tensor::Tensor, tripod_tensor::Tensor,)> { <tripod_tensor::Tensor>::knn_graph(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::eq(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::ne(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::lt(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::le(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::gt(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::ge(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::is_nan(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::is_finite(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::and(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::or(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::xor(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::not(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand, a2: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::where_cond(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::masked_fill(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::maximum(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::minimum(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Operand, a2: impl tripod_tensor::Operand) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::clamp(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::matmul(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: f32) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::nms(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: & tripod_tensor::Tensor, a3: f32) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::batched_nms(a0, a1, a2, a3) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes, a2: f32) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::standardize(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::cumsum(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: tripod_tensor::Pool2dOptions) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::max_pool2d(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: tripod_tensor::Pool2dOptions) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::avg_pool2d(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Pair) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::adaptive_avg_pool2d(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::sum(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::mean(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::prod(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::max(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::min(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::argmax(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::argmin(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::any(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::all(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes, a2: usize) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::var(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes, a2: usize) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::std(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::norm(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::logsumexp(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Pair, a2: tripod_tensor::Interpolation) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::resize(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: tripod_tensor::RoiAlignOptions) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::roi_align(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: tripod_tensor::Order) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::argsort(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: tripod_tensor::Order) -> tripod_tensor::Result<(tripod_tensor::Tensor, tripod_tensor::Tensor,)> { <tripod_tensor::Tensor>::sort(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: usize, a2: impl tripod_tensor::Axis, a3: tripod_tensor::Order) -> tripod_tensor::Result<(tripod_tensor::Tensor, tripod_tensor::Tensor,)> { <tripod_tensor::Tensor>::topk(a0, a1, a2, a3) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::reshape(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::flatten(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::unsqueeze(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::squeeze(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::permute(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::transpose(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::t(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axes) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::flip(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::expand(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: usize) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::repeat(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: usize, a3: usize) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::narrow(a0, a1, a2, a3) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: impl std::ops::RangeBounds<usize>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::slice(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: usize) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::step_by(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: impl tripod_tensor::Axis) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::select(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis, a2: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<std::vec::Vec<tripod_tensor::Tensor>> { <tripod_tensor::Tensor>::split(a0, a1, a2) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: impl std::convert::AsRef<[usize]>, a2: & mut tripod_tensor::Rng) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::rand(a0, a1, a2) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: impl std::convert::AsRef<[usize]>, a2: & mut tripod_tensor::Rng) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::randn(a0, a1, a2) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: impl std::convert::AsRef<[usize]>, a2: std::ops::Range<i32>, a3: & mut tripod_tensor::Rng) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::randint(a0, a1, a2, a3) } };
const _: () = { fn check(a0: & tripod_tensor::Device, a1: usize, a2: & mut tripod_tensor::Rng) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::randperm(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> &'this [usize] { <tripod_tensor::Tensor>::shape(a0) } };
const _: () = { fn check<'this, const N: usize>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<[usize; N]> { <tripod_tensor::Tensor>::dims::<N>(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: impl tripod_tensor::Axis) -> tripod_tensor::Result<usize> { <tripod_tensor::Tensor>::size(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> usize { <tripod_tensor::Tensor>::rank(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> usize { <tripod_tensor::Tensor>::numel(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::DType { <tripod_tensor::Tensor>::dtype(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> &'this tripod_tensor::Device { <tripod_tensor::Tensor>::device(a0) } };
const _: () = { fn check<'this, T: tripod_tensor::Value>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<std::vec::Vec<T>> { <tripod_tensor::Tensor>::to_vec::<T>(a0) } };
const _: () = { fn check<'this, T: tripod_tensor::Value>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod::ndarray::ArrayD<T>> { <tripod_tensor::Tensor>::to_array::<T>(a0) } };
const _: () = { fn check<'this, T: tripod_tensor::Value>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<T> { <tripod_tensor::Tensor>::item::<T>(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor, a1: & tripod_tensor::Device) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::to(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> bool { <tripod_tensor::Tensor>::is_contiguous(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::contiguous(a0) } };
const _: () = { fn check<'this, T: tripod_tensor::Value + tripod::Element>(a0: &'this tripod_tensor::Tensor) -> tripod_tensor::Result<tripod::View<'this, T>> { <tripod_tensor::Tensor>::buffer::<T>(a0) } };
const _: () = { fn check<'this, T: tripod_tensor::Value + tripod::Element>(a0: &'this mut tripod_tensor::Tensor) -> tripod_tensor::Result<tripod::ViewMut<'this, T>> { <tripod_tensor::Tensor>::buffer_mut::<T>(a0) } };
const _: () = { fn check<T: tripod_tensor::Value + tripod::Element>(a0: & tripod_tensor::Device, a1: tripod::Buffer<T>, a2: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::Tensor>::from_buffer::<T>(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::Tensor)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::fmt::Display + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::ops::Neg<Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + tripod_tensor::Leaf) { a0 } };
const _: () = { fn check<'this, T: tripod_tensor::Operand>(a0: &'this (tripod_tensor::Tensor)) -> &'this (impl ?Sized + std::ops::Add<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Div<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Mul<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Rem<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Sub<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>>) { a0 } };
const _: () = { fn check<'this, T: tripod_tensor::Operand>(a0: &'this (&'this tripod_tensor::Tensor)) -> &'this (impl ?Sized + std::ops::Add<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Div<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Mul<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Rem<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Sub<T, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>>) { a0 } };
const _: () = { fn check<'this>(a0: &'this (f32)) -> &'this (impl ?Sized + std::ops::Add<&'this tripod_tensor::Tensor, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Add<tripod_tensor::Tensor, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Div<&'this tripod_tensor::Tensor, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Div<tripod_tensor::Tensor, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Mul<&'this tripod_tensor::Tensor, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Mul<tripod_tensor::Tensor, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Sub<&'this tripod_tensor::Tensor, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>> + std::ops::Sub<tripod_tensor::Tensor, Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>>) { a0 } };
const _: () = { fn check<'this>(a0: &'this (&'this tripod_tensor::Tensor)) -> &'this (impl ?Sized + std::ops::Neg<Output = std::result::Result<tripod_tensor::Tensor, tripod_tensor::Error>>) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Losses)) -> &'this (impl ?Sized + std::convert::From<tripod_tensor::Tensor>) { a0 } };

use {tripod_tensor::Value as _};
const _: () = { fn check<This: tripod_tensor::Value>() -> tripod_tensor::DType { This::DTYPE } };
const _: () = { fn check<'this>(a0: &'this (f32)) -> &'this (impl ?Sized + tripod_tensor::Value) { a0 } };
const _: () = { fn check<'this>(a0: &'this (i32)) -> &'this (impl ?Sized + tripod_tensor::Value) { a0 } };
const _: () = { fn check<'this>(a0: &'this (u32)) -> &'this (impl ?Sized + tripod_tensor::Value) { a0 } };
const _: () = { fn check<'this>(a0: &'this (bool)) -> &'this (impl ?Sized + tripod_tensor::Value) { a0 } };

use {tripod_tensor::loss as _};

use {tripod_tensor::loss::ClassOptions as _};
const _: () = { fn check(a0: tripod_tensor::loss::Reduction) -> tripod_tensor::loss::ClassOptions { <tripod_tensor::loss::ClassOptions>::new(a0) } };
const _: () = { fn check(a0: tripod_tensor::loss::ClassOptions, a1: i32) -> tripod_tensor::loss::ClassOptions { <tripod_tensor::loss::ClassOptions>::ignore_index(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::loss::ClassOptions, a1: & tripod_tensor::Tensor) -> tripod_tensor::loss::ClassOptions { <tripod_tensor::loss::ClassOptions>::weights(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::loss::ClassOptions, a1: f32) -> tripod_tensor::loss::ClassOptions { <tripod_tensor::loss::ClassOptions>::label_smoothing(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::loss::ClassOptions)) -> &'this (impl ?Sized + std::clone::Clone + std::convert::From<tripod_tensor::loss::Reduction> + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::loss::Reduction as _};
const _: () = { fn check() -> tripod_tensor::loss::Reduction { tripod_tensor::loss::Reduction::Mean } };
const _: () = { fn check() -> tripod_tensor::loss::Reduction { tripod_tensor::loss::Reduction::Sum } };
const _: () = { fn check() -> tripod_tensor::loss::Reduction { tripod_tensor::loss::Reduction::None } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::loss::Reduction)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::loss::ClassOptions)) -> &'this (impl ?Sized + std::convert::From<tripod_tensor::loss::Reduction>) { a0 } };

use {tripod_tensor::loss::binary_cross_entropy_with_logits as _};
const _: () = { fn check(a0: & tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: tripod_tensor::loss::Reduction) -> tripod_tensor::Result<tripod_tensor::Tensor> { tripod_tensor::loss::binary_cross_entropy_with_logits(a0, a1, a2) } };

use {tripod_tensor::loss::cross_entropy as _};
const _: () = { fn check(a0: & tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: impl std::convert::Into<tripod_tensor::loss::ClassOptions>) -> tripod_tensor::Result<tripod_tensor::Tensor> { tripod_tensor::loss::cross_entropy(a0, a1, a2) } };

use {tripod_tensor::loss::l1 as _};
const _: () = { fn check(a0: & tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: tripod_tensor::loss::Reduction) -> tripod_tensor::Result<tripod_tensor::Tensor> { tripod_tensor::loss::l1(a0, a1, a2) } };

use {tripod_tensor::loss::mse as _};
const _: () = { fn check(a0: & tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: tripod_tensor::loss::Reduction) -> tripod_tensor::Result<tripod_tensor::Tensor> { tripod_tensor::loss::mse(a0, a1, a2) } };

use {tripod_tensor::loss::nll as _};
const _: () = { fn check(a0: & tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: impl std::convert::Into<tripod_tensor::loss::ClassOptions>) -> tripod_tensor::Result<tripod_tensor::Tensor> { tripod_tensor::loss::nll(a0, a1, a2) } };

use {tripod_tensor::loss::smooth_l1 as _};
const _: () = { fn check(a0: & tripod_tensor::Tensor, a1: & tripod_tensor::Tensor, a2: f32, a3: tripod_tensor::loss::Reduction) -> tripod_tensor::Result<tripod_tensor::Tensor> { tripod_tensor::loss::smooth_l1(a0, a1, a2, a3) } };

use {tripod_tensor::nn as _};

use {tripod_tensor::nn::BatchNorm as _};
const _: () = { fn check(a0: &tripod_tensor::nn::BatchNorm) { if let tripod_tensor::nn::BatchNorm { weight: a0, bias: a1, running_mean: a2, running_var: a3, num_batches_tracked: a4, momentum: a5, epsilon: a6, .. } = a0 { let _: &tripod_tensor::Parameter = a0;let _: &tripod_tensor::Parameter = a1;let _: &tripod_tensor::Parameter = a2;let _: &tripod_tensor::Parameter = a3;let _: &tripod_tensor::Parameter = a4;let _: &f32 = a5;let _: &f32 = a6; } } };
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: usize) -> tripod_tensor::Result<tripod_tensor::nn::BatchNorm> { <tripod_tensor::nn::BatchNorm>::new(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::BatchNorm, a1: & tripod_tensor::Tensor, a2: std::option::Option<& tripod_tensor::Tensor>) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::nn::BatchNorm>::forward_relu(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::BatchNorm)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + tripod_tensor::nn::Module) { a0 } };

use {tripod_tensor::nn::Conv2d as _};
const _: () = { fn check(a0: &tripod_tensor::nn::Conv2d) { if let tripod_tensor::nn::Conv2d { weight: a0, bias: a1, options: a2, .. } = a0 { let _: &tripod_tensor::Parameter = a0;let _: &std::option::Option<tripod_tensor::Parameter> = a1;let _: &tripod_tensor::Conv2dOptions = a2; } } };
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: usize, a2: usize, a3: impl tripod_tensor::Pair, a4: tripod_tensor::Conv2dOptions) -> tripod_tensor::Result<tripod_tensor::nn::Conv2d> { <tripod_tensor::nn::Conv2d>::new(a0, a1, a2, a3, a4) } };
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: usize, a2: usize, a3: impl tripod_tensor::Pair, a4: tripod_tensor::Conv2dOptions) -> tripod_tensor::Result<tripod_tensor::nn::Conv2d> { <tripod_tensor::nn::Conv2d>::without_bias(a0, a1, a2, a3, a4) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Conv2d)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + tripod_tensor::nn::Module) { a0 } };

use {tripod_tensor::nn::Dropout as _};
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: f32) -> tripod_tensor::nn::Dropout { <tripod_tensor::nn::Dropout>::new(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Dropout)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + tripod_tensor::nn::Module) { a0 } };

use {tripod_tensor::nn::Embedding as _};
const _: () = { fn check(a0: &tripod_tensor::nn::Embedding) { if let tripod_tensor::nn::Embedding { weight: a0, .. } = a0 { let _: &tripod_tensor::Parameter = a0; } } };
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: usize, a2: usize) -> tripod_tensor::Result<tripod_tensor::nn::Embedding> { <tripod_tensor::nn::Embedding>::new(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Embedding)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + tripod_tensor::nn::Module) { a0 } };

use {tripod_tensor::nn::Init as _};
const _: () = { fn check(a0: f32) -> tripod_tensor::nn::Init { tripod_tensor::nn::Init::Constant(a0) } };
const _: () = { fn check(a0: f32) -> tripod_tensor::nn::Init { tripod_tensor::nn::Init::Uniform(a0) } };
const _: () = { fn check(a0: f32) -> tripod_tensor::nn::Init { tripod_tensor::nn::Init::Normal(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Init)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::PartialEq + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::nn::LayerNorm as _};
const _: () = { fn check(a0: &tripod_tensor::nn::LayerNorm) { if let tripod_tensor::nn::LayerNorm { weight: a0, bias: a1, epsilon: a2, .. } = a0 { let _: &tripod_tensor::Parameter = a0;let _: &std::option::Option<tripod_tensor::Parameter> = a1;let _: &f32 = a2; } } };
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<tripod_tensor::nn::LayerNorm> { <tripod_tensor::nn::LayerNorm>::new(a0, a1) } };
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: impl std::convert::AsRef<[usize]>) -> tripod_tensor::Result<tripod_tensor::nn::LayerNorm> { <tripod_tensor::nn::LayerNorm>::without_bias(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::LayerNorm)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + tripod_tensor::nn::Module) { a0 } };

use {tripod_tensor::nn::Linear as _};
const _: () = { fn check(a0: &tripod_tensor::nn::Linear) { if let tripod_tensor::nn::Linear { weight: a0, bias: a1, .. } = a0 { let _: &tripod_tensor::Parameter = a0;let _: &std::option::Option<tripod_tensor::Parameter> = a1; } } };
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: usize, a2: usize) -> tripod_tensor::Result<tripod_tensor::nn::Linear> { <tripod_tensor::nn::Linear>::new(a0, a1, a2) } };
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: usize, a2: usize) -> tripod_tensor::Result<tripod_tensor::nn::Linear> { <tripod_tensor::nn::Linear>::without_bias(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Linear)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + tripod_tensor::nn::Module) { a0 } };

use {tripod_tensor::nn::Module as _};
const _: () = { fn check<'this, This: tripod_tensor::nn::Module>(a0: &'this This, a1: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <This as tripod_tensor::nn::Module>::forward(a0, a1) } };
const _: () = { fn check(_: &dyn tripod_tensor::nn::Module) {} };
const _: () = { fn check(a0: impl tripod_tensor::nn::Module) -> impl Sized { a0 } };
const _: () = { #[derive(Debug)] struct Mine; impl tripod_tensor::nn::Module for Mine { fn forward(self: & Self, input: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { loop {} } } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Linear)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Conv2d)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Embedding)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Dropout)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::BatchNorm)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::LayerNorm)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::ResNet)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this, F: std::ops::Fn(& tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor>>(a0: &'this (F)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this>(a0: &'this (std::boxed::Box<dyn tripod_tensor::nn::Module + '_>)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this>(a0: &'this (std::boxed::Box<dyn tripod_tensor::nn::Module + std::marker::Send + '_>)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this>(a0: &'this (std::boxed::Box<dyn tripod_tensor::nn::Module + std::marker::Send + std::marker::Sync + '_>)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };
const _: () = { fn check<'this, M: tripod_tensor::nn::Module>(a0: &'this (std::vec::Vec<M>)) -> &'this (impl ?Sized + tripod_tensor::nn::Module) { a0 } };

use {tripod_tensor::nn::ResNet as _};
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: usize, a2: usize) -> tripod_tensor::Result<tripod_tensor::nn::ResNet> { <tripod_tensor::nn::ResNet>::new(a0, a1, a2) } };
const _: () = { fn check(a0: & tripod_tensor::nn::Store, a1: usize, a2: usize) -> tripod_tensor::Result<tripod_tensor::nn::ResNet> { <tripod_tensor::nn::ResNet>::backbone(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::ResNet) -> usize { <tripod_tensor::nn::ResNet>::channels(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::ResNet, a1: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::nn::ResNet>::features(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::ResNet) { <tripod_tensor::nn::ResNet>::freeze_norms(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::ResNet)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + tripod_tensor::nn::Module) { a0 } };

use {tripod_tensor::nn::Store as _};
const _: () = { fn check(a0: & tripod_tensor::Device, a1: u64) -> tripod_tensor::nn::Store { <tripod_tensor::nn::Store>::new(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store, a1: impl std::fmt::Display) -> tripod_tensor::nn::Store { <tripod_tensor::nn::Store>::scope(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store) -> &'this tripod_tensor::Device { <tripod_tensor::nn::Store>::device(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store, a1: & str, a2: impl std::convert::AsRef<[usize]>, a3: tripod_tensor::nn::Init) -> tripod_tensor::Result<tripod_tensor::Parameter> { <tripod_tensor::nn::Store>::parameter(a0, a1, a2, a3) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store, a1: & str, a2: & tripod_tensor::Tensor) -> tripod_tensor::Result<tripod_tensor::Parameter> { <tripod_tensor::nn::Store>::buffer(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store, a1: impl std::convert::AsRef<[usize]>, a2: tripod_tensor::nn::Init) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::nn::Store>::initial(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store) -> std::vec::Vec<tripod_tensor::Parameter> { <tripod_tensor::nn::Store>::parameters(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store) -> std::vec::Vec<(std::string::String, tripod_tensor::Parameter,)> { <tripod_tensor::nn::Store>::named_parameters(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store) -> std::vec::Vec<(std::string::String, tripod_tensor::Parameter,)> { <tripod_tensor::nn::Store>::state(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store, a1: bool) { <tripod_tensor::nn::Store>::set_frozen(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store) -> bool { <tripod_tensor::nn::Store>::is_training(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store, a1: bool) { <tripod_tensor::nn::Store>::set_training(a0, a1) } };
const _: () = { fn check<'this, T>(a0: &'this tripod_tensor::nn::Store, a1: impl std::ops::FnOnce() -> T) -> T { <tripod_tensor::nn::Store>::evaluate::<T>(a0, a1) } };
const _: () = { fn check<'this, T>(a0: &'this tripod_tensor::nn::Store, a1: impl std::ops::FnOnce(& mut tripod_tensor::Rng) -> T) -> T { <tripod_tensor::nn::Store>::with_rng::<T>(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store, a1: impl std::convert::AsRef<std::path::Path>) -> tripod_tensor::Result<()> { <tripod_tensor::nn::Store>::save(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store, a1: impl std::convert::AsRef<std::path::Path>) -> tripod_tensor::Result<()> { <tripod_tensor::nn::Store>::load(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::nn::Store, a1: impl std::convert::AsRef<std::path::Path>) -> tripod_tensor::Result<tripod_tensor::safetensors::Mismatch> { <tripod_tensor::nn::Store>::load_matching(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::nn::Store)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::no_grad as _};
const _: () = { fn check<T>(a0: impl std::ops::FnOnce() -> T) -> T { tripod_tensor::no_grad::<T>(a0) } };

use {tripod_tensor::optim as _};

use {tripod_tensor::optim::Adam as _};
const _: () = { fn check(a0: f64) -> tripod_tensor::optim::Adam { <tripod_tensor::optim::Adam>::new(a0) } };
const _: () = { fn check(a0: tripod_tensor::optim::Adam, a1: f64) -> tripod_tensor::optim::Adam { <tripod_tensor::optim::Adam>::decoupled_decay(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::optim::Adam, a1: f64) -> tripod_tensor::optim::Adam { <tripod_tensor::optim::Adam>::weight_decay(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::optim::Adam, a1: f64, a2: f64) -> tripod_tensor::optim::Adam { <tripod_tensor::optim::Adam>::betas(a0, a1, a2) } };
const _: () = { fn check(a0: tripod_tensor::optim::Adam, a1: f64) -> tripod_tensor::optim::Adam { <tripod_tensor::optim::Adam>::epsilon(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::optim::Adam)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::PartialEq + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe + tripod_tensor::optim::Rule) { a0 } };

use {tripod_tensor::optim::Optimizer as _};
const _: () = { fn check(a0: impl std::iter::IntoIterator<Item = tripod_tensor::Parameter>, a1: impl tripod_tensor::optim::Rule + 'static) -> tripod_tensor::Result<tripod_tensor::optim::Optimizer> { <tripod_tensor::optim::Optimizer>::new(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::optim::Optimizer) -> std::vec::Vec<tripod_tensor::Parameter> { <tripod_tensor::optim::Optimizer>::parameters(a0) } };
const _: () = { fn check(a0: tripod_tensor::optim::Optimizer, a1: impl std::iter::IntoIterator<Item = tripod_tensor::Parameter>, a2: impl tripod_tensor::optim::Rule + 'static) -> tripod_tensor::Result<tripod_tensor::optim::Optimizer> { <tripod_tensor::optim::Optimizer>::group(a0, a1, a2) } };
const _: () = { fn check(a0: tripod_tensor::optim::Optimizer, a1: tripod_tensor::optim::Schedule) -> tripod_tensor::optim::Optimizer { <tripod_tensor::optim::Optimizer>::schedule(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::optim::Optimizer) -> u64 { <tripod_tensor::optim::Optimizer>::steps(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::optim::Optimizer) -> f64 { <tripod_tensor::optim::Optimizer>::lr(a0) } };
const _: () = { fn check<'this>(a0: &'this mut tripod_tensor::optim::Optimizer, a1: & tripod_tensor::Gradients) -> tripod_tensor::Result<()> { <tripod_tensor::optim::Optimizer>::step(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::optim::Optimizer)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::optim::Rule as _};
const _: () = { fn check<'this, This: tripod_tensor::optim::Rule>(a0: &'this This) -> f64 { <This as tripod_tensor::optim::Rule>::lr(a0) } };
const _: () = { fn check<'this, This: tripod_tensor::optim::Rule>(a0: &'this This) -> &'static [&'static str] { <This as tripod_tensor::optim::Rule>::state_names(a0) } };
const _: () = { fn check<'this, This: tripod_tensor::optim::Rule>(a0: &'this This) -> tripod_tensor::Result<()> { <This as tripod_tensor::optim::Rule>::check(a0) } };
const _: () = { fn check<'this, This: tripod_tensor::optim::Rule>(a0: &'this This, a1: tripod_tensor::optim::Update<'_>) -> tripod_tensor::Result<()> { <This as tripod_tensor::optim::Rule>::apply(a0, a1) } };
const _: () = { fn check(_: &dyn tripod_tensor::optim::Rule) {} };
const _: () = { fn check(a0: impl tripod_tensor::optim::Rule) -> impl std::fmt::Debug + std::marker::Send + std::marker::Sync { a0 } };
const _: () = { #[derive(Debug)] struct Mine; impl tripod_tensor::optim::Rule for Mine { fn lr(self: & Self) -> f64 { loop {} } fn state_names(self: & Self) -> &'static [&'static str] { loop {} } fn apply(self: & Self, update: tripod_tensor::optim::Update<'_>) -> tripod_tensor::Result<()> { loop {} } } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::optim::Sgd)) -> &'this (impl ?Sized + tripod_tensor::optim::Rule) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::optim::Adam)) -> &'this (impl ?Sized + tripod_tensor::optim::Rule) { a0 } };

use {tripod_tensor::optim::Schedule as _};
const _: () = { fn check(a0: impl std::ops::Fn(u64) -> f64 + std::marker::Send + std::marker::Sync + 'static) -> tripod_tensor::optim::Schedule { <tripod_tensor::optim::Schedule>::new(a0) } };
const _: () = { fn check(a0: u64) -> tripod_tensor::optim::Schedule { <tripod_tensor::optim::Schedule>::warm_up(a0) } };
const _: () = { fn check(a0: impl std::iter::IntoIterator<Item = u64>, a1: f64) -> tripod_tensor::optim::Schedule { <tripod_tensor::optim::Schedule>::steps(a0, a1) } };
const _: () = { fn check(a0: u64, a1: f64) -> tripod_tensor::optim::Schedule { <tripod_tensor::optim::Schedule>::cosine(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::optim::Schedule, a1: tripod_tensor::optim::Schedule) -> tripod_tensor::optim::Schedule { <tripod_tensor::optim::Schedule>::times(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::optim::Schedule, a1: u64, a2: tripod_tensor::optim::Schedule) -> tripod_tensor::optim::Schedule { <tripod_tensor::optim::Schedule>::then(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::optim::Schedule, a1: u64) -> f64 { <tripod_tensor::optim::Schedule>::at(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::optim::Schedule)) -> &'this (impl ?Sized + std::clone::Clone + std::default::Default + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::optim::Sgd as _};
const _: () = { fn check(a0: f64) -> tripod_tensor::optim::Sgd { <tripod_tensor::optim::Sgd>::new(a0) } };
const _: () = { fn check(a0: tripod_tensor::optim::Sgd, a1: f64) -> tripod_tensor::optim::Sgd { <tripod_tensor::optim::Sgd>::momentum(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::optim::Sgd, a1: bool) -> tripod_tensor::optim::Sgd { <tripod_tensor::optim::Sgd>::nesterov(a0, a1) } };
const _: () = { fn check(a0: tripod_tensor::optim::Sgd, a1: f64) -> tripod_tensor::optim::Sgd { <tripod_tensor::optim::Sgd>::weight_decay(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::optim::Sgd)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::PartialEq + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe + tripod_tensor::optim::Rule) { a0 } };

use {tripod_tensor::optim::Update as _};
const _: () = { fn check<'a>(a0: &tripod_tensor::optim::Update<'a>) { if let tripod_tensor::optim::Update { parameter: a0, gradient: a1, state: a2, lr: a3, count: a4, .. } = a0 { let _: &&'a tripod_tensor::Parameter = a0;let _: &&'a tripod_tensor::Tensor = a1;let _: &&'a mut [tripod_tensor::Tensor] = a2;let _: &f64 = a3;let _: &u64 = a4; } } };
const _: () = { fn check<'this, 'a>(a0: &'this (tripod_tensor::optim::Update<'a>)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::optim::clip_norm as _};
const _: () = { fn check(a0: & [tripod_tensor::Parameter], a1: & mut tripod_tensor::Gradients, a2: f32) -> tripod_tensor::Result<tripod_tensor::Tensor> { tripod_tensor::optim::clip_norm(a0, a1, a2) } };

use {tripod_tensor::safetensors as _};

use {tripod_tensor::safetensors::Mismatch as _};
const _: () = { fn check(a0: &tripod_tensor::safetensors::Mismatch) { if let tripod_tensor::safetensors::Mismatch { missing: a0, unexpected: a1, misshapen: a2, .. } = a0 { let _: &std::vec::Vec<std::string::String> = a0;let _: &std::vec::Vec<std::string::String> = a1;let _: &std::vec::Vec<tripod_tensor::safetensors::Misshapen> = a2; } } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::safetensors::Mismatch) -> bool { <tripod_tensor::safetensors::Mismatch>::is_empty(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::safetensors::Mismatch)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::default::Default + std::fmt::Debug + std::fmt::Display + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::safetensors::Misshapen as _};
const _: () = { fn check(a0: &tripod_tensor::safetensors::Misshapen) { if let tripod_tensor::safetensors::Misshapen { name: a0, in_file: a1, in_model: a2, .. } = a0 { let _: &std::string::String = a0;let _: &std::vec::Vec<usize> = a1;let _: &std::vec::Vec<usize> = a2; } } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::safetensors::Misshapen)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::safetensors::Reader as _};
const _: () = { fn check(a0: impl std::convert::AsRef<std::path::Path>) -> tripod_tensor::Result<tripod_tensor::safetensors::Reader> { <tripod_tensor::safetensors::Reader>::open(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::safetensors::Reader) -> std::vec::Vec<std::string::String> { <tripod_tensor::safetensors::Reader>::names(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::safetensors::Reader, a1: & str) -> std::option::Option<&'this [usize]> { <tripod_tensor::safetensors::Reader>::shape(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::safetensors::Reader, a1: & str) -> std::option::Option<&'this str> { <tripod_tensor::safetensors::Reader>::metadata(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::safetensors::Reader, a1: & tripod_tensor::Device, a2: & str) -> tripod_tensor::Result<tripod_tensor::Tensor> { <tripod_tensor::safetensors::Reader>::tensor(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::safetensors::Reader)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::safetensors::save as _};
const _: () = { fn check(a0: impl std::convert::AsRef<std::path::Path>, a1: impl std::iter::IntoIterator<Item = (impl std::convert::Into<std::string::String>, impl std::borrow::Borrow<tripod_tensor::Tensor>,)>) -> tripod_tensor::Result<()> { tripod_tensor::safetensors::save(a0, a1) } };

use {tripod_tensor::train as _};

use {tripod_tensor::train::Checkpoint as _};
const _: () = { const _: & str = <tripod_tensor::train::Checkpoint>::FILE_NAME; };
const _: () = { fn check(a0: impl std::convert::AsRef<std::path::Path>, a1: & tripod_tensor::nn::Store, a2: & tripod_tensor::optim::Optimizer, a3: & impl serde::ser::Serialize) -> tripod_tensor::Result<()> { <tripod_tensor::train::Checkpoint>::save(a0, a1, a2, a3) } };
const _: () = { fn check(a0: impl std::convert::AsRef<std::path::Path>) -> tripod_tensor::Result<tripod_tensor::train::Checkpoint> { <tripod_tensor::train::Checkpoint>::open(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::train::Checkpoint) -> u64 { <tripod_tensor::train::Checkpoint>::step(a0) } };
const _: () = { fn check<'this, T: serde::de::DeserializeOwned>(a0: &'this tripod_tensor::train::Checkpoint) -> tripod_tensor::Result<T> { <tripod_tensor::train::Checkpoint>::metadata::<T>(a0) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::train::Checkpoint, a1: & tripod_tensor::nn::Store) -> tripod_tensor::Result<()> { <tripod_tensor::train::Checkpoint>::load_weights(a0, a1) } };
const _: () = { fn check<'this>(a0: &'this tripod_tensor::train::Checkpoint, a1: & tripod_tensor::nn::Store, a2: & mut tripod_tensor::optim::Optimizer) -> tripod_tensor::Result<()> { <tripod_tensor::train::Checkpoint>::restore(a0, a1, a2) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Checkpoint)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };

use {tripod_tensor::train::Ending as _};
const _: () = { fn check() -> tripod_tensor::train::Ending { tripod_tensor::train::Ending::Finished } };
const _: () = { fn check() -> tripod_tensor::train::Ending { tripod_tensor::train::Ending::Stopped } };
const _: () = { fn check() -> tripod_tensor::train::Ending { tripod_tensor::train::Ending::Interrupted } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Ending)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::Eq + std::cmp::PartialEq + std::fmt::Debug + std::marker::Copy + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::train::Loader as _};
const _: () = { fn check<B: std::marker::Send, F: std::ops::Fn(& mut [tripod_tensor::train::Sample]) -> tripod_tensor::train::Outcome<B> + std::marker::Sync>(a0: usize, a1: usize, a2: F) -> tripod_tensor::train::Loader<F> { <tripod_tensor::train::Loader<F>>::new(a0, a1, a2) } };
const _: () = { fn check<B: std::marker::Send, F: std::ops::Fn(& mut [tripod_tensor::train::Sample]) -> tripod_tensor::train::Outcome<B> + std::marker::Sync>(a0: tripod_tensor::train::Loader<F>, a1: u64) -> tripod_tensor::train::Loader<F> { <tripod_tensor::train::Loader<F>>::seed(a0, a1) } };
const _: () = { fn check<B: std::marker::Send, F: std::ops::Fn(& mut [tripod_tensor::train::Sample]) -> tripod_tensor::train::Outcome<B> + std::marker::Sync>(a0: tripod_tensor::train::Loader<F>, a1: bool) -> tripod_tensor::train::Loader<F> { <tripod_tensor::train::Loader<F>>::shuffle(a0, a1) } };
const _: () = { fn check<B: std::marker::Send, F: std::ops::Fn(& mut [tripod_tensor::train::Sample]) -> tripod_tensor::train::Outcome<B> + std::marker::Sync>(a0: tripod_tensor::train::Loader<F>, a1: usize) -> tripod_tensor::train::Loader<F> { <tripod_tensor::train::Loader<F>>::threads(a0, a1) } };
const _: () = { fn check<'this, F>(a0: &'this (tripod_tensor::train::Loader<F>)) -> &'this (impl ?Sized + std::marker::Send) where F: std::marker::Send { a0 } };
const _: () = { fn check<'this, F>(a0: &'this (tripod_tensor::train::Loader<F>)) -> &'this (impl ?Sized + std::marker::Sync) where F: std::marker::Sync { a0 } };
const _: () = { fn check<'this, F>(a0: &'this (tripod_tensor::train::Loader<F>)) -> &'this (impl ?Sized + std::marker::Unpin) where F: std::marker::Unpin { a0 } };
const _: () = { fn check<'this, F>(a0: &'this (tripod_tensor::train::Loader<F>)) -> &'this (impl ?Sized + std::panic::UnwindSafe) where F: std::panic::UnwindSafe { a0 } };
const _: () = { fn check<'this, F>(a0: &'this (tripod_tensor::train::Loader<F>)) -> &'this (impl ?Sized + std::panic::RefUnwindSafe) where F: std::panic::RefUnwindSafe { a0 } };
const _: () = { fn check<'this, F>(a0: &'this (tripod_tensor::train::Loader<F>)) -> &'this (impl ?Sized + std::fmt::Debug) { a0 } };

use {tripod_tensor::train::Losses as _};
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Losses)) -> &'this (impl ?Sized + std::clone::Clone + std::convert::From<tripod_tensor::Tensor> + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin) { a0 } };
const _: () = { fn check<'this, S: std::convert::Into<std::string::String>>(a0: &'this (tripod_tensor::train::Losses)) -> &'this (impl ?Sized + std::convert::From<std::vec::Vec<(S, tripod_tensor::Tensor,)>>) { a0 } };
const _: () = { fn check<'this, S: std::convert::Into<std::string::String>, const N: usize>(a0: &'this (tripod_tensor::train::Losses)) -> &'this (impl ?Sized + std::convert::From<[(S, tripod_tensor::Tensor,); N]>) { a0 } };

#[cfg(feature = "mpi")] use {tripod_tensor::train::Mpi as _};
#[cfg(feature = "mpi")] const _: () = { fn check() -> tripod_tensor::Result<tripod_tensor::train::Mpi> { <tripod_tensor::train::Mpi>::init() } };
#[cfg(feature = "mpi")] const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Mpi)) -> &'this (impl ?Sized + std::fmt::Debug + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe + tripod_tensor::train::Ranks) { a0 } };

use {tripod_tensor::train::Outcome as _};
const _: () = { fn check<T>(a0: tripod_tensor::train::Outcome<T>) -> std::result::Result<T, std::boxed::Box<dyn std::error::Error + std::marker::Send + std::marker::Sync>> { a0 } };

use {tripod_tensor::train::Ranks as _};
const _: () = { fn check<'this, This: tripod_tensor::train::Ranks>(a0: &'this This) -> usize { <This as tripod_tensor::train::Ranks>::rank(a0) } };
const _: () = { fn check<'this, This: tripod_tensor::train::Ranks>(a0: &'this This) -> usize { <This as tripod_tensor::train::Ranks>::size(a0) } };
const _: () = { fn check<'this, This: tripod_tensor::train::Ranks>(a0: &'this This, a1: & mut [f32]) -> tripod_tensor::Result<()> { <This as tripod_tensor::train::Ranks>::sum(a0, a1) } };
const _: () = { fn check<'this, This: tripod_tensor::train::Ranks>(a0: &'this This, a1: & mut std::vec::Vec<u8>) -> tripod_tensor::Result<()> { <This as tripod_tensor::train::Ranks>::broadcast(a0, a1) } };
const _: () = { fn check<'this, This: tripod_tensor::train::Ranks>(a0: &'this This, a1: & [tripod_tensor::Parameter], a2: & mut tripod_tensor::Gradients) -> tripod_tensor::Result<()> { <This as tripod_tensor::train::Ranks>::average(a0, a1, a2) } };
const _: () = { fn check(_: &dyn tripod_tensor::train::Ranks) {} };
const _: () = { fn check(a0: impl tripod_tensor::train::Ranks) -> impl Sized { a0 } };
const _: () = { #[derive(Debug)] struct Mine; impl tripod_tensor::train::Ranks for Mine { fn rank(self: & Self) -> usize { loop {} } fn size(self: & Self) -> usize { loop {} } fn sum(self: & Self, values: & mut [f32]) -> tripod_tensor::Result<()> { loop {} } fn broadcast(self: & Self, bytes: & mut std::vec::Vec<u8>) -> tripod_tensor::Result<()> { loop {} } } };
#[cfg(feature = "mpi")] const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Mpi)) -> &'this (impl ?Sized + tripod_tensor::train::Ranks) { a0 } };

use {tripod_tensor::train::Record as _};
const _: () = { fn check(a0: &tripod_tensor::train::Record) { if let tripod_tensor::train::Record { step: a0, epoch: a1, lr: a2, loss: a3, losses: a4, gradient_norm: a5, evaluation: a6, seconds: a7, .. } = a0 { let _: &u64 = a0;let _: &f64 = a1;let _: &f64 = a2;let _: &f64 = a3;let _: &std::collections::BTreeMap<std::string::String, f64> = a4;let _: &std::option::Option<f64> = a5;let _: &std::collections::BTreeMap<std::string::String, f64> = a6;let _: &f64 = a7; } } };
const _: () = { const _: & str = <tripod_tensor::train::Record>::FILE_NAME; };
const _: () = { fn check(a0: impl std::convert::AsRef<std::path::Path>) -> tripod_tensor::Result<std::vec::Vec<tripod_tensor::train::Record>> { <tripod_tensor::train::Record>::read_all(a0) } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Record)) -> &'this (impl ?Sized + serde::ser::Serialize + std::clone::Clone + std::cmp::PartialEq + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };
const _: () = { fn check<'this, 'de>(a0: &'this (tripod_tensor::train::Record)) -> &'this (impl ?Sized + serde::de::Deserialize<'de>) { a0 } };

use {tripod_tensor::train::Sample as _};
const _: () = { fn check(a0: &tripod_tensor::train::Sample) { if let tripod_tensor::train::Sample { index: a0, epoch: a1, rng: a2, .. } = a0 { let _: &usize = a0;let _: &u64 = a1;let _: &tripod_tensor::Rng = a2; } } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Sample)) -> &'this (impl ?Sized + std::clone::Clone + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::train::Summary as _};
const _: () = { fn check(a0: &tripod_tensor::train::Summary) { if let tripod_tensor::train::Summary { ending: a0, step: a1, evaluation: a2, .. } = a0 { let _: &tripod_tensor::train::Ending = a0;let _: &u64 = a1;let _: &std::collections::BTreeMap<std::string::String, f64> = a2; } } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Summary)) -> &'this (impl ?Sized + std::clone::Clone + std::cmp::PartialEq + std::fmt::Debug + std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::RefUnwindSafe + std::panic::UnwindSafe) { a0 } };

use {tripod_tensor::train::Trainer as _};
const _: () = { fn check<'a>(a0: & tripod_tensor::nn::Store, a1: tripod_tensor::optim::Optimizer, a2: u64) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::new(a0, a1, a2) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: impl std::convert::AsRef<std::path::Path>) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::folder(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: bool) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::resume(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: u64) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::checkpoint_every(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: & impl serde::ser::Serialize) -> tripod_tensor::Result<tripod_tensor::train::Trainer<'a>> { <tripod_tensor::train::Trainer<'a>>::metadata(a0, a1) } };
const _: () = { fn check<'a, S, N, V>(a0: tripod_tensor::train::Trainer<'a>, a1: u64, a2: impl std::ops::FnMut() -> tripod_tensor::train::Outcome<S> + 'a) -> tripod_tensor::train::Trainer<'a> where S: std::iter::IntoIterator<Item = (N, V,)>, N: std::convert::Into<std::string::String>, V: std::convert::Into<f64> { <tripod_tensor::train::Trainer<'a>>::evaluate_every::<S, N, V>(a0, a1, a2) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: f32) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::clip_norm(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: impl std::ops::FnMut(& mut tripod_tensor::Gradients) -> tripod_tensor::train::Outcome<()> + 'a) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::on_gradients(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: impl std::ops::FnMut(& tripod_tensor::train::Record) -> tripod_tensor::train::Outcome<()> + 'a) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::after_step(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: impl std::ops::FnMut(& tripod_tensor::train::Record) -> bool + 'a) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::stop_when(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: &'a dyn tripod_tensor::train::Ranks) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::ranks(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: bool) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::quiet(a0, a1) } };
const _: () = { fn check<'a>(a0: tripod_tensor::train::Trainer<'a>, a1: bool) -> tripod_tensor::train::Trainer<'a> { <tripod_tensor::train::Trainer<'a>>::catch_signals(a0, a1) } };
const _: () = { fn check<'a, B: std::marker::Send, L: std::convert::Into<tripod_tensor::train::Losses>>(a0: tripod_tensor::train::Trainer<'a>, a1: & tripod_tensor::train::Loader<impl std::ops::Fn(& mut [tripod_tensor::train::Sample]) -> tripod_tensor::train::Outcome<B> + std::marker::Sync>, a2: impl std::ops::FnMut(B) -> tripod_tensor::train::Outcome<L>) -> tripod_tensor::Result<tripod_tensor::train::Summary> { <tripod_tensor::train::Trainer<'a>>::run::<B, L>(a0, a1, a2) } };
const _: () = { fn check<'this, 'a>(a0: &'this (tripod_tensor::train::Trainer<'a>)) -> &'this (impl ?Sized + std::marker::Unpin) { a0 } };
const _: () = { fn check<'this>(a0: &'this (tripod_tensor::train::Trainer<'this>)) -> &'this (impl ?Sized + std::fmt::Debug) { a0 } };

use {tripod_tensor::tripod as _};
