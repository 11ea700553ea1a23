//! Tripod's CPU backend. Applications use it through `tripod`.
//!
//! - A kernel is native code that runs a gang of invocations in SIMD lanes. The JIT writes that for the
//!   device's [`InstructionSet`], unless rustc has compiled code from `kernels!` that is as good.
//! - Where there is neither, it is interpreted, one operation at a time across a whole workgroup.
//! - `cpu:check` is that interpreter with probes, which turn a kernel's bugs into errors, and print.
//! - A kernel may carry a [`host`] routine, which runs in place of its WGSL.
//! - One thread runs a whole workgroup, and workgroups spread over threads. The calling thread is
//!   one of them, and wakes only as many others as the work pays for.
//! - Work finishes inside the call that queues it, so streams and events are trivial.
//!
//! The safety argument for all access to buffers is at the top of `memory.rs`.

#![allow(unsafe_code)]

mod backend;
mod check;
#[doc(hidden)]
pub mod cores;
mod cost;
mod device;
mod foreign;
mod grid;
pub mod host;
mod instruction_set;
pub mod interop;
mod interpreter;
mod jit;
mod locks;
mod memory;
#[doc(hidden)]
pub mod native;
#[doc(hidden)]
pub mod simd;
mod transfer;
mod workers;

pub use backend::Cpu;
pub use check::Printer;
pub use instruction_set::InstructionSet;
