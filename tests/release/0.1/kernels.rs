//! What `kernels!` took and wrote in 0.1. It stands for users' programs, so never edit it.

use tripod::half::f16;
use tripod::{Buffer, Call, Kernel, Result};

tripod::kernels! {
    /// Documented.
    pub(crate) mod joined = ["0.1/types.wgsl", "0.1/entry.wgsl"] {
        alias T = i32;
        override SCALE = -2.0;
    };
}

#[test]
fn its_types_and_functions_are_as_they_were() -> Result<()> {
    let (_, _): (&'static Kernel, [u32; 3]) =
        (joined::add_up::kernel(), joined::add_up::WORKGROUP_SIZE);
    let tile: u32 = joined::TILE;
    let body = joined::Body::new([0.0f32; 3], 5.0f32, [0u32; 2]);
    let _: ([f32; 3], f32, [u32; 2]) = (body.place, body.mass, joined::Body::default().tags);
    assert_eq!((tile, tripod::bytemuck::bytes_of(&body).len()), (4, 32));

    let stream = tripod::open("cpu")?.stream()?;
    let points: Buffer<[f32; 4]> = stream.upload(&[[100.0; 4]])?;
    let halves: Buffer<f16> = stream.upload(&[f16::ZERO, f16::ONE])?;
    let mixed: Buffer<u8> = stream.upload(&[0; 8])?;
    let mut counted: Buffer<u32> = stream.upload(&[20, 0])?;
    let mut sum: Buffer<i32> = stream.upload(&[0])?;
    let (turn, shift): ([[f32; 4]; 3], [i32; 3]) = ([[1.0; 4]; 3], [0, 0, 4000]);
    let (points, total) = (points.view(), sum.view_mut());
    let call: Call<'_> = joined::add_up(
        body,
        turn,
        points,
        &halves,
        &mixed,
        &mut counted,
        total,
        shift,
    );
    stream.launch(call.groups(1))?;
    assert_eq!(stream.download(&sum)?, [4311]);
    Ok(())
}
