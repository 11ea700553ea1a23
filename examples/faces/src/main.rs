//! `faces`, on Tripod's own backends.

fn main() -> std::process::ExitCode {
    tripod_faces::main(tripod::Options::new())
}
