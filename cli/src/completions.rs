//! `tripod completions`.

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Arg, Command};
use clap_complete::Shell;
use tripod::Options;

use crate::console;

#[derive(clap::Args)]
pub struct Args {
    /// The shell to print a script for
    shell: Shell,
}

pub fn main(args: &Args, tripod: &Command, options: &Options) -> Result<()> {
    // Only backends, because listing their devices would load every driver as each shell starts.
    let mut devices = tripod_doctor::backends(options);
    devices.push("cpu:check".to_owned());
    devices.retain(|it| is_word(it));
    devices.sort();
    // Without its feature `string`, clap takes only text that is never freed.
    let devices = PossibleValuesParser::new(devices.into_iter().map(|it| &*it.leak()));
    let suggest_devices = |argument: Arg| match argument.get_long() {
        Some("device") => argument.value_parser(devices.clone()),
        _ => argument,
    };
    // The scripts would offer hidden commands too.
    let shown = tripod.get_subcommands().filter(|it| !it.is_hide_set());
    let mut command = Command::new("tripod")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(shown.map(|it| it.clone().mut_args(suggest_devices)));

    let program = program().unwrap_or_else(|| "tripod".to_owned());
    // With a hyphen in the name, clap's function for bash finds no subcommand. So the function is
    // written for another name, and then registered for the real one.
    let alias = match args.shell {
        Shell::Bash => program.replace('-', "_"),
        _ => program.clone(),
    };
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, &alias, &mut script);
    let [written, wanted] = [alias, program].map(|name| format!("-o default {name}\n"));
    let script = String::from_utf8_lossy(&script).replace(&written, &wanted);
    console::line(script.trim_end())
}

/// The name that started this process, since a backend's own build of the command has another.
fn program() -> Option<String> {
    let path = PathBuf::from(env::args_os().next()?);
    let name = path.file_name()?.to_str()?;
    let name = name.strip_suffix(env::consts::EXE_SUFFIX).unwrap_or(name);
    // clap joins names with double underscores, and panics on one that it did not write.
    let is_safe = is_word(name) && !name.replace('-', "_").contains("__");
    is_safe.then(|| name.to_owned())
}

/// Whether every shell takes it as plain text. clap does not quote it.
fn is_word(name: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.:".contains(it);
    name.starts_with(|it: char| it.is_ascii_alphanumeric()) && name.chars().all(is_plain)
}
