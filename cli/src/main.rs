//! The `tripod` command, on Tripod's own backends.

fn main() -> std::process::ExitCode {
    tripod_cli::main(tripod::Options::new())
}
