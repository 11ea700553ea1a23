//! `quickstart`, on Tripod's own backends.

fn main() -> std::process::ExitCode {
    tripod_examples::quickstart::main(tripod::Options::new())
}
