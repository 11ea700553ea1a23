//! `fashion`, on Tripod's own backends.

fn main() -> std::process::ExitCode {
    tripod_fashion::main(tripod::Options::new())
}
