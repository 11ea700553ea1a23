//! The `tripod` command with the toy backend, or the example program that `TOY_PROGRAM` names.
//!
//! ```text
//! cargo run --release -p tripod-examples-toy -- doctor
//! TOY_PROGRAM=tsne cargo run --release -p tripod-examples-toy -- demo --device toy
//! ```

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    let options = tripod::Options::new().backend(toy::Toys);
    // They share one executable, because each takes long to link.
    match &*env::var("TOY_PROGRAM").unwrap_or_default() {
        "" => tripod_cli::main(options),
        "detector" => tripod_detector::main(options),
        "faces" => tripod_faces::main(options),
        "fashion" => tripod_fashion::main(options),
        "particles" => tripod_particles::main(options),
        "quickstart" => tripod_examples::quickstart::main(options),
        "renderer" => tripod_renderer::main(options),
        "tsne" => tripod_tsne::main(options),
        other => {
            eprintln!("error: TOY_PROGRAM is `{other}`, which is not an example program");
            ExitCode::from(2)
        }
    }
}
