//! The CPU backend's own methods are safe to call from many threads, without the handle's locks.

use tripod::Kernel;
use tripod::backend::{RawArgument, Region};

#[test]
fn transfers_and_launches_on_one_buffer_never_interleave() {
    const BYTES: usize = 64 << 10;
    let device = tripod::open("cpu").unwrap();
    let backend = device.backend();
    let stream = &backend.stream().unwrap();
    let buffers = [(); 2].map(|()| backend.alloc(BYTES as u64).unwrap());
    let [shared, other] = buffers.each_ref().map(|buffer| Region {
        buffer,
        offset: 0,
        bytes: BYTES as u64,
    });
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] = 0x05050505; }";
    let kernel = &backend.load(&Kernel::from_wgsl(source).unwrap()).unwrap();
    // Each leaves all the bytes of a buffer equal.
    let writers: [&(dyn Fn() -> tripod::Result<()> + Sync); 6] = [
        &|| backend.write(stream, shared, &[1; BYTES]),
        &|| backend.write(stream, shared, &[2; BYTES]),
        &|| backend.fill(stream, shared, 0x0303_0303),
        &|| backend.copy(stream, shared, other),
        &|| backend.copy(stream, other, shared),
        &|| {
            backend.launch(
                stream,
                kernel,
                &[RawArgument::Buffer(shared)],
                [BYTES as u32 / 1024, 1, 1],
            )
        },
    ];
    std::thread::scope(|scope| {
        for writer in writers {
            scope.spawn(move || {
                let mut seen = vec![0; BYTES];
                for _ in 0..300 {
                    writer().unwrap();
                    backend.read(stream, shared, &mut seen).unwrap();
                    assert!(seen[1..] == seen[..BYTES - 1], "the buffer was torn");
                }
            });
        }
    });
}
