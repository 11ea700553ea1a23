//! The program's tests, and those of its stages.

mod devices;
mod files;
mod harness;
mod odd_data;
mod quality;
mod reference;
mod stages;
mod tables;
mod tiling;
