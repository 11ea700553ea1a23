//! `tripod run`. All that can be checked is checked before the device is opened.

mod contents;
mod file;
mod packing;
mod typed;

use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use tripod::{Binding, BindingKind, Buffer, Interface, Kernel, Options, Profiler, Stream};
use tripod_compiler::diagnostic::choices;
use tripod_compiler::{Compiled, Module};

use crate::console;
use crate::shader::{self, Shader, assignment};
use contents::{Contents, Input};
use file::{DataFile, Destination, Format};
use typed::Typed;

#[derive(clap::Args)]
pub struct Args {
    /// The device, such as `cpu`, `wgpu` or `cuda:1`
    #[arg(long, value_name = "NAME")]
    device: String,
    /// The workgroups to run along each axis
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = groups)]
    groups: [u64; 3],
    #[command(flatten)]
    shader: Shader,
    /// Fill a binding from a .npy, .npz[:ARRAY] or .bin file, or with numbers: `n=1024`, `v=1,2,3`
    #[arg(long = "in", value_name = "BINDING=FILE", value_parser = input)]
    inputs: Vec<(String, Input)>,
    /// Give a binding this many elements, all zero
    #[arg(long, value_name = "BINDING=COUNT", value_parser = zeros)]
    zeros: Vec<(String, Input)>,
    /// Save a binding after the run, as a .npy or .bin file
    #[arg(long = "out", value_name = "BINDING=FILE", value_parser = output)]
    outputs: Vec<(String, DataFile)>,
    /// Print the time of the kernel and of each transfer, on standard error
    #[arg(long)]
    profile: bool,
    /// Save those times as a timeline for Perfetto
    #[arg(long, value_name = "FILE.json", value_parser = trace)]
    trace: Option<PathBuf>,
}

fn groups(text: &str) -> Result<[u64; 3]> {
    let counts: Result<Vec<u64>, _> = text.split(',').map(|it| it.trim().parse()).collect();
    match counts.as_deref() {
        Ok(&[x]) => Ok([x, 1, 1]),
        Ok(&[x, y]) => Ok([x, y, 1]),
        Ok(&[x, y, z]) => Ok([x, y, z]),
        _ => bail!("write one to three whole numbers, with commas between them"),
    }
}

fn input(text: &str) -> Result<(String, Input)> {
    let (name, value) = assignment(text)?;
    match DataFile::named(value).ok_or_else(|| Typed::parse(value)) {
        Ok(file) => Ok((name, Input::File(file))),
        Err(Ok(typed)) => Ok((name, Input::Typed(typed))),
        Err(Err(error)) => {
            bail!("{error}; give numbers, or a file that ends in .npy, .npz or .bin")
        }
    }
}

fn zeros(text: &str) -> Result<(String, Input)> {
    let (name, count) = assignment(text)?;
    let count = count
        .parse()
        .context("the count must be a whole number of elements")?;
    Ok((name, Input::Zeros(count)))
}

fn output(text: &str) -> Result<(String, DataFile)> {
    let (name, file) = assignment(text)?;
    let file = DataFile::named(file).filter(|it| !matches!(it.format, Format::Npz(_)));
    let file = file.context("the file's name must end in .npy or .bin")?;
    Ok((name, file))
}

/// The ending keeps a slip from replacing the kernel or an array.
fn trace(text: &str) -> Result<PathBuf> {
    let is_json = text.to_lowercase().ends_with(".json");
    ensure!(is_json, "the file's name must end in .json");
    Ok(text.into())
}

/// A binding to save, by its place in the kernel's interface.
struct Output<'a> {
    index: usize,
    file: &'a DataFile,
    destination: Destination,
}

pub fn main(args: &Args, options: &Options) -> Result<()> {
    let (module, compiled) = args.shader.compile()?;
    let inputs = match_inputs(args, &module, &compiled.interface)?;
    let outputs = match_outputs(args, &module, &compiled.interface)?;
    let trace = args.trace.as_deref().map(|path| {
        let destination = Destination::check(path).with_context(|| cannot_write(path));
        destination.map(|destination| (path, destination))
    });
    let trace = trace.transpose()?;
    let mut contents = load(&compiled, &inputs)?;

    let kernel = shader::kernel(&module, &compiled)?;
    let stream = options.open(&args.device)?.stream()?;
    let is_profiled = args.profile || trace.is_some();
    let profiler = is_profiled
        .then(|| stream.device().profiler())
        .transpose()?;
    let buffers = launch(&stream, &kernel, &mut contents, args.groups)?;
    if outputs.is_empty() && !is_profiled {
        console::note("the kernel ran; add `--out BINDING=FILE` to save what it wrote");
    }

    // No file takes its place until all are complete.
    let mut staged = Vec::new();
    for Output {
        index,
        file,
        destination,
    } in &outputs
    {
        let mut bytes = stream.download(&buffers[*index])?;
        bytes.truncate(contents[*index].packing.bytes());
        let written = destination.stage(|to| match file.format {
            Format::Raw => Ok(to.write_all(&bytes)?),
            _ => contents[*index].save_npy(to, bytes),
        });
        let written = written.with_context(|| cannot_write(&file.path))?;
        staged.push((&*file.path, written));
    }
    if let Some(profile) = profiler.map(Profiler::finish).transpose()? {
        if args.profile {
            console::report(&profile);
        }
        if let Some((path, destination)) = &trace {
            let written =
                destination.stage(|to| Ok(to.write_all(profile.trace_json().as_bytes())?));
            staged.push((path, written.with_context(|| cannot_write(path))?));
        }
    }
    (staged.into_iter())
        .try_for_each(|(path, file)| file.commit().with_context(|| cannot_write(path)))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A binding's place in the interface, or none if the file declares it but the kernel never uses it.
fn find(name: &str, module: &Module, interface: &Interface) -> Result<Option<usize>> {
    let used = || interface.bindings.iter().map(|it| it.name.as_str());
    ensure!(
        module.binding_names().any(|declared| declared == name),
        "kernel `{}` has no binding `{name}`; {}",
        interface.entry,
        choices(name, used())
    );
    Ok(used().position(|it| it == name))
}

/// The input for each of the kernel's bindings.
fn match_inputs<'a>(
    args: &'a Args,
    module: &Module,
    interface: &Interface,
) -> Result<Vec<&'a Input>> {
    let Interface {
        entry, bindings, ..
    } = interface;
    let mut inputs = vec![None; bindings.len()];
    for (name, input) in args.inputs.iter().chain(&args.zeros) {
        match find(name, module, interface)? {
            Some(index) => ensure!(
                inputs[index].replace(input).is_none(),
                "binding `{name}` is given twice"
            ),
            None => console::note(format_args!(
                "kernel `{entry}` does not use binding `{name}`"
            )),
        }
    }
    let mut missing = String::new();
    for (binding, _) in bindings.iter().zip(&inputs).filter(|it| it.1.is_none()) {
        let Binding {
            name, type_name, ..
        } = binding;
        let remedy = match binding.kind {
            kind if kind.is_value() => format!("`--in {name}=VALUE`"),
            _ => format!("`--in {name}=FILE` or `--zeros {name}=COUNT`"),
        };
        missing += &format!("\n  - `{name}` ({type_name}): add {remedy}");
    }
    ensure!(
        missing.is_empty(),
        "kernel `{entry}` is missing bindings:{missing}"
    );
    Ok(inputs.into_iter().flatten().collect())
}

fn match_outputs<'a>(
    args: &'a Args,
    module: &Module,
    interface: &Interface,
) -> Result<Vec<Output<'a>>> {
    let mut outputs: Vec<Output<'_>> = Vec::new();
    for (name, file) in &args.outputs {
        let index = find(name, module, interface)?;
        let index = index.filter(|&index| !interface.bindings[index].kind.is_value());
        let index = index.with_context(|| {
            format!(
                "cannot save `{name}`: it is not a storage binding that kernel `{}` uses",
                interface.entry
            )
        })?;
        let destination =
            Destination::check(&file.path).with_context(|| cannot_write(&file.path))?;
        ensure!(
            outputs.iter().all(|other| other.destination != destination),
            "{file} is named for two outputs"
        );
        outputs.push(Output {
            index,
            file,
            destination,
        });
    }
    Ok(outputs)
}

fn load<'a>(compiled: &'a Compiled, inputs: &[&Input]) -> Result<Vec<Contents<'a>>> {
    let bindings = compiled.interface.bindings.iter().zip(&compiled.layouts);
    let each = bindings
        .zip(inputs)
        .map(|((Binding { name, .. }, layout), input)| {
            Contents::load(name, layout, input).with_context(|| match input {
                Input::File(file) => format!("{file}, for binding `{name}`"),
                _ => format!("binding `{name}`"),
            })
        });
    each.collect()
}

/// Runs the kernel to its end, and returns a buffer for each binding. A uniform's is empty.
fn launch(
    stream: &Stream,
    kernel: &Kernel,
    contents: &mut [Contents<'_>],
    groups: [u64; 3],
) -> Result<Vec<Buffer<u8>>> {
    // This refuses a uniform that is too large to make.
    stream.device().load(kernel)?;
    let bindings = &kernel.interface().bindings;
    let mut buffers = Vec::new();
    let mut call = kernel.call();
    for (Binding { name, kind, .. }, contents) in bindings.iter().zip(contents) {
        let size = contents.packing.bound_bytes();
        let buffer = match (kind, contents.bytes.take()) {
            (BindingKind::Uniform | BindingKind::Immediate, bytes) => {
                let mut bytes = bytes.unwrap_or_default();
                bytes.resize(size, 0);
                call = call.values(name, &bytes);
                stream.device().alloc(0)
            }
            (_, Some(mut bytes)) => {
                bytes.resize(size, 0);
                stream.upload(&bytes)
            }
            (_, None) => stream.device().alloc(size),
        };
        buffers.push(buffer.with_context(|| format!("binding `{name}`"))?);
    }
    for (Binding { name, kind, .. }, buffer) in bindings.iter().zip(&mut buffers) {
        if !kind.is_value() {
            call = call.bind(name, buffer);
        }
    }
    stream.launch(call.groups(groups))?;
    stream.synchronize()?;
    Ok(buffers)
}
