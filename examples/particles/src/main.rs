//! `particles`, on Tripod's own backends.

fn main() -> std::process::ExitCode {
    tripod_particles::main(tripod::Options::new())
}
