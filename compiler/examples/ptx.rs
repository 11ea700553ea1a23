//! Prints the PTX of a WGSL file, for `bench/cuda.py`, which then need build only the compiler.

use tripod_compiler::{Module, Source, ptx};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, target] = &arguments[..] else {
        return Err("usage: ptx FILE sm_NN".into());
    };
    let mut source = Source::default();
    source.push_file(file, file.as_ref())?;
    let program = Module::parse(source)?.compile(None, &[])?.program;
    print!("{}", ptx::write(&program, target.parse()?).text);
    Ok(())
}
