//! `renderer`, on Tripod's own backends.

fn main() -> std::process::ExitCode {
    tripod_renderer::main(tripod::Options::new())
}
