//! `tripod completions`.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Arg, Command};
use clap_complete::Shell;

use crate::console;

/// A fixed list, because listing the real devices would load every driver at each key press.
const DEVICES: [&str; 4] = ["cpu", "cpu:check", "cuda", "wgpu"];

#[derive(clap::Args)]
pub struct Args {
    /// The shell to print a script for
    shell: Shell,
}

pub fn main(args: &Args, tripod: &Command) -> Result<()> {
    let suggest_devices = |argument: Arg| match argument.get_long() {
        Some("device") => argument.value_parser(PossibleValuesParser::new(DEVICES)),
        _ => argument,
    };
    // The scripts would offer hidden commands too.
    let shown = tripod.get_subcommands().filter(|it| !it.is_hide_set());
    let mut command = Command::new("tripod")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(shown.map(|it| it.clone().mut_args(suggest_devices)));
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "tripod", &mut script);
    console::line(String::from_utf8_lossy(&script).trim_end())
}
