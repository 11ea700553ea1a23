//! Writes random kernels, and the `kernels!` that `tests/native.rs` includes.
//!
//! `TRIPOD_RANDOM_COUNT` says how many, and `TRIPOD_RANDOM_SEED` gives the first one's seed.

use std::path::PathBuf;
use std::{env, fs, io};

use tripod_random_kernels::{Extensions, Sample};

/// Each is compiled for every instruction set, in every run of the tests.
const QUICK_COUNT: u64 = 24;

fn setting(name: &str, default: u64) -> io::Result<u64> {
    println!("cargo::rerun-if-env-changed={name}");
    let Some(text) = env::var_os(name) else {
        return Ok(default);
    };
    let number = text.to_str().and_then(|text| text.parse().ok());
    number.ok_or_else(|| io::Error::other(format!("{name} must be a whole number, not {text:?}")))
}

fn main() -> io::Result<()> {
    let (seed, count) = (
        setting("TRIPOD_RANDOM_SEED", 0)?,
        setting("TRIPOD_RANDOM_COUNT", QUICK_COUNT)?,
    );
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let (mut modules, mut list) = (String::new(), String::new());
    for Sample { seed, wgsl, .. } in Sample::batch(seed, count, Extensions::ALL) {
        let path = folder.join(format!("{seed}.wgsl"));
        fs::write(&path, wgsl)?;
        modules += &format!("tripod::kernels!(mod seed_{seed} = {path:?});\n");
        list += &format!("({seed}, seed_{seed}::main::kernel()),\n");
    }
    let built = format!("fn built() -> Vec<(u64, &'static tripod::Kernel)> {{ vec![{list}] }}\n");
    fs::write(folder.join("batch.rs"), modules + &built)
}
