//! More random expression graphs than the suite has. `TRIPOD_GRAPHS=wgpu,500` chooses the device and
//! their number.

use tripod_tensor::Device;

#[test]
fn random_graphs_match_their_reference_fused_and_unfused() {
    let choice = std::env::var("TRIPOD_GRAPHS").unwrap_or("cpu,40".to_owned());
    let (device, count) = choice.split_once(',').unwrap();
    let seeds = 100..100 + count.parse::<u64>().unwrap();
    tripod_tensor_cases::check_random_graphs(&Device::open(device).unwrap(), seeds).unwrap();
}
