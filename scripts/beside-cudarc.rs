//! An application's own cudarc, working on Tripod's buffers. `scripts/check-install` runs it.

use cudarc::driver::{result, sys};
use tripod::cuda::interop::lend;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = tripod::open("cuda")?.stream()?;
    let x = stream.upload(&[1u32, 2, 3])?;
    let mut y = stream.device().alloc::<u32>(3)?;
    lend(&stream, [(&x).into(), (&mut y).into()], |cuda, [x, y]| {
        // SAFETY: both are alive and of this size, and the work goes on the stream that was lent.
        unsafe { result::memcpy_dtod_async(y.address, x.address, x.bytes, cuda.stream) }
    })??;
    println!("{} {:?}", sys::CUDA_VERSION, stream.download(&y)?); // 12080 [1, 2, 3]
    Ok(())
}
