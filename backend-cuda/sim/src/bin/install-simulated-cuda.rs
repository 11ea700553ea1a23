//! Writes the simulated driver into a folder, for `scripts/with-simulated-cuda`.

use std::process::ExitCode;

fn main() -> ExitCode {
    let Some(folder) = std::env::args_os().nth(1) else {
        eprintln!("usage: install-simulated-cuda FOLDER");
        return ExitCode::from(2);
    };
    match tripod_cuda_sim::testing::install(folder.as_ref(), |name| std::env::var(name).ok()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
