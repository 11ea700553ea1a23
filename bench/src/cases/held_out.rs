//! Kernels that the CPU backend is not tuned on, each with its input and its reference.
//!
//! They show whether its speed carries over to a user's kernels. One that prompts a change to the
//! compiler is no longer held out, and a new one takes its place.
