//! A simulated CUDA driver, for tests on machines that have no GPU.
//!
//! It exports the driver's C functions, and interprets PTX with PTX's own semantics. It shares no
//! code with Tripod's compiler. Where CUDA leaves something open it makes the least helpful choice,
//! so that mistakes show:
//!
//! - Nothing on a stream runs until the host waits for it, or for work that depends on it. Pinned
//!   memory is read and written only then. A query says "not ready", then runs one item.
//! - Freeing memory waits for nothing. Work that still needs it faults.
//! - Fresh memory of every kind, and fresh registers, hold [`POISON`].
//! - Every access must be aligned, and inside one allocation or one variable.
//! - Warps drift a whole barrier apart. Every thread of a block must reach the same barrier.
//! - All 32 lanes of a warp must take the same `mma.sync` or `ldmatrix`.
//! - Approximate instructions err as far as the PTX manual allows.
//! - A launch reserves its local memory for every thread that the GPU can hold, and keeps it.
//! - A handle works only while its own context is current, except in `cuStreamWaitEvent`'s event.
//! - An instruction or modifier that it does not know fails the module's load, with a JIT log.
//!   Function calls, textures, `wmma` and `cp.async` are among those.
//!
//! A fault is sticky, and is explained on standard error. The simulator cannot show fused `mul` and
//! `add`, weak memory ordering, JIT bugs or speed.
//!
//! # Using it
//!
//! `scripts/with-simulated-cuda COMMAND...` runs any command against it. Tests use [`testing`].
//! Both need Linux. One process holds one driver, which reads these variables at its first call:
//!
//! | Variable | Meaning | Default |
//! | --- | --- | --- |
//! | `TRIPOD_SIM_GPUS` | GPUs from the next table, with commas, or `none` | `h100` |
//! | `TRIPOD_SIM_DRIVER` | the driver's CUDA version, such as `10.2` | the first GPU's |
//! | `TRIPOD_SIM_MEMORY` | each GPU's memory in bytes, or with `K`, `M` or `G` | `2G` |
//! | `TRIPOD_SIM_STEP_LIMIT` | warp instructions in one block before error 702 | `1000000000` |
//! | `TRIPOD_SIM_FAIL` | failures to inject, with commas | |
//! | `TRIPOD_SIM_WRONG_MMA` | inputs for which `mma.sync` errs, with commas: `f16`, `bf16`, `tf32` | |
//! | `TRIPOD_SIM_HIDE` | functions that the library lacks, with commas | |
//! | `CUDA_VISIBLE_DEVICES`, `CUDA_DISABLE_PTX_JIT` | as in the real driver; ordinals only | |
//!
//! | GPU | Name | Architecture | Driver |
//! | --- | --- | --- | --- |
//! | `k520` | GRID K520 (simulated) | sm_30 | 10.1 |
//! | `gt730` | GeForce GT 730 (simulated) | sm_35 | 10.2 |
//! | `k80` | Tesla K80 (simulated) | sm_37 | 11.4 |
//! | `quadro-m` | Quadro M1000M (simulated) | sm_50 | 12.2 |
//! | `h100` | NVIDIA H100 (simulated) | sm_90 | 13.0 |
//! | `sm_NN` | sm_NN GPU (simulated) | sm_NN | 13.0 |
//!
//! A failure is `FUNCTION=WHAT`, then `@N` for the Nth call alone or `@N+` from that call on. `WHAT`
//! is any code, `crash` or `hang`: `cuInit=803`, `cuMemAlloc=2@3`, `cuInit=hang`. A code that is
//! sticky in the real driver is sticky here, for the current context. The `_v2` may be left out.
//!
//! Tensor cores need `sm_75` or later. `mma.sync` has the shapes m16n8k8 and, except for TF32,
//! m16n8k16, and rounds as that architecture does. [`testing::mma_count`] says how many ran. One that
//! errs adds 1 to the last element of its result, and gets the others right.
//!
//! [`testing::Log`] gives the calls, and the work that they made run, in order.
//!
//! Functions are hidden when a copy of the library is installed, by the script or by
//! [`testing::Simulator`], and `dlsym` then does not find them. Names are exact. Drivers before 11.0
//! always lack `cuDevicePrimaryCtxRelease_v2`.

mod code;
mod driver;
mod exports;
mod functions;
mod injection;
mod machine;
mod profile;
mod ptx;
pub mod testing;

pub use functions::FUNCTIONS;

/// What fresh memory and registers hold: a NaN as `f32` and as each `f16`, and a huge index.
pub const POISON: u32 = 0x7ff8_7ead;

/// Explains what a result code cannot. A closed standard error is no reason to fail.
fn report(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "simulated CUDA: {message}");
}
