//! The detector, run as a user runs it.

mod config;
mod data;
mod devices;
mod formats;
mod full;
mod harness;
mod hub;
mod old_checkpoints;
mod peers;
mod pretrained;
mod scoring;
mod training;
