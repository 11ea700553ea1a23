//! The detector, run as a user runs it.

mod config;
mod data;
mod devices;
mod formats;
mod full;
mod harness;
mod hub;
mod old_checkpoints;
mod scoring;
mod training;
