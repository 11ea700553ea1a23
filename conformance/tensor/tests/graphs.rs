//! More random expression graphs than the suite has. `TRIPOD_GRAPHS=wgpu,500` chooses the device and
//! their number in each type of float.

use tripod_tensor::{DType, Device};

#[test]
fn random_graphs_match_their_reference_fused_and_unfused() {
    let choice = std::env::var("TRIPOD_GRAPHS").ok();
    let (device, counts) = choice.as_ref().map_or(("cpu", [40, 10, 10]), |choice| {
        let (device, count) = choice.split_once(',').unwrap();
        (device, [count.parse().unwrap(); 3])
    });
    let (device, mut first) = (Device::open(device).unwrap(), 100);
    for (float, count) in [DType::F32, DType::F16, DType::BF16]
        .into_iter()
        .zip(counts)
    {
        tripod_tensor_cases::check_random_graphs(&device, float, first..first + count).unwrap();
        first += count;
    }
}
