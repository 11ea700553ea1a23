//! `detector`, on Tripod's own backends.

fn main() -> std::process::ExitCode {
    tripod_detector::main(tripod::Options::new())
}
