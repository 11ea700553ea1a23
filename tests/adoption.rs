//! Host memory that Tripod did not allocate. `backend-cuda/tests` has the same for CUDA.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::fmt::Debug;
use std::ops::Add;
use std::ptr::null_mut;
use std::sync::Arc;

use tripod::cpu::interop::{adopt, lend};
use tripod::{Device, Element, Execution, Kernel, Options, Result, host};

tripod::kernels!(mod kernels = "tests/kernels/adopted.wgsl");

/// One page, between two that fault.
struct Page(*mut u8, usize);

impl Page {
    fn new() -> Self {
        // SAFETY: it maps new memory, and changes only that.
        unsafe {
            let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let all = libc::mmap(null_mut(), 3 * size, libc::PROT_NONE, flags, -1, 0);
            let page = Self(all.cast::<u8>().add(size), size);
            page.protect(libc::PROT_READ | libc::PROT_WRITE);
            page
        }
    }

    fn protect(&self, access: i32) {
        // SAFETY: the page is this one's own.
        assert_eq!(unsafe { libc::mprotect(self.0.cast(), self.1, access) }, 0);
    }

    fn elements<T: Element>(&mut self) -> &mut [T] {
        // SAFETY: the page is mapped, aligned and initialised.
        unsafe { std::slice::from_raw_parts_mut(self.0.cast(), self.1 / size_of::<T>()) }
    }
}

fn devices() -> Vec<Device> {
    let names = Options::new().devices_of("cpu").unwrap().into_iter();
    // `cpu:check` would report the indexes that these kernels put out of range.
    let names = names.filter(|it| !it.capabilities.finds_bugs);
    let with_and_without_jit = |it: tripod::DeviceInfo| {
        [true, false].map(|jit| Options::new().jit(jit).open(&it.name).unwrap())
    };
    names.flat_map(with_and_without_jit).collect()
}

/// The kernel adds the number of `T`s to each, `unit` of which make one of its elements.
fn check_every_offset<T>(kernel: &Kernel, unit: usize)
where
    T: Element + From<u16> + Add<Output = T> + PartialEq + Debug,
{
    let (mut page, name) = (Page::new(), &kernel.interface().bindings[0].name);
    let all = page.elements::<T>();
    let end = all.len();
    for device in devices() {
        let stream = device.stream().unwrap();
        for len in [1, 2, 3, 15, 16, 17, 63, 64, 65, 131].map(|it| it * unit) {
            for first in (0..9).flat_map(|it| [it, end - len - it]) {
                let mut expected = Vec::from_iter((0..end).map(|it| T::from(it as u16)));
                all.copy_from_slice(&expected);
                // SAFETY: the page outlives the buffer, and is not used until that is dropped.
                let mut x = unsafe { adopt(&device, all[first..].as_mut_ptr(), len, ()) }.unwrap();
                let bytes = x.view_mut().cast::<u8>().unwrap();
                stream
                    .launch(kernel.call().bind(name, bytes).over(192))
                    .unwrap();
                drop(x);
                for element in &mut expected[first..][..len] {
                    *element = *element + T::from(len as u16);
                }
                assert!(all == expected, "{device}: {len} from {first}");
            }
        }
    }
}

#[test]
fn words_may_start_anywhere_and_nothing_beside_them_is_touched() {
    check_every_offset::<u32>(kernels::add_to_words::kernel(), 1);
    check_every_offset::<u32>(kernels::add_backwards::kernel(), 1);
    check_every_offset::<u32>(kernels::add_to_pairs::kernel(), 1);
    check_every_offset::<u32>(kernels::add_to_vectors::kernel(), 4);
    check_every_offset::<u32>(kernels::add_to_longs::kernel(), 2);
}

#[test]
fn halves_may_start_and_end_halfway_through_a_word() {
    check_every_offset::<u16>(kernels::add_to_halves::kernel(), 1);
}

#[test]
fn a_host_routine_gets_exactly_the_adopted_elements() {
    let routine = host::attach(kernels::add_to_halves::kernel(), "plain", |context| {
        let halves = context.output::<u16>("halves")?;
        let len = halves.len() as u16;
        halves.iter_mut().for_each(|it| *it += len);
        Ok(())
    });
    assert_eq!(
        tripod::open("cpu").unwrap().load(&routine),
        Ok(Execution::Twin)
    );
    check_every_offset::<u16>(&routine, 1);
}

#[test]
fn memory_that_is_only_read_may_be_read_only() -> Result<()> {
    let widen = Kernel::from_wgsl(
        "enable wgpu_int16;
         @group(0) @binding(0) var<storage, read> x: array<u16>;
         @group(0) @binding(1) var<storage, read_write> y: array<u32>;
         @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) { y[i] = u32(x[i]); }",
    )?;
    let (device, mut page) = (tripod::open("cpu")?, Page::new());
    page.elements::<u16>()[..5].copy_from_slice(&[1, 2, 3, 4, 5]);
    page.protect(libc::PROT_READ);
    // SAFETY: the page outlives the buffer, which is only read.
    let x = unsafe { adopt(&device, page.0.cast::<u16>().add(1), 3, ()) }?;
    let (stream, mut y) = (device.stream()?, device.alloc::<u32>(4)?);
    stream.launch(widen.call().bind("x", &x).bind("y", &mut y).groups(1))?;
    assert_eq!(stream.download(&y)?, [2, 3, 4, 0]);
    let refusal = stream.download(x.slice(..2)?).unwrap_err().to_string();
    assert!(refusal.contains("only a launch can use it"), "{refusal}");
    Ok(())
}

#[test]
fn the_owner_goes_with_the_buffer_which_is_never_pooled() -> Result<()> {
    let (device, owner) = (tripod::open("cpu")?, Arc::new([7u32; 4]));
    let (stream, start) = (device.stream()?, owner.as_ptr().cast_mut());
    // SAFETY: the owner keeps the memory, which is only read.
    let x = unsafe { adopt(&device, start, 4, owner.clone()) }?;
    assert_eq!(
        (stream.download(&x)?, Arc::strong_count(&owner)),
        (vec![7; 4], 2)
    );
    let lent = lend(&stream, [x.slice(1..)?.into()], |[it]| {
        (it.addr(), it.len())
    })?;
    assert_eq!(lent, (start.addr() + 4, 12));
    drop(x);
    assert_eq!(Arc::strong_count(&owner), 1);
    assert_eq!(device.memory_stats(), tripod::open("cpu")?.memory_stats());
    Ok(())
}

#[test]
fn a_bad_range_is_refused() {
    let (device, mut words) = (tripod::open("cpu").unwrap(), [0u32; 2]);
    let start = words.as_mut_ptr();
    // SAFETY: each is refused or empty, so no memory is used.
    let refusals = unsafe {
        assert!(adopt(&device, null_mut::<u32>(), 0, ()).unwrap().is_empty());
        [
            (
                adopt(&device, null_mut::<u32>(), 1, ()).map(drop),
                "is null",
            ),
            (
                adopt(&device, start.byte_add(2), 1, ()).map(drop),
                "not a multiple of 4",
            ),
            (
                adopt(&device, start.cast::<u8>(), 3, ()).map(drop),
                "is odd",
            ),
            (
                adopt(&device, start, usize::MAX / 4 - 1, ()).map(drop),
                "do not fit",
            ),
        ]
    };
    for (outcome, text) in refusals {
        assert!(outcome.unwrap_err().to_string().contains(text), "{text}");
    }
}
