//! The algorithms' host routines.
//!
//! The kernels share a segment among thousands of invocations, and pay for that with several times
//! the work. A CPU does better to give each segment to one thread.

mod compact;
mod scan;
mod sort;

pub(super) use compact::compact;
pub(super) use scan::scan;
pub(super) use sort::sort;

/// A task takes whole segments, and about this many elements if they are short.
const TASK_LEN: usize = 8192;
