//! Runs the tensor cases alone, which builds faster than the whole suite: `run DEVICE [FILTER]`.

use std::process::ExitCode;
use std::time::Instant;

use tripod_tensor::Device;

fn main() -> tripod_tensor::Result<ExitCode> {
    let mut arguments = std::env::args().skip(1);
    let device = tripod::open(&arguments.next().unwrap_or("cpu".to_owned()))?;
    let filter = arguments.next().unwrap_or_default();
    let (mut cases, mut code) = (tripod_tensor_cases::cases(), ExitCode::SUCCESS);
    cases.retain(|(name, _)| name.contains(&filter));
    for (name, body) in &cases {
        let start = Instant::now();
        match body(&Device::new(&device)?) {
            Ok(()) if start.elapsed().as_secs() > 0 => {
                println!("{name} took {:.1?}", start.elapsed())
            }
            Ok(()) => {}
            Err(stop) => {
                println!("{name}: {stop:?}");
                code = ExitCode::FAILURE;
            }
        }
    }
    println!("ran {} cases on {}", cases.len(), device.name());
    Ok(code)
}
