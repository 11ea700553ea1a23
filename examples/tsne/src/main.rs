//! `tsne`, on Tripod's own backends.

fn main() -> std::process::ExitCode {
    tripod_tsne::main(tripod::Options::new())
}
