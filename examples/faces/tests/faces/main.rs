//! The pipeline against dlib's results, and the command as a user runs it.

mod command;
mod devices;
mod harness;
mod large;
mod models;
mod reference;
